// What stops a replacement or a deletion that the user has not been told of, and what lifts that.
import { Failure } from "../../catalog/faults/failure";
import { isReview } from "../../state/origin";
import { asksToReplace, engineCommand } from "./engine";
import { thisRun } from "./run-record";

/** Where the engine's command line cannot be read, a run with no program is taken for a destroy. */
export function isDestroy(): boolean {
  return (engineCommand() ?? (thisRun.hasProgram ? "up" : "destroy")) === "destroy";
}

/** A failure for `diff` to throw. The SDK would print its stack. */
export function withoutStack(failure: Failure): Error {
  return Object.assign(failure, { name: "", stack: "" });
}

/** For a `diff` that `isBeingAsked`: the last moment, and the only one in a preview, to stop a replacement. */
export function requireReason(subject: string, path: string, resourceName: string): void {
  const { fate, hasNewLease } = thisRun.at(path);
  // In a review no claim decides anything, and `watch` judges the steps.
  if (fate === "goes" || hasNewLease || isReview() || asksToReplace(resourceName)) return;
  const evidence =
    `${subject} would be replaced, though none of its arguments calls for that. A change of provider, a transform or ` +
    "the replacement of something that it depends on can cause this. Nothing of it was deleted.";
  const fix = `Take that change back. To replace it on purpose, add --replace '**::${resourceName}'.`;
  throw withoutStack(new Failure({ kind: "replacement", evidence, fix }));
}

/** The guards that PULUMI_TPU_OVERRIDE can lift, as a list with commas. */
export function isOverridden(guard: "unreachable" | "in-use" | "owner" | "data" | "ended-job"): boolean {
  return (process.env.PULUMI_TPU_OVERRIDE ?? "")
    .toLowerCase()
    .split(/[\s,]+/)
    .includes(guard);
}

export function retainedInTheWay(subject: string): Failure {
  return new Failure({
    kind: "retained",
    evidence: `${subject} has retainOnDelete, so it would stay, and its replacement cannot have the same name.`,
    fix: "Give the replacement another name, or remove retainOnDelete in a deploy of its own.",
  });
}
