// What `watch` does next. It only compares what it is given.
import { ownCommand, pulumiCommand } from "../../catalog/commands";
import { list, quote } from "../../catalog/problems";
import type { Seen, SeenSlice } from "./poll";
import type { Deploy } from "./stack";

export interface Ending {
  readonly event: "done" | "job-failed" | "gave-up" | "deadline" | "budget" | "interrupted" | "destroyed" | "released";
  readonly text: string;
}

export interface Recovery {
  readonly slices: readonly SeenSlice[];
  /** As a sentence lists them. */
  readonly names: string;
  /** The URNs that hold the other slices as they are, where a plain `up` would make them again or wait for them. */
  readonly exclude: string[];
  /** For the stack's history, where the next decision reads it. */
  readonly message: string;
}

export type Decision =
  { readonly action: "wait" } | ({ readonly action: "end" } & Ending) | ({ readonly action: "recover" } & Recovery);

const MESSAGES = { make: "pulumi-tpu watch: bring back ", setUp: "pulumi-tpu watch: set up " };
/** A slice that cannot be set up goes on billing, so after this many attempts the watch ends and says so. */
const SET_UP_ATTEMPTS = 3;
/** Chips that compute wrongly may pass another check by chance, and would then spoil a job's numbers. */
export const FINAL_FAULTS = ["wrong-chip", "wrong-sum"];

/** `updates` has the latest first. */
export function decide({ slices, services }: Seen, updates: readonly Deploy[], stack?: string): Decision {
  if (slices.length === 0) return { action: "end", event: "destroyed", text: "The stack has no slice left." };
  const haveEnded = (some: Seen["services"]) =>
    some.length > 0 && some.every(({ state }) => state === "done" || state === "failed");
  const failed = services.find(({ state }) => state === "failed");
  // A failure ends the watch only when no other job is left that may need a slice brought back.
  if (failed && haveEnded(services)) {
    const text = `The job "${failed.name}" has failed for good. Read its log: ${ownCommand(stack, "logs", failed.name)}`;
    return { action: "end", event: "job-failed", text };
  }
  if (haveEnded(services)) return { action: "end", event: "done", text: "Every job is done." };
  const inUse = slices.filter(({ state }) => state !== "parked");
  if (inUse.length > 0 && inUse.every(({ state }) => state === "released")) {
    const text = `Every slice has given itself back${services.length > 0 ? ", though a job was not done" : ""}. See why: ${ownCommand(stack, "status")}`;
    return { action: "end", event: "released", text };
  }

  const failures = leading(updates, ({ result }) => result !== "succeeded").map(({ message }) => message);
  const isUnfinished = ({ name }: SeenSlice) =>
    Object.values(MESSAGES).some((start) => failures[0]?.startsWith(start) && failures[0].includes(quote(name)));
  const wanted = slices.filter(
    (slice) =>
      slice.claim &&
      slice.state !== "stopped" &&
      slice.state !== "released" &&
      slice.state !== "unknown" &&
      (slice.state === "preempted" ||
        slice.state === "gone" ||
        slice.isBeingReplaced ||
        slice.hasExtras ||
        isUnfinished(slice)) &&
      !haveEnded(services.filter((service) => service.slices.includes(slice.name))),
  );
  if (wanted.length === 0) return { action: "wait" };

  const names = list(
    wanted.map(({ name }) => name),
    "and",
  );
  const areReady = wanted.every(({ state }) => state === "ready");
  const message = `${areReady ? MESSAGES.setUp : MESSAGES.make}${names}`;
  const { fault = "" } = updates[0] ?? {};
  if (areReady && FINAL_FAULTS.includes(fault)) {
    const text = `${names} gave wrong results (${fault}), and must be replaced. See how: ${ownCommand(stack, "doctor", "--speed")}`;
    return { action: "end", event: "gave-up", text };
  }
  if (areReady && leading(failures, (failure) => failure === message).length >= SET_UP_ATTEMPTS) {
    const text = `${names} could not be set up in ${SET_UP_ATTEMPTS} more attempts. See why: ${pulumiCommand(stack, "up")}`;
    return { action: "end", event: "gave-up", text };
  }
  const others = slices.filter((slice) => !wanted.includes(slice) && slice.state !== "ready");
  const exclude = others.flatMap(({ claim, ready }) => [claim ?? [], ready ?? []].flat());
  return { action: "recover", slices: wanted, names, exclude, message };
}

function leading<T>(items: readonly T[], holds: (item: T) => boolean): readonly T[] {
  const end = items.findIndex((item) => !holds(item));
  return end < 0 ? items : items.slice(0, end);
}
