// GKE's API. Nothing is fetched or started until there is a cluster.
import { randomBytes } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Cloud } from "../cloud/cloud";
import { poolGroups } from "../cloud/groups/service";
import { ApiError, type ApiRequest, type Json } from "../cloud/http";
import { Cluster } from "./cluster";
import { clusterView, newCluster, updatedCluster } from "./cluster-messages";
import { kubeconfig } from "./control-plane";
import { groupsOf, newPool, poolView, resized, updatedPool, withAutoscaling } from "./pool-messages";
import { admitPool, denial, refuse, type Pool } from "./pools";
import { removeFolder } from "./processes";
import { collectionOf } from "./strict-create";

const LOCATION = "/container/{version}/projects/{project}/locations/{location}";
const CLUSTER = `${LOCATION}/clusters/{cluster}`;
const POOL = `${CLUSTER}/nodePools/{pool}`;

export async function gke(cloud: Cloud): Promise<() => Promise<void>> {
  const [specs, running, operations] = [cloud.table("clusters"), new Map<string, Cluster>(), new Map<string, Json>()];
  const pending = new Set<Promise<unknown>>();
  const nameOf = ({ params }: ApiRequest, cluster = params.cluster) =>
    `projects/${params.project}/locations/${params.location}/clusters/${cluster}`;
  const clusterOf = (request: ApiRequest) => running.get(nameOf(request)) ?? notFound(nameOf(request));
  const poolOf = (request: ApiRequest, pool = request.params.pool) =>
    clusterOf(request).pools.find(({ name }) => name === pool) ?? notFound(`${nameOf(request)}/nodePools/${pool}`);

  function operation(work: () => Promise<unknown>): Json {
    const state: Json = { name: `operation-${randomBytes(8).toString("hex")}`, status: "RUNNING" };
    operations.set(state.name, state);
    const done = work()
      .catch((error: Error) => (state.error = { code: 13, message: error.message }))
      .then(() => {
        state.status = "DONE";
        pending.delete(done);
        writeKubeconfig(cloud);
        cloud.save();
      });
    pending.add(done);
    return state;
  }

  async function remove(cluster: Cluster): Promise<void> {
    running.delete(cluster.name);
    await cluster.stop();
    cluster.pools.forEach((pool) => cluster.forget(pool));
    cluster.account();
    cluster.charts.forget();
    delete specs[cluster.name];
    await removeFolder(cluster.dir);
  }

  cloud.env.GOOGLE_CONTAINER_CUSTOM_ENDPOINT = `${cloud.api.url}/container/v1beta1/`;
  cloud.api.on("GET /sandbox/gke/endpoints", () => Object.keys(cloud.table("_gkeEndpoints")));
  cloud.api.on(`GET ${LOCATION}/operations/{name}`, ({ params }) => operations.get(params.name ?? ""));

  cloud.api.on(`POST ${LOCATION}/clusters`, (request) => {
    const { nodeConfig, nodePools, ...sent } = request.body.cluster;
    const name = nameOf(request, sent.name);
    if (specs[name]) throw new ApiError(409, `Already exists: ${name}.`);
    const spec = newCluster(cloud, name, sent);
    // GKE makes the default pool even for a caller who will remove it.
    const first = spec.autopilot?.enabled
      ? { config: { machineType: "e2-standard-32" }, initialNodeCount: 1 }
      : { config: nodeConfig, initialNodeCount: sent.initialNodeCount ?? 1 };
    const pools: Pool[] = (nodePools ?? [{ name: "default-pool", ...first }]).map((pool: Json) => newPool(spec, pool));
    if (!spec.autopilot?.enabled) pools.forEach((pool) => admitPool(cloud, name, pool));
    specs[name] = spec;
    const cluster = new Cluster(cloud, name);
    running.set(name, cluster);
    pools.forEach((pool) => cluster.keep(pool));
    return operation(() => cluster.start().catch((error) => remove(cluster).then(() => Promise.reject(error))));
  });
  cloud.api.on(`GET ${CLUSTER}`, (request) => clusterView(clusterOf(request)));
  const changeCluster = (request: ApiRequest, change: (spec: Json) => Json) => {
    const cluster = clusterOf(request);
    specs[cluster.name] = { ...cluster.spec, ...change(cluster.spec) };
    return operation(() => cluster.configure());
  };
  cloud.api.on(`PUT ${CLUSTER}`, (request) => {
    const { desiredNodePoolId, desiredNodePoolAutoscaling, ...update } = request.body.update;
    return desiredNodePoolAutoscaling
      ? changePool(request, (pool) => withAutoscaling(pool, desiredNodePoolAutoscaling), desiredNodePoolId)
      : changeCluster(request, (spec) => updatedCluster(spec, update));
  });
  cloud.api.on(`POST ${CLUSTER}:setResourceLabels`, (request) =>
    changeCluster(request, () => ({ resourceLabels: request.body.resourceLabels })),
  );
  cloud.api.on(`POST ${CLUSTER}:setMaintenancePolicy`, (request) =>
    changeCluster(request, () => ({ maintenancePolicy: request.body.maintenancePolicy })),
  );
  cloud.api.on(`DELETE ${CLUSTER}`, (request) => {
    const cluster = clusterOf(request);
    return operation(() => remove(cluster));
  });

  function store(cluster: Cluster, pool: Pool, old?: Pool): Json {
    if (cluster.spec.autopilot?.enabled) refuse("Autopilot node pools cannot be accessed or modified.");
    admitPool(cloud, cluster.name, pool);
    const more = pool.nodes.length - (old?.nodes.length ?? 0);
    return operation(async () => {
      const denied = denial(cloud, cluster.name, pool, more);
      if (denied && old) throw new Error(`${more} nodes cannot be created now: ${denied}`);
      const kept = denied ? { ...pool, nodes: [], failure: { wanted: more, reason: denied } } : pool;
      cluster.keep(kept);
      if (denied) throw new Error(poolView(cluster, kept).statusMessage);
      await cluster.configure();
    });
  }

  function changePool(request: ApiRequest, change: (pool: Pool) => Pool, name?: string): Json {
    const old = poolOf(request, name);
    return store(clusterOf(request), change(old), old);
  }

  cloud.api.on(`POST ${CLUSTER}/nodePools`, (request) => {
    const cluster = clusterOf(request);
    const pool = newPool(cluster.spec, request.body.nodePool);
    if (cluster.pools.some(({ name }) => name === pool.name)) {
      throw new ApiError(409, `Already exists: ${cluster.name}/nodePools/${pool.name}.`);
    }
    return store(cluster, pool);
  });
  cloud.api.on(`GET ${CLUSTER}/nodePools`, (request) => ({ nodePools: clusterView(clusterOf(request)).nodePools }));
  cloud.api.on(`GET ${POOL}`, (request) => poolView(clusterOf(request), poolOf(request)));
  cloud.api.on(`PUT ${POOL}`, (request) => changePool(request, (pool) => updatedPool(pool, request.body)));
  cloud.api.on(`POST ${POOL}:setSize`, (request) =>
    changePool(request, (pool) => resized(pool, request.body.nodeCount ?? 0)),
  );
  cloud.api.on(`POST ${POOL}:setManagement`, (request) =>
    changePool(request, (pool) => ({ ...pool, management: request.body.management })),
  );
  cloud.api.on(`DELETE ${POOL}`, (request) => {
    const cluster = clusterOf(request);
    cluster.forget(poolOf(request));
    return operation(() => cluster.configure());
  });

  // A pool's size shows only in Compute Engine, as that of its instance groups.
  const groupsIn = ({ params }: ApiRequest) =>
    [...running.values()]
      .flatMap((cluster) => cluster.pools.flatMap((pool) => groupsOf(cluster.name, pool)))
      .filter(({ zone }) => zone.endsWith(`/projects/${params.project}/${params.scope}`));
  poolGroups.set(cloud, groupsIn);

  const clusterAt = (endpoint: string) => running.get(cloud.table<string>("_gkeEndpoints")[endpoint] ?? "");
  cloud.api.on("POST /sandbox/gke/lookups", async ({ body }) => {
    const cluster = clusterAt(body.endpoint);
    return { collection: cluster && (await collectionOf(cluster.kube, body)) };
  });
  cloud.api.on("POST /sandbox/gke/charts", ({ body: { endpoint, chart, version, values, installed } }) => {
    const { charts } = clusterAt(endpoint) ?? notFound(endpoint);
    return (installed ? charts.install(chart, version, values) : charts.uninstall(chart)).then(() => ({}));
  });
  cloud.onFaults(async () => {
    const fault = cloud.fault("preempt");
    if (fault) await Promise.all([...running.values()].map((cluster) => cluster.preempt(fault.value)));
  });

  installAuthPlugin(cloud);
  for (const name of Object.keys(specs)) running.set(name, new Cluster(cloud, name));
  const stop = async () => {
    await Promise.all(pending);
    await Promise.all([...running.values()].map((cluster) => cluster.stop()));
  };
  await Promise.all([...running.values()].map((cluster) => cluster.start())).catch((error) =>
    stop().then(() => Promise.reject(error)),
  );
  return stop;
}

function notFound(name: string): never {
  throw new ApiError(404, `Not found: ${name}.`);
}

const AUTH_PLUGIN = "gke-gcloud-auth-plugin";
const AUTH_VERSION = "client.authentication.k8s.io/v1beta1";

/** Stands in for Google's plugin, which would sign in for real. */
function installAuthPlugin({ dir, token }: Cloud): void {
  const credential = JSON.stringify({ apiVersion: AUTH_VERSION, kind: "ExecCredential", status: { token } });
  mkdirSync(join(dir, "bin"), { recursive: true });
  writeFileSync(join(dir, "bin", AUTH_PLUGIN), `#!/bin/sh\necho '${credential}'\n`, { mode: 0o700 });
}

/** So that `kubectl` in the sandbox finds the simulated clusters. */
function writeKubeconfig(cloud: Cloud): void {
  const clusters = Object.values(cloud.table("clusters"))
    .filter(({ masterAuth }) => masterAuth)
    .map(({ name, endpoint, masterAuth }) => ({ name, endpoint, certificate: atob(masterAuth.clusterCaCertificate) }));
  const user = { exec: { apiVersion: AUTH_VERSION, command: AUTH_PLUGIN } };
  writeFileSync(join(cloud.dir, "kubeconfig"), kubeconfig(clusters, user));
}
