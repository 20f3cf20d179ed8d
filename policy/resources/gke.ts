// Node pools, a cluster's own pools, and the limits of auto-provisioning.
import { GENERATION_BY_NAME } from "../../catalog/generations";
import { isTpuMachine, sliceOfMachine } from "../../catalog/hardware";
import { quote } from "../../catalog/problems";
import { isZone } from "../../catalog/zones";
import { ifKnown, type Tpus } from "../subject";
import {
  cannotTell,
  capacityFrom,
  labelled,
  lastPart,
  locationOf,
  type Props,
  type Reader,
  type Resource,
} from "./resource";

/** A regional cluster spreads a pool over this many zones unless it is told which. */
const ZONES_BY_DEFAULT = 3;
const CHIPS_PER_HOST = 4;

interface Home {
  /** Undefined for a cluster that is not in this stack. */
  cluster(): Props | undefined;
  name(): string;
  location(): string;
}

function poolTpus(resource: Resource, pool: Props, home: Home): Tpus[] {
  const config = pool.nodeConfig ?? {};
  const machineType = config.machineType ?? "";
  if (!isTpuMachine(machineType)) return [];
  const locations = () => (pool.nodeLocations?.length > 0 ? [...pool.nodeLocations] : clusterLocations(home));
  const nodes = (): number => {
    const zones = locations().reduce((sum: number, place: string) => sum + (isZone(place) ? 1 : ZONES_BY_DEFAULT), 0);
    const { totalMaxNodeCount = 0, maxNodeCount = 0 } = pool.autoscaling ?? {};
    const atFirst = pool.nodeCount ?? pool.initialNodeCount ?? 0;
    return Math.max(totalMaxNodeCount, zones * Math.max(maxNodeCount, atFirst));
  };
  const slice = () => {
    const topology = pool.placementPolicy?.tpuTopology || undefined;
    // With a workload policy the topology stands in another resource, but the pool is still one slice.
    const hosts = !topology && pool.placementPolicy && "policyName" in pool.placementPolicy ? nodes() : undefined;
    const shape = [machineType, topology].filter(Boolean).join(" ");
    return sliceOfMachine(machineType, topology ?? hosts) ?? cannotTell(`${quote(shape)} is not a known shape`);
  };
  const tpus: Tpus = {
    platform: "gke",
    slice,
    slices: () => Math.ceil(nodes() / slice().hosts),
    capacity: () =>
      capacityFrom({
        spot: () => config.spot || config.preemptible,
        "flex-start": () => config.flexStart || pool.queuedProvisioning?.enabled,
        reserved: () => config.reservationAffinity?.consumeReservationType === "SPECIFIC_RESERVATION",
      }),
    locations,
    externalIps: () => !(pool.networkConfig?.enablePrivateNodes ?? isPrivate(home.cluster())),
    hasLabel: (key) =>
      labelled(
        resource,
        key,
        () => config.resourceLabels,
        () => home.cluster()?.resourceLabels,
      ),
    cluster: home.name,
    names: () => [`${home.name()}/${pool.name}`],
  };
  return [tpus];
}

function clusterLocations(home: Home): string[] {
  const [location, zones = []] = [home.location(), home.cluster()?.nodeLocations as string[] | undefined];
  // A zonal cluster's list has only its further zones.
  return isZone(location) || zones.length === 0 ? [...new Set([location, ...zones])] : [...zones];
}

function isPrivate(cluster: Props | undefined): boolean {
  if (!cluster) cannotTell("its cluster is not in this stack; set networkConfig.enablePrivateNodes on the pool");
  return cluster.privateClusterConfig?.enablePrivateNodes === true;
}

export const readNodePool: Reader = (resource, stack) => {
  const { props } = resource;
  const cluster = () => stack.find(/:Cluster$/, resource, "cluster", () => props.cluster);
  const location = () =>
    props.location ??
    /\/(?:locations|zones)\/([^/]+)/.exec(ifKnown(() => props.cluster) ?? "")?.[1] ??
    locationOf(cluster() ?? resource, "location", "zone", "region");
  const name = () => lastPart(ifKnown(() => props.cluster) ?? cluster()?.props.name ?? props.cluster ?? "");
  return poolTpus(resource, props, { cluster: () => cluster()?.props, name, location });
};

export const readCluster: Reader = (resource) => {
  const { props } = resource;
  const location = () => locationOf(resource, "location", "zone", "region");
  const home: Home = { cluster: () => props, name: () => props.name, location };
  const pools: Props[] = [...(props.nodePools ?? [])];
  if (!props.removeDefaultNodePool && props.nodeConfig) {
    pools.push({ name: "default-pool", nodeConfig: props.nodeConfig, initialNodeCount: props.initialNodeCount });
  }
  return [...pools.flatMap((pool) => poolTpus(resource, pool, home)), ...ceilings(resource, home)];
};

function ceilings(resource: Resource, home: Home): Tpus[] {
  const autoscaling = resource.props.clusterAutoscaling;
  if (!autoscaling || autoscaling.enabled === false) return [];
  const limits = ((autoscaling.resourceLimits ?? []) as Props[]).filter((limit) => /^tpu/.test(limit.resourceType));
  return limits.map((limit) => ({
    platform: "gke",
    ceiling: true,
    slice: () => {
      const { resourceType, maximum } = limit;
      const generation =
        GENERATION_BY_NAME.get(resourceType) ?? cannotTell(`${quote(resourceType)} is not a known TPU`);
      // Google asks for a limit a little above the slices that it is meant for, so only whole hosts count.
      const hosts = Math.max(1, Math.floor(maximum / CHIPS_PER_HOST));
      return { generation, chips: Math.min(maximum, hosts * CHIPS_PER_HOST), hosts };
    },
    slices: () => 1,
    capacity: () => "on-demand",
    locations: () => {
      const zones = (autoscaling.autoProvisioningLocations ?? []) as string[];
      return zones.length > 0 ? [...zones] : clusterLocations(home);
    },
    externalIps: () => !isPrivate(resource.props),
    hasLabel: (key) => labelled(resource, key, () => resource.props.resourceLabels),
    cluster: home.name,
    names: () => [`${home.name()}/nap`],
  }));
}

/** The slices that a component's pods ask for, where no pool and no limit of this stack stands for them. */
export const readDemand: Reader = (resource) => {
  const { props } = resource;
  const demands: Props[] = props.provisioned ?? cannotTell("the inputs of components are hidden from policies");
  return demands.map((demand) => ({
    platform: "gke",
    isLent: demand.isLent,
    slice: () => demand.slice,
    slices: () => demand.slices,
    capacity: () => demand.capacity,
    locations: () => [demand.location],
    externalIps: () =>
      !demand.isLent && !(props.privateNodes ?? cannotTell("the cluster does not show whether its nodes are private")),
    hasLabel: (key) => Boolean(demand.isLent || props.labelKeys?.includes(key)),
    cluster: () => props.cluster,
    names: () => [`${props.cluster}/nap`],
  }));
};
