// What `watch` does next. It only compares what it is given.
import { describeSeconds } from "../../catalog/amounts";
import { ownCommand, pulumiCommand } from "../../catalog/commands";
import { list, quote } from "../../catalog/problems";
import { SHORT_LIFE_SECONDS, type Seen, type SeenSlice } from "./poll";
import type { BackendState, Deploy } from "./stack";

export interface Ending {
  readonly event: "done" | "job-failed" | "gave-up" | "deadline" | "budget" | "interrupted" | "destroyed" | "released";
  readonly text: string;
}

/** One `up`, for a slice or for slices that are joined. */
export interface Recovery {
  readonly unit: string;
  /** Those of the unit that are to come back. */
  readonly slices: readonly SeenSlice[];
  /** As a sentence lists them. */
  readonly names: string;
  /** The slices that it must leave as they are, and those among them whose own recovery is still open. */
  readonly others: readonly SeenSlice[];
  readonly unfinished: readonly SeenSlice[];
  /** For the stack's history, where the next decision reads it. */
  readonly message: string;
  /** Set if it is to finish a deploy that has never had these slices. */
  readonly isFirst: boolean;
}

export type Decision =
  | { readonly action: "wait" }
  | ({ readonly action: "end" } & Ending)
  /** Those that wait in a queue come last. `givenUp` says why any other is left. */
  | { readonly action: "recover"; readonly recoveries: readonly Recovery[]; readonly givenUp: readonly string[] };

/** What the backend says of earlier deploys. */
export type History = Pick<BackendState, "updates" | "killed" | "origin" | "isDestroying">;

const OWN_MESSAGE = "pulumi-tpu watch: ";
const MESSAGES = { make: `${OWN_MESSAGE}bring back `, setUp: `${OWN_MESSAGE}set up ` };
/** A slice that cannot be set up goes on billing, so after this many attempts the watch gives it up and says so. */
const SET_UP_ATTEMPTS = 3;
/** Each new slice bills for its set-up. After so many in a row have died young, none is asked for. */
const MOST_SHORT_LIVES = 10;
const LONGEST_REST_SECONDS = 3600;
/** Chips that compute wrongly may pass another check by chance, and would then spoil a job's numbers. */
export const FINAL_FAULTS = ["wrong-chip", "wrong-sum"];

/** The slices of a first deploy come in one `up`, as it has resources that could not be left out by their URNs. */
const FIRST_UNIT = "first deploy";

export const isOwnDeploy = ({ message }: Deploy) => message.startsWith(OWN_MESSAGE);

/** Whether the deploy that last began has come to a good end. One that is killed is not in every backend's history. */
export function hasSucceeded({ updates: [last], killed, origin }: History): boolean {
  // The history is in whole seconds.
  const isEarlier = Date.parse(last?.endTime ?? "") + 1000 < Date.parse(origin?.at ?? "");
  return last?.result === "succeeded" && !isEarlier && !killed;
}

/** Whether a deploy has left it waiting, and no other has been seen through since. */
function awaitsFirstDeploy(slice: SeenSlice, history: History): boolean {
  if (!slice.claim || history.isDestroying || hasSucceeded(history)) return false;
  return history.origin?.finishing?.includes(slice.name) || (!slice.ready && !isDead(slice));
}

const haveEnded = (some: Seen["services"]) =>
  some.length > 0 && some.every(({ state }) => state === "done" || state === "failed");
const isDead = ({ state }: SeenSlice) => state === "preempted" || state === "gone";

export function decide(seen: Seen, history: History, stack?: string): Decision {
  const ending = endingOf(seen, stack);
  if (ending) return { action: "end", ...ending };

  const { services } = seen;
  const slices = seen.slices.map((slice) =>
    awaitsFirstDeploy(slice, history) ? { ...slice, unit: FIRST_UNIT } : slice,
  );
  const wanted = slices.filter((slice) => isWanted(slice, seen, history));
  const all = [...new Set(wanted.map(({ unit }) => unit))].map((unit) => {
    const recovery = recoveryOf(unit, slices, wanted);
    return { recovery, objection: objectionTo(recovery, history, stack) };
  });
  const givenUp = all.flatMap(({ objection }) => objection ?? []);
  const isQueued = ({ slices }: Recovery) => Number(slices.some(({ state }) => state === "queued"));
  const recoveries = all.flatMap(({ recovery, objection }) => (objection ? [] : [recovery]));
  recoveries.sort((a, b) => isQueued(a) - isQueued(b));
  if (all.length === 0) return { action: "wait" };

  // A slice that is given up ends the watch only when no other is left that may have to be brought back.
  const isInUse = ({ name, unit, state, claim }: SeenSlice) =>
    claim &&
    state !== "released" &&
    !all.some(({ recovery }) => recovery.unit === unit) &&
    !haveEnded(services.filter((service) => service.slices.includes(name)));
  if (recoveries.length > 0 || slices.some(isInUse)) return { action: "recover", recoveries, givenUp };
  return { action: "end", event: "gave-up", text: givenUp.join("\n") };
}

/** Whether no slice lives, waits or bills, so that only a deploy can give the watch more to do. */
export function isAtRest({ slices }: Seen): boolean {
  return slices.every((slice) => !slice.isBilling && (isDead(slice) || ["parked", "released"].includes(slice.state)));
}

/** When a unit may next be asked for, in milliseconds since 1970. From the third young death on, the rest doubles. */
export function restsUntil({ slices }: Recovery, intervalSeconds: number): number {
  const ends = slices.filter(isDead).map(({ shortLives: { count = 0, lastAt = "" } = {} }) => {
    const seconds = Math.min(intervalSeconds * 2 ** (count - 2), LONGEST_REST_SECONDS);
    return count > 2 ? Date.parse(lastAt) + seconds * 1000 : 0;
  });
  return Math.max(0, ...ends);
}

function endingOf({ slices, services }: Seen, stack?: string): Ending | undefined {
  if (slices.length === 0) return { event: "destroyed", text: "The stack has no slice left." };
  const failed = services.find(({ state }) => state === "failed");
  // A failure ends the watch only when no other job is left that may need a slice brought back.
  if (failed && haveEnded(services)) {
    const text = `The job "${failed.name}" has failed for good. Read its log: ${ownCommand(stack, "logs", failed.name)}`;
    return { event: "job-failed", text };
  }
  if (haveEnded(services)) return { event: "done", text: "Every job is done." };
  const inUse = slices.filter(({ state }) => state !== "parked");
  if (inUse.length === 0 || inUse.some(({ state }) => state !== "released")) return undefined;
  const text = `Every slice has been given back${services.length > 0 ? ", though a job was not done" : ""}. See why: ${ownCommand(stack, "status")}`;
  return { event: "released", text };
}

function isWanted(slice: SeenSlice, { services }: Seen, history: History): boolean {
  const { updates, killed, origin } = history;
  const own = services.filter((service) => service.slices.includes(slice.name));
  const isUnwanted = own.length > 0 && own.every((service) => service.onRequest || haveEnded([service]));
  if (!slice.claim || ["stopped", "released", "unknown"].includes(slice.state) || isUnwanted) return false;
  const wasKilled = killed !== undefined || (origin?.finishing !== undefined && !hasSucceeded(history));
  const wasCutShort = wasKilled && own.some(({ state, onRequest }) => state === "stopped" && !onRequest);
  const hasFailed = failuresOf([slice], updates).slice(0, 1).some(isOwnDeploy);
  const isUnfinished = slice.unit === FIRST_UNIT || slice.isBeingReplaced || wasCutShort || hasFailed;
  return isDead(slice) || Boolean(slice.hasExtras) || isUnfinished;
}

/** The deploys that have failed since these slices last had one that succeeded. The watch's for other slices do not count. */
function failuresOf(slices: readonly SeenSlice[], updates: readonly Deploy[]): readonly Deploy[] {
  const concerns = (update: Deploy) =>
    !isOwnDeploy(update) || slices.some(({ name }) => update.message.includes(quote(name)));
  return leading(updates.filter(concerns), ({ result }) => result !== "succeeded");
}

function recoveryOf(unit: string, all: readonly SeenSlice[], wanted: readonly SeenSlice[]): Recovery {
  const slices = wanted.filter((slice) => slice.unit === unit);
  const names = list(
    slices.map(({ name }) => name),
    "and",
  );
  const message = `${slices.every(({ state }) => state === "ready") ? MESSAGES.setUp : MESSAGES.make}${names}`;
  // The living slices of a unit take part, as their jobs must join the new hosts.
  const others = all.filter((slice) => !slices.includes(slice) && (slice.unit !== unit || slice.state !== "ready"));
  const unfinished = others.filter((slice) => wanted.includes(slice) || slice.isBeingReplaced);
  return { unit, slices, names, others, unfinished, message, isFirst: unit === FIRST_UNIT };
}

/** Why no further attempt is made, if there is a reason. */
function objectionTo({ slices, names, message }: Recovery, { updates }: History, stack?: string): string | undefined {
  const up = pulumiCommand(stack, "up");
  if (slices.some((slice) => isDead(slice) && (slice.shortLives?.count ?? 0) >= MOST_SHORT_LIVES)) {
    const life = describeSeconds(SHORT_LIFE_SECONDS);
    return `${names} has died within ${life} ${MOST_SHORT_LIVES} times in a row. Choose another zone or capacity, and run: ${up}`;
  }
  if (!message.startsWith(MESSAGES.setUp)) return undefined;
  const failures = failuresOf(slices, updates);
  const { fault = "" } = failures[0] ?? {};
  if (FINAL_FAULTS.includes(fault))
    return `${names} gave wrong results (${fault}), and must be replaced. See how: ${ownCommand(stack, "doctor", "--speed")}`;
  const isSpent = leading(failures, (failure) => failure.message === message).length >= SET_UP_ATTEMPTS;
  return isSpent ? `${names} could not be set up in ${SET_UP_ATTEMPTS} more attempts. See why: ${up}` : undefined;
}

function leading<T>(items: readonly T[], holds: (item: T) => boolean): readonly T[] {
  const end = items.findIndex((item) => !holds(item));
  return end < 0 ? items : items.slice(0, end);
}
