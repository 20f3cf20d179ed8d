import * as pulumi from "@pulumi/pulumi";
import { MAX_GKE_NAME } from "../../catalog/gke";
import { describeSlice } from "../../catalog/shapes";
import type { DeviceReport } from "../../remote/report";
import { planComponent, TpuComponent } from "../common/component";
import { Barrier } from "../common/barrier";
import { demandPolicyInputs } from "../gke-jobs/policy-inputs";
import { judgePlacement, requireWayIn, whenSuitable } from "./access";
import { checkPolicyInputs, planCheck, type PodCheckArgs } from "./check-plan";
import { succeed } from "./earlier-self";
import { slug } from "./names";
import { readPlacement, type Placement } from "./placement";
import { checkSlices } from "./slice-check";

/** Keeps its objects apart from those of a pool with the same name. */
const SUFFIX = "-placement";

export interface PlacementCheckArgs extends PodCheckArgs {
  /** One of a cluster's `placements`, or one from `resolvePlacement`. */
  readonly placement: Placement;
  /**
   * The LocalQueue in `namespace` in which the check waits for its slice.
   * @default a `TpuQueue` that the program has declared before, if one has a quota for the placement
   */
  readonly queue?: pulumi.Input<string>;
}

/**
 * A pool's device check for a placement that has no pool. It proves one slice, and again when the placement or the
 * runtime changes.
 *
 * GKE makes that slice for the check, and it bills until GKE removes the idle nodes about ten minutes later.
 */
export class PlacementCheck extends TpuComponent {
  /** The same placement. What uses this one waits for the check. */
  readonly placement: Placement;
  readonly devices: pulumi.Output<DeviceReport>;

  constructor(name: string, args: PlacementCheckArgs, opts?: pulumi.ComponentResourceOptions) {
    const planned = planComponent("PlacementCheck", name, args, (problems, args) => {
      const slice = readPlacement(problems, "placement", args.placement);
      const check = planCheck(problems, args, slice ? [slice] : []);
      return slice && { check, slice };
    });
    const { check: plan, slice } = planned.plan;
    const { cluster, placement, queue } = planned.args;
    const title = `${slug(`${name}-${pulumi.getStack()}`, MAX_GKE_NAME - SUFFIX.length)}${SUFFIX}`;
    const probe = { name: `${title}-probe`, namespace: plan.namespace, cluster };
    // Its slice goes on to the work that waits for the check, so it adds nothing to a total.
    const demand = demandPolicyInputs(cluster, [{ placement, slice, slices: 0 }]);
    super(planned, { ...checkPolicyInputs(plan), ...demand }, succeed("PlacementCheck", name, probe, opts).opts);
    const subject = `PlacementCheck "${name}"`;
    requireWayIn(this, subject, cluster);
    const nodeSelector = whenSuitable(this, subject, cluster, placement.nodeSelector, (problems, live) =>
      judgePlacement(problems, live, placement),
    ) as pulumi.Output<Record<string, string>>;
    const target = {
      name,
      title,
      placement: { ...placement, nodeSelector },
      slices: 1,
      mayGrow: true,
      notice: `have GKE make a slice of ${describeSlice(slice)}, unless one is free`,
    };
    const check = checkSlices(this, name, cluster, plan, [target], queue);
    const proven = new Barrier(`${name}-proven`, check.jobs, this);
    this.placement = { ...placement, nodeSelector: proven.hold(nodeSelector) };
    this.devices = check.devices;
    this.registerOutputs({ devices: this.devices });
  }
}
