import * as pulumi from "@pulumi/pulumi";
import { NODE_LABELS } from "../../catalog/gke";
import type { Slice } from "../../catalog/shapes";
import type { OfferedSlices } from "../../google/queues";
import { isPending } from "../../inputs/pending";
import { stackName } from "../common/names";
import type { ClusterAccess } from "../gke/access";
import type { Placement } from "../gke/placement";
import type { Demand as Asked, Queued } from "./through-queue";

interface Demand {
  readonly placement: Placement;
  readonly slice: Slice;
  readonly slices: pulumi.Input<number>;
  /** Set for a shape that a queue places: the kinds of slices that it has of that shape. */
  readonly offered?: pulumi.Output<OfferedSlices[]>;
}

const discountOf = ({ capacity = "" }: { capacity?: string }) => ["flex-start", "spot"].indexOf(capacity);

/**
 * The slices that no other resource of the stack shows to policies: those that GKE makes on demand, and those that
 * another stack lends. This stack's own pools and limits are judged where they are declared.
 */
export function demandPolicyInputs(cluster: ClusterAccess, demands: readonly Demand[]): pulumi.Inputs {
  const each = demands
    .filter(({ placement }) => placement.stack !== stackName())
    .map(({ placement: { nodeSelector, capacity = "on-demand", maxSlices }, slice, slices, offered }) => {
      const location = pulumi.output(nodeSelector).apply((labels) => labels[NODE_LABELS.zone] ?? cluster.location);
      if (!offered) return { slice, slices, capacity, location, ...(maxSlices !== undefined && { isLent: true }) };
      // The work gets only one of these kinds, so its slices count once, at the highest price.
      return offered.apply((kinds) =>
        kinds
          .toSorted((a, b) => discountOf(a) - discountOf(b))
          .map((kind, at) => ({
            slice,
            slices: at ? 0 : slices,
            capacity: kind.capacity ?? capacity,
            location,
            isLent: true,
          })),
      );
    });
  if (each.length === 0) return { provisioned: [] };
  const provisioned = each.some(isPending) ? pulumi.output(each).apply((known) => known.flat()) : each;
  const privateNodes = pulumi.output(cluster.features).apply((features) => features?.privateNodes);
  const { project, labelKeys } = cluster;
  return { provisioned, cluster: cluster.plannedName ?? cluster.name, project, labelKeys, privateNodes };
}

/** The same for a job or Ray, which may go through a queue. A queue of this stack has been counted with all that it can give. */
export function workPolicyInputs(
  { cluster, queue }: { readonly cluster: ClusterAccess; readonly queue?: pulumi.Input<string> },
  asked: readonly Asked[],
  { isOurs, offers }: Queued,
): pulumi.Inputs {
  const demands = asked.map(({ placement, slice, slices, isOpen }, at) => ({
    placement,
    slice,
    slices: isOurs.apply((isCounted) => (isCounted ? 0 : slices)),
    offered: isOpen ? offers[at] : undefined,
  }));
  return { ...demandPolicyInputs(cluster, demands), hasQueue: queue !== undefined };
}
