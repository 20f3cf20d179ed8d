// A queue's quotas as Kueue's flavors. Kueue counts chips for each flavor, and lends only within one.
import * as pulumi from "@pulumi/pulumi";
import { digest } from "../../catalog/digest";
import { NODE_LABELS, TPU_RESOURCE } from "../../catalog/gke";
import type { Slice } from "../../catalog/shapes";
import { OURS } from "../../google/objects";
import type { OfferedSlices } from "../../google/queues";
import { isPending } from "../../inputs/pending";
import type { GivenFields } from "../common/given";
import type { Placement } from "../gke/placement";
import { selectorIn } from "../gke/pod-place";
import type { QueueQuota } from "./queue-args";

export type Quota = QueueQuota & { readonly slice: Slice };

export interface Flavor {
  /** Tells it from the other flavors of its queue, or of its cohort. */
  readonly key: string;
  /** Set if it stands for a reservation, whose chips go to any of its quotas' shapes. */
  readonly reservation?: string;
  readonly quotas: readonly [Quota, ...Quota[]];
  readonly chips: number;
  /** Infinity where there is no limit. */
  readonly borrowChips: number;
}

const sum = (numbers: readonly number[]) => numbers.reduce((total, one) => total + one, 0);

export function planFlavors(quotas: readonly Quota[], cohort: string | undefined): Flavor[] {
  const byKey = new Map<string, Flavor["quotas"]>();
  for (const [index, quota] of quotas.entries()) {
    const twins = quotas.slice(0, index).filter((other) => kindOf(other) === kindOf(quota)).length;
    const key = cohort ? sharedKeyOf(quota) : twins > 0 ? `${kindOf(quota)}-${twins + 1}` : kindOf(quota);
    byKey.set(key, [...(byKey.get(key) ?? []), quota] as [Quota]);
  }
  return [...byKey].map(([key, own]) => ({
    key,
    reservation: cohort && own[0].placement.reservation,
    quotas: own,
    chips: sum(own.map(({ slice, slices }) => slices * slice.chips)),
    borrowChips: cohort ? sum(own.map(({ slice, borrowSlices = Infinity }) => borrowSlices * slice.chips)) : 0,
  }));
}

function kindOf({ slice, placement }: Quota): string {
  return `${slice.generation}-${slice.topology}-${placement.capacity ?? "on-demand"}`;
}

/** The same in each queue of a cohort, whatever the order of its quotas. */
function sharedKeyOf(quota: Quota): string {
  const { reservation, pool, nodeSelector } = quota.placement;
  if (reservation) return `${quota.slice.generation}-${reservation}`;
  if (pool || isPending(nodeSelector)) return pool ?? kindOf(quota);
  return `${kindOf(quota)}-${digest(Object.entries(nodeSelector).sort(), 4)}`;
}

/**
 * A reservation's flavor names no shape and no pool, so Kueue would take it for any pod of its generation. It has this
 * taint, which no node has, and only the pods that are meant for it tolerate that.
 */
function taintOf(reservation: string) {
  return { key: `${OURS}/reservation`, value: reservation, effect: "NoSchedule" };
}

/** What a pod needs beside its placement's own tolerations, to be admitted on a reservation that shapes share. */
export function reservationTolerations(reservation: string | undefined): object[] {
  return reservation ? [{ ...taintOf(reservation), operator: "Equal" }] : [];
}

export function flavorSpec(
  { reservation, quotas: [{ placement, slice }] }: Flavor,
  isAutopilot: pulumi.Input<boolean>,
) {
  if (reservation) {
    const nodeLabels = { [NODE_LABELS.accelerator]: slice.gkeAccelerator, [NODE_LABELS.reservation]: reservation };
    return { nodeLabels, nodeTaints: [taintOf(reservation)] };
  }
  // Kueue adds these as it admits a job, which may have been queued before the pool had its taints.
  const tolerations = pulumi.output(placement.tolerations).apply((all = []) => {
    const own = all.filter(({ key }) => key !== TPU_RESOURCE && key !== NODE_LABELS.spot);
    return own.length > 0 ? own : undefined;
  });
  return { nodeLabels: selectorIn(isAutopilot, placement.nodeSelector), tolerations };
}

export function quotaOf({ chips, borrowChips }: Flavor, cohort: string | undefined) {
  const borrowingLimit = cohort && borrowChips < Infinity ? String(borrowChips) : undefined;
  return { name: TPU_RESOURCE, nominalQuota: String(chips), borrowingLimit };
}

/** The most slices of one of its quotas that a flavor can ever give. Infinity if only the cohort bounds that. */
export function mostOf({ chips, borrowChips }: Flavor, { slice, placement }: Quota): number {
  return Math.min(Math.floor((chips + borrowChips) / slice.chips), placement.maxSlices ?? Infinity);
}

/** What work on a placement gets, with these `tolerations` beside its own. */
export function offerOf(
  { placement: { capacity, noticeSeconds, networkProfile }, slice }: { placement: Placement; slice: Slice },
  tolerations: pulumi.Input<object[]>,
  most = Infinity,
): GivenFields<OfferedSlices> {
  const shape = { generation: slice.generation, topology: slice.topology, chipsPerHost: slice.chipsPerHost };
  return { shape, capacity, noticeSeconds, networkProfile, tolerations, most: most < Infinity ? most : undefined };
}

export function offersOf(flavor: Flavor): GivenFields<OfferedSlices>[] {
  return flavor.quotas.map((quota) => {
    const own = pulumi.output(quota.placement.tolerations);
    const tolerations = own.apply((known = []) => [...known, ...reservationTolerations(flavor.reservation)]);
    return offerOf(quota, tolerations, mostOf(flavor, quota));
  });
}

/**
 * Warns where the queues of a program could admit more at one time than a pool can have. `earlier` are the flavors of the
 * queues before this one.
 */
export function overpromises(earlier: readonly Flavor[], own: readonly Flavor[]): string[] {
  const all = [...earlier, ...own];
  const isShared = (a: Flavor, b: Flavor) => a.reservation !== undefined && a.key === b.key;
  const concerned = all.filter((flavor) => own.some((one) => one === flavor || isShared(one, flavor)));
  const warnings = concerned.flatMap((flavor) =>
    flavor.quotas.flatMap(({ placement: { pool, maxSlices }, slice }) => {
      if (!pool || maxSlices === undefined) return [];
      const reaches = (other: Flavor) =>
        isShared(flavor, other) || other.quotas.some(({ placement }) => placement.pool === pool);
      const promised = Math.floor(sum(all.filter(reaches).map(({ chips }) => chips)) / slice.chips);
      return promised > maxSlices
        ? `The queues can admit ${promised} slices on the pool "${pool}", which can have ${maxSlices}. The jobs beyond ` +
            "that hold their quota and find no nodes; lower the quotas, or give the pool more slices."
        : [];
    }),
  );
  return [...new Set(warnings)];
}
