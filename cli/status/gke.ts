import { ownCommand, pulumiCommand } from "../../catalog/commands";
import { Failure } from "../../catalog/faults/failure";
import { failureOfPool, readPool } from "../../google/pools";
import { readJob } from "../../google/jobs";
import type { Condition } from "../../google/kubernetes";
import { lifecycleKind } from "../../state/lifecycle-types";
import { nameOf, type StateResource } from "../../state/stack";
import { inCluster, jobsIn } from "../stack-clusters";
import type { Context, JobRow, PoolRow, RayRow } from "./report";

/** Source: GKE's NodePool.Status. */
const POOL_STATES: Readonly<Record<string, PoolRow["state"]>> = {
  PROVISIONING: "booting",
  RUNNING: "ready",
  RECONCILING: "ready",
  RUNNING_WITH_ERROR: "unhealthy",
  ERROR: "unhealthy",
  STOPPING: "gone",
};

/** A pool's claim is saved before the pool, so it also shows one that a deploy is still making. */
export function readPools(context: Context): Promise<PoolRow[]> {
  const claims = context.resources.filter(({ type }) => lifecycleKind(type) === "PoolClaim");
  const paths = new Map(
    claims.flatMap(({ urn, outputs }) => ((outputs?.pools ?? []) as string[]).map((path) => [path, urn])),
  );
  return Promise.all([...paths].map(([path, urn]) => readOnePool(path, urn, context)));
}

async function readOnePool(
  path: string,
  urn: string,
  { google, notes, stack, isDeploying }: Context,
): Promise<PoolRow> {
  const [, project = "", , , , cluster = "", , name = ""] = path.split("/");
  const pool = await google.ask(urn, project, (client) => readPool(client, path));
  const state = pool ? (POOL_STATES[pool.status ?? ""] ?? "unknown") : isDeploying ? "booting" : "gone";
  const failure = pool && failureOfPool(pool)?.with({ subject: `The pool "${name}" is in error.` });
  if (failure) notes.push({ text: failure.message, wrong: true });
  if (state === "gone") notes.push(gone(`The pool "${name}"`, stack));
  return { name, state, cluster, machineType: pool?.config?.machineType };
}

export function readRayClusters(context: Context): Promise<RayRow[]> {
  const components = context.resources.filter(({ type }) => type === "tpu:index:TpuRayCluster");
  return Promise.all(components.map((component) => readOneRay(component, context)));
}

/** Source: KubeRay's RayClusterStatus. It leaves out a count of 0. */
interface RayStatus {
  readonly conditions?: readonly Condition[];
  readonly readyWorkerReplicas?: number;
  readonly desiredWorkerReplicas?: number;
}

async function readOneRay({ urn }: StateResource, context: Context): Promise<RayRow> {
  const { notes, stack, isDeploying } = context;
  const name = nameOf(urn);
  const subject = `The Ray cluster "${name}"`;
  try {
    const saved = await inCluster(context, urn, "RayCluster");
    const { namespace, name: object } = saved ?? {};
    const path = `/apis/ray.io/v1/namespaces/${namespace}/rayclusters/${object}`;
    const found = await saved?.cluster.find<{ status?: RayStatus }>(path);
    const status = found && (found.status ?? {});
    if (!status && isDeploying) return { name, state: "starting" };
    if (!status) return (notes.push(gone(subject, stack)), { name, state: "gone" });
    const { conditions = [], readyWorkerReplicas: readyWorkers = 0, desiredWorkerReplicas: wantedWorkers = 0 } = status;
    const hasHead = conditions.some(({ type, status }) => type === "HeadPodReady" && status === "True");
    const look = `See why: kubectl --namespace ${namespace} describe raycluster ${object}`;
    if (!hasHead && !isDeploying) notes.push({ text: `${subject} has no head that is ready.\n${look}`, wrong: true });
    return { name, state: hasHead ? "ready" : "starting", readyWorkers, wantedWorkers };
  } catch (error) {
    // A private cluster's API may be out of this machine's reach, which is no fault of the cluster's.
    notes.push({ text: `${subject} cannot be read: ${Failure.from(error).parts.evidence}`, wrong: false });
    return { name, state: "unknown" };
  }
}

export function readJobs(context: Context): Promise<JobRow[]> {
  return Promise.all(jobsIn(context.resources).map(({ urn }) => readOneJob(urn, context)));
}

async function readOneJob(urn: string, context: Context): Promise<JobRow> {
  const { notes, stack, isDeploying } = context;
  const name = nameOf(urn);
  const subject = `The job "${name}"`;
  try {
    const saved = await inCluster(context, urn, "JobSet");
    const job = saved && (await readJob(saved.cluster, saved.namespace, saved.name));
    if (!job && isDeploying) return { name, state: "starting" };
    if (!job) return (notes.push(gone(subject, stack)), { name, state: "gone" });
    const { state, restarts, reason, hosts } = job;
    const why = reason ? `: ${reason}` : "";
    if (state === "failed") {
      notes.push({
        text: `${subject} has failed${why}.\nIts last lines: ${ownCommand(stack, "logs", name)}`,
        wrong: true,
      });
    } else if (reason) notes.push({ text: `${subject} is ${state}${why}`, wrong: false });
    return { name, state, hosts, restarts, reason };
  } catch (error) {
    notes.push({ text: `${subject} cannot be read: ${Failure.from(error).parts.evidence}`, wrong: false });
    return { name, state: "unknown" };
  }
}

function gone(subject: string, stack: string | undefined) {
  const fix = `Fix: Run \`${pulumiCommand(stack, "up", "--refresh")}\`.`;
  return { text: `${subject} is gone, or was never made.\n${fix}`, wrong: true };
}
