import { execFileSync } from "node:child_process";
import { REPO } from "./releases";

/** The variable's value, or else a number from the commit, so that every commit tries other cases. */
export function seedFrom(variable: string): number {
  const commit = () => execFileSync("git", ["rev-parse", "HEAD"], { cwd: REPO, encoding: "utf8" });
  return Number(process.env[variable] ?? parseInt(commit().slice(0, 7), 16));
}

/** Every fault case runs each time, so this seed picks no sample. It is fixed, so that a failure points at a change. */
export const FAULTS_SEED = Number(process.env.FAULTS_SEED ?? 29_022_968);
