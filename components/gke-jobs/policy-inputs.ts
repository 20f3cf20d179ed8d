import * as pulumi from "@pulumi/pulumi";
import { NODE_LABELS } from "../../catalog/gke";
import type { Slice } from "../../catalog/shapes";
import type { ClusterAccess } from "../gke/access";
import type { Placement } from "../gke/placement";

interface Demand {
  readonly placement: Placement;
  readonly slice: Slice;
  readonly slices: pulumi.Input<number>;
}

/**
 * The slices that GKE makes on demand, as policies see them. On Autopilot no other resource shows those. A placement
 * with a limit is a pool's or a cluster's, and is judged there.
 */
export function demandPolicyInputs(cluster: ClusterAccess, demands: readonly Demand[]): pulumi.Inputs {
  const provisioned = demands
    .filter(({ placement }) => placement.maxSlices === undefined)
    .map(({ placement: { nodeSelector, capacity = "on-demand" }, slice, slices }) => {
      const location = pulumi.output(nodeSelector).apply((labels) => labels[NODE_LABELS.zone] ?? cluster.location);
      return { slice, slices, capacity, location };
    });
  if (provisioned.length === 0) return { provisioned };
  const privateNodes = pulumi.output(cluster.features).apply((features) => features?.privateNodes);
  const { project, labelKeys } = cluster;
  return { provisioned, cluster: cluster.plannedName ?? cluster.name, project, labelKeys, privateNodes };
}
