// Sources: GKE's pages concepts/{tpus,plan-tpus,dws}, how-to/{tpus,tpus-autopilot,spot-vms} and troubleshooting/tpus;
// the boot disks are from GoogleCloudPlatform/cluster-autoscaler.
import type { Capacity } from "./capacity";
import { GENERATIONS } from "./generations";
import type { Slice } from "./shapes";
import { compareVersions } from "./versions";
import { USAGE } from "./usage";

/** The name of the chips in a pod's request, and the key of every TPU node's taint. */
export const TPU_RESOURCE = "google.com/tpu";

export const NODE_LABELS = {
  accelerator: "cloud.google.com/gke-tpu-accelerator",
  topology: "cloud.google.com/gke-tpu-topology",
  pool: "cloud.google.com/gke-nodepool",
  spot: "cloud.google.com/gke-spot",
  provisioning: "cloud.google.com/gke-provisioning",
  flexStart: "cloud.google.com/gke-flex-start",
  reservation: "cloud.google.com/reservation-name",
  reservationProject: "cloud.google.com/reservation-project",
  reservationBlock: "cloud.google.com/reservation-blocks",
  reservationSubBlock: "cloud.google.com/reservation-subblocks",
  placementPolicy: "cloud.google.com/placement-policy-name",
  networkProfile: "gke.networks.io/accelerator-network-profile",
  zone: "topology.kubernetes.io/zone",
} as const;

/** What an accelerator network profile needs. Source: GKE's page how-to/config-auto-net-for-accelerators. */
const NETWORK_PROFILE = { since: "1.34.1-gke.2037000", generations: ["v6e", "tpu7x"] };

export const mayHaveSecondNetwork = ({ generation }: Slice) => NETWORK_PROFILE.generations.includes(generation);

/** The add-on of each driver that GKE leaves off, as Google's provider names it. That for disks is always on. */
export const STORAGE_DRIVERS = { filestore: "gcpFilestoreCsiDriverConfig", lustre: "lustreCsiDriverConfig" } as const;

/** Each effect of a taint, as GKE's API spells it. */
export const TAINT_EFFECTS = {
  NoSchedule: "NO_SCHEDULE",
  PreferNoSchedule: "PREFER_NO_SCHEDULE",
  NoExecute: "NO_EXECUTE",
} as const;

/** For clusters and node pools. */
export const MAX_GKE_NAME = 40;

/** Source: GKE's page concepts/maintenance-windows-and-exclusions. */
export const MAINTENANCE_LIMITS = {
  exclusions: 20,
  /** How many exclusions may hold back all upgrades, and for how long each. */
  noUpgrades: 3,
  noUpgradesDays: 90,
  /** Those must leave `openHours` in any `openDays`, in periods of at least `shortestHours`. */
  openHours: 48,
  openDays: 92,
  shortestHours: 4,
} as const;

/**
 * Autopilot gives a container 1Gi of disk unless it asks, and a pod without chips 10Gi at most. Ray's autoscaler takes
 * the default beside these. Source: GKE's page concepts/autopilot-resource-requests.
 */
export const AUTOPILOT_DISK = { runtime: "8Gi", storageFuse: "1Gi" } as const;

/**
 * What gcsfuse's sidecar gets beside the chips on Autopilot, where it would be held to 256Mi and killed in a large write.
 * It fits in the room that a placement leaves. Source: the troubleshooting page of gcsfuse's CSI driver.
 */
export const AUTOPILOT_FUSE = { cpu: "1", memory: "2Gi" } as const;

export const FUSE_DRIVER = "gcsfuse.csi.storage.gke.io";

/** GKE collects libtpu's metrics only from a container that declares this port. */
export const METRICS_PORT = { name: "tpu-metrics", containerPort: USAGE.port } as const;

/** A slice that GKE offers. */
export interface GkeSlice extends Slice {
  readonly machineType: string;
  readonly gkeAccelerator: string;
}

/** Who makes the nodes. */
export type NodeSource = "pool" | "auto-provisioning" | "Autopilot";

interface Family {
  readonly since: Readonly<Record<"pool" | "auto-provisioning", string> & { Autopilot?: string }>;
  /** The default comes first. */
  readonly bootDisks: readonly string[];
  readonly flexStartZones: readonly string[];
}

const V3_DISKS = ["pd-balanced", "pd-standard", "pd-ssd"];

const FAMILIES: Readonly<Record<string, Family>> = {
  ct3: { since: { pool: "1.31.0-gke.1500", "auto-provisioning": "1.31.0" }, bootDisks: V3_DISKS, flexStartZones: [] },
  ct3p: {
    since: { pool: "1.31.1-gke.1146000", "auto-provisioning": "1.31.0" },
    bootDisks: V3_DISKS,
    flexStartZones: [],
  },
  ct4p: {
    since: { pool: "1.26.1-gke.1500", "auto-provisioning": "1.29.0" },
    bootDisks: [...V3_DISKS, "hyperdisk-balanced"],
    flexStartZones: [],
  },
  ct5lp: {
    since: { pool: "1.27.2-gke.2100", "auto-provisioning": "1.29.0" },
    bootDisks: ["pd-balanced", "pd-ssd"],
    flexStartZones: ["us-west4-a"],
  },
  ct5p: {
    since: { pool: "1.28.3-gke.1024000", "auto-provisioning": "1.29.0" },
    bootDisks: ["pd-balanced", "pd-ssd"],
    flexStartZones: ["us-east5-a"],
  },
  ct6e: {
    since: { pool: "1.31.2-gke.1115000", "auto-provisioning": "1.32.0", Autopilot: "1.31.2-gke.1384000" },
    bootDisks: ["hyperdisk-balanced"],
    flexStartZones: ["asia-northeast1-b", "us-east5-a", "us-east5-b"],
  },
  tpu7x: {
    since: {
      pool: "1.34.0-gke.2201000",
      "auto-provisioning": "1.34.1-gke.2541000",
      Autopilot: "1.34.1-gke.3084001",
    },
    bootDisks: ["hyperdisk-balanced"],
    flexStartZones: ["us-central1-c"],
  },
};

const FLEX_START_SINCE = "1.33.0-gke.1712000";

export function isOnGke(slice: Slice): slice is GkeSlice {
  return GENERATIONS[slice.generation].gke !== undefined;
}

export function familyOf({ machineType }: GkeSlice): Family {
  return FAMILIES[machineType.split("-")[0] ?? ""] as Family;
}

/** A TPU7x slice of several hosts is held together by a workload policy, where others name a topology. */
export function needsWorkloadPolicy(slice: Slice): boolean {
  return slice.generation === "tpu7x" && slice.hosts > 1;
}

/** What is wrong with running a slice on this GKE version, if anything. `1.34` stands for the newest 1.34. */
export function versionProblem(
  version: string,
  slice: GkeSlice,
  capacity: Capacity,
  source: NodeSource,
  networkProfile?: string,
): string | undefined {
  const { since } = familyOf(slice);
  const needs = [
    [slice.generation, since.pool],
    [`${slice.generation} with ${source}`, since[source]],
    ["flex-start", capacity === "flex-start" ? FLEX_START_SINCE : undefined],
    ["acceleratorNetworkProfile", networkProfile && NETWORK_PROFILE.since],
  ].filter((need): need is [string, string] => need[1] !== undefined && isOlder(version, need[1]));
  const [what, oldest] = needs.sort(([, a], [, b]) => compareVersions(numbers(b), numbers(a)))[0] ?? [];
  return what && `GKE version "${version}" is too old for ${what}; the cluster needs "${oldest}" or later.`;
}

function isOlder(version: string, oldest: string): boolean {
  const given = numbers(version);
  return compareVersions(given, numbers(oldest).split(".", given.split(".").length).join(".")) < 0;
}

function numbers(version: string): string {
  return version.replace("-gke", "");
}
