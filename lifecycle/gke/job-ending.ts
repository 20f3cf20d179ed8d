// Whether a TpuJob has ended. Its JobSet knows that only while it exists, so it is kept in the state.
import { JOB_ANNOTATIONS } from "../../catalog/batch";
import { pulumiCommand } from "../../catalog/commands";
import { Failure } from "../../catalog/faults/failure";
import { succeededRun } from "../../google/jobs";
import type { Kubernetes, ObjectName } from "../../google/kubernetes";
import { ENDED, VERSIONS, type Ended } from "../../google/objects";
import { stoppedWarning } from "../../remote/health-words";
import { lifecycleKind } from "../../state/lifecycle-types";
import { nameOf } from "../../state/stack";
import { asksToReplace, savedResources } from "../common/engine";
import { changed, checked, isBeingAsked, isKnown, refusal, type Checked, type Provider } from "../common/provider";
import { thisRun } from "../common/run-record";
import { isEntryOf } from "./object-decision";
import { lookInto, wordsFor, type Landlord } from "./tenancy";

export interface JobEndingInputs extends Landlord {
  /** The component's URN. */
  readonly component: string;
  readonly jobSet: ObjectName;
  /** The Job that follows it, and an object of the job's that nothing cleans up. */
  readonly watcher: ObjectName;
  readonly witness: ObjectName;
  /** The digest of this version of the job, and the marks that went into it. */
  readonly run: string;
  readonly marks: Readonly<Record<string, string>>;
}

export interface JobEndingProps extends JobEndingInputs, Checked {
  /** The run that is known to have succeeded. */
  readonly doneRun?: string;
  /**
   * Set if its JobSet has been deleted from outside, so that one which runs nothing must take its place. Otherwise it is
   * empty, as an output that is left out is unknown in a preview.
   */
  readonly ended?: Ended | "";
  readonly note?: string;
}

type Found = Pick<JobEndingProps, "doneRun" | "ended"> & { readonly isStopped?: boolean };

/** The job's notice stands behind its JobSet, so it has the marks of the last run that was started. */
async function wasStarted(olds: Partial<JobEndingProps>, { stack, component, jobSet, run, marks }: JobEndingProps) {
  // The mark of a secret is a secret.
  const saved = (await savedResources(stack.name, true)) ?? [];
  const notice = saved.find(
    ({ type, parent }) => lifecycleKind(type) === "Notice" && [component, olds.component].includes(parent),
  );
  const before = (notice?.outputs?.marks ?? {}) as JobEndingInputs["marks"];
  const isBeingReplaced = saved.some((entry) => isEntryOf(entry, jobSet) && entry.pendingReplacement);
  return (olds.run ?? run) === run && !isBeingReplaced && changed(before, marks, Object.keys(marks)).length === 0;
}

async function look(cluster: Kubernetes, olds: Partial<JobEndingProps>, news: JobEndingProps): Promise<Found> {
  const { run } = news;
  const live = await cluster.metadataOf(news.jobSet);
  if (live) {
    if (live.annotations?.[VERSIONS.JobSet] !== run) return {};
    const [ended, isStopped] = [
      live.annotations[ENDED] as Ended | undefined,
      JOB_ANNOTATIONS.stopped in live.annotations,
    ];
    return { ended, isStopped, doneRun: await succeededRun(cluster, news.jobSet) };
  }
  if (olds.doneRun === run) return { doneRun: run, ended: "done" };
  // An unfinished job that has gone with its cluster or its namespace starts again.
  if (!(await cluster.metadataOf(news.witness)) || !(await wasStarted(olds, news))) return {};
  const isDone = (await cluster.metadataOf(news.watcher))?.annotations?.[JOB_ANNOTATIONS.succeeded] === run;
  return isDone ? { doneRun: run, ended: "done" } : { ended: "removed" };
}

/** A success on a cluster that this deploy has deleted, or that the job is leaving. */
async function doneElsewhere(olds: Partial<JobEndingProps>, news: JobEndingProps): Promise<string | undefined> {
  const { cluster = news.cluster, jobSet = news.jobSet } = olds;
  const ask = async (former: Kubernetes) => [await succeededRun(former, jobSet)];
  const [left] = cluster === news.cluster ? [] : await lookInto({ ...news, cluster }, ask);
  return left ?? thisRun.at(olds.component ?? news.component).doneRun ?? olds.doneRun;
}

async function check(olds: Partial<JobEndingProps>, news: JobEndingProps) {
  const name = nameOf(news.component);
  if (asksToReplace(name)) return { inputs: checked({ ...news, ended: "" as const }) };
  const canLook = isKnown([news.google, news.cluster, news.jobSet, news.run]);
  const before = canLook ? { ...olds, doneRun: await doneElsewhere(olds, news) } : olds;
  const [found] = canLook ? await lookInto(news, async (cluster) => [await look(cluster, before, news)]) : [];
  const { doneRun, ended = "" } = found ?? (olds.run === news.run ? before : {});
  const stack = news.stack.name.split("/").at(-1);
  const again = pulumiCommand(stack, "up", "--replace", `**:JobSet::${name}`);
  const note =
    ended === "removed"
      ? `The JobSet of the job "${name}" was deleted from outside, and it may have succeeded, so it does not run again by itself. To run it: ${again}`
      : found?.isStopped
        ? stoppedWarning(name, { onRequest: true }, stack)
        : undefined;
  return { inputs: checked({ ...news, doneRun, ended, note }) };
}

type Outputs = Pick<JobEndingProps, "ended" | "note">;

export const jobEndingProvider: Provider<JobEndingProps, Outputs> = {
  check: (olds, news) =>
    check(olds, news).catch((error: unknown) => refusal("", wordsFor(Failure.from(error), "cluster"))),
  // A success alone is no change, as the engine saves the checked inputs anyway.
  diff: async (_id, olds, news) => ({
    changes: !isBeingAsked(news) && changed(olds, news, ["ended", "note"]).length > 0,
  }),
  create: async ({ ended, note }) => ({ id: "ending", outs: { ended, note } }),
  update: async (_id, _olds, { ended, note }) => ({ outs: { ended, note } }),
};
