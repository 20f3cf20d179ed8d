// A node pool as GKE's API takes, changes and shows it.
import { randomBytes } from "node:crypto";
import { linkTo } from "../cloud/compute-operations";
import type { Json } from "../cloud/http";
import type { ClusterState } from "./cluster-state";
import { nodeName, refuse, type Pool } from "./pools";

const CONFIG_DEFAULTS = {
  machineType: "e2-medium",
  diskSizeGb: 100,
  imageType: "COS_CONTAINERD",
  serviceAccount: "default",
  metadata: { "disable-legacy-endpoints": "true" },
};

/** Counts are for each zone, and a pool that names no zones takes those of its cluster's `spec`. */
export function newPool(spec: Json, sent: Json): Pool {
  const { defaultEnablePrivateNodes = false } = spec.networkConfig;
  const pool = {
    locations: spec.locations,
    management: { autoRepair: true, autoUpgrade: true },
    ...sent,
    config: { ...CONFIG_DEFAULTS, ...sent.config },
    networkConfig: { enablePrivateNodes: defaultEnablePrivateNodes, ...sent.networkConfig },
    hash: randomBytes(4).toString("hex"),
  };
  return resized(withAutoscaling(pool, sent.autoscaling), sent.initialNodeCount ?? 0);
}

export function resized(pool: Pool, perZone: number): Pool {
  return { ...pool, nodes: [...Array(perZone * pool.locations.length).keys()] };
}

export function withAutoscaling(pool: Pool, autoscaling: Json): Pool {
  return { ...pool, autoscaling: autoscaling?.enabled ? { locationPolicy: "BALANCED", ...autoscaling } : undefined };
}

const CONFIG_UPDATES = [
  ...["machineType", "diskType", "imageType", "bootDisk", "storagePools"],
  ...["linuxNodeConfig", "kubeletConfig", "gcfsConfig", "gvnic", "workloadMetadataConfig"],
];
/** An update has these inside a message, under this key, so that it can empty them. */
const WRAPPED: Readonly<Record<string, string>> = {
  labels: "labels",
  resourceLabels: "labels",
  tags: "tags",
  taints: "taints",
};

/** Applies an `UpdateNodePoolRequest`. It has no field for a pool's topology, capacity or account. */
export function updatedPool(pool: Pool, request: Json): Pool {
  const { name, nodePoolId, locations, nodeNetworkConfig, diskSizeGb, ...fields } = request;
  const config = { ...pool.config, ...(diskSizeGb && { diskSizeGb: Number(diskSizeGb) }) };
  for (const [field, value] of Object.entries<Json>(fields)) {
    const inner = WRAPPED[field];
    if (!inner && !CONFIG_UPDATES.includes(field)) refuse(`The sandbox does not simulate an update of ${field}.`);
    config[field] = inner ? value[inner] : value;
  }
  const updated = { ...pool, config, networkConfig: { ...pool.networkConfig, ...nodeNetworkConfig } };
  return locations ? resized({ ...updated, locations }, Math.ceil(pool.nodes.length / pool.locations.length)) : updated;
}

/** A pool's instance group managers, one in each of its zones. `cluster` is its full name. */
export function groupsOf(cluster: string, pool: Pool): Json[] {
  const name = nodeName(cluster, pool, 0).replace(/0$/, "grp");
  const nodes = pool.failure ? [...Array(pool.failure.wanted).keys()] : pool.nodes;
  return pool.locations.map((location, at) => {
    const zone = linkTo(`projects/${cluster.split("/")[1]}/zones/${location}`);
    return {
      name,
      zone,
      selfLink: `${zone}/instanceGroupManagers/${name}`,
      instanceGroup: `${zone}/instanceGroups/${name}`,
      targetSize: nodes.filter((index) => index % pool.locations.length === at).length,
    };
  });
}

/** A pool that was denied its nodes stays, and its groups go on asking for them. */
function statusOf({ failure, locations }: Pool): Json {
  if (!failure) return { status: "RUNNING" };
  const [code, detail] = failure.reason.includes("quota")
    ? ["GCE_QUOTA_EXCEEDED", failure.reason]
    : [
        "GCE_STOCKOUT",
        `The zone '${locations[0]}' does not have enough resources available to fulfill the request. Try a different zone, or try again later.`,
      ];
  const message = `Google Compute Engine: Not all instances running in IGM after 35m. Expected ${failure.wanted}, running 0, transitioning ${failure.wanted}. Current errors: [${code}]: ${detail}`;
  return { status: "ERROR", statusMessage: message, conditions: [{ code, message }] };
}

export function poolView(cluster: ClusterState, pool: Pool): Json {
  const { hash, nodes, failure, autoprovisioned, ...fields } = pool;
  return {
    ...fields,
    ...(autoprovisioned && { autoscaling: { ...pool.autoscaling, autoprovisioned } }),
    ...statusOf(pool),
    selfLink: `https://container.googleapis.com/v1/${cluster.name}/nodePools/${pool.name}`,
    version: cluster.spec.currentMasterVersion,
    instanceGroupUrls: groupsOf(cluster.name, pool).map(({ selfLink }) => selfLink),
  };
}
