// Whether a job has succeeded, or has been set aside. Its hosts know that only while they live, so it is read from Google and kept in the state.
import { isDeepStrictEqual } from "node:util";
import { digest } from "../../catalog/digest";
import { Failure } from "../../catalog/faults/failure";
import { loggedRest, loggedSeconds } from "../../google/endings";
import { logPlaceOf } from "../../google/logging";
import { openSlice } from "../../google/slices";
import { publishedOfRun } from "../../google/slices/services";
import type { LogPlace } from "../../remote/auto-release";
import { warn } from "../../remote/say";
import type { Rest } from "../../remote/steps";
import { changed, checked, connect, isBeingAsked, isKnown, randomMark } from "../common/provider";
import type { Checked, GoogleProps, Provider } from "../common/provider";
import { earlierJobs, isSameJob, type JobVersion } from "./earlier";
import { placeOf, type SliceRef } from "../slices/slice-ref";

/** Where a job runs. */
interface JobPlace {
  readonly nodes: readonly Omit<SliceRef, "google">[];
  readonly hostsInSlice: number;
  readonly workers?: readonly number[];
  readonly group?: string;
  readonly incarnation: string;
  readonly user: string;
}

export interface EndingInputs {
  /** The service's name, its slice's and its stack's. */
  readonly name: string;
  readonly slice?: string;
  readonly stack: string;
  /** Unset for machines that are not Google's. */
  readonly google?: GoogleProps;
  /** These two are unset while its slice is parked. */
  readonly version?: JobVersion;
  readonly place?: JobPlace;
  readonly background?: boolean;
  readonly takesTurns?: boolean;
  /** Set if it has a time limit. */
  readonly isTimed?: boolean;
  /** Set if the user has asked for it to run again. */
  readonly again?: boolean;
}

export interface EndingProps extends EndingInputs, Checked {
  /** A random mark for this version of the job, under which its success is recorded. */
  readonly run: string;
  readonly done: boolean;
  /** Set if it is not done, and is not to start on new hosts either. */
  readonly aside?: Exclude<Rest, "done">;
  /** When the deploy began that first brought the job, or brought it anew after it had succeeded. A run's cost counts from then. */
  readonly begunAt?: string;
  /** How long a job with a time limit has run on earlier hosts. */
  readonly ranSeconds?: number;
  readonly log?: LogPlace;
  /** What the user should know. Only a preview has it. */
  readonly note?: string;
}

type Outputs = Pick<EndingProps, "run" | "done" | "aside" | "ranSeconds" | "log"> & { readonly settings: string };

async function check(olds: Partial<EndingProps>, { again, ...news }: EndingProps) {
  const before = olds.run ? olds : await inherited(news);
  // A parked job cannot be compared, so it keeps what it was last deployed with.
  const { version = before.version, place = before.place, google } = news;
  const isSame = !again && before.run && isSameJob(before.version, version);
  const fresh = { done: false, note: olds.run ? undefined : before.note };
  const ending = isSame ? { ranSeconds: before.ranSeconds, ...(await endingOf(before as EndingProps, news)) } : fresh;
  const log = google && isKnown(google) ? logPlaceOf(connect(google), google.project ?? "") : undefined;
  const hadSucceeded = !isSame && before.run && (await endingOf(before as EndingProps, news)).done;
  const begunAt = before.run && !hadSucceeded ? before.begunAt : new Date(performance.timeOrigin).toISOString();
  const run = (isSame && before.run) || randomMark();
  return { inputs: checked({ ...news, version, place, log, run, begunAt, ...ending }) };
}

/** What is known of a job that Pulumi takes for a new one: it may have had another parent, or an earlier release. */
async function inherited({ name, slice, stack, version }: EndingProps): Promise<Partial<EndingProps>> {
  const alike = (await earlierJobs(stack)).filter((job) => job.slice === slice && isSameJob(job.version, version));
  const own = alike.find((job) => job.name === name);
  const [other] = alike;
  if (own || !other) return { ...own, note: undefined };
  const note =
    `The job "${name}" is new, and so runs even if "${other.name}", which is the same job, is done. ` +
    `If you have renamed it, add the option aliases: [{ name: "${other.name}" }].`;
  return { note };
}

type Found = Pick<EndingProps, "done" | "aside" | "ranSeconds" | "note">;

/** A stop that nobody has asked for, as at a shutdown, does not last. */
function restOf(word: string | undefined, { takesTurns }: EndingProps): Found {
  const isAside = word === "stopped" || (word === "failed" && takesTurns);
  return { done: word === "done", ...(isAside && { aside: word }) };
}

async function endingOf(before: EndingProps, news: EndingProps): Promise<Found> {
  const { run, place = news.place } = before;
  const { google, name } = news;
  const kept = restOf(before.done ? "done" : before.aside, news);
  if (!google || !isKnown(google)) return kept;
  const client = connect(google);
  const nodes = place && isKnown(place.nodes) ? place.nodes : [];
  const slices = nodes.map((node) => openSlice(client, placeOf({ ...node, google })));
  const health = await publishedOfRun(slices, place?.hostsInSlice ?? 1, { ...place, run }).catch(() => undefined);
  const published = health && restOf(health.state === "stopped" && !health.onRequest ? "" : health.state, news);
  // Hosts that live on know best, and Google allows few reads of a log.
  if (published?.done || isDeepStrictEqual(before.place, news.place)) return published ?? kept;
  try {
    const project = google.project ?? "";
    const logged = news.isTimed && (await loggedSeconds(client, project, run));
    const timed = logged && { ranSeconds: Math.max(logged, before.ranSeconds ?? 0) };
    const word = await loggedRest(client, project, run);
    return { ...(word ? restOf(word, news) : (published ?? kept)), ...timed };
  } catch (error) {
    const subject = `If the job "${name}" has succeeded on earlier hosts it runs again, and its time there does not count, as Cloud Logging cannot be read:`;
    const note = Failure.from(error).with({ subject, fix: "Get roles/logging.viewer." }).message;
    return (published ?? kept).done ? { done: true } : { ...(published ?? kept), note };
  }
}

function outputsOf({ run, done, aside, ranSeconds, log, name, place, background }: EndingProps): Outputs {
  const { nodes = [], incarnation, user, workers, group } = place ?? {};
  const settings = digest([name, nodes.length, incarnation, user, workers, group, background]);
  return { run, done, ...(aside && { aside }), ...(ranSeconds && { ranSeconds }), log, settings };
}

export const endingProvider: Provider<EndingProps, Outputs> = {
  check,
  // A success alone is no change: the engine saves the checked inputs anyway, and the outputs count only on new hosts.
  diff: async (_id, olds, news) => ({
    changes:
      !isBeingAsked(news) && (Boolean(news.note) || changed(olds, outputsOf(news), ["run", "settings"]).length > 0),
  }),
  create: async (inputs) => ({ id: "ending", outs: outputsOf(inputs) }),
  async update(_id, _olds, news) {
    if (news.note) warn(news.note);
    return { outs: outputsOf(news) };
  },
};
