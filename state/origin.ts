// Where the last deploy came from, and how `watch` tells a program that it runs from a snapshot.
import { lifecycleKind } from "./lifecycle-types";
import type { StateResource } from "./stack";

export interface Origin {
  /** Of the project's files, and of the variables that they name. Unset if the folder is too large to read. */
  readonly mark?: string;
  /** When that deploy began, in ISO 8601. */
  readonly at: string;
  /** Set if it was one of `watch`, with the slices whose first deploy it was to finish. */
  readonly finishing?: readonly string[];
}

export function originIn(resources: readonly StateResource[]): Origin | undefined {
  return resources.find(({ type }) => lifecycleKind(type) === "Origin")?.inputs?.origin as Origin | undefined;
}

export interface SnapshotRun extends Required<Omit<Origin, "at">> {
  /** Set for a preview that takes every slice to be as it was last deployed, and so shows only edits. */
  readonly isReview: boolean;
}

export const variablesFor = (run: SnapshotRun) => ({ PULUMI_TPU_SNAPSHOT: JSON.stringify(run) });

/** Undefined in a run that the user has started. */
export function snapshotRun(): SnapshotRun | undefined {
  return JSON.parse(process.env.PULUMI_TPU_SNAPSHOT || "null") ?? undefined;
}

export const isReview = () => snapshotRun()?.isReview === true;
