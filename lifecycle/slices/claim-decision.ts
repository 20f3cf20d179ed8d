// Whether a slice is kept, replaced or left to its owner. It only compares what it is given.
import { quote } from "../../catalog/problems";
import { commandTo } from "../../google/slices";
import type { ClaimMarks, Identity, SlicePlace, SliceStatus } from "../../google/slices/backend";
import { isClaimedBy, LEASE_LABEL, ownerOf } from "../../google/slices/owners";
import { describeChange, differences, fingerprintOf, type Fingerprint } from "./identity";

/** What the last deploy left in the claim. */
export interface LastDeploy {
  readonly lease: number;
  readonly name: string;
  /** What it asked for, and what the living slice had been asked for before that. They differ if it failed. */
  readonly identity: Identity;
  readonly madeAs?: Fingerprint;
}

export interface Wanted extends ClaimMarks {
  readonly place: SlicePlace;
  readonly identity: Identity;
  readonly queued: boolean;
  /** Whether a search makes the slice, and not a resource of Google's provider. */
  readonly isSearched: boolean;
  readonly importing: boolean;
  /** As `organization/project/stack`. */
  readonly stack: string;
}

/** What is at a place. */
export interface Sighting {
  readonly place: SlicePlace;
  readonly status: SliceStatus;
}

export interface Decision {
  /** `make` is for a slice that is not there or is dead, and `replace` gives up a living one. */
  readonly action: "keep" | "make" | "replace";
  readonly lease: number;
  readonly madeAs: Fingerprint;
  readonly note?: string;
}

/** For a claim with no living slice. `dead` is what is left of its last one. */
export function decideAnew(saved: LastDeploy | undefined, wanted: Wanted, dead?: Sighting): Decision {
  const evidence = dead?.status.death?.parts.evidence ?? `The slice "${wanted.place.name}" is gone.`;
  const note = saved && `${evidence} A new one takes its place.`;
  return { action: "make", lease: (saved?.lease ?? 0) + 1, madeAs: fingerprintOf(wanted.identity), note };
}

/** For a living slice of the claim's. */
export function decide(saved: LastDeploy | undefined, wanted: Wanted, { place: from, status }: Sighting): Decision {
  const { identity: has = wanted.identity, settings } = status;
  const asWanted = fingerprintOf(wanted.identity);
  const changesApi = from.api !== wanted.place.api;
  // The lease is read back from the slice, so that taking back an edit that failed takes back the replacement too.
  const lease = (isClaimedBy(settings, wanted) && Number(settings.labels?.[LEASE_LABEL])) || saved?.lease || 1;
  const madeAs = (saved && saved.lease !== lease && saved.madeAs) || fingerprintOf((saved ?? wanted).identity);
  // Google, a transform or an import may have set what the arguments do not say. Only an edit counts.
  const edits = differences(has, withDefaultAccount(wanted.identity, madeAs)).filter(
    ({ argument }) => madeAs[argument] !== asWanted[argument],
  );
  const moves = differences({ api: "tpu", ...from }, { api: "tpu", ...wanted.place });
  // Google's provider can take in a node that came from the queue, but not a request that has none yet.
  const leavesQueue = status.queued && status.phase === "queued" && !wanted.isSearched;
  const queue = leavesQueue ? [{ argument: "queue", has: true, wanted: false }] : [];
  // Another API has other images and fields, which are no edits of the user's.
  const changes = [...moves, ...queue, ...(changesApi ? [] : edits)].map(describeChange);
  if (changes.length === 0) return { action: "keep", lease, madeAs: asWanted };
  const hasHosts = status.id && status.phase !== "queued";
  const lost = hasHosts ? "The running slice" : "The place in the queue of";
  const files = hasHosts ? " The hosts' files will be lost, logs included." : "";
  const note = `${lost} "${from.name}" will be given up, and another may be hard to get: ${changes.join("; ")}.${files}`;
  // Under another API the old slice outlives an attempt that fails, and the next attempt needs a lease of its own.
  return { action: "replace", lease: (changesApi ? Math.max(lease, saved?.lease ?? 0) : lease) + 1, madeAs, note };
}

/** Taking `serviceAccount` away asks for the project's own. Never having given one asks for nothing. */
function withDefaultAccount(identity: Identity, madeAs: Fingerprint): Identity {
  return madeAs.serviceAccount && !identity.serviceAccount ? { ...identity, serviceAccount: "default" } : identity;
}

/** Why this stack must not take the slice that is there, if there is a reason. */
export function objectionTo({ identity: has, settings, queued }: SliceStatus, wanted: Wanted): string | undefined {
  const owner = ownerOf(settings);
  const { name, zone } = wanted.place;
  const where = `"${name}" in ${zone}`;
  if (!has)
    return wanted.importing ? `There is no node ${where} to import. Remove import to make a new slice.` : undefined;
  if (isClaimedBy(settings, wanted)) return undefined;
  if (owner?.endsWith(` ${wanted.stack}`)) {
    return `A slice ${where} exists and belongs to ${owner}. If that is this TpuVm under an earlier name or parent, give it an alias. Otherwise choose another nodeName.`;
  }
  if (owner) {
    return (
      `A slice ${where} exists and is not this stack's: it belongs to ${owner}. Choose another nodeName, or use it through existingTpuVm(). ` +
      "To take it over with import, have that stack give it up with retainOnDelete, or if that stack is lost, run " +
      `\`${commandTo("disown", wanted.place)}\`.`
    );
  }
  if (!wanted.importing) {
    return `A slice ${where} exists and is not this stack's. Choose another nodeName, take it over with import, or use it through existingTpuVm().`;
  }
  const fixes = differences(has, wanted.identity).map(({ argument, has }) => `${argument}: ${quote(has)}`);
  if (wanted.queued !== queued) fixes.push(`queue: ${!wanted.queued}`);
  return fixes.length > 0
    ? `Importing ${where} as it is described would replace it. Set ${fixes.join(", ")}.`
    : undefined;
}
