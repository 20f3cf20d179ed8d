import { readFileSync } from "node:fs";
import { join } from "node:path";
import { misreadings, replay } from "../../dist/live/readings";
import type { Report } from "../../dist/live/report";
import { REPO, start, type Project } from "../support/project";

export const MAIN = join(REPO, "dist/live/main.js");
export const WHERE = ["--project", "sandbox-project", "--zone", "us-west4-a"];

/** Starts the live test in a project's sandbox. Its temporary files stay in the project's folder. */
export function live(project: Project, args: string[], env: NodeJS.ProcessEnv = {}) {
  const own = { INIT_CWD: project.dir, TMPDIR: project.dir };
  return start([process.execPath, MAIN, ...args], project.dir, { ...project.sandbox.env, ...own, ...env });
}

export function readReport(path: string): Report {
  return JSON.parse(readFileSync(path, "utf8"));
}

/** Today's readers must make of each answer what the run's did, or, where those were wrong, what the run knew. */
export async function expectToReplay({ format, readings }: Report): Promise<void> {
  expect(format).toBe(1);
  expect(readings).not.toEqual([]);
  for (const reading of readings) {
    expect(await replay(reading)).toMatchObject(misreadings(reading).length > 0 ? reading.expected : reading.summary);
  }
}
