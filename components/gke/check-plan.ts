import type * as pulumi from "@pulumi/pulumi";
import { Problems } from "../../catalog/problems";
import type { Shape } from "../../catalog/shapes";
import { readRuntimeImage } from "../../inputs/container-image";
import { withDefaults } from "../../inputs/declaration";
import { isPending } from "../../inputs/pending";
import { settleRuntime } from "../../inputs/resolve-runtime";
import type { ResolvedRuntime, Runtime } from "../../inputs/runtime";
import type { CommonVerifyOptions } from "../hosts/verify";
import { planLockFile, type LockFileArgs } from "../runtime/lock-file";
import { checkAccess, type ClusterAccess } from "./access";
import { readNamespace } from "./names";
import { packLockFile, type PodLockFile } from "./pod-lock-file";

/**
 * The software in pods: packages to install into a default image, or an image that has it all.
 * @example { framework: "jax" }
 */
export interface PodRuntime extends Runtime<pulumi.Input<string>>, LockFileArgs {
  /**
   * A container image with Python, the framework and libtpu in it, and with Ray for a Ray cluster. Nothing is installed.
   * @default Python's or Ray's own image, with the rest of `runtime` installed as each pod starts
   * @needsValue
   */
  readonly image?: pulumi.Input<string>;
}

/**
 * The device check on GKE.
 * @fix write { enabled: false } to turn the check off
 */
export interface PodVerifyOptions extends CommonVerifyOptions {
  /**
   * The deadline for the whole check, with the wait for nodes and images. A `TpuJob` that has held some of its hosts
   * for so long without starting gives them up, and queues again.
   * @default 1800
   * @minimum 1
   */
  readonly timeoutSeconds?: number;
}

export interface PodCheckArgs {
  readonly cluster: ClusterAccess;
  /**
   * What the pods run.
   * @default JAX
   */
  readonly runtime?: PodRuntime;
  /** @default on */
  readonly verify?: PodVerifyOptions;
  /**
   * The namespace for the pods. It must exist.
   * @default "default": or that of the queue, for work that gives a shape and no placement
   */
  readonly namespace?: pulumi.Input<string>;
}

export interface CheckPlan {
  readonly namespace: pulumi.Input<string>;
  readonly verify: Required<PodVerifyOptions>;
  /** As the user gave it, with what its lock file settles. */
  readonly runtime: PodRuntime;
  /** With today's defaults, which are not always the ones in force. Undefined only after a problem. */
  readonly resolved: ResolvedRuntime<pulumi.Input<string>>;
  /** The versions that fit, if its packages give a range. */
  readonly versions?: readonly string[];
  readonly lockFile?: PodLockFile;
}

export function planCheck(problems: Problems, args: PodCheckArgs, shapes: readonly Shape[]): CheckPlan {
  checkAccess(problems, args.cluster);
  const { runtime = {}, namespace } = withDefaults("PodCheckArgs", args);
  const image = readRuntimeImage(problems, runtime, "libtpu");
  const { image: _image, lockFile: _lockFile, extras: _extras, env, ...others } = runtime;
  const team = runtime.image === undefined ? planLockFile(problems, runtime) : undefined;
  const rest = { ...others, env: isPending(env) ? undefined : env };
  // Each shape may have its own objection, but the rest need be said only once.
  const settle = (shape?: Shape, own = new Problems()) => own.settle(settleRuntime(own, rest, shape, team));
  const all = problems.attempt(() => [undefined, ...shapes].map((shape) => settle(shape)));
  const settled = all?.at(-1);
  const { resolved, open } = settled ?? {};
  resolved?.warnings.forEach((warning) => problems.warn(warning));
  return {
    namespace: readNamespace(problems, namespace),
    verify: withDefaults("PodVerifyOptions", args.verify),
    runtime: { ...runtime, ...(team && settled?.typed), env, image },
    lockFile: team && settled && packLockFile(problems, team, settled),
    resolved: resolved as CheckPlan["resolved"],
    versions: open?.flatMap(({ version }) => version ?? []),
  };
}

/** The part of a plan that policies see. Variables and indexes may be secret, and stay out. */
export function checkPolicyInputs({ runtime, resolved, verify }: CheckPlan): pulumi.Inputs {
  const { version, libtpu, packages, image, lockFile } = runtime;
  return { runtime: { framework: resolved.framework, version, libtpu, packages, image, lockFile }, verify };
}
