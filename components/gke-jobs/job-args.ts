import type * as pulumi from "@pulumi/pulumi";
import type { PodCheckArgs } from "../gke/check-plan";
import type { PodShapeArgs } from "../gke/pod-shape";
import type { ProgramArgs } from "../workloads/program";
import type { JobPriority } from "./queue-args";
import type { PlaceArgs } from "./through-queue";

export interface TpuJobArgs extends ProgramArgs, PodCheckArgs, PlaceArgs, PodShapeArgs {
  /**
   * The program and its arguments, which no shell reads. Text is run as a bash script.
   * @format words
   * @example ["python", "train.py"]
   * @needsValue
   */
  readonly command: pulumi.Input<string> | readonly pulumi.Input<string>[];
  /**
   * With more than one, the `MEGASCALE_*` variables join them into one job. Google supports that for slices of several hosts.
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
   * The names of Kubernetes Secrets in `namespace`, whose keys become variables. Their values are masked in the log.
   * @default none
   */
  readonly secrets?: readonly pulumi.Input<string>[];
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
   * A folder in the `path` of one of `buckets`, in which a copy of the log outlives the pods.
   * @default none: `logs` shows only the pods that exist
   */
  readonly logDirectory?: string;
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
   * Have the deploy wait until the job has succeeded, and fail if it fails.
   * @default false
   */
  readonly waitForEnd?: boolean;
  /**
   * With `waitForEnd`: how long the deploy waits, with the time in the queue. A job that has started goes on after that.
   * @default 86400
   * @minimum 1
   */
  readonly timeoutSeconds?: number;
}
