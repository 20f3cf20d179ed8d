import { NODE_LABELS } from "../../catalog/gke";
import type { CostRange } from "../../catalog/prices";
import type { Slice } from "../../catalog/shapes";
import { Kubernetes } from "../../google/kubernetes";
import { failureOfPool, readPool } from "../../google/pools";
import { lifecycleKind } from "../../state/lifecycle-types";
import type { StateResource } from "../../state/stack";
import { gone } from "./gke";
import type { Context, PoolRow } from "./report";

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

async function readOnePool(path: string, urn: string, context: Context): Promise<PoolRow> {
  const { google, notes, stack, isDeploying } = context;
  const [, project = "", , , , cluster = "", , name = ""] = path.split("/");
  const pool = await google.ask(urn, project, (client) => readPool(client, path));
  const state = pool ? (POOL_STATES[pool.status ?? ""] ?? "unknown") : isDeploying ? "booting" : "gone";
  const failure = pool && failureOfPool(pool)?.with({ subject: `The pool "${name}" is in error.` });
  if (failure) notes.push({ text: failure.message, wrong: true });
  if (state === "gone") notes.push(gone(`The pool "${name}"`, stack));
  return {
    name,
    state,
    cluster,
    machineType: pool?.config?.machineType,
    ...(pool && (await readUse(path, urn, context))),
  };
}

/** Nothing if the cluster is out of this machine's reach. The price is the one that the deploy has announced. */
async function readUse(path: string, urn: string, { google, resources }: Context): Promise<Partial<PoolRow>> {
  const [cluster = "", name] = path.split("/nodePools/");
  const { inputs, outputs } = componentOf(resources, urn) ?? {};
  const { slice, slices } = (inputs ?? {}) as { slice?: Slice; slices?: number };
  const read = google.ask(urn, cluster.split("/")[1] ?? "", async (client) =>
    (await Kubernetes.open(client, cluster))?.list("/api/v1/nodes", `${NODE_LABELS.pool}=${name}`),
  );
  const nodes = await read.catch(() => undefined);
  if (!nodes || !slice || !slices) return {};
  const [slicesUp, most] = [
    Math.ceil(nodes.length / slice.hosts),
    (outputs?.hourlyCostUsd as CostRange | undefined)?.max,
  ];
  return { slicesUp, hourlyCostUsd: most && Math.round((most / slices) * slicesUp * 100) / 100 };
}

function componentOf(resources: readonly StateResource[], claim: string): StateResource | undefined {
  const parent = resources.find(({ urn }) => urn === claim)?.parent;
  return resources.find(({ urn }) => urn === parent);
}
