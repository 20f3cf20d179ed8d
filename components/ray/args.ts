import type * as pulumi from "@pulumi/pulumi";
import type { PlaceArgs } from "../gke-jobs/through-queue";
import type { PodCheckArgs } from "../gke/check-plan";
import type { PodShapeArgs } from "../gke/pod-shape";
import type { SizeArgs } from "../gke/slice-spec";

/** Ray workers on slices of one shape, with a pod on each host. */
export interface RayWorkers extends PlaceArgs, SizeArgs {
  /**
   * The group's name. Each of its pods offers the Ray resource `group:<name>`.
   * @default the shape, such as "v5e-4x4"
   */
  readonly name?: string;
  /**
   * Set the `MEGASCALE_*` variables, so that one job spans all of the group's `slices`.
   * @default false
   */
  readonly multislice?: boolean;
}

export interface RayHead {
  /**
   * @default 4
   * @format cpus
   */
  readonly cpus?: number | string;
  /**
   * @default "16Gi"
   * @format memory
   */
  readonly memory?: string;
  /**
   * A patch for the head, in place of the one that the workers get.
   * @default the cluster's `podTemplate`
   */
  readonly podTemplate?: unknown;
}

export interface TpuRayClusterArgs extends PodCheckArgs, PodShapeArgs {
  /** @example [{ placement: pool.placement }] */
  readonly workers: readonly RayWorkers[];
  /**
   * The RayCluster's name, of at most 41 characters if a slice has several hosts.
   * @default the component's name
   */
  readonly name?: string;
  /**
   * Ray's version. With `runtime.image`, say which one the image holds.
   * @default "2.61.0" at first; after that, the version last deployed
   * @format version
   */
  readonly rayVersion?: string;
  /** @default 4 CPUs and 16Gi, on a node without TPUs */
  readonly head?: RayHead;
  /**
   * The `name` of a `TpuQueue`, or of any LocalQueue in `namespace`. Ray then holds its slices' quota until it is removed,
   * and cannot autoscale. If the queue takes the slices back, Ray's jobs end.
   * @default none: Ray takes its slices as soon as they are free
   * @needsValue
   */
  readonly queue?: pulumi.Input<string>;
  /**
   * Let a change replace the pods even while jobs are running, which ends those jobs.
   * @default false: the deploy fails, and the pods are left alone
   */
  readonly replaceWhenBusy?: boolean;
}
