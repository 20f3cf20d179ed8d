import type * as pulumi from "@pulumi/pulumi";
import type { Shape } from "../../catalog/shapes";
import type { QuotaOptions } from "../quota/options";
import type { Maintenance } from "./maintenance";
import type { GkeShape } from "./slice-spec";

/** TPUs that GKE may make when pods ask for them. */
export interface AutoProvisionedTpus extends GkeShape {
  /**
   * Where GKE is to make them.
   * @format zone
   */
  readonly zone: string;
  /**
   * The most slices at one time.
   * @default 1
   * @minimum 1
   */
  readonly slices?: number;
}

/** The slices of a `TpuNodePool`. */
export interface PoolRoom extends Shape {
  /**
   * The most that it can have.
   * @default 1
   */
  readonly slices?: number;
}

/** The nodes without TPUs, which run GKE's own pods, Ray's head and the checks. */
export interface SystemPool {
  /** @default `e2-standard-8`, or `n2-standard-8` in us-central2, which has no E2 machines */
  readonly machineType?: string;
  /**
   * @default 1
   * @minimum 1
   */
  readonly minNodes?: number;
  /** @default 3, or `minNodes` if that is more */
  readonly maxNodes?: number;
}

export type ReleaseChannel = "rapid" | "regular" | "stable" | "extended";

/** A kind of storage that a persistent volume claim can have, beside disks. */
export type StorageDriver = "filestore" | "lustre";

export interface TpuClusterArgs {
  /**
   * A region, or a zone for a cluster with a single control plane.
   * @format location
   */
  readonly location: string;
  /**
   * The name of a cluster that exists already, Standard or Autopilot. It is only read, never changed or deleted, so
   * this goes only with `location` and `project`, and with `jobSet` and `kueue`, which install something in it.
   * @default a new cluster
   * @needsValue
   */
  readonly existing?: pulumi.Input<string>;
  /** @default the project of the `gcp` provider */
  readonly project?: pulumi.Input<string>;
  /**
   * The new cluster's name.
   * @default the component's name and the stack's
   */
  readonly name?: string;
  /**
   * Make an Autopilot cluster, in which GKE makes every node. It takes no pools, and only a `TpuQueue` bounds its bill.
   * A change replaces the cluster.
   * @default false
   */
  readonly autopilot?: boolean;
  /**
   * The oldest GKE version that will do, such as `"1.34"`.
   * @default the channel's own
   * @format version
   */
  readonly version?: string;
  /** @default "regular" */
  readonly releaseChannel?: ReleaseChannel;
  /**
   * When GKE may upgrade the cluster and its nodes by itself, which ends the pods on them.
   * @default nodes are not upgraded until the support of the cluster's minor version ends
   */
  readonly maintenance?: Maintenance;
  /** @default the default network */
  readonly network?: pulumi.Input<string>;
  /**
   * GKE needs it for a network in custom mode, such as a `TpuNetwork`.
   * @default the subnet that a network in auto mode has in the region
   */
  readonly subnetwork?: pulumi.Input<string>;
  /**
   * Give nodes no external addresses. They then need Cloud NAT to fetch images and packages.
   * @default false
   */
  readonly privateNodes?: boolean;
  /**
   * The only IPv4 ranges from which the control plane can be reached. Whoever deploys must be in one.
   * @default any address
   * @example ["203.0.113.0/24"]
   */
  readonly authorizedNetworks?: readonly string[];
  /**
   * Give the control plane only an internal address, so that deploys must run inside its network. It needs `privateNodes`,
   * and internal ranges as `authorizedNetworks`.
   * @default false
   */
  readonly privateEndpoint?: boolean;
  /**
   * The Google group, named `gke-security-groups@DOMAIN`, that holds the groups among a `TpuQueue`'s `members`.
   * @default none: Kubernetes knows of no Google groups
   */
  readonly securityGroup?: string;
  /**
   * Have Cloud Billing break the cluster's cost down by namespace and by `podLabels`.
   * @default false
   */
  readonly costAllocation?: boolean;
  /**
   * The email of the service account for system nodes and auto-provisioned ones. A change deletes the system pool,
   * with Ray's head, and makes it again.
   * @default Compute Engine's default
   */
  readonly serviceAccount?: pulumi.Input<string>;
  /** @default one to three nodes of 8 CPUs */
  readonly systemPool?: SystemPool;
  /**
   * Turn on GKE's Ray add-on, which runs KubeRay and its TPU webhook.
   * @default true
   */
  readonly rayOperator?: boolean;
  /**
   * Turn on GKE's Cloud Storage FUSE add-on, which mounts buckets.
   * @default true
   */
  readonly storageFuse?: boolean;
  /**
   * The drivers that the claims in `volumes` need. That for disks is always on. Adding "lustre" may make the nodes again.
   * @default none
   * @example ["filestore"]
   */
  readonly storageDrivers?: readonly StorageDriver[];
  /**
   * Install JobSet, which `TpuJob` needs. It is refused if the cluster has one.
   * @default false
   */
  readonly jobSet?: boolean;
  /**
   * Install Kueue, which `TpuQueue` needs. It is refused if the cluster has one.
   * @default false
   */
  readonly kueue?: boolean;
  /**
   * Turns on node auto-provisioning, with limits on chips, CPUs and memory that allow just these.
   * @default off
   */
  readonly autoProvisioning?: readonly AutoProvisionedTpus[];
  /**
   * The `TpuNodePool`s that the limits of `autoProvisioning` must leave room for, as they count every node. A pool
   * that they leave out is refused, with the entry that it needs.
   * @default none
   */
  readonly roomForPools?: readonly PoolRoom[];
  /**
   * Google Cloud labels for the cluster and its nodes.
   * @default none
   */
  readonly labels?: Readonly<Record<string, pulumi.Input<string>>>;
  /**
   * The quota check for `autoProvisioning`.
   * @default on
   */
  readonly quota?: QuotaOptions;
}
