// The jobs that a stack's state has, for a service that has no record of its own yet.
import { lifecycleKind } from "../../state/lifecycle-types";
import type { StateResource } from "../../state/stack";
import { savedResources } from "../common/engine";
import { isKnown } from "../common/provider";
import { endingOfFormat2 } from "../migrations";

/** Marks of all that makes a job the job that it is. */
export interface JobVersion {
  /** As its `Notice` has them too. */
  readonly marks: Readonly<Record<string, string>>;
  /** The mark of `restartOn` with today's hashes of files, where `marks` may have those of an earlier release. */
  readonly restartOn?: string;
  readonly runtime?: string;
}

export interface EarlierJob {
  readonly name: string;
  readonly slice?: string;
  readonly version?: JobVersion;
  readonly run?: string;
  readonly done?: boolean;
}

export function isSameJob(before: JobVersion | undefined, now: JobVersion | undefined): boolean {
  if (!before || !now || !isKnown(now)) return before === now;
  const differs = (key: string) =>
    before.marks[key] !== now.marks[key] && !(key === "restartOn" && before.restartOn === now.restartOn);
  return !Object.keys(now.marks).some(differs) && (before.runtime ?? now.runtime) === now.runtime;
}

export async function earlierJobs(stack: string): Promise<EarlierJob[]> {
  const isService = ({ type }: StateResource) => type === "tpu:index:SliceService";
  if (!(await savedResources(stack))?.some(isService)) return [];
  // The mark of a secret is a secret.
  const resources = (await savedResources(stack, true)) ?? [];
  return resources.filter(isService).flatMap((service): EarlierJob[] => {
    const child = (kind: string) =>
      resources.find((one) => one.parent === service.urn && lifecycleKind(one.type) === kind);
    const ending = child("Ending")?.inputs ?? endingOfFormat2(service, child);
    return ending ? [ending as unknown as EarlierJob] : [];
  });
}
