// Kubernetes objects, as far as their owner is concerned.
import { JOB_ANNOTATIONS } from "../catalog/batch";
import { say } from "../remote/say";
import { idOf, patiently, type Kubernetes, type Metadata, type ObjectName } from "./kubernetes";
import { CLAIM_LABEL, deleteUntilGone } from "./owners";

/** The prefix of this package's own labels and annotations. */
export const OURS = "pulumi-tpu";

/** The annotation that names an object's stack, as `organization/project/stack`. */
export const OWNER = `${OURS}/owner`;

/** The annotation with that stack's random id, which hosts know it by too. */
export const STACK = `${OURS}/stack`;

/** On a JobSet that only stands for one that has been deleted: how that one ended, as far as is known. */
export const ENDED = JOB_ANNOTATIONS.ended;
export type Ended = "done" | "removed";

/** The annotation whose change runs one of the agent's Jobs again. */
export const TRIGGER = `${OURS}/trigger`;

/** Kinds whose pods hold work, each with the annotation whose change replaces such an object. */
export const VERSIONS = { JobSet: JOB_ANNOTATIONS.run, RayCluster: `${OURS}/pods` } as const;

/** Pods go before what they use while they stop, and Kueue holds on to a queue's parts for as long as it has the queue. */
const ORDER = [["JobSet", "RayCluster", "Job"], ["LocalQueue"], ["ClusterQueue"]];

/** Long enough for a job that takes all the time that it may to stop. */
const DELETE_SECONDS = 3900;

export function versionOf(kind: string, annotations: Metadata["annotations"]): string | undefined {
  return kind in VERSIONS ? annotations?.[VERSIONS[kind as keyof typeof VERSIONS]] : undefined;
}

export function claimOf({ labels }: Pick<Metadata, "labels">): string | undefined {
  return labels?.[CLAIM_LABEL];
}

export function ownerOf({ annotations }: Metadata): string {
  return annotations?.[OWNER] ? `the stack ${annotations[OWNER]}` : "somebody else";
}

export function describeObject(object: ObjectName): string {
  return `${object.kind} "${idOf(object)}"`;
}

/** Removes those of the objects that `isOurs` accepts, and waits until they are gone. */
export async function deleteObjects(
  cluster: Kubernetes,
  objects: readonly ObjectName[],
  isOurs: (metadata: Metadata) => boolean,
): Promise<void> {
  const deleteOne = (object: ObjectName) => {
    const find = async () => {
      const found = await patiently(() => cluster.metadataOf(object));
      if (!found || !isOurs(found)) return undefined;
      const remove = () => patiently(() => cluster.remove(object, found.uid));
      return found.deletionTimestamp ? { state: "stopping" } : { state: "still there", remove };
    };
    const waiting = `Waiting for the pods of the ${describeObject(object)} to stop. Leaving is safe.`;
    const onWait = (obstacle: string) => object.kind in VERSIONS && obstacle.includes("stopping") && say(waiting);
    return deleteUntilGone(`The ${describeObject(object)}`, DELETE_SECONDS, find, onWait);
  };
  const turnOf = ({ kind }: ObjectName) => ORDER.findIndex((kinds) => kinds.includes(kind));
  for (const turn of [...ORDER.keys(), -1])
    await Promise.all(objects.filter((object) => turnOf(object) === turn).map(deleteOne));
}
