// A stack file as the rules see it. The policy pack reads the same facts from the resources that come of it.
import { defaultApi, defaultImage } from "../catalog/compute";
import { platformOf } from "../catalog/quota";
import { resolveSlice } from "../catalog/shapes";
import { withFallback } from "../components/vm/candidates";
import { cannotTell } from "../policy/resources/resource";
import { CannotTell, type Software, type Subject, type Tpus } from "../policy/subject";
import type { Cluster, Placed, Pool, Vm } from "./entries";
import type { Environment } from "./environment";

export interface Surroundings {
  readonly stack: string;
  /** The `gcp` provider's. */
  readonly defaultLabels: Readonly<Record<string, string>>;
  /** Undefined if it cannot be told of an existing cluster. */
  readonly privateNodes?: boolean;
}

export const CLUSTER = "cluster";
export const RAY = "ray";

/** Each has the name of its component, in the order in which they are declared. */
export function subjectsOf(
  { vms, cluster, pools, queues, jobs, ray, watcher }: Environment,
  around: Surroundings,
): Subject[] {
  const subject = (kind: string, name: string, software: Software, tpus: readonly Tpus[]): Subject => ({
    id: `${kind} "${name}"`,
    stack: around.stack,
    names: [name],
    managed: true,
    software: () => software,
    tpus: () => tpus,
  });
  const installs = ({ runtime = {}, verify }: Software) => ({ runtime, verify });
  const work = (
    kind: string,
    name: string,
    entry: Software & { queue?: string },
    groups: readonly (Placed & Size)[],
  ) => {
    // A queue of this stack has been counted with all that it can give.
    const isCounted = entry.queue !== undefined && Object.hasOwn(queues, entry.queue);
    const tpus = groups.flatMap((group) => [
      ...demandTpus(group, isCounted ? 0 : mostOf(group), cluster, around),
      ...(isCounted || !cluster ? [] : lentTpus(group, cluster)),
    ]);
    return { ...subject(kind, name, installs(entry), tpus), hasQueue: () => entry.queue !== undefined };
  };
  return [
    ...Object.entries(vms).map(([name, vm]) => ({
      ...subject("TpuVm", name, installs(vm), vmTpus(vm, around)),
      autoRelease: () => (vm.slices === 0 ? undefined : (vm.autoRelease ?? {})),
      watcher: () => watcher,
    })),
    ...(cluster ? [subject("TpuCluster", CLUSTER, {}, ceilings(cluster, Object.values(pools), around))] : []),
    ...Object.entries(pools).map(([name, pool]) =>
      subject("TpuNodePool", name, installs(pool), poolTpus(pool, cluster, around)),
    ),
    ...Object.entries(queues).map(([name, { quotas }]) =>
      subject(
        "TpuQueue",
        name,
        {},
        quotas.flatMap((quota) => demandTpus(quota, quota.slices, cluster, around)),
      ),
    ),
    ...Object.entries(jobs).map(([name, job]) => work("TpuJob", name, job, [job])),
    ...(ray ? [work("TpuRayCluster", RAY, ray, ray.workers)] : []),
  ];
}

function vmTpus(vm: Vm, around: Surroundings): Tpus[] {
  const { slices, fallbacks = [] } = vm;
  const candidates = [vm, ...fallbacks.map((fallback) => withFallback(vm, fallback))];
  return slices === 0 ? [] : candidates.map((one) => candidateTpus(one, fallbacks.length > 0, around));
}

function candidateTpus(vm: Vm, isCandidate: boolean, { defaultLabels }: Surroundings): Tpus {
  const slice = resolveSlice(vm);
  const api = vm.api ?? defaultApi(slice, vm.vmImage);
  const labels = { ...defaultLabels, ...vm.labels };
  return {
    isCandidate,
    platform: platformOf(api),
    slice: () => slice,
    slices: () => vm.slices ?? 1,
    capacity: () => vm.capacity ?? "on-demand",
    locations: () => [vm.zone],
    externalIps: () => vm.externalIps ?? true,
    hasLabel: (key) => Boolean(labels[key]),
    vmImage: () => vm.vmImage ?? defaultImage(slice, api),
    startupScript: () => vm.startupScript ?? vm.metadata?.["startup-script"],
  };
}

function inCluster(labels: Readonly<Record<string, string>>, { defaultLabels, privateNodes }: Surroundings) {
  return {
    platform: "gke" as const,
    cluster: () => CLUSTER,
    hasLabel: (key: string) => Boolean({ ...defaultLabels, ...labels }[key]),
    externalIps: () => {
      if (privateNodes === undefined) throw new CannotTell("the cluster does not show whether its nodes are private");
      return !privateNodes;
    },
  };
}

type Size = Pick<Pool, "slices" | "autoscaling">;

export const mostOf = ({ slices, autoscaling }: Size) => autoscaling?.maxSlices ?? slices ?? 1;

function poolTpus(pool: Pool, cluster: Cluster | undefined, around: Surroundings): Tpus[] {
  const tpus: Tpus = {
    ...inCluster({ ...cluster?.labels, ...pool.labels }, around),
    slice: () => resolveSlice(pool),
    slices: () => mostOf(pool),
    capacity: () => pool.capacity ?? "on-demand",
    locations: () => pool.zone,
  };
  return mostOf(pool) === 0 ? [] : [tpus];
}

/** Slices that GKE makes on demand. Those of a pool are judged there. */
function demandTpus({ placement }: Placed, slices: number, cluster: Cluster | undefined, around: Surroundings): Tpus[] {
  if (!placement || !cluster) return [];
  const tpus: Tpus = {
    ...inCluster(cluster.labels ?? {}, around),
    slice: () => resolveSlice(placement),
    slices: () => slices,
    capacity: () => placement.capacity ?? "on-demand",
    locations: () => [placement.zone ?? cluster.location],
  };
  return [tpus];
}

/** A shape in another stack's queue. That stack has the quota, the labels and the addresses. */
function lentTpus({ acceleratorType, ...group }: Placed & Size, { location }: Cluster): Tpus[] {
  if (!acceleratorType) return [];
  const tpus: Tpus = {
    platform: "gke",
    isLent: true,
    cluster: () => CLUSTER,
    slice: () => resolveSlice({ ...group, acceleratorType }),
    slices: () => mostOf(group),
    capacity: () => cannotTell("only its queue knows its capacity; use the policy pack, which asks the queue"),
    countsAs: "on-demand",
    locations: () => [location],
    externalIps: () => false,
    hasLabel: () => true,
  };
  return [tpus];
}

/** The limits of auto-provisioning have room for the cluster's pools too. */
function ceilings(
  { autoProvisioning = [], labels = {} }: Cluster,
  pools: readonly Pool[],
  around: Surroundings,
): Tpus[] {
  if (autoProvisioning.length === 0) return [];
  const tenants = [...autoProvisioning, ...pools].map((tenant) => ({ ...resolveSlice(tenant), most: mostOf(tenant) }));
  return [...new Set(tenants.map(({ generation }) => generation))].map((generation) => {
    const sum = (part: "chips" | "hosts") =>
      tenants.reduce((total, tenant) => total + (tenant.generation === generation ? tenant[part] * tenant.most : 0), 0);
    return {
      ...inCluster(labels, around),
      ceiling: true,
      slice: () => ({ generation, chips: sum("chips"), hosts: sum("hosts") }),
      slices: () => 1,
      capacity: () => "on-demand",
      locations: () => [...new Set(autoProvisioning.map(({ zone }) => zone))],
    };
  });
}
