// Stops a TpuJob at the user's request, or starts it again. Its keeper does the holding.
import { CONTROLLERS, JOB_ANNOTATIONS } from "../catalog/batch";
import { Failure } from "../catalog/faults/failure";
import { recordIn } from "./job-record";
import { readJob } from "./jobs";
import { pathOf, type Kubernetes, type Metadata, type ObjectName } from "./kubernetes";
import { deleteObjects } from "./objects";
import { poll } from "./poll";

/** Longer than a job may take to stop. */
const STOP_SECONDS = 3900;

interface Container {
  readonly env: readonly { readonly name: string; readonly value?: string }[];
}

/** The inputs of a job's objects, as the stack's state has them. */
export interface DeployedJob {
  readonly jobSet: { readonly metadata: Pick<Metadata, "name" | "namespace" | "annotations">; readonly spec: object };
  readonly watcher: {
    readonly metadata: Pick<Metadata, "name" | "namespace">;
    readonly spec: { readonly template: { readonly spec: { readonly containers: readonly Container[] } } };
  };
}

const JOB_SET = { apiVersion: CONTROLLERS.jobSet.api, kind: "JobSet" };
const JOB = { apiVersion: "batch/v1", kind: "Job" };

const nameOf = ({ metadata: { name, namespace } }: DeployedJob[keyof DeployedJob]) => ({ name, namespace });

function annotate(cluster: Kubernetes, object: ObjectName, annotations: Record<string, string | null>) {
  return cluster.find(pathOf(object), { method: "PATCH", body: { metadata: { annotations } } });
}

/** Makes the Job that a deploy makes before a JobSet. It is the watcher's, with another role. */
function startKeeper(cluster: Kubernetes, { watcher: { metadata, spec } }: DeployedJob): Promise<void> {
  const name = metadata.name.replace(/-watch$/, "-start");
  const asked = (text = "") =>
    JSON.stringify({ ...JSON.parse(text), role: "await-job", job: name, watcher: metadata.name });
  const containers = spec.template.spec.containers.map((container) => ({
    ...container,
    env: container.env.map((one) => (one.name === "PULUMI_TPU_REQUEST" ? { ...one, value: asked(one.value) } : one)),
  }));
  const template = { spec: { ...spec.template.spec, containers } };
  const starter = {
    ...JOB,
    metadata: { name, namespace: metadata.namespace },
    spec: { template, backoffLimit: 0, ttlSecondsAfterFinished: 0 },
  };
  return cluster.createUnlessThere(starter);
}

/** Returns once its pods have gone. */
export async function stopJob(cluster: Kubernetes, job: DeployedJob): Promise<void> {
  const object = { ...JOB_SET, ...nameOf(job.jobSet) };
  const live = await annotate(cluster, object, { [JOB_ANNOTATIONS.stopped]: new Date().toISOString() });
  // A job that an earlier release started has no keeper.
  if (!(live as { metadata: Metadata }).metadata.annotations?.[JOB_ANNOTATIONS.record]) await startKeeper(cluster, job);
  const isGone = async () =>
    (await readJob(cluster, object.namespace ?? "", object.name))?.hasPods !== true || undefined;
  if (await poll(STOP_SECONDS, isGone)) return;
  const fix = `See why with: kubectl --namespace ${object.namespace} describe jobset ${object.name}`;
  throw new Failure({ kind: "timeout", evidence: "The job's pods have not stopped.", fix });
}

/** A JobSet that has ended cannot go on, so a new one takes its place. Only the time that it has run is carried over. */
export async function restartJob(cluster: Kubernetes, job: DeployedJob): Promise<void> {
  const object = { ...JOB_SET, ...nameOf(job.jobSet) };
  const old = await cluster.metadataOf(object);
  const { ran = 0, start = 0, seen = 0 } = recordIn(old?.annotations);
  await deleteObjects(cluster, [object], ({ uid }) => uid === old?.uid);
  await annotate(cluster, { ...JOB, ...nameOf(job.watcher) }, { [JOB_ANNOTATIONS.succeeded]: null });
  await startKeeper(cluster, job);
  const { metadata, spec } = job.jobSet;
  const annotations = {
    ...metadata.annotations,
    [JOB_ANNOTATIONS.record]: JSON.stringify({ ran: ran + seen - start }),
  };
  const fresh = { ...JOB_SET, metadata: { ...metadata, annotations }, spec };
  await cluster.createUnlessThere(fresh);
}
