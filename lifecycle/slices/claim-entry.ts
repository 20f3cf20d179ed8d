// The engine goes by the node's entry in the state, which may not be the node that Google has. The state is read only
// where that matters, and not in a deploy that changes nothing.
import { queuePath, slicePath } from "../../google/slices";
import type { SlicePlace } from "../../google/slices/backend";
import { isClaimedBy } from "../../google/slices/owners";
import { lifecycleType } from "../../state/lifecycle-types";
import { nameOf, type StateResource } from "../../state/stack";
import { asksToReplace } from "../common/engine";
import { dropEntry, keepEntry, readEntry, type EntryAddress } from "../common/entries";
import { retainedInTheWay } from "../common/this-run";
import type { Found } from "./claim-decision";
import type { ClaimProps } from "./claim-props";
import { kindOf, pathOfSlice, placeOf, type NodeKind, type SliceRef } from "./slice-ref";

interface Outcome extends Partial<Pick<ClaimProps, "savedNode" | "entry" | "unsaved" | "held">> {
  readonly refusal?: string;
  /** A place whose slice is retained, and so no longer the claim's. */
  readonly keeps?: SlicePlace;
}

const nodeTypes = () => ({
  direct: "gcp:tpu/v2Vm:V2Vm",
  queued: lifecycleType("QueuedRequest"),
  compute: "gcp:compute/instanceGroupManager:InstanceGroupManager",
});

/** The type of the resource that bills. */
export function nodeTypeOf(ref: Pick<SliceRef, "api" | "queued">): string {
  return nodeTypes()[kindOf(ref)];
}

/** Where the claim's resource would be if it were of another kind. */
function addressAs(news: News, kind: NodeKind): EntryAddress {
  return { ...news.address, urn: news.address.urn.replace(nodeTypeOf(news), nodeTypes()[kind]) };
}

type News = ClaimProps & { readonly address: EntryAddress };

/** `found` is the living slice, if there is one, and `earlier` what is at the places that were wanted before. */
export async function reconcileEntry(
  olds: Partial<ClaimProps>,
  news: ClaimProps,
  action: "keep" | "make" | "replace",
  found: Found,
  earlier: readonly Found[],
): Promise<Outcome> {
  if (!olds.google) return {};
  const [saved, wanted] = [olds as ClaimProps, news as News];
  if (action === "keep") {
    const isSaved = news.queued || news.importing || found.status.id === olds.savedNode;
    return isSaved ? { savedNode: olds.savedNode } : whenKept(wanted, found);
  }
  const outcome = await (action === "replace" ? whenReplaced(wanted, found) : whenMade(saved, wanted, earlier));
  // A node that is under the claim's URN is replaced there. Left behind, its entry would be deleted by name, and
  // that name is its successor's.
  const state = olds.entry?.aside && !news.queued ? await readEntry(wanted.address, pathOfSlice(saved)) : undefined;
  return state?.stale && state.entry
    ? { ...outcome, entry: { ...keepEntry(news.entry, state, ""), ...outcome.entry } }
    : outcome;
}

/** With `fallbacks`, the entry of a resource that had the slice before them stays while that slice does. */
export async function holdEntry(olds: Partial<ClaimProps>, news: ClaimProps, kept?: Found): Promise<Outcome> {
  const kind = olds.candidates ? olds.held : olds.google && kindOf(olds as ClaimProps);
  if (!kind) return { held: "" };
  const address = addressAs(news as News, kind);
  const isStaying = kept && kept.status.phase !== "queued" && !asksToReplace(nameOf(address.urn));
  const id = isStaying ? (kind === "queued" ? queuePath : slicePath)(kept.place) : undefined;
  const { entry } = (await readEntry(address, id ?? "")) ?? { entry: { id } as Partial<StateResource> };
  // Google's provider would delete what format version 1 saved by its name, which the next slice may have by then.
  const isSafeToDrop = kind === "queued" || entry?.deletedWith || entry?.retainOnDelete;
  return { held: entry && ((id && entry.id === id) || !isSafeToDrop) ? kind : "" };
}

/** A node that a deploy made and did not live to save is imported. */
async function whenKept(news: News, { place, status }: Found): Promise<Outcome> {
  const state = await readEntry(news.address, slicePath(place));
  const entry = state ? keepEntry(news.entry, state, slicePath(place)) : news.entry;
  return { entry, savedNode: state && !entry.order ? status.id : undefined };
}

async function whenReplaced(news: News, { place, status }: Found): Promise<Outcome> {
  const state = await readEntry(addressAs(news, kindOf({ api: place.api, queued: status.queued })), slicePath(place));
  if (!state?.entry) return { unsaved: Boolean(state) };
  if (!state.entry.retainOnDelete) return {};
  const inTheWay = slicePath(place) === pathOfSlice(news);
  return inTheWay ? { refusal: retainedInTheWay(`The slice "${place.name}"`).message } : { keeps: place };
}

/** Google's provider would delete the old node by a name that another stack, or the queue, now has. */
async function whenMade(olds: ClaimProps, news: News, earlier: readonly Found[]): Promise<Outcome> {
  const foreign = earlier.filter(({ status }) => status.identity && !isClaimedBy(status.settings, news));
  const taken = [
    ...foreign.map(({ place }) => place),
    ...(news.queued && olds.api === news.api ? [placeOf(olds)] : []),
  ].map(slicePath);
  if (olds.queued || taken.length === 0) return {};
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
