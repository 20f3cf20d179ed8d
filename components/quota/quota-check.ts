import type * as pulumi from "@pulumi/pulumi";
import type { Verdict } from "../../google/quota/gauges";
import { planComponent, TpuComponent } from "../common/component";
import { announceCost } from "./cost";
import { requireQuota } from "./gate";
import { planNeed, planQuota, type QuotaNeed, type QuotaOptions } from "./options";

export interface QuotaCheckArgs extends QuotaNeed, Omit<QuotaOptions, "enabled"> {
  /** @default the `gcp` provider's */
  readonly project?: pulumi.Input<string>;
}

/**
 * The quota check on its own, for TPUs that a stack declares without this package; give them `dependsOn: check`.
 * Its need is added to the stack's, so do not use it for a `TpuVm` or `TpuNodePool`, which add their own.
 */
export class QuotaCheck extends TpuComponent {
  /** `enough` or `unknown`, as of the last deploy that raised the need. `short` fails the deployment. */
  readonly verdict: pulumi.Output<Verdict>;
  /** Why the verdict is unknown. */
  readonly reason: pulumi.Output<string | undefined>;
  /** An estimate for the chips, in US dollars. Undefined where the price is not known. */
  readonly hourlyCostUsd: number | undefined;

  constructor(name: string, args: QuotaCheckArgs, opts?: pulumi.ComponentResourceOptions) {
    const planned = planComponent("QuotaCheck", name, args, (problems, args) => {
      const [need, options] = [planNeed(problems, args), planQuota(problems, args)];
      return need && { need, options };
    });
    super(planned, {}, opts);
    args = planned.args;
    const { need, options } = planned.plan;
    const gate = requireQuota(this, name, { needs: [need], project: args.project, options });
    this.verdict = gate.verdict;
    this.reason = gate.reason;
    this.hourlyCostUsd = announceCost(this, need)?.max;
    this.registerOutputs({ verdict: this.verdict, reason: this.reason, hourlyCostUsd: this.hourlyCostUsd });
  }
}
