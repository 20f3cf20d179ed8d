// A TpuJob as its cluster has it. Sources: JobSet's JobSetStatus, and Kueue's WorkloadStatus.
import { describeSeconds, secondsSince } from "../catalog/amounts";
import { CONTROLLERS, JOBSET_LABELS, TERMINATED } from "../catalog/batch";
import { recordIn, type JobRecord } from "./job-record";
import { pathOf, type Condition, type Kubernetes, type Metadata, type ObjectName } from "./kubernetes";
import { ENDED, VERSIONS } from "./objects";
import { whyHeldBack } from "./queues";

export type JobState = "queued" | "starting" | "running" | "done" | "failed" | "withdrawn" | "stopped";

/** What the agent puts before the JSON that it leaves in a pod's log and termination message. */
export const OUTCOME = "pulumi-tpu-outcome ";

/** Longer than GKE takes to make a slice that is to be had. */
const SLOW_SLICE_SECONDS = 600;

interface JobSet {
  readonly metadata: Metadata & { readonly annotations?: Readonly<Record<string, string>> };
  readonly spec: {
    readonly suspend?: boolean;
    readonly replicatedJobs: readonly [{ replicas: number; template: { spec: { completions: number } } }];
  };
  readonly status?: {
    readonly terminalState?: string;
    readonly restarts?: number;
    readonly restartsCountTowardsMax?: number;
    readonly conditions?: readonly Condition[];
  };
}

interface ContainerStatus {
  readonly name: string;
  readonly ready: boolean;
  readonly state: {
    readonly waiting?: { readonly message?: string };
    readonly terminated?: { readonly exitCode: number; readonly finishedAt: string; readonly message?: string };
  };
}

interface Pod {
  readonly metadata: Metadata;
  readonly spec?: { readonly initContainers?: readonly { readonly name: string; readonly restartPolicy?: string }[] };
  readonly status: {
    readonly phase: string;
    readonly reason?: string;
    readonly message?: string;
    readonly conditions?: readonly (Condition & { readonly lastTransitionTime?: string })[];
    readonly initContainerStatuses?: readonly ContainerStatus[];
    readonly containerStatuses?: readonly ContainerStatus[];
  };
}

export interface LiveJob extends Pick<JobRecord, "vitals" | "chips"> {
  readonly state: JobState;
  /** Starts that followed a crash, as for a service. */
  readonly restarts: number;
  /** Starts that followed anything else, such as a preemption. */
  readonly interruptions: number;
  /** What somebody should see to in a job that has not ended. */
  readonly trouble?: string;
  /** The kind of fault that it has failed with, if that is known. */
  readonly fault?: string;
  /** Why it is queued, has not started or has failed. */
  readonly reason?: string;
  /** Of all its slices. */
  readonly hosts: number;
  /** Whether any pod is left that may hold chips. */
  readonly hasPods?: boolean;
  /** The pods that have a log, and the container whose log says most. Workers are counted across the slices. */
  readonly pods: readonly JobPod[];
}

export interface JobPod {
  readonly worker: number;
  readonly name: string;
  readonly container: string;
  readonly createdAt: string;
}

const REMOVED = {
  state: "failed",
  reason: "its JobSet was deleted from outside before it was seen to succeed. To run it again, change its restartOn",
} as const;

/** Undefined if it does not exist. */
export async function readJob(cluster: Kubernetes, namespace: string, name: string): Promise<LiveJob | undefined> {
  const [jobSet, all] = await Promise.all([
    cluster.find<JobSet>(`/apis/${CONTROLLERS.jobSet.api}/namespaces/${namespace}/jobsets/${name}`),
    cluster.list<Pod>(`/api/v1/namespaces/${namespace}/pods`, `${JOBSET_LABELS.name}=${name}`),
  ]);
  if (!jobSet) return undefined;
  const [{ replicas, template }] = jobSet.spec.replicatedJobs;
  const { completions } = template.spec;
  const ended = jobSet.metadata.annotations?.[ENDED];
  if (ended)
    return {
      ...(ended === "done" ? { state: "done" } : REMOVED),
      restarts: 0,
      interruptions: 0,
      hosts: replicas * completions,
      pods: [],
    };
  const pods = all.filter(({ metadata }) => !metadata.deletionTimestamp);
  const record = recordIn(jobSet.metadata.annotations);
  const state = stateOf(jobSet, record, pods, replicas * completions);
  const [fault, evidence] = state === "failed" ? (record.ended ?? crash(pods) ?? []) : [];
  const reasons = {
    queued: () => whyQueued(cluster, jobSet, record),
    starting: () => (pods.length > 0 ? obstacle(pods) : refusal(cluster, jobSet)),
    failed: () => evidence ?? jobSet.status?.conditions?.find(({ type }) => type === "Failed")?.message,
    withdrawn: () => record.withdrawn,
    stopped: () => undefined,
  };
  const { restarts: starts = 0, restartsCountTowardsMax: counted = 0 } = jobSet.status ?? {};
  const restarts = counted + (record.evictions ?? 0);
  const logs = pods.flatMap((pod) => {
    const { name, labels = {}, creationTimestamp: createdAt = "" } = pod.metadata;
    const worker = Number(labels[JOBSET_LABELS.slice]) * completions + Number(labels[JOBSET_LABELS.host]);
    const container = withoutSidecars(pod).findLast(({ state }) => !state.waiting)?.name;
    return container ? [{ worker, name, container, createdAt }] : [];
  });
  return {
    state,
    restarts,
    interruptions: starts - restarts,
    fault,
    ...(state === "running" && { vitals: record.vitals, chips: record.chips }),
    trouble: state === "queued" || state === "starting" ? troubleOf(record, pods, replicas * completions) : undefined,
    reason: state === "running" || state === "done" ? undefined : await reasons[state](),
    hosts: replicas * completions,
    hasPods: all.some(({ status }) => ["Pending", "Running"].includes(status.phase)),
    pods: logs.sort((a, b) => a.worker - b.worker),
  };
}

/** The run that a JobSet has finished, if it is there and has succeeded. */
export async function succeededRun(cluster: Kubernetes, name: ObjectName): Promise<string | undefined> {
  const { metadata, status } = (await cluster.find<JobSet>(pathOf(name))) ?? {};
  const { [ENDED]: ended, [VERSIONS.JobSet]: run } = metadata?.annotations ?? {};
  return ended === "done" || status?.terminalState === "Completed" ? run : undefined;
}

function stateOf({ spec, status }: JobSet, record: JobRecord, pods: readonly Pod[], hosts: number): JobState {
  if (status?.terminalState) return status.terminalState === "Completed" ? "done" : "failed";
  if (record.ended) return "failed";
  if (record.stopped) return "stopped";
  if (record.withdrawn) return "withdrawn";
  if (spec.suspend) return "queued";
  const hasStarted = ({ status }: Pod) =>
    status.phase === "Succeeded" || status.containerStatuses?.some(({ name, ready }) => name === "job" && ready);
  return pods.filter(hasStarted).length === hosts ? "running" : "starting";
}

function statusesOf({ status }: Pod): ContainerStatus[] {
  return [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])];
}

/** A sidecar is killed when its pod ends, and its log is not the job's. */
function withoutSidecars(pod: Pod): ContainerStatus[] {
  const sidecars = pod.spec?.initContainers?.filter(({ restartPolicy }) => restartPolicy === "Always") ?? [];
  return statusesOf(pod).filter(({ name }) => !name.startsWith("gke-") && !sidecars.some((one) => one.name === name));
}

function unmet(conditions: readonly Condition[] = [], type: string): string | undefined {
  return conditions.find((condition) => condition.type === type && condition.status === "False")?.message;
}

async function whyQueued(cluster: Kubernetes, { metadata }: JobSet, { until = 0 }: JobRecord) {
  const left = -secondsSince(until * 1000);
  if (left > 0) return `it asks for its slices again in ${describeSeconds(left)}`;
  return whyHeldBack(cluster, metadata);
}

/** Slices that bill, or have billed, for a job that cannot start. */
function troubleOf({ tries, gaveUp }: JobRecord, pods: readonly Pod[], hosts: number): string | undefined {
  if (tries) return `It has given its slices up ${tries > 1 ? `${tries} times` : "once"}, as ${gaveUp}`;
  const placed = pods
    .flatMap(({ status }) => status.conditions ?? [])
    .filter(({ type, status }) => type === "PodScheduled" && status === "True");
  const held = Math.max(...placed.map(({ lastTransitionTime = "" }) => secondsSince(Date.parse(lastTransitionTime))));
  const isStuck = held > SLOW_SLICE_SECONDS && obstacle(pods);
  return isStuck
    ? `It has held ${placed.length} of its ${hosts} hosts for ${describeSeconds(held)}, and they bill`
    : undefined;
}

/** A Job that the cluster refuses shows only as an event of its JobSet. */
async function refusal(cluster: Kubernetes, { metadata }: JobSet): Promise<string | undefined> {
  const selector = encodeURIComponent(`involvedObject.uid=${metadata.uid},reason=JobCreationFailed`);
  const path = `/api/v1/namespaces/${metadata.namespace}/events?fieldSelector=${selector}`;
  return (await cluster.find<{ items: { message: string }[] }>(path))?.items.at(-1)?.message;
}

function obstacle(pods: readonly Pod[]): string | undefined {
  const reasons = pods.map((pod) => {
    const waiting = statusesOf(pod).find(({ state }) => state.waiting?.message)?.state.waiting?.message;
    const reason = unmet(pod.status.conditions, "PodScheduled")?.split(" preemption:")[0] ?? waiting;
    return reason && `pod ${pod.metadata.name}: ${reason}`;
  });
  return reasons.find(Boolean);
}

/** The kind and the evidence of the first to fail, as the others fail for want of it. */
function crash(pods: readonly Pod[]): [string | undefined, string] | undefined {
  const evicted = pods.find(({ status }) => status.reason === "Evicted");
  if (evicted) return [undefined, `pod ${evicted.metadata.name} was evicted: ${evicted.status.message}`];
  const ends = pods.flatMap((pod) =>
    withoutSidecars(pod).flatMap(({ state }) =>
      state.terminated?.exitCode ? [{ ...pod.metadata, ...state.terminated }] : [],
    ),
  );
  const isLate = ({ exitCode }: { exitCode: number }) => Number(exitCode === TERMINATED);
  const [first] = ends.sort((a, b) => isLate(a) - isLate(b) || a.finishedAt.localeCompare(b.finishedAt));
  if (!first) return undefined;
  const [kind = "job-crash", evidence] = findingIn(first.message);
  if (kind === "job-crash") return [undefined, `pod ${first.name} exited with status ${first.exitCode}`];
  return [kind, `pod ${first.name}: ${kind}: ${evidence}`];
}

/** The kind, the evidence and the detail in a line of the agent's. Any other line has none. */
export function findingIn(line = ""): string[] {
  try {
    return (line.startsWith(OUTCOME) && JSON.parse(line.slice(OUTCOME.length)).finding) || [];
  } catch {
    return [];
  }
}
