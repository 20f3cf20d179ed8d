// The engine goes by the node's entry in the state, which may not be the node that Google has. The state is read only
// where that matters, and not in a deploy that changes nothing.
import { slicePath } from "../../google/slices";
import type { SlicePlace } from "../../google/slices/backend";
import { isClaimedBy } from "../../google/slices/owners";
import { nameOf, type StateResource } from "../../state/stack";
import { asksToReplace } from "../common/engine";
import { dropEntry, keepEntry, readEntry, type EntryAddress } from "../common/entries";
import { retainedInTheWay } from "../common/guards";
import type { ClaimChoice } from "./claim-choice";
import type { Sighting } from "./claim-decision";
import type { ClaimProps } from "./claim-props";
import { kindOf, pathOfSlice, type NodeKind, type SliceRef } from "./slice-ref";

interface Outcome extends Partial<Pick<ClaimProps, "savedNode" | "entry" | "unsaved" | "held">> {
  readonly refusal?: string;
  /** A place whose slice is retained, and so no longer the claim's. */
  readonly keeps?: SlicePlace;
}

const NODE_TYPES = {
  direct: "gcp:tpu/v2Vm:V2Vm",
  compute: "gcp:compute/instanceGroupManager:InstanceGroupManager",
};

/** The type of the resource with which Google's provider makes a slice. */
export function nodeTypeOf(ref: Pick<SliceRef, "api">): string {
  return NODE_TYPES[kindOf(ref)];
}

/** Where the claim's resource would be if it were of another kind. */
function addressAs(news: ClaimProps, kind: NodeKind): EntryAddress {
  return { ...news.address, urn: news.address.urn.replace(nodeTypeOf(news), NODE_TYPES[kind]) };
}

/** For a slice that Google's provider makes. `earlier` is what is at the places that were wanted before. */
export async function reconcileEntry(
  olds: Partial<ClaimProps>,
  news: ClaimProps,
  { decision, best }: ClaimChoice,
  earlier: readonly Sighting[],
): Promise<Outcome> {
  if (!olds.google) return {};
  const saved = olds as ClaimProps;
  if (best && decision.action === "keep") {
    const isSaved = news.importing || best.status.id === olds.savedNode;
    return isSaved ? { savedNode: olds.savedNode } : whenKept(news, best);
  }
  const outcome = await (best ? whenReplaced(news, best) : whenMade(saved, news, earlier));
  // A node that is under the claim's URN is replaced there. Left behind, its entry would be deleted by name, and
  // that name is its successor's.
  const state = olds.entry?.aside ? await readEntry(news.address, pathOfSlice(saved)) : undefined;
  return state?.stale && state.entry
    ? { ...outcome, entry: { ...keepEntry(news.entry, state, ""), ...outcome.entry } }
    : outcome;
}

/** For a slice that a search has. The entry of a resource of Google's provider that made it stays while the slice does. */
export async function holdEntry(olds: Partial<ClaimProps>, news: ClaimProps, kept?: Sighting): Promise<Outcome> {
  const kind = olds.candidates ? olds.held : olds.google && kindOf(olds as ClaimProps);
  if (!kind) return { held: "" };
  const address = addressAs(news, kind);
  const isStaying = kept && kept.status.phase !== "queued" && !asksToReplace(nameOf(address.urn));
  const id = isStaying ? slicePath(kept.place) : undefined;
  const { entry } = (await readEntry(address, id ?? "")) ?? { entry: { id } as Partial<StateResource> };
  // Google's provider would delete an entry with neither option by its name, which the next slice may have by then.
  const isSafeToDrop = entry?.deletedWith || entry?.retainOnDelete;
  return { held: entry && ((id && entry.id === id) || !isSafeToDrop) ? kind : "" };
}

/** A node that a deploy made and did not live to save is imported. */
async function whenKept(news: ClaimProps, { place, status }: Sighting): Promise<Outcome> {
  const state = await readEntry(news.address, slicePath(place));
  const entry = state ? keepEntry(news.entry, state, slicePath(place)) : news.entry;
  return { entry, savedNode: state && !entry.order ? status.id : undefined };
}

async function whenReplaced(news: ClaimProps, { place }: Sighting): Promise<Outcome> {
  const state = await readEntry(addressAs(news, kindOf(place)), slicePath(place));
  if (!state?.entry) return { unsaved: Boolean(state) };
  if (!state.entry.retainOnDelete) return {};
  const inTheWay = slicePath(place) === pathOfSlice(news);
  return inTheWay ? { refusal: retainedInTheWay(`The slice "${place.name}"`).message } : { keeps: place };
}

/** Google's provider would delete the old node by a name that another stack now has. */
async function whenMade(olds: ClaimProps, news: ClaimProps, earlier: readonly Sighting[]): Promise<Outcome> {
  const foreign = earlier.filter(({ status }) => status.identity && !isClaimedBy(status.settings, news));
  const taken = foreign.map(({ place }) => slicePath(place));
  if (taken.length === 0) return {};
  const address = addressAs(news, kindOf(olds));
  const state = await readEntry(address, taken.at(-1) ?? "");
  if (state && !taken.includes(state.entry?.id ?? "")) return {};
  if (state?.entry?.deletedWith) return { entry: dropEntry(news.entry) };
  return {
    refusal:
      "The state still has this slice's last node, and deleting that would hit another of the same name. " +
      `Run \`pulumi state delete --target-dependents '${state?.entry?.urn ?? address.urn}'\` first.`,
  };
}
