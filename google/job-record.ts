// What a job's keeper has written on its JobSet. The keeper is agent/pods/job_keeper.py.
import { JOB_ANNOTATIONS } from "../catalog/batch";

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
  /** Why its deploy failed, if it was withdrawn for that. */
  readonly withdrawn?: string;
}

/** Whether a JobSet will never hold slices again unless a deploy asks for it. */
export function isOver(annotations: Readonly<Record<string, string>> = {}, terminalState?: string): boolean {
  const { ended, withdrawn } = recordIn(annotations);
  return Boolean(terminalState || ended || withdrawn || annotations[JOB_ANNOTATIONS.ended]);
}

export function recordIn(annotations: Readonly<Record<string, string>> = {}): JobRecord {
  return {
    ...JSON.parse(annotations[JOB_ANNOTATIONS.record] ?? "{}"),
    withdrawn: annotations[JOB_ANNOTATIONS.withdrawn],
  };
}
