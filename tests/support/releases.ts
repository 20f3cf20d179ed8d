import { createHash } from "node:crypto";
import { rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { cached } from "../../dist/sandbox/tools/cache";
import { run } from "../../dist/sandbox/tools/programs";
import { stopCallLog } from "./discovery/log";

export const REPO = join(__dirname, "../..");

/** The commit of every release, by its version. What each one deployed must open unharmed with today's code. */
const COMMITS = { "0.1.0": "d29073a", "0.2.0": "c6a0ce1" };
export const RELEASES = Object.values(COMMITS);

/** A release and all later ones, for a feature that came with it. */
export function releasesFrom(version: keyof typeof COMMITS): string[] {
  return RELEASES.slice(RELEASES.indexOf(COMMITS[version]));
}

/** A release, built from git. It borrows this checkout's dependencies, so that a program loads one Pulumi SDK. */
export async function buildRelease(commit: string): Promise<string> {
  const place = createHash("sha256").update(REPO).digest("hex").slice(0, 8);
  return cached(`release-${commit}-${place}`, `building release ${commit}`, async (dir) => {
    await run("git", ["archive", `--output=${join(dir, "source.tar")}`, commit], { cwd: REPO });
    await run("tar", ["xf", "source.tar"], { cwd: dir });
    symlinkSync(join(REPO, "node_modules"), join(dir, "node_modules"));
    await run("npm", ["run", "build", "--", "--noCheck"], { cwd: dir });
  });
}

/** Makes `pulumi-tpu` in a project's folder the given release, or with none this checkout. */
export async function install(project: string, commit?: string): Promise<void> {
  // What a release sends cannot be mended, and the cloud goes on showing it after an upgrade.
  if (commit) stopCallLog();
  const link = join(project, "node_modules/pulumi-tpu");
  rmSync(link);
  symlinkSync(commit ? await buildRelease(commit) : REPO, link);
}
