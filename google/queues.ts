// A queue as its cluster has it. Source: Kueue's ClusterQueueStatus and WorkloadStatus.
import { CONTROLLERS, KUEUE_LABELS, PREEMPTION } from "../catalog/batch";
import type { Capacity } from "../catalog/capacity";
import { TPU_RESOURCE } from "../catalog/gke";
import type { Slice } from "../catalog/shapes";
import { idOf, type Condition, type Kubernetes, type Metadata } from "./kubernetes";
import { OURS } from "./objects";

const API = `/apis/${CONTROLLERS.kueue.api}`;

/** The annotation in which a ClusterQueue tells other stacks of its `QueueOffer`, in JSON. */
export const OFFER = `${OURS}/offer`;

export interface QueueOffer {
  readonly namespace: string;
  readonly slices: readonly OfferedSlices[];
}

/** One kind of slice that work can get. */
export interface OfferedSlices {
  readonly shape: Pick<Slice, "generation" | "topology" | "chipsPerHost">;
  readonly capacity?: Capacity;
  /** The most at one time, if that is known. */
  readonly most?: number;
  readonly tolerations: readonly object[];
  readonly noticeSeconds?: number;
  readonly networkProfile?: string;
}

type Amounts = readonly { readonly name: string; readonly resources: readonly Record<string, string>[] }[];

interface ClusterQueue {
  readonly metadata: Metadata;
  readonly spec: { readonly cohortName?: string; readonly resourceGroups?: readonly { readonly flavors: Amounts }[] };
  readonly status?: {
    readonly conditions?: readonly Condition[];
    readonly flavorsReservation?: Amounts;
    readonly reservingWorkloads?: number;
  };
}

interface PodSet {
  readonly count: number;
  readonly template: { spec: { containers: readonly { resources?: { limits?: Record<string, string> } }[] } };
}

export interface Workload {
  readonly metadata: Metadata;
  readonly spec: { readonly queueName?: string; readonly active?: boolean; readonly podSets: readonly PodSet[] };
  readonly status?: { readonly conditions?: readonly Condition[] };
}

/** In chips. */
export interface QuotaUse {
  readonly flavor: string;
  readonly quota: number;
  readonly used: number;
  readonly borrowed: number;
}

export function conditionOf({ status }: Pick<Workload, "status">, type: string, wanted = "True") {
  return status?.conditions?.find((condition) => condition.type === type && condition.status === wanted);
}

/** The offer of each queue in a cluster. One that no `TpuQueue` has made, or an earlier release, has none. */
export async function readOffers(cluster: Kubernetes): Promise<Map<string, QueueOffer | undefined>> {
  const queues = await cluster.list<ClusterQueue>(`${API}/clusterqueues`);
  return new Map(
    queues.map(({ metadata: { name, annotations } }) => [name, annotations?.[OFFER] && JSON.parse(annotations[OFFER])]),
  );
}

/** Undefined if it does not exist. */
export async function readQueue(cluster: Kubernetes, name: string) {
  const queue = await cluster.find<ClusterQueue>(`${API}/clusterqueues/${name}`);
  if (!queue) return undefined;
  const { spec, status } = queue;
  // Kubernetes writes 2000 as "2k".
  const chips = (text = "0") => parseInt(text) * (text.endsWith("k") ? 1000 : 1);
  const ofChips = (amounts: Amounts = []) =>
    amounts.flatMap(({ name, resources }) =>
      resources.filter((one) => one.name === TPU_RESOURCE).map((one) => [name, one] as const),
    );
  const held = new Map(ofChips(status?.flavorsReservation));
  const quotas = ofChips(spec.resourceGroups?.flatMap(({ flavors }) => flavors)).map(([flavor, own]): QuotaUse => {
    const { total, borrowed } = held.get(flavor) ?? {};
    return { flavor, quota: chips(own.nominalQuota), used: chips(total), borrowed: chips(borrowed) };
  });
  const whyInactive = conditionOf(queue, "Active", "False")?.message;
  return { cohort: spec.cohortName, quotas, admitted: status?.reservingWorkloads ?? 0, whyInactive };
}

/** What waits in a LocalQueue, or has been admitted through it. */
export async function workloadsIn(cluster: Kubernetes, namespace: string | undefined, queue: string) {
  const workloads = await cluster.list<Workload>(`${API}/namespaces/${namespace}/workloads`);
  return workloads.filter((workload) => workload.spec.queueName === queue && !conditionOf(workload, "Finished"));
}

export function chipsOf({ spec }: Workload): number {
  const each = spec.podSets.flatMap(({ count, template }) =>
    template.spec.containers.map(({ resources }) => count * Number(resources?.limits?.[TPU_RESOURCE] ?? 0)),
  );
  return each.reduce((sum, chips) => sum + chips, 0);
}

/** The JobSet, Job or RayCluster that a Workload stands for. */
export function nameOfWork({ metadata }: Workload): string {
  return idOf({ namespace: metadata.namespace, name: metadata.ownerReferences?.[0]?.name ?? metadata.name });
}

/** Why Kueue holds a JobSet or a RayCluster back. */
export async function whyHeldBack(cluster: Kubernetes, { namespace, uid }: Metadata): Promise<string | undefined> {
  const own = `${API}/namespaces/${namespace}/workloads`;
  const [workload = {}] = await cluster.list<Workload>(own, `${KUEUE_LABELS.jobUid}=${uid}`);
  const evicted = conditionOf(workload, "Evicted")?.message;
  const reasons = [
    evicted && (await whoEvicted(cluster, own, evicted)),
    conditionOf(workload, "QuotaReserved", "False")?.message,
  ];
  return reasons.filter(Boolean).join("; ") || undefined;
}

/** A queue's member may see only the work in its own namespace. Kueue's message still has the other's queue. */
async function whoEvicted(cluster: Kubernetes, own: string, message: string): Promise<string> {
  const { job, reason, queue } = PREEMPTION.exec(message)?.groups ?? {};
  if (!job) return `Kueue has evicted it (${message})`;
  const find = (path: string) => cluster.list<Workload>(path, `${KUEUE_LABELS.jobUid}=${job}`);
  const [other] = await find(`${API}/workloads`).catch(() => find(own));
  const who = other ? `the job "${nameOfWork(other)}"` : "a job";
  return reason?.startsWith("reclamation")
    ? `${who} of the queue "${queue}" has taken back the slices that it had borrowed`
    : `${who} of a higher priority has taken its place`;
}
