import type * as pulumi from "@pulumi/pulumi";
import type { ClusterAccess } from "../gke/access";
import type { BucketMount } from "../gke/buckets";
import type { PodCheckArgs } from "../gke/check-plan";
import type { Placement } from "../gke/placement";
import type { JobPriority } from "./queue-plan";

export interface TpuJobArgs extends PodCheckArgs {
  readonly cluster: ClusterAccess;
  readonly placement: Placement;
  /**
   * The program and its arguments, which no shell reads. Text is run as a bash script.
   * @format words
   * @example ["python", "train.py"]
   * @needsValue
   */
  readonly command: pulumi.Input<string> | readonly pulumi.Input<string>[];
  /**
   * With more than one, the `MEGASCALE_*` variables join them into one job.
   * @default 1
   * @minimum 1
   * @maximum 1000
   */
  readonly slices?: number;
  /**
   * The JobSet's name, of at most 47 characters, and fewer if the numbers of its slices or hosts have several digits.
   * @default the component's name and the stack's
   */
  readonly name?: string;
  /**
   * Variables beside the runtime's. Secret ones stay out of the pods' specs, their logs and plain state.
   * `PULUMI_TPU_WORKER` holds the host's number among all slices, and `PULUMI_TPU_HOSTS` all hosts' names with commas
   * between them.
   * @default none
   * @maxBytes 131000
   */
  readonly env?: Readonly<Record<string, pulumi.Input<string>>>;
  /**
   * The names of Kubernetes Secrets in `namespace`, whose keys become variables.
   * @default none
   */
  readonly secrets?: readonly pulumi.Input<string>[];
  /**
   * @default none
   * @example [{ bucket: "data", path: "/data" }]
   */
  readonly buckets?: readonly BucketMount[];
  /**
   * A local directory of at most 1000 KiB once compressed, in a copy of which the command starts. What `.gitignore` files
   * in it and above it name is left out.
   * @default none: the command starts in the image's own directory
   * @example "./src"
   */
  readonly source?: string;
  /**
   * More to leave out of `source`, as lines of a `.gitignore`.
   * @default none
   * @example ["data/", "*.ckpt"]
   */
  readonly exclude?: readonly string[];
  /**
   * The name of a Kubernetes service account in the namespace, for the pods to run as.
   * @default a new one, named after the JobSet
   */
  readonly serviceAccount?: pulumi.Input<string>;
  /**
   * The `name` of a `TpuQueue`, or of any LocalQueue in `namespace`.
   * @default none: the job takes its slices as soon as they are free
   * @needsValue
   */
  readonly queue?: pulumi.Input<string>;
  /**
   * Its place among the jobs of a `TpuQueue`.
   * @default "medium"
   */
  readonly priority?: JobPriority;
  /**
   * How often it is started again after a crash, before it has failed. A preemption does not count.
   * @default 0
   */
  readonly maxRestarts?: number;
  /**
   * Values whose change restarts the job, or runs it again once it has ended.
   * @default none
   */
  readonly restartOn?: readonly pulumi.Input<unknown>[];
  /**
   * How long the program has to save its work between SIGTERM and SIGKILL. A preemption gives it less.
   * @default 30
   * @maximum 3600
   */
  readonly stopSeconds?: number;
  /**
   * Have the deploy wait until the job has succeeded, and fail if it fails.
   * @default false
   */
  readonly waitForEnd?: boolean;
  /**
   * With `waitForEnd`: how long the deploy waits, with the time in the queue. The job goes on after that.
   * @default 86400
   * @minimum 1
   */
  readonly timeoutSeconds?: number;
}
