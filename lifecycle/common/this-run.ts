// What one provider learns during a run and another needs. All of a run's dynamic resources share one process, and the
// engine checks every resource that stays before it deletes any that does not.
import { Failure } from "../../catalog/faults/failure";
import type { Winner } from "../slices/candidates";
import { asksToReplace, engineCommand } from "./engine";

export const thisRun = {
  /** By the path of a node, a pool or a cluster: whether the preview has said that it is to be replaced. */
  announced: new Map<string, boolean>(),
  /** Paths at which nothing is alive. */
  dead: new Set<string>(),
  /** Paths at which a claim with `fallbacks` has found a slice or a request of its own, dead or alive. */
  owned: new Set<string>(),
  /** Paths at which a claim with `fallbacks` keeps nothing. A search also announces its last winner's, whatever is there now. */
  givenUp: new Set<string>(),
  /** By their labels, the claims with `fallbacks`, each with the slice that it keeps if that has been granted. */
  searches: new Map<string, Winner | undefined>(),
  /** Paths that the program asks for, and who asks. */
  wanted: new Map<string, { readonly urn: string; readonly title: string }>(),
  /** Paths of nodes and pools that have left the stack and must not be deleted. */
  retained: new Set<string>(),
  /** Paths of nodes that format version 1 has in the state. Google's provider deletes those, unless they are retained. */
  leftToProvider: new Set<string>(),
  /** By the path of a node: asks its quota gate whether it can be made again, and gives the reason if not. */
  shortages: new Map<string, () => Promise<string | undefined>>(),
  /** Paths of the nodes that the program still uses. */
  nodesInUse: new Set<string>(),
  /** Paths that a claim could not read, and so leaves alone. */
  unreadable: new Set<string>(),
  /** Whether a program has registered any resource of ours. */
  hasProgram: false,
};

/** Where the engine's command line cannot be read, a run with no program is taken for a destroy. */
export function isDestroy(): boolean {
  return (engineCommand() ?? (thisRun.hasProgram ? "up" : "destroy")) === "destroy";
}

/** Notes that a resource asks for a path. Gives the title of another that already has. */
export function rivalFor(path: string, urn: string, title: string): string | undefined {
  const first = thisRun.wanted.get(path) ?? { urn, title };
  thisRun.wanted.set(path, first);
  return first.urn === urn ? undefined : first.title;
}

/** A failure for `diff` to throw. The SDK would print its stack. */
export function withoutStack(failure: Failure): Error {
  return Object.assign(failure, { name: "", stack: "" });
}

/** For a `diff` that `isBeingAsked`: the last moment, and the only one in a preview, to stop a replacement. */
export function requireReason(subject: string, path: string, resourceName: string): void {
  if (thisRun.announced.get(path) || asksToReplace(resourceName)) return;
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
