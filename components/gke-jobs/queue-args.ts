import type * as pulumi from "@pulumi/pulumi";
import type { ClusterAccess } from "../gke/access";
import type { Placement } from "../gke/placement";

/** Which of the waiting jobs goes first. */
export type JobPriority = "very-low" | "low" | "medium" | "high" | "very-high";

/** How many slices of one placement the jobs of a queue may hold at one time. */
export interface QueueQuota {
  readonly placement: Placement;
  /**
   * In a cohort it may be 0, for a shape that the queue only borrows.
   * @maximum 1000
   */
  readonly slices: number;
  /**
   * In a cohort: the most slices that its jobs may hold beyond `slices`.
   * @default all that the other queues leave idle
   * @maximum 1000
   */
  readonly borrowSlices?: number;
}

export interface TpuQueueArgs {
  readonly cluster: ClusterAccess;
  /** @example [{ placement: pool.placement, slices: 2 }] */
  readonly quotas: readonly QueueQuota[];
  /**
   * The name of the ClusterQueue and of the LocalQueue. Its other objects start with it too.
   * @default the component's name and the stack's
   */
  readonly name?: string;
  /**
   * The namespace of the jobs. With `members` it is made if it is missing, and is never deleted. Otherwise it must exist.
   * @default "default"
   */
  readonly namespace?: pulumi.Input<string>;
  /**
   * Let a job take the slices of a running one of lower priority, which then waits and starts again.
   * @default false
   */
  readonly preemption?: boolean;
  /**
   * Queues of this stack with the same cohort lend each other their idle slices, and take them back when a job of their
   * own needs them. A queue can join or leave only while it has admitted no job.
   * @default none
   */
  readonly cohort?: string;
  /**
   * Who may deploy, watch and read jobs in `namespace`, as `user:`, `group:` or `serviceAccount:` and an email. That
   * namespace then refuses TPU pods that bypass the queue, and pods that could take over a node.
   * @default none: the queue gives no rights, and sets no rules
   * @example ["group:vision@example.com"]
   */
  readonly members?: readonly pulumi.Input<string>[];
  /**
   * With `members`: let pods use the host's network, through which they can act as the node's service account.
   * @default false
   */
  readonly allowHostNetwork?: boolean;
}
