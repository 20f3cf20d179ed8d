// What a claim does about each Kubernetes object that has one of its names.
import { idOf, type Metadata, type ObjectName } from "../../google/kubernetes";
import { claimOf, describeObject, OURS, ownerOf, versionOf } from "../../google/objects";
import type { StateResource } from "../../state/stack";
import { isKnown } from "../common/provider";

export interface WantedObject extends ObjectName {
  /** Only on a JobSet or a RayCluster: the annotation whose change replaces it. */
  readonly version?: string;
}

export interface HeldObject extends WantedObject {
  /** The cluster's full name. */
  readonly cluster: string;
}

/** An object that exists. */
export interface Sighting {
  readonly object: HeldObject;
  readonly live: Metadata;
  /** Unset for a name that the component has given up. */
  readonly isWanted: boolean;
}

export interface Knowledge {
  readonly label: string;
  readonly stack: string;
  /** The stack's state. Undefined if it cannot be read. */
  readonly saved?: readonly StateResource[];
  /** Set if the component was deployed before objects had marks. */
  readonly inherited: boolean;
  readonly override: boolean;
  /** The argument that names the objects. */
  readonly argument?: string;
}

/** "adopt" brings it into the state, "remove" clears it away first, and "forget" ends the claim on its name. */
export type Verdict = "keep" | "adopt" | "remove" | "forget" | { readonly refusal: string };

export function isEntryOf({ type, id }: StateResource, object: ObjectName): boolean {
  return type.startsWith("kubernetes:") && type.endsWith(`:${object.kind}`) && id === idOf(object);
}

export function judgeObject(sighting: Sighting, knowledge: Knowledge): Verdict {
  const { label, stack, saved, inherited, override, argument = "name" } = knowledge;
  const { object, live, isWanted } = sighting;
  const mark = claimOf(live);
  const isSaved = saved?.some((entry) => isEntryOf(entry, object) && !entry.pendingReplacement);
  if (mark === label || !mark) {
    // With no state to go by nothing is removed, and the provider will not create over what exists.
    if (isSaved ?? true) return "keep";
    const isEarlier = inherited && Object.keys(live.annotations ?? {}).some((key) => key.startsWith(`${OURS}/`));
    if (mark || isEarlier) return isWorthKeeping(sighting) ? "adopt" : "remove";
  }
  if (!isWanted && !isSaved) return "forget";
  if (override && mark && isWanted) return isSaved ? "keep" : "remove";
  const [what, whose] = [`The ${describeObject(object)}`, ownerOf(live)];
  const leave = "Remove this component in a deploy of its own, which leaves that object alone";
  if (isSaved) return { refusal: `${what} now belongs to ${whose}. ${leave}, and then add it under another name.` };
  const fix = whose.endsWith(` ${stack}`)
    ? "If this component made it under an earlier name or parent, give it an alias. Otherwise give it another `name`."
    : `Give this component another \`${argument}\`.`;
  const force = mark ? " To end that owner's work and take the name, set PULUMI_TPU_OVERRIDE=owner." : "";
  return { refusal: `${what} exists and is not this component's: it belongs to ${whose}. ${fix}${force}` };
}

/** Work that a deploy started and did not live to save goes on, unless the program has changed it since. */
function isWorthKeeping({ object, live, isWanted }: Sighting): boolean {
  if (!isWanted || !object.version || live.deletionTimestamp) return false;
  return isKnown(object.version) && versionOf(object.kind, live.annotations) === object.version;
}
