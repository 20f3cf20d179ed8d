import * as pulumi from "@pulumi/pulumi";
import { PROBED_FRAMEWORKS, type ProbedFramework } from "../../catalog/probes";
import type { Problems } from "../../catalog/problems";
import { expectationOf } from "../../remote/check";
import type { DeviceReport } from "../../remote/report";
import type { Expectation } from "../../remote/steps";
import { planComponent, TpuComponent } from "../common/component";
import { readAccess, type SliceAccess } from "./access";
import { check } from "./check";
import { readVerify, type VerifyOptions } from "./verify";

/**
 * The devices of machines that have no TPU shape.
 * @example { platform: "gpu", local: 1 }
 */
export interface ExpectedDevices {
  /** @format platform */
  readonly platform: "gpu" | "cpu";
  /**
   * Devices on each machine.
   * @minimum 1
   */
  readonly local: number;
  /**
   * Devices across all machines, which JAX then joins.
   * @default `local`: each machine is proven by itself
   */
  readonly global?: number;
}

export interface DeviceCheckArgs {
  readonly access: SliceAccess;
  /**
   * An interpreter on the hosts whose packages are to be proven, such as `/opt/venv/bin/python`.
   * @default the access's runtime; else the one in force at login; else `python3`
   */
  readonly python?: pulumi.Input<string>;
  /**
   * The framework to start. On TPUs PyTorch is `torch_xla`, and on GPUs it is `torch`.
   * @default that of the runtime being proven, or else "jax"
   * @format framework
   */
  readonly framework?: ProbedFramework;
  /**
   * What a machine with no TPUs must have, such as `{ platform: "gpu", local: 3 }`.
   * @default the TPUs of the access's shape
   */
  readonly expect?: ExpectedDevices;
  /** @default the check is on */
  readonly verify?: VerifyOptions;
  /**
   * Values whose change makes the check run again. A new incarnation of the slice always does.
   * @default none
   */
  readonly triggers?: readonly pulumi.Input<unknown>[];
}

/**
 * Starts a framework on all hosts together, and checks the platform, the kind of device, the local and global counts,
 * the versions and a sum across every device. A wrong result fails the deploy and names the hosts.
 */
export class DeviceCheck extends TpuComponent {
  readonly devices: pulumi.Output<DeviceReport>;
  /** The same access, for what must wait until the slice is proven. */
  readonly access: SliceAccess;

  constructor(name: string, args: DeviceCheckArgs, opts?: pulumi.ComponentResourceOptions) {
    const planned = planComponent("DeviceCheck", name, args, planDeviceCheck);
    super(planned, { verify: planned.args.verify }, opts);
    const { access, python, triggers } = planned.args;
    const { expect, framework, verify } = planned.plan;
    const { platform, local, global } = expect;
    const runtime = access.runtime?.name;
    ({ access: this.access, devices: this.devices } = check(name, this, {
      access,
      verify,
      args: pulumi.output(python).apply((python) => ({ framework, expect, python, runtime })),
      triggers: { python, runtime, framework, expect: { platform, local, global }, triggers },
    }));
    this.registerOutputs({ devices: this.devices });
  }
}

function planDeviceCheck(problems: Problems, args: DeviceCheckArgs) {
  const { access } = args;
  const slice = readAccess(problems, access);
  if (access?.hosts && !access.shape && args.expect === undefined && !problems.hasRefused("expect")) {
    problems.add(
      'access has no shape; add one, such as { acceleratorType: "v5litepod-16" }, or set expect: { platform: "gpu", local: 1 }.',
    );
  }
  const expect =
    args.expect === undefined ? slice && expectationOf(slice, access.slices) : readExpect(problems, args.expect);
  const framework =
    args.framework === undefined
      ? undefined
      : problems.choice("framework", args.framework, PROBED_FRAMEWORKS, { pytorch: "torch", tf: "tensorflow" });
  if (expect && framework) checkFit(problems, framework, expect);
  const verify = readVerify(problems, args.verify, { framework: framework ?? access?.runtime?.framework });
  return expect && { expect, framework, verify };
}

function readExpect(problems: Problems, typed: ExpectedDevices): Expectation | undefined {
  const platform = problems.choice("expect.platform", typed.platform, ["gpu", "cpu"], { cuda: "gpu" });
  const { local } = typed;
  const global = typed.global === undefined ? local : problems.count("expect.global", typed.global, Number(local) || 1);
  return platform && local && global ? { platform, local, global } : undefined;
}

function checkFit(problems: Problems, framework: ProbedFramework, { platform, local, global }: Expectation): void {
  if (framework === "torch" && platform === "tpu")
    problems.add('framework "torch" cannot drive a TPU; use "torch_xla".');
  else if (framework === "torch_xla" && platform === "gpu")
    problems.add('framework "torch_xla" is for TPUs; use "torch".');
  else if (global > local && framework !== "jax" && !(framework === "torch_xla" && platform === "tpu")) {
    const fix = platform === "tpu" ? "use JAX or torch_xla, or a slice of one host" : "leave expect.global out";
    problems.add(`framework "${framework}" is proven on one machine at a time; ${fix}.`);
  }
}
