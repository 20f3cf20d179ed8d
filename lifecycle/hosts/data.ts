// Data outlives compute: what is said of an edit that would lose a mount's disk or bucket, and of a bucket that stays.
import { shellWord } from "../../catalog/commands";
import { Failure } from "../../catalog/faults/failure";
import { exportState } from "../../state/stack";
import { isKnown } from "../common/provider";

const OVERRIDE = "PULUMI_TPU_OVERRIDE=data";

/** The names of the disks that a program's mounts make. Those that are `guarded` would be deleted with their mounts. */
export interface OwnDisks {
  readonly declared: readonly string[];
  readonly guarded: readonly string[];
}

export function diskInDanger(subject: string): Failure {
  return new Failure({
    kind: "data",
    evidence: `${subject} would be deleted, with all that is on it. It was left as it is.`,
    fix:
      "If you have renamed or moved the mount, give it an alias. To keep the disk without the mount, deploy with " +
      `retainOnDelete first. To delete it, set ${OVERRIDE}.`,
  });
}

export function bucketInDanger(name: string): Failure {
  return new Failure({
    kind: "data",
    evidence:
      `The mounted bucket "${name}" would be replaced, as after a change of its location or name. Its jobs would start ` +
      "from an empty one, and forceDestroy would delete what they have saved. It was left as it is.",
    fix:
      "Take that change back: a slice in any zone can use the bucket. To move, declare a second bucket and copy to it " +
      `with \`gcloud storage rsync --recursive gs://${name} gs://NEW\`. Then mount that one, with ${OVERRIDE}.`,
  });
}

/** The bucket's entry, if the stack has made it. It is read afresh, as this very run may have replaced it. */
async function entryOf(stack: string, name: string) {
  const { resources = [], replaced = [] } = await exportState(stack, false).catch(() => ({}) as Record<string, never>);
  return [...replaced, ...resources].find(({ type, id }) => type === "gcp:storage/bucket:Bucket" && id === name);
}

/** Whether a mount leaves a bucket of the stack's own that is being replaced, or whose deletion would empty it. */
export async function losesBucket(stack: string, old: string, now: string | undefined): Promise<boolean> {
  const entry = old !== now && (await entryOf(stack, old));
  return Boolean(entry && (!isKnown(now) || entry.delete || entry.inputs?.forceDestroy));
}

/** What a destroy says of a mounted bucket that the stack has made and retains. `source` may name a folder in it. */
export async function describeKeptBucket(stack: string, source: string): Promise<string | undefined> {
  const [name = ""] = source.split("/");
  if (!(await entryOf(stack, name))?.retainOnDelete) return undefined;
  return [
    `Your checkpoints and all else on this mount stay in gs://${source}, which bills for its size.`,
    `To go on from them, give the mount the bucket "gs://${source}" in place of a new one, and deploy again.`,
    `To delete them: gcloud storage rm --recursive ${shellWord(`gs://${name}`)}`,
  ].join("\n");
}
