// What a job or Ray learns from its queue: the namespace, and the slices that it can get there.
import * as pulumi from "@pulumi/pulumi";
import { Failure } from "../../catalog/faults/failure";
import { list, quote, type Problems } from "../../catalog/problems";
import { resolveSlice, type Shape, type Slice } from "../../catalog/shapes";
import { readOffers, type OfferedSlices, type QueueOffer } from "../../google/queues";
import { checkInput } from "../../inputs/user-error";
import { lookInto, type Landlord } from "../../lifecycle/gke/tenancy";
import { resolved } from "../common/given";
import { valueOf } from "../common/outputs";
import { hasEngine } from "../common/sdk";
import type { ClusterAccess } from "../gke/access";
import { queuesIn, slicesFor, type KnownQueue } from "../gke/known-queues";
import { placementOfShape, readPlacement, type Placement } from "../gke/placement";
import { landlordOf } from "../gke/tenancy";
import { offerOf, reservationTolerations } from "./flavors";

/** The slices for some pods: a placement, or only a shape, for which their queue finds the nodes. */
export interface PlaceArgs extends Omit<Shape, "acceleratorType"> {
  /** @default none: give `acceleratorType` and a `queue` */
  readonly placement?: Placement;
  /**
   * In place of `placement`: a shape that the `TpuQueue` named by `queue` has, which may be another stack's.
   * @default none
   * @format type
   */
  readonly acceleratorType?: string;
}

export interface Place {
  readonly placement: Placement;
  readonly slice: Slice;
  /** Set if the user gave only a shape. */
  readonly isOpen: boolean;
}

export function readPlace(problems: Problems, args: PlaceArgs, queue: unknown, prefix = ""): Place | undefined {
  const { placement, acceleratorType, topology, chipsPerHost } = args;
  if (placement) {
    for (const key of Object.keys(args).filter((key) => ["acceleratorType", "topology", "chipsPerHost"].includes(key)))
      problems.add(`${prefix}${key} does not go with placement, which has a shape; keep one of them.`);
    const slice = readPlacement(problems, `${prefix}placement`, placement);
    return slice && { placement, slice, isOpen: false };
  }
  if (problems.hasRefused(`${prefix}placement`, `${prefix}acceleratorType`, "queue")) return undefined;
  if (acceleratorType === undefined)
    return problems.add(`${prefix}placement is missing; give a pool's, or give acceleratorType and a queue.`);
  if (queue === undefined)
    return problems.add(
      `${prefix}acceleratorType needs a queue to find its nodes; give queue, or a placement in its place.`,
    );
  const open = placementOfShape(problems, { acceleratorType, topology, chipsPerHost }, prefix);
  return open && { placement: open, slice: open.shape, isOpen: true };
}

export function checkQueueName(problems: Problems, queue: unknown): void {
  if (typeof queue !== "string" || /^[a-z0-9]([-.a-z0-9]{0,61}[a-z0-9])?$/.test(queue)) return;
  problems.add(`queue ${quote(queue)} is not a queue's name; give a TpuQueue's \`name\`, or that of a LocalQueue.`);
}

export interface Demand extends Place {
  readonly slices: number;
}

interface Work {
  readonly cluster: ClusterAccess;
  readonly queue?: pulumi.Input<string>;
  /** As the user gave it. */
  readonly namespace?: pulumi.Input<string>;
}

export interface Queued {
  readonly namespace: pulumi.Input<string>;
  /** Whether the queue is one of this program's. It waits for that queue. */
  readonly isOurs: pulumi.Output<boolean>;
  /** For each demand, the kinds of slices that it may get. None of this restarts the work if the queue changes. */
  readonly offers: pulumi.Output<OfferedSlices[]>[];
}

/** Refuses work that its queue could never admit. `owner` is asked for only once the component exists. */
export function throughQueue(
  owner: () => pulumi.Resource,
  subject: string,
  work: Work,
  demands: readonly Demand[],
): Queued {
  const { cluster, queue } = work;
  const ours = pulumi.output(queue).apply(async (name) => {
    const known = name === undefined ? undefined : (await queuesIn(cluster)).find((one) => one.name === name);
    if (!known) return undefined;
    const selectors = await Promise.all(demands.map(({ placement }) => valueOf(placement.nodeSelector)));
    checkInput(subject, (problems) =>
      demands.forEach(({ isOpen, slices }, at) => isOpen || judgeQuota(problems, known, slices, selectors[at])),
    );
    return known.ready.apply(() => known.offer);
  }) as pulumi.Output<unknown> as pulumi.Output<QueueOffer | undefined>;
  const mustLook = hasEngine() && demands.some(({ isOpen }) => isOpen);
  const offer = ours.apply((own) => own ?? (mustLook ? lookUp(owner(), subject, work) : undefined)) as typeof ours;

  const namespace = pulumi.all([queue, offer, work.namespace]).apply(([name, found, typed]) => {
    if (!found || typed === undefined || typed === found.namespace) return found?.namespace ?? typed ?? "default";
    const problem = `queue "${name}" is in the namespace "${found.namespace}"; leave namespace out, or give that one.`;
    return checkInput(subject, (problems) => problems.add(problem) ?? "");
  });
  const offers = demands.map((demand) => {
    if (!demand.isOpen) {
      const tolerations = reservationTolerations(queue === undefined ? undefined : demand.placement.reservation);
      return resolved<OfferedSlices[]>([offerOf(demand, tolerations)]);
    }
    return pulumi
      .all([queue, offer])
      .apply(([name, found]) =>
        found ? checkInput(subject, (problems) => offeredFor(problems, name, found, demand)) : [],
      );
  });
  return {
    namespace: queue === undefined ? (work.namespace ?? "default") : namespace,
    isOurs: ours.apply(Boolean),
    offers,
  };
}

/** `selector` is undefined if a preview does not know it. */
function judgeQuota(problems: Problems, queue: KnownQueue, slices: number, selector?: Record<string, string>): void {
  const most = slicesFor(queue, selector);
  if (most === 0) problems.add(`queue "${queue.name}" has no quota for this placement; add one to its quotas.`);
  else if (most !== undefined && slices > most) problems.add(tooMany(slices, most, queue.name));
}

const tooMany = (slices: number, most: number, queue: string | undefined) =>
  `slices ${slices} is more than the ${most} that the queue "${queue}" can ever give; lower it, or raise that quota.`;

function offeredFor(
  problems: Problems,
  queue: string | undefined,
  { slices }: QueueOffer,
  demand: Demand,
): OfferedSlices[] {
  const wanted = spelled(demand.slice);
  const fitting = slices.filter(({ shape }) => spelled(shape) === wanted);
  const most = Math.max(...fitting.map((one) => one.most ?? Infinity));
  const all = [...new Set(slices.map(({ shape }) => spelled(shape)))];
  if (fitting.length === 0) problems.add(`queue "${queue}" has no ${wanted}; use ${all.join(" or ")}.`);
  else if (demand.slices > most) problems.add(tooMany(demand.slices, most, queue));
  return fitting;
}

/** A shape as the user would ask for it. */
function spelled({ generation, topology, chipsPerHost }: OfferedSlices["shape"]): string {
  const acceleratorType = `${generation}-${topology}`;
  const isUsual = resolveSlice({ acceleratorType }).chipsPerHost === chipsPerHost;
  return `"${acceleratorType}"${isUsual ? "" : ` with chipsPerHost: ${chipsPerHost}`}`;
}

/** Asks the cluster, so that the stack needs nothing of the one that has made the queue. */
function lookUp(owner: pulumi.Resource, subject: string, { cluster, queue = "" }: Work) {
  return pulumi.all([resolved<Landlord>(landlordOf(owner, cluster)), queue]).apply(async ([landlord, name]) => {
    const read = lookInto(landlord as Landlord, async (its) => [await readOffers(its)]);
    const [offers, reason] = await read.then(
      ([found]) => [found, "the cluster was not found, or Google's credentials do not open it"] as const,
      (error: unknown) => [undefined, Failure.from(error).parts.evidence] as const,
    );
    return checkInput(subject, (problems) => offers?.get(name) ?? problems.add(whyNoOffer(name, offers, reason)));
  });
}

function whyNoOffer(queue: string, offers: Map<string, QueueOffer | undefined> | undefined, reason: string): string {
  if (!offers) return `queue "${queue}" could not be read: ${reason}; ask its owner to add you to its members.`;
  if (offers.has(queue))
    return `queue "${queue}" does not say what it has; have its TpuQueue deployed again, or give a placement and a namespace.`;
  const fix = offers.size > 0 ? `use ${list([...offers.keys()])}` : "declare a TpuQueue before this";
  return `queue "${queue}" is not in the cluster; ${fix}.`;
}

/** A placement's own, and those that its queue asks for. */
export function tolerationsWith({ tolerations }: Placement, offers: pulumi.Output<OfferedSlices[]>) {
  return pulumi.all([tolerations, offers]).apply(([own = [], known]) => {
    const all = [...own, ...known.flatMap((one) => one.tolerations)];
    return [...new Map(all.map((one) => [JSON.stringify(one, Object.keys(one).sort()), one])).values()];
  });
}
