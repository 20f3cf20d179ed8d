import { existsSync, readFileSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type * as pulumi from "@pulumi/pulumi";
import { InputError, quote, type Problems } from "../../catalog/problems";
import type { Slice } from "../../catalog/shapes";
import { decodeText } from "../../catalog/text";
import { readRuntimeImage } from "../../inputs/container-image";
import { isPending } from "../../inputs/pending";
import { settleRuntime, type SettledRuntime } from "../../inputs/resolve-runtime";
import type { Runtime } from "../../inputs/runtime";
import { readTeamLock } from "../../inputs/team-lock";
import type { TeamFiles } from "../../remote/steps";
import type { Variables } from "../hosts/secrets";
import { noteRead } from "../common/local-paths";

/**
 * A runtime for hosts. Its variables and index addresses may be secrets, or outputs of other resources.
 * @example { framework: "jax" }
 */
export interface RuntimeArgs extends Runtime<pulumi.Input<string>> {
  /**
   * A container that has the framework and `python3`. Nothing is installed: the proof, commands and services run in it.
   * A tag stays at the digest that it first had. Only `framework`, `version`, `libtpu` and `env` go with it.
   * @default none: the runtime is installed on the hosts
   * @needsValue
   */
  readonly image?: pulumi.Input<string>;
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

export interface RuntimePlan extends SettledRuntime<pulumi.Input<string>> {
  /** As given, which may be one output. `typed` then has none. */
  readonly env?: Variables;
  readonly slice?: Slice;
  readonly image?: pulumi.Input<string>;
  readonly team?: TeamFiles;
  readonly ownIndexes?: readonly string[];
}
/** A lock file goes into state with the step that resolves it. */
const LARGEST_FILE_BYTES = 4 * 2 ** 20;

export function planRuntime(problems: Problems, args: RuntimeArgs = {}, slice?: Slice): RuntimePlan | undefined {
  const { image: _image, lockFile: _lockFile, extras: _extras, env, ...others } = args;
  const rest = isPending(env) ? others : { ...others, env };
  const image = readRuntimeImage(problems, args);
  const team = args.image === undefined ? planLockFile(problems, args) : undefined;
  const settled = problems.attempt(() => settleRuntime<pulumi.Input<string>>(problems, rest, slice, team));
  return settled && { ...settled, image, team: team?.files, ownIndexes: team?.ownIndexes, env, slice };
}

function planLockFile(problems: Problems, { lockFile, extras = [] }: RuntimeArgs) {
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
