// What a job's keeper has written on its JobSet. The keeper is agent/pods/job_keeper.py.
import { JOB_ANNOTATIONS } from "../catalog/batch";
import type { ChipUsage, Vitals } from "../remote/health";

/** Times are in seconds since 1970. */
export interface JobRecord {
  /** Restarts after a pod used too much disk or memory, which JobSet takes for preemptions. */
  readonly evictions?: number;
  /** The kind of the last of those, and the kubelet's words. */
  readonly evicted?: readonly [string, string];
  /** How often in a row it has given up its slices, why, and when it asks again. */
  readonly tries?: number;
  readonly gaveUp?: string;
  readonly until?: number;
  /** The kind of fault for which the keeper has ended it, and the evidence. */
  readonly ended?: readonly [string, string];
  /** The seconds of its earlier runs, and when the last began and was last seen. */
  readonly ran?: number;
  readonly start?: number;
  readonly seen?: number;
  /** These two are set while it runs. The second is by worker. */
  readonly vitals?: Vitals;
  readonly chips?: Readonly<Record<string, ChipUsage | null>>;
  /** When the user stopped it. */
  readonly stopped?: string;
  /** Why its deploy failed, if it was withdrawn for that. */
  readonly withdrawn?: string;
}

/** Whether a JobSet will never hold slices again unless it is asked for. */
export function isOver(annotations: Readonly<Record<string, string>> = {}, terminalState?: string): boolean {
  const { ended, withdrawn, stopped } = recordIn(annotations);
  return Boolean(terminalState || ended || withdrawn || stopped || annotations[JOB_ANNOTATIONS.ended]);
}

export function recordIn(annotations: Readonly<Record<string, string>> = {}): JobRecord {
  return {
    ...JSON.parse(annotations[JOB_ANNOTATIONS.record] ?? "{}"),
    withdrawn: annotations[JOB_ANNOTATIONS.withdrawn],
    stopped: annotations[JOB_ANNOTATIONS.stopped],
  };
}
