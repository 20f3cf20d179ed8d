// What GKE accepts as a node pool, and what its nodes look like.
import type { Cloud } from "../cloud/cloud";
import { policyOf } from "../cloud/compute-names";
import { ApiError, type Json } from "../cloud/http";
import { instanceDraws, shortage } from "../cloud/quota/usage";
import { allocatable, chipsIn, isOffered, machineType, singleHostTopology } from "./machines";

export const GKE = "cloud.google.com";
export const TPU = "google.com/tpu";

const EFFECTS: Json = { NO_SCHEDULE: "NoSchedule", PREFER_NO_SCHEDULE: "PreferNoSchedule", NO_EXECUTE: "NoExecute" };

/** A pool in the field names of GKE's API, with what the simulation adds. */
export interface Pool {
  readonly name: string;
  readonly config: Json;
  readonly locations: readonly string[];
  readonly autoscaling?: Json;
  readonly placementPolicy?: Json;
  readonly management?: Json;
  readonly networkConfig?: Json;
  readonly initialNodeCount?: number;
  /** Sets this pool's nodes apart from those of an earlier one with its name. */
  readonly hash: string;
  readonly autoprovisioned?: boolean;
  /** The index of each node that it has. */
  nodes: number[];
  /** Set on a pool that never got its nodes: how many it asked for, and why it was denied them. */
  readonly failure?: { readonly wanted: number; readonly reason: string };
}

export function refuse(message: string): never {
  throw new ApiError(400, message);
}

export function checkName(kind: string, name: string): void {
  if (!/^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$/.test(name)) {
    refuse(`${kind}.name must be at most 40 lowercase letters, digits and hyphens, and start with a letter.`);
  }
}

export function topologyOf(pool: Pool): string {
  return pool.placementPolicy?.tpuTopology || singleHostTopology(machineType(pool.config.machineType));
}

/** How many nodes come and go together. */
export function hostsOf(pool: Pool): number {
  const { chips } = machineType(pool.config.machineType);
  return chips ? chipsIn(topologyOf(pool)) / chips : 1;
}

/** The fewest and the most nodes that the autoscaler may leave it with. */
export function boundsOf({ autoscaling, nodes, locations }: Pool): [number, number] {
  if (!autoscaling) return [nodes.length, nodes.length];
  const { totalMinNodeCount, totalMaxNodeCount, minNodeCount = 0, maxNodeCount = 0 } = autoscaling;
  const zones = locations.length;
  return [totalMinNodeCount || minNodeCount * zones, totalMaxNodeCount || maxNodeCount * zones];
}

/** `cluster` is its full name. */
export function admitPool(cloud: Cloud, cluster: string, pool: Pool): void {
  const { config, autoscaling, placementPolicy, locations } = pool;
  const [, , , location = ""] = cluster.split("/");
  const region = /^[a-z]+-[a-z]+\d+/.exec(location)?.[0];
  const { tpu, chips } = machineType(config.machineType);
  checkName("Node_pool", pool.name);
  const stray = locations.find((zone) => !zone.startsWith(`${region}-`));
  if (stray) refuse(`Specified location "${stray}" is not a valid zone in the cluster's region "${region}".`);
  const lacking = locations.find((zone) => !isOffered(config.machineType, zone));
  if (lacking) refuse(`Invalid machine type "${config.machineType}" in zone "${lacking}".`);
  if (autoscaling?.totalMaxNodeCount && autoscaling.maxNodeCount) {
    refuse("Total and per-zone limits on the number of nodes cannot be used together.");
  }
  const affinity = config.reservationAffinity?.consumeReservationType;
  if (config.spot && (config.flexStart || affinity === "SPECIFIC_RESERVATION")) {
    refuse("Spot VMs cannot be used with flex-start or a reservation.");
  }
  const queued = autoscaling?.locationPolicy === "ANY" && boundsOf(pool)[0] === 0;
  if (config.flexStart && !(queued && affinity === "NO_RESERVATION" && !pool.management?.autoRepair)) {
    refuse(
      "Flex-start node pools need autoscaling from 0 with location policy ANY, no reservation and no auto-repair.",
    );
  }
  if (
    pool.networkConfig?.acceleratorNetworkProfile &&
    (locations.length > 1 || !/^(ct6e|tpu7x)-/.test(config.machineType))
  )
    refuse("An accelerator network profile needs a supported machine type in a single zone.");
  if (!tpu) return;
  if (config.diskType && !tpu.disks.test(config.diskType)) {
    refuse(`${config.diskType} disk type cannot be used by ${config.machineType} machine type.`);
  }
  const hosts = hostsOf(pool);
  if (hosts === 1 && placementPolicy) refuse("TPU topology can't be specified with single-host TPU slice pool.");
  if (hosts === 1) return;
  if (chips !== 4 || !Number.isInteger(hosts) || topologyOf(pool).split("x").length !== tpu.dimensions) {
    refuse(`Topology ${topologyOf(pool)} is not supported by machine type ${config.machineType}.`);
  }
  if (locations.length !== 1) refuse("A multi-host TPU slice node pool must be in exactly one zone.");
  const counts = [pool.nodes.length || hosts, autoscaling ? autoscaling.maxNodeCount : hosts];
  if (counts.some((count) => count !== hosts)) {
    refuse(`Number of nodes must be ${hosts} for topology ${topologyOf(pool)}, and so must the autoscaler's maximum.`);
  }
  const policy = cloud.table("resourcePolicies")[policyOf(cluster, pool) ?? ""];
  if (tpu.label === "tpu7x" && policy?.workloadPolicy?.acceleratorTopology !== topologyOf(pool)) {
    refuse(`Creation of a managed instance group with ${config.machineType} needs a workload policy of its topology.`);
  }
  if (tpu.label !== "tpu7x" && placementPolicy.type !== "COMPACT")
    refuse("A TPU topology needs placement type COMPACT.");
}

export function nodeName(cluster: string, pool: Pool, index: number): string {
  const middle = `${cluster.split("/").at(-1)?.slice(0, 18)}-${pool.name.slice(0, 18)}`;
  return `gke-${middle}-${pool.hash}-${index}`;
}

/** The Node that a pool's VM registers. */
export function nodeOf(cluster: string, pool: Pool, index: number): Json {
  const { config } = pool;
  const machine = machineType(config.machineType);
  const name = nodeName(cluster, pool, index);
  const reservation = config.reservationAffinity?.values?.[0]?.replace(/^projects\/[^/]+\/reservations\//, "");
  const labels = {
    "kubernetes.io/hostname": name,
    "kubernetes.io/os": "linux",
    "kubernetes.io/arch": "amd64",
    "node.kubernetes.io/instance-type": config.machineType,
    "topology.kubernetes.io/zone": pool.locations[index % pool.locations.length],
    [`${GKE}/gke-nodepool`]: pool.name,
    [`${GKE}/gke-provisioning`]: config.spot ? "spot" : "standard",
    ...(config.spot && { [`${GKE}/gke-spot`]: "true" }),
    ...(config.flexStart && { [`${GKE}/gke-flex-start`]: "true" }),
    ...(reservation && { [`${GKE}/reservation-name`]: reservation.split("/")[0] }),
    ...(machine.tpu && {
      [`${GKE}/gke-tpu-accelerator`]: machine.tpu.label,
      [`${GKE}/gke-tpu-topology`]: topologyOf(pool),
      [`${GKE}/gke-accelerator-count`]: String(machine.chips),
    }),
    "gke.networks.io/accelerator-network-profile": pool.networkConfig?.acceleratorNetworkProfile,
    ...config.labels,
  };
  const taints = [
    ...(machine.tpu ? [{ key: TPU, value: "present" }] : []),
    ...(config.spot && pool.autoprovisioned ? [{ key: `${GKE}/gke-spot`, value: "true" }] : []),
    ...(config.taints ?? []),
  ].map(({ key, value, effect = "NO_SCHEDULE" }) => ({ key, value, effect: EFFECTS[effect] }));
  const rest = { pods: "110", "ephemeral-storage": "44Gi", ...(machine.tpu && { [TPU]: String(machine.chips) }) };
  return {
    apiVersion: "v1",
    kind: "Node",
    metadata: { name, labels },
    spec: { taints },
    status: {
      capacity: { cpu: String(machine.cpus), memory: `${machine.memoryGib}Gi`, ...rest },
      allocatable: { ...allocatable(machine), ...rest },
      conditions: [{ type: "Ready", status: "True", reason: "KubeletReady" }],
    },
  };
}

/** The same VM as Compute Engine lists it, which is how it counts against quota. */
export function instanceOf(cloud: Cloud, cluster: string, pool: Pool, index: number): [string, Json] {
  const { config } = pool;
  const spec = cloud.table("clusters")[cluster];
  const isPrivate = pool.networkConfig?.enablePrivateNodes ?? spec.networkConfig.defaultEnablePrivateNodes;
  const zone = `projects/${cluster.split("/")[1]}/zones/${pool.locations[index % pool.locations.length]}`;
  const name = nodeName(cluster, pool, index);
  const instance = {
    name,
    zone,
    selfLink: `https://www.googleapis.com/compute/v1/${zone}/instances/${name}`,
    status: "RUNNING",
    machineType: `${zone}/machineTypes/${config.machineType}`,
    labels: {
      ...config.resourceLabels,
      "goog-k8s-cluster-name": cluster.split("/").at(-1),
      "goog-k8s-node-pool-name": pool.name,
    },
    scheduling: { provisioningModel: config.spot ? "SPOT" : config.flexStart ? "FLEX_START" : "STANDARD" },
    reservationAffinity: config.reservationAffinity,
    networkInterfaces: [{ accessConfigs: isPrivate ? [] : [{ natIP: "192.0.2.1" }] }],
    cluster,
  };
  return [`${zone}/instances/${name}`, instance];
}

/** Why Compute Engine would not give a pool this many more nodes, if it would not. */
export function denial(cloud: Cloud, cluster: string, pool: Pool, more: number): string | undefined {
  if (more <= 0) return undefined;
  const isShort = pool.locations.some((zone) => cloud.isOutOfStock(zone));
  if (machineType(pool.config.machineType).tpu && isShort) return "GCE out of resources";
  const instances = Array.from({ length: more }, (_, index) => instanceOf(cloud, cluster, pool, index)[1]);
  const short = shortage(cloud, instances.flatMap(instanceDraws));
  return short && `GCE quota exceeded: ${short}`;
}
