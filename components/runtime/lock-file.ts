// A runtime's `lockFile`, which hosts and pods both take.
import { existsSync, readFileSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { InputError, quote, type Problems } from "../../catalog/problems";
import { decodeText } from "../../catalog/text";
import { packageName } from "../../inputs/requirement";
import { readTeamLock } from "../../inputs/team-lock";
import { noteRead } from "../common/local-paths";

export interface LockFileArgs {
  /**
   * A team's own requirements file, `uv.lock`, `pyproject.toml` or project folder, relative to the Pulumi program. The
   * framework, its version, libtpu and Python are chosen to fit it.
   * @default none
   * @example "requirements.txt"
   */
  readonly lockFile?: string;
  /**
   * The optional dependencies of that project to install, such as `["tpu"]`.
   * @default none, and no dependency groups
   * @example ["tpu"]
   */
  readonly extras?: readonly string[];
}

/** A lock file goes into state with the step that resolves it. */
const LARGEST_FILE_BYTES = 4 * 2 ** 20;

export function planLockFile(problems: Problems, { lockFile, extras = [] }: LockFileArgs) {
  if (lockFile === undefined && extras.length > 0)
    problems.add("runtime.extras needs a uv project in runtime.lockFile; give one, or remove it.");
  if (lockFile === undefined) return undefined;
  const path = fileOf(lockFile);
  if (existsSync(path) && statSync(path).size === 0)
    return problems.add(`runtime.lockFile ${quote(path)} is empty; export it again, or leave lockFile out.`);
  const lock = problems.attempt(() => readTeamLock(problems, path, extras, readText));
  return lock && { ...lock, path };
}

/** A project's lock is taken if it has one. */
function fileOf(lockFile: string): string {
  const isFolder = existsSync(lockFile) && statSync(lockFile).isDirectory();
  if (!isFolder && basename(lockFile) !== "pyproject.toml") return lockFile;
  const [lock = "", project = ""] = ["uv.lock", "pyproject.toml"].map((name) =>
    join(isFolder ? lockFile : dirname(lockFile), name),
  );
  return existsSync(lock) ? lock : project;
}

function readText(path: string): string {
  let reason = `it is larger than ${LARGEST_FILE_BYTES / 2 ** 20} MiB`;
  noteRead(path);
  try {
    if (statSync(path).size <= LARGEST_FILE_BYTES) return decodeText(readFileSync(path));
  } catch (error) {
    reason =
      (error as NodeJS.ErrnoException).code === "ENOENT"
        ? `it is not there, seen from ${process.cwd()}`
        : String(error);
  }
  throw new InputError([
    `runtime.lockFile needs ${quote(path)}, but ${reason}; give a path relative to the Pulumi program.`,
  ]);
}

/** A package that comes from a URL keeps its extras and loses its version. Its libtpu then comes by the extra. */
export function loosened(requirement: string, unpinned: readonly string[]): string {
  return unpinned.includes(packageName(requirement)) ? requirement.replace(/==.*/, "") : requirement;
}
