// What the preview says of the slices that a job may get.
import * as pulumi from "@pulumi/pulumi";
import { NODE_LABELS } from "../../catalog/gke";
import { describeSpec } from "../../catalog/prices";
import type { OfferedSlices } from "../../google/queues";
import { valueOf } from "../common/outputs";
import { tell } from "../common/tell";
import { costOf } from "../quota/cost";
import type { JobPlan } from "./job-plan";

/** A queue may have the shape under several kinds of capacity, each with its price. */
export function announcePrice(owner: pulumi.Resource, plan: JobPlan, offers: pulumi.Output<OfferedSlices[]>): void {
  const { slice, slices, placement, cluster } = plan;
  pulumi.all([offers, cluster.location]).apply(async ([known, region]) => {
    const location = (await valueOf(placement.nodeSelector))?.[NODE_LABELS.zone] ?? region;
    for (const capacity of new Set(known.map((one) => one.capacity ?? "on-demand"))) {
      const spec = { slice, slices, capacity, location };
      void tell.info(`While it runs: ${describeSpec(spec, costOf(spec))}, ${capacity}`, owner);
    }
  });
}

export function warnOfUnusedNetwork(
  owner: pulumi.Resource,
  plan: JobPlan,
  offers: pulumi.Output<OfferedSlices[]>,
): void {
  pulumi.all([offers, plan.podTemplate]).apply(([known, patch]) => {
    const { hostNetwork, resourceClaims } = (patch?.spec ?? {}) as Record<string, unknown>;
    if (plan.slices === 1 || hostNetwork || resourceClaims || !known.some((one) => one.networkProfile)) return;
    const warning =
      "The slices have a second network, which this job uses only with podTemplate: { spec: { hostNetwork: true } }.";
    void tell.warn(warning, owner);
  });
}
