import { ownCommand, pulumiCommand } from "../../catalog/commands";
import { FAULTS } from "../../catalog/faults";
import { Failure } from "../../catalog/faults/failure";
import { POD_FIXES } from "../../catalog/faults/pods";
import { plural } from "../../catalog/problems";
import { readJob, type LiveJob } from "../../google/jobs";
import { idOf, type Condition, type Metadata } from "../../google/kubernetes";
import { OWNER } from "../../google/objects";
import { chipsOf, conditionOf, nameOfWork, readQueue, whyHeldBack, workloadsIn } from "../../google/queues";
import { ownersOfWorkloads } from "../../google/tenants";
import { startAgain, stoppedWarning } from "../../remote/health-words";
import { nameOf, type StateResource } from "../../state/stack";
import { inCluster, jobsIn } from "../stack-clusters";
import { addChips } from "./chips";
import type { Context, JobRow, Note, QueuedWork, QueueRow, RayRow } from "./report";
import { cautionNotes, inIso } from "./services";

type ClusterObject = NonNullable<Awaited<ReturnType<typeof inCluster>>>;

/** A row for each component, from its object of this kind. `read` gives nothing for an object that is not there. */
function rowsOf<Row>(
  context: Context,
  components: readonly StateResource[],
  { kind, title }: { kind: string; title: string },
  read: (object: ClusterObject, name: string, subject: string) => Promise<Row | undefined>,
) {
  const { notes, stack, isDeploying } = context;
  const rowOf = async ({ urn }: StateResource) => {
    const [name, subject] = [nameOf(urn), `${title} "${nameOf(urn)}"`];
    try {
      const object = await inCluster(context, urn, kind);
      const row = object && (await read(object, name, subject));
      if (!row && !isDeploying) notes.push(gone(subject, stack));
      return row ?? ({ name, state: isDeploying ? "starting" : "gone" } as const);
    } catch (error) {
      // A private cluster's API may be out of this machine's reach, which is no fault of the cluster's.
      notes.push({ text: `${subject} cannot be read: ${Failure.from(error).parts.evidence}`, wrong: false });
      return { name, state: "unknown" } as const;
    }
  };
  return Promise.all(components.map(rowOf));
}

/** Source: KubeRay's RayClusterStatus. It leaves out a count of 0. */
interface RayStatus {
  readonly conditions?: readonly Condition[];
  readonly readyWorkerReplicas?: number;
  readonly desiredWorkerReplicas?: number;
}

export function readRayClusters(context: Context): Promise<RayRow[]> {
  const { resources, notes, isDeploying } = context;
  const components = resources.filter(({ type }) => type === "tpu:index:TpuRayCluster");
  const what = { kind: "RayCluster", title: "The Ray cluster" };
  return rowsOf<RayRow>(context, components, what, async ({ cluster, namespace, name: object }, name, subject) => {
    const found = await cluster.find<{ metadata: Metadata; spec: { suspend?: boolean }; status?: RayStatus }>(
      `/apis/ray.io/v1/namespaces/${namespace}/rayclusters/${object}`,
    );
    if (!found) return undefined;
    if (found.spec.suspend) {
      const reason = await whyHeldBack(cluster, found.metadata);
      notes.push({ text: `${subject} is queued${reason ? `: ${reason}` : ""}.`, wrong: false });
      return { name, state: "queued" };
    }
    const { conditions = [], readyWorkerReplicas = 0, desiredWorkerReplicas = 0 } = found.status ?? {};
    const hasHead = conditions.some(({ type, status }) => type === "HeadPodReady" && status === "True");
    const look = `See why: kubectl --namespace ${namespace} describe raycluster ${object}`;
    if (!hasHead && !isDeploying) notes.push({ text: `${subject} has no head that is ready.\n${look}`, wrong: true });
    const state = hasHead ? "ready" : "starting";
    return { name, state, readyWorkers: readyWorkerReplicas, wantedWorkers: desiredWorkerReplicas };
  });
}

export function readQueues(context: Context): Promise<QueueRow[]> {
  const components = context.resources.filter(({ type }) => type === "tpu:index:TpuQueue");
  const what = { kind: "LocalQueue", title: "The queue" };
  return rowsOf<QueueRow>(context, components, what, async ({ cluster, namespace, name: object }, name, subject) => {
    const [queue, workloads] = await Promise.all([readQueue(cluster, object), workloadsIn(cluster, namespace, object)]);
    if (!queue) return undefined;
    const { cohort, quotas, whyInactive } = queue;
    if (whyInactive) context.notes.push({ text: `${subject} admits nothing: ${whyInactive}`, wrong: true });
    const owners = await ownersOfWorkloads(cluster, workloads);
    const jobs = workloads.map((workload): QueuedWork => {
      const work = nameOfWork(workload);
      const stack = owners.find(({ object }) => idOf(object) === work)?.metadata.annotations?.[OWNER];
      const waits = workload.spec.active === false ? "stopped" : "queued";
      return {
        name: work,
        state: conditionOf(workload, "Admitted") ? "admitted" : waits,
        chips: chipsOf(workload),
        stack,
      };
    });
    return { name, state: whyInactive ? "failed" : "ready", cohort, quotas, jobs };
  });
}

export function readJobs(context: Context): Promise<JobRow[]> {
  const { resources, notes, stack } = context;
  const what = { kind: "JobSet", title: "The job" };
  return rowsOf<JobRow>(context, jobsIn(resources), what, async (object, name) => {
    const job = await readJob(object.cluster, object.namespace, object.name);
    if (!job) return undefined;
    const { state, restarts, reason, hosts, vitals, chips } = job;
    notes.push(...notesOn(job, name, stack), ...cautionNotes(name, vitals, stack));
    if (chips) addChips(context, name, chips);
    const lastOutputAt = vitals?.lastOutputAt ? inIso(vitals.lastOutputAt) : undefined;
    return { name, state, hosts, restarts, reason, lastOutputAt };
  });
}

function notesOn(job: LiveJob, name: string, stack: string | undefined): Note[] {
  const [subject, logs, up] = [`The job "${name}"`, ownCommand(stack, "logs", name), pulumiCommand(stack, "up")];
  const { state, reason, trouble, fault = "", interruptions } = job;
  const why = reason ? `: ${reason.replace(/\.$/, "")}.` : ".";
  const wrong = (...lines: (string | undefined)[]) => [{ text: lines.filter(Boolean).join("\n"), wrong: true }];
  const fixOf = (kind: string) => FAULTS[kind] && `Fix: ${POD_FIXES[kind] ?? FAULTS[kind].fix}`;
  if (state === "failed")
    return wrong(
      `${subject} has failed${why}`,
      fixOf(fault),
      job.pods[0] && `Its last lines: ${logs}`,
      job.pods[0] && startAgain(name, stack),
    );
  if (state === "stopped") return [{ text: stoppedWarning(name, { onRequest: true }, stack), wrong: false }];
  if (state === "withdrawn")
    return wrong(`${subject} was withdrawn, as its deploy failed${why}`, `To ask for it again: ${up}`);
  if (trouble) return wrong(`${subject} is ${state}${why}`, `${trouble.replace(/\.$/, "")}.`, fixOf("slices-missing"));
  const news = [
    reason && `${subject} is ${state}${why}`,
    interruptions > 0 && `${subject} has had ${plural(interruptions, "restart")} with no crash, as after a preemption.`,
  ];
  return news.flatMap((text) => (text ? { text, wrong: false } : []));
}

export function gone(subject: string, stack: string | undefined) {
  const fix = `Fix: Run \`${pulumiCommand(stack, "up", "--refresh")}\`.`;
  return { text: `${subject} is gone, or was never made.\n${fix}`, wrong: true };
}
