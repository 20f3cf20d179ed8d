import type * as pulumi from "@pulumi/pulumi";
import { withDefaults } from "../../inputs/declaration";
import { checkVariableNames } from "../../inputs/runtime";
import type { CommandResult } from "../../remote/report";
import { planComponent, TpuComponent } from "../common/component";
import type { SliceAccess } from "../hosts/access";
import { behind } from "../hosts/check";
import { step } from "../hosts/step";
import { Barrier } from "../common/barrier";
import { jobOf, planJob, sensitiveIn, type JobArgs } from "./job";
import { checkScript } from "./program";

export interface SliceCommandArgs extends JobArgs {
  /**
   * Run by bash, which stops at the first command that fails. What it leaves in the background ends with it.
   * @example "python train.py"
   */
  readonly script: pulumi.Input<string>;
  /**
   * How long the script may run.
   * @default 600
   * @minimum 1
   */
  readonly timeoutSeconds?: number;
  /**
   * Wait for every host and go on whatever they exit with, which `results` then gives.
   * @default false: the first host to fail ends the script on the others, and the deploy
   */
  readonly allowFailure?: boolean;
  /**
   * Values whose change runs the script again, such as the `hash` of a `SliceFiles`.
   * @default none: only a change to the script, `env`, `workers` or `directory`, or a new incarnation of the slice
   */
  readonly triggers?: readonly pulumi.Input<unknown>[];
}

/** The script's own deadline starts once every host has answered. */
const CONNECT_SECONDS = 120;

/** Runs a script on the hosts of a slice, all started together, and again on each new incarnation of the slice. */
export class SliceCommand extends TpuComponent {
  /** One for each chosen host. Empty while the slice is parked. */
  readonly results: pulumi.Output<readonly CommandResult[]>;
  /** The same access, for what must wait until the script has run. */
  readonly access: SliceAccess;

  constructor(name: string, args: SliceCommandArgs, opts?: pulumi.ComponentResourceOptions) {
    const planned = planComponent("SliceCommand", name, args, (problems, args) => {
      checkScript(problems, args.script);
      checkVariableNames(problems, "env", args.env);
      return { workers: planJob(problems, args) };
    });
    super(planned, {}, opts);
    args = planned.args;
    const { timeoutSeconds: seconds, allowFailure } = withDefaults("SliceCommandArgs", args);
    const { workers } = planned.plan;
    const job = jobOf(args, workers);
    const { resource, report } = step(`${name}-command`, this, {
      access: args.access,
      step: "command",
      title: `The command "${name}"`,
      args: { ...job, seconds, allowFailure },
      triggers: { ...job, triggers: args.triggers },
      timeoutSeconds: seconds + CONNECT_SECONDS,
      sensitive: [...sensitiveIn(args), args.script],
    });
    this.results = report.apply((results) => results ?? []);
    this.access = behind(new Barrier(`${name}-ran`, [resource], this), args.access);
    this.registerOutputs({});
  }
}
