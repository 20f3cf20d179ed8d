import * as pulumi from "@pulumi/pulumi";
import { NODE_LABELS } from "../../catalog/gke";
import type { Slice } from "../../catalog/shapes";
import { stackName } from "../common/names";
import type { ClusterAccess } from "../gke/access";
import type { Placement } from "../gke/placement";

interface Demand {
  readonly placement: Placement;
  readonly slice: Slice;
  readonly slices: pulumi.Input<number>;
}

/**
 * The slices that no other resource of the stack shows to policies: those that GKE makes on demand, and those that
 * another stack lends. This stack's own pools and limits are judged where they are declared.
 */
export function demandPolicyInputs(cluster: ClusterAccess, demands: readonly Demand[]): pulumi.Inputs {
  const provisioned = demands
    .filter(({ placement }) => placement.stack !== stackName())
    .map(({ placement: { nodeSelector, capacity = "on-demand", maxSlices }, slice, slices }) => {
      const location = pulumi.output(nodeSelector).apply((labels) => labels[NODE_LABELS.zone] ?? cluster.location);
      return { slice, slices, capacity, location, ...(maxSlices !== undefined && { isLent: true }) };
    });
  if (provisioned.length === 0) return { provisioned };
  const privateNodes = pulumi.output(cluster.features).apply((features) => features?.privateNodes);
  const { project, labelKeys } = cluster;
  return { provisioned, cluster: cluster.plannedName ?? cluster.name, project, labelKeys, privateNodes };
}
