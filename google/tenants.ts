// The work that a cluster, a pool or a queue has on it, by the objects that their owners made.
import { CONTROLLERS } from "../catalog/batch";
import { NODE_LABELS, TPU_RESOURCE } from "../catalog/gke";
import { isOver } from "./job-record";
import { pathOf, type Kubernetes, type Metadata, type ObjectName } from "./kubernetes";
import { workloadsIn, type Workload } from "./queues";

export interface Tenant {
  readonly object: ObjectName;
  readonly metadata: Metadata;
}

interface PodSpec {
  readonly nodeName?: string;
  readonly nodeSelector?: Readonly<Record<string, string>>;
  readonly containers: readonly { readonly resources?: { readonly limits?: Readonly<Record<string, string>> } }[];
}

interface JobSet {
  readonly metadata: Metadata;
  readonly spec: { readonly replicatedJobs: readonly { template: { spec: { template: { spec: PodSpec } } } }[] };
  readonly status?: { readonly terminalState?: string };
}

/** KubeRay puts it on the head and on the workers. */
const RAY_POD = "ray.io/node-type";
const UNFINISHED = encodeURIComponent("status.phase!=Succeeded,status.phase!=Failed");

function tenant(apiVersion: string, kind: string, metadata: Metadata): Tenant {
  return { object: { apiVersion, kind, namespace: metadata.namespace, name: metadata.name }, metadata };
}

/** Each one's topmost owner, once. What is on its way out is left out. */
async function ownersOf(cluster: Kubernetes, tenants: readonly Tenant[]): Promise<Tenant[]> {
  const read = new Map<string, Promise<Metadata | undefined>>();
  const climb = async (one: Tenant): Promise<Tenant[]> => {
    const { deletionTimestamp, ownerReferences: [reference] = [], namespace } = one.metadata;
    if (deletionTimestamp || !reference) return deletionTimestamp ? [] : [one];
    const owner = { ...reference, namespace };
    read.set(pathOf(owner), read.get(pathOf(owner)) ?? cluster.metadataOf(owner));
    const metadata = await read.get(pathOf(owner));
    return metadata ? climb(tenant(owner.apiVersion, owner.kind, metadata)) : [one];
  };
  const tops = (await Promise.all(tenants.map(climb))).flat();
  return [...new Map(tops.map((top) => [top.metadata.uid, top])).values()];
}

/** What holds chips or is part of Ray, on these pools or else anywhere. */
export async function runningOn(cluster: Kubernetes, pools?: readonly string[]): Promise<Tenant[]> {
  const nodes =
    pools && (await cluster.list<{ metadata: Metadata }>("/api/v1/nodes", `${NODE_LABELS.pool} in (${pools})`));
  if (nodes?.length === 0) return [];
  const pods = await cluster.find<{ items: { metadata: Metadata; spec: PodSpec }[] }>(
    `/api/v1/pods?fieldSelector=${UNFINISHED}`,
  );
  const working = (pods?.items ?? []).filter(({ metadata, spec }) => {
    const isWork =
      metadata.labels?.[RAY_POD] || spec.containers.some(({ resources }) => resources?.limits?.[TPU_RESOURCE]);
    return isWork && (nodes?.some((node) => node.metadata.name === spec.nodeName) ?? true);
  });
  return ownersOf(
    cluster,
    working.map(({ metadata }) => tenant("v1", "Pod", metadata)),
  );
}

/** The JobSets that run or wait, with the node selector of each. */
export async function unfinishedJobs(cluster: Kubernetes): Promise<(Tenant & Pick<PodSpec, "nodeSelector">)[]> {
  const { api } = CONTROLLERS.jobSet;
  return (await cluster.list<JobSet>(`/apis/${api}/jobsets`))
    .filter(
      ({ metadata, status }) => !metadata.deletionTimestamp && !isOver(metadata.annotations, status?.terminalState),
    )
    .map(({ metadata, spec }) => ({
      ...tenant(api, "JobSet", metadata),
      nodeSelector: spec.replicatedJobs[0]?.template.spec.template.spec.nodeSelector,
    }));
}

/** The work that waits in a LocalQueue, or has been admitted through it. */
export async function queuedIn(cluster: Kubernetes, { namespace, name }: Pick<ObjectName, "namespace" | "name">) {
  return ownersOfWorkloads(cluster, await workloadsIn(cluster, namespace, name));
}

export function ownersOfWorkloads(cluster: Kubernetes, workloads: readonly Workload[]): Promise<Tenant[]> {
  return ownersOf(
    cluster,
    workloads.map(({ metadata }) => tenant(CONTROLLERS.kueue.api, "Workload", metadata)),
  );
}
