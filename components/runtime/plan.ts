import type * as pulumi from "@pulumi/pulumi";
import type { Problems } from "../../catalog/problems";
import type { Slice } from "../../catalog/shapes";
import { readRuntimeImage } from "../../inputs/container-image";
import { isPending } from "../../inputs/pending";
import { settleRuntime, type SettledRuntime } from "../../inputs/resolve-runtime";
import type { Runtime } from "../../inputs/runtime";
import type { TeamFiles } from "../../remote/steps";
import type { Variables } from "../hosts/secrets";
import { planLockFile, type LockFileArgs } from "./lock-file";

/**
 * A runtime for hosts. Its variables and index addresses may be secrets, or outputs of other resources.
 * @example { framework: "jax" }
 */
export interface RuntimeArgs extends Runtime<pulumi.Input<string>>, LockFileArgs {
  /**
   * A container that has the framework and `python3`. Nothing is installed: the proof, commands and services run in it.
   * A tag stays at the digest that it first had. Only `framework`, `version`, `libtpu` and `env` go with it.
   * @default none: the runtime is installed on the hosts
   * @needsValue
   */
  readonly image?: pulumi.Input<string>;
}

export interface RuntimePlan extends SettledRuntime<pulumi.Input<string>> {
  /** As given, which may be one output. `typed` then has none. */
  readonly env?: Variables;
  readonly slice?: Slice;
  readonly image?: pulumi.Input<string>;
  readonly team?: TeamFiles;
  readonly ownIndexes?: readonly string[];
}

export function planRuntime(problems: Problems, args: RuntimeArgs = {}, slice?: Slice): RuntimePlan | undefined {
  const { image: _image, lockFile: _lockFile, extras: _extras, env, ...others } = args;
  const rest = isPending(env) ? others : { ...others, env };
  const image = readRuntimeImage(problems, args);
  const team = args.image === undefined ? planLockFile(problems, args) : undefined;
  const settled = problems.attempt(() => settleRuntime<pulumi.Input<string>>(problems, rest, slice, team));
  return settled && { ...settled, image, team: team?.files, ownIndexes: team?.ownIndexes, env, slice };
}
