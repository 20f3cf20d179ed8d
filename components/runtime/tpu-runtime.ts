import type * as pulumi from "@pulumi/pulumi";
import type { Problems } from "../../catalog/problems";
import type { DeviceReport } from "../../remote/report";
import type { Stage } from "../../remote/steps";
import { planComponent, TpuComponent } from "../common/component";
import { readAccess, type SliceAccess } from "../hosts/access";
import { readVerify, type VerifyOptions } from "../hosts/verify";
import { safeName } from "../common/names";
import { stackId } from "../common/stack-id";
import { installAndProve } from "./install";
import { prepareLock, publicPartOf } from "./lock";
import { planRuntime, type RuntimeArgs } from "./plan";

export interface TpuRuntimeArgs {
  readonly access: SliceAccess;
  /** @default JAX, at the package's default version */
  readonly runtime?: RuntimeArgs;
  /** @default the check is on */
  readonly verify?: VerifyOptions;
  /**
   * Whether every shell on the hosts has this runtime.
   * @default only if they have no other, such as a TpuVm's own
   */
  readonly login?: boolean;
}

/** The name of a TpuVm's own runtime on its hosts. */
export const OWN_RUNTIME = "default";

/** The shell command that enters a runtime on a host. */
export function activationOf(runtime: string): string {
  return `. ~/.pulumi-tpu/runtimes/${runtime}/current/activate`;
}

/**
 * Installs a framework on every host of a slice, proves it, and only then puts it in force. Files that a running job
 * uses are never touched. Several runtimes can share a slice, each with its own libtpu.
 */
export class TpuRuntime extends TpuComponent {
  /** The slice with this runtime, for commands and services that are to run in it. */
  readonly access: SliceAccess;
  readonly devices: pulumi.Output<DeviceReport>;
  /** Every package with its exact version, as a requirements file. */
  readonly lock: pulumi.Output<string>;
  /** The shell command that enters this runtime on a host. */
  readonly activate: string;

  constructor(name: string, args: TpuRuntimeArgs, opts?: pulumi.ComponentResourceOptions) {
    const planned = planComponent("TpuRuntime", name, args, (problems, args) => planTpuRuntime(problems, args, name));
    args = planned.args;
    const { slice, runtime, verify, login } = planned.plan;
    super(planned, { runtime: publicPartOf(args.runtime), verify: args.verify }, opts);
    const { access } = args;
    const lock = prepareLock(name, this, runtime).on(access);
    const stage = { runtime: safeName(name), login };
    ({ access: this.access, devices: this.devices } = installAndProve(name, this, {
      access,
      slice,
      lock,
      stage,
      stack: stackId(),
      verify,
    }));
    this.lock = lock.text;
    this.activate = activationOf(stage.runtime);
    this.registerOutputs({ devices: this.devices, activate: this.activate });
  }
}

function planTpuRuntime(problems: Problems, args: TpuRuntimeArgs, name: string) {
  const slice = readAccess(problems, args.access);
  if (args.access.hosts && !args.access.shape)
    problems.add('access has no shape; add one, such as { acceleratorType: "v5litepod-16" }.');
  if (name === OWN_RUNTIME) problems.add(`the name "${name}" is that of a TpuVm's own runtime; choose another.`);
  const runtime = planRuntime(problems, args.runtime, slice);
  const login: Stage["login"] = args.login === undefined ? "if-free" : args.login ? "always" : "never";
  return slice && runtime && { slice, runtime, verify: readVerify(problems, args.verify, runtime.resolved), login };
}
