// What `status` finds, which is also its JSON. Times are in ISO 8601.
import type { JobState, LiveJob } from "../../google/jobs";
import type { QuotaUse } from "../../google/queues";
import type { Sign } from "../../google/watchers";
import type { Release } from "../../remote/auto-release";
import type { ChipUsage, Crash, ServiceState } from "../../remote/health";
import type { State } from "../../state/stack";
import type { StackGoogle } from "../stack-google";
import type { SliceState } from "../stack-slices";

export interface Status {
  readonly slices: readonly SliceRow[];
  /** Those on machines that are no slice of this stack. */
  readonly services: readonly ServiceRow[];
  readonly pools: readonly PoolRow[];
  readonly queues: readonly QueueRow[];
  readonly ray: readonly RayRow[];
  readonly jobs: readonly JobRow[];
  readonly watcher?: WatcherRow;
  /** Only with `--chips`. */
  readonly chips?: readonly ChipsRow[];
  readonly deploying: boolean;
  /** Whether the last deploy was killed. */
  readonly killed: boolean;
  /** What the stack's own slices have cost in this run. Unset if a price is not known. */
  readonly spentUsd?: number;
  readonly notes: readonly Note[];
}

export interface SliceRow {
  readonly name: string;
  readonly state: SliceState;
  readonly zone: string;
  readonly nodeName?: string;
  readonly acceleratorType?: string;
  readonly capacity?: string;
  /** When its machines began to bill, or when it entered the queue. */
  readonly since?: string;
  readonly expires?: string;
  /** These two are estimates for the machines that bill now, spare ones too. */
  readonly hourlyCostUsd?: number;
  readonly costUsd?: number;
  /** The same for all that it has had in this run. */
  readonly spentUsd?: number;
  readonly provenAt?: string;
  readonly released?: Pick<Release, "reason" | "at">;
  readonly services: readonly ServiceRow[];
}

export interface ServiceRow {
  readonly name: string;
  readonly state: ServiceState | "unknown";
  readonly restarts: number;
  readonly lastCrash?: Omit<Crash, "at"> & { readonly at: string };
  /** When any host last printed, while it runs. It can be a minute old. */
  readonly lastOutputAt?: string;
  /** Set if it is stopped because the user has asked for that. */
  readonly onRequest?: boolean;
  readonly keptLog?: string;
}

export interface PoolRow {
  readonly name: string;
  readonly state: SliceState | "unknown";
  readonly cluster: string;
  readonly machineType?: string;
  /** These two are unset if the cluster cannot be read. */
  readonly slicesUp?: number;
  readonly hourlyCostUsd?: number;
}

export interface QueueRow {
  readonly name: string;
  readonly state: "ready" | "failed" | "starting" | "gone" | "unknown";
  readonly cohort?: string;
  readonly quotas?: readonly QuotaUse[];
  /** All that is in it and has not ended, from any stack. */
  readonly jobs?: readonly QueuedWork[];
}

export interface QueuedWork {
  /** With its namespace. */
  readonly name: string;
  readonly state: "admitted" | "queued" | "stopped";
  readonly chips: number;
  /** Unset for what this package has not made. */
  readonly stack?: string;
}

export interface RayRow {
  readonly name: string;
  readonly state: "ready" | "queued" | "starting" | "gone" | "unknown";
  readonly readyWorkers?: number;
  readonly wantedWorkers?: number;
}

export interface JobRow extends Partial<Pick<LiveJob, "hosts" | "restarts" | "reason">> {
  readonly name: string;
  readonly state: JobState | "gone" | "unknown";
  readonly lastOutputAt?: string;
}

export interface WatcherRow {
  readonly name: string;
  readonly state: Sign["state"] | "silent" | "unknown";
  readonly lastSignAt?: string;
  readonly lastEvent?: string;
}

/** One host of a slice or of a job on GKE. It has no usage while no framework has its chips. */
export interface ChipsRow extends Partial<ChipUsage> {
  readonly name: string;
  readonly worker: number;
}

/** Something to know, with what to do about it. One that is `wrong` makes the exit code 1. */
export interface Note {
  readonly text: string;
  readonly wrong: boolean;
  /** Set for what `watch` reports too. `subject` stays the same while its figures change. */
  readonly alarm?: { readonly event: "warning" | "faulty"; readonly name: string; readonly subject: string };
}

/** What each reader is given. It adds to `notes`. */
export interface Context extends State {
  readonly stack: string | undefined;
  readonly google: StackGoogle;
  readonly notes: Note[];
  /** Set if the chips' usage is asked for. */
  readonly chips?: ChipsRow[];
}
