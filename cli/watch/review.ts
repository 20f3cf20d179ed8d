// Whether a snapshot is what was deployed, by the steps of its preview. It only compares what it is given.
import type { StepEventMetadata } from "@pulumi/pulumi/automation";
import { lifecycleKind } from "../../state/lifecycle-types";
import { nameOf, typeOf, type StateResource } from "../../state/stack";

export type Step = Pick<StepEventMetadata, "op" | "urn" | "type" | "old" | "new" | "keys" | "diffs">;

/** What a deploy that has not finished leaves to do, if it came from the same files as the snapshot. */
export interface Unfinished {
  /** The URNs of the claims whose slices it was working on. All that depends on them may still have to follow. */
  readonly claims: readonly string[];
  /** Set if it was their first, so that the state still lacks some of the program. */
  readonly isFirst: boolean;
}

/**
 * Those of some claims for which the deploy that began then has set about a new slice. Behind any other, what that deploy
 * has not done is an edit that the user has broken off.
 */
export function claimsAtWork(claims: readonly string[], saved: readonly StateResource[], since: string): string[] {
  return claims.filter((claim) => {
    const ready = saved.find(({ urn }) => urn === claim.replace(/Claim::(.*)-claim$/, "Ready::$1-ready"));
    return !ready || ready.pendingReplacement || Date.parse(ready.created ?? "") >= Date.parse(since);
  });
}

/** These read, or clear away what has been replaced already. */
const CHANGE_NOTHING = /^(read|discard|remove-pending-replace|delete-replaced)/;

/** What the preview would change, in words that hold no value. */
export function editsIn(steps: readonly Step[], saved: readonly StateResource[], unfinished?: Unfinished): string[] {
  const { claims = [], isFirst = false } = unfinished ?? {};
  const following = dependentsOf(claims, saved);
  const edits = steps.flatMap((step) => {
    const { op, urn, type, old, new: now } = step;
    if (CHANGE_NOTHING.test(op) || isEntryOf(claims, urn)) return [];
    if (!now) return `delete ${subjectOf(step)}`;
    if (!old) return isFirst ? [] : `create ${subjectOf(step)}`;
    if (Boolean(old.protect) !== Boolean(now.protect)) return `change protect of ${subjectOf(step)}`;
    // Files that are copied from outside the project's folder are not in its mark.
    const hasOtherFiles = lifecycleKind(type) === "Copy" && old.inputs.contents !== now.inputs.contents;
    if (op === "same" || (following.has(old.urn) && !hasOtherFiles)) return [];
    const [key] = urn.includes("tpu:index:") ? [] : (step.keys ?? step.diffs ?? []);
    return `change ${key ? `${key} of ` : ""}${subjectOf(step)}`;
  });
  return [...new Set(edits)];
}

/** A child of one of our components goes by that component, which is what the user has written. */
function subjectOf({ urn, old, new: now }: Step): string {
  const { parent = "" } = now ?? old ?? {};
  const component = [urn, parent].find((one) => typeOf(one).startsWith("tpu:index:"));
  return component ? `the ${typeOf(component).split(":")[2]} "${nameOf(component)}"` : `"${nameOf(urn)}"`;
}

/** Whether it is a claim's node, or helps to take one in whose create was cut short. Those come and go by the claim. */
function isEntryOf(claims: readonly string[], urn: string): boolean {
  const claim = `${nameOf(urn).replace(/-(entry|import|options|retention)$/, "")}-claim`;
  return urn.includes("tpu:index:TpuVm$") && claims.map(nameOf).includes(claim);
}

export function dependentsOf(roots: readonly string[], saved: readonly StateResource[]): Set<string> {
  const found = new Set(roots);
  // A set's loop also visits what is added meanwhile.
  for (const urn of found) for (const other of saved) if (other.dependencies?.includes(urn)) found.add(other.urn);
  return found;
}
