import type * as pulumi from "@pulumi/pulumi";
import type { QuotaOptions } from "../quota/options";
import type { PodCheckArgs } from "./check-plan";
import type { Taint } from "./placement";
import type { GkeShape, SizeArgs } from "./slice-spec";

export type NetworkProfile = "auto";

export interface TpuNodePoolArgs extends GkeShape, SizeArgs, PodCheckArgs {
  /**
   * A zone in the cluster's region. Slices of one host may be spread over a list of zones.
   * @format zone
   */
  readonly zone: string | readonly string[];
  /**
   * With `capacity: "flex-start"`: how long each slice runs before Google ends it.
   * @default seven days
   * @minimum 600
   * @maximum 604800
   */
  readonly maxRunSeconds?: number;
  /**
   * With `capacity: "spot"`: ask that pods get 90 seconds in a preemption, and not 15. Setting it on a pool that
   * exists makes the nodes again, and removing it leaves them as they are. Google does not say whether TPU machines take it.
   * @default false
   */
  readonly preemptionNotice?: boolean;
  /**
   * The pool's name in GKE. Each slice of several hosts is a pool of its own, with `-0`, `-1` and so on after this.
   * @default the component's name and the stack's
   */
  readonly name?: string;
  /** @default "hyperdisk-balanced" from v6e on, and "pd-balanced" before */
  readonly bootDiskType?: string;
  /**
   * @default 100
   * @minimum 12
   * @maximum 65536
   */
  readonly bootDiskSizeGb?: number;
  /**
   * The email of the nodes' service account.
   * @default Compute Engine's default
   */
  readonly serviceAccount?: pulumi.Input<string>;
  /**
   * Google Cloud labels for the nodes.
   * @default none
   */
  readonly labels?: Readonly<Record<string, pulumi.Input<string>>>;
  /**
   * Kubernetes labels for the nodes.
   * @default none
   */
  readonly nodeLabels?: Readonly<Record<string, string>>;
  /**
   * Kubernetes taints for the nodes. The pool's `placement` tolerates them.
   * @default none but GKE's own for TPUs
   * @example [{ key: "team", value: "vision" }]
   */
  readonly taints?: readonly Taint[];
  /**
   * Start containers before the whole of their image has come, if that is in Artifact Registry. A change makes the nodes
   * again. Only `false` turns it off once it has been on.
   * @default as the cluster has it
   */
  readonly imageStreaming?: boolean;
  /**
   * Have GKE give each v6e or TPU7x node the further networks that its machine has cards for, which speed up a job over
   * several slices. Pods on the host's network can use them. A change replaces the pool.
   * @default none: one network
   */
  readonly acceleratorNetworkProfile?: NetworkProfile;
  /**
   * A LocalQueue in `namespace` for the check to go through, in a cluster that demands one. A `TpuQueue` for this pool
   * comes after the check, and cannot be given.
   * @default none
   */
  readonly queue?: pulumi.Input<string>;
  /** @default on */
  readonly quota?: QuotaOptions;
}
