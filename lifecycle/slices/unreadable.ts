// A claim reads every place that it has ever asked for. One that cannot be read stops nothing, unless the slice is there.
import { Failure } from "../../catalog/faults/failure";
import { slicePath } from "../../google/slices";
import type { SlicePlace } from "../../google/slices/backend";
import { lifecycleKind } from "../../state/lifecycle-types";
import { savedResources } from "../common/engine";
import type { Winner } from "./candidates";
import type { Sighting } from "./claim-decision";
import type { ClaimProps } from "./claim-props";
import { pathOfSlice } from "./slice-ref";

const NOTHING = { phase: "gone", state: "", queued: false, settings: {}, hosts: [], disks: [] } as const;

export const isBarred = (error: unknown) => Failure.from(error).kind === "wrong-zone";

export interface Survey {
  /** A place that could not be read shows as empty. */
  readonly found: Sighting[];
  /** The places that leave the claim: Google bars them, or the claim has never had them. */
  readonly dropped: readonly SlicePlace[];
  /** The paths of those that stay in it, and are left alone in this run. */
  readonly unreadable: readonly string[];
  readonly notes: readonly string[];
}

/** `asked` are the places of today's candidates, and `others` those that the claim asked for before. */
export async function survey(
  olds: Partial<ClaimProps>,
  asked: readonly SlicePlace[],
  others: readonly SlicePlace[],
  read: (place: SlicePlace) => Promise<Sighting>,
): Promise<Survey> {
  const failed = new Map<SlicePlace, Failure>();
  const readOrNote = (place: SlicePlace) =>
    read(place).catch((error: unknown): Sighting => {
      failed.set(place, Failure.from(error));
      return { place, status: { ...NOTHING, death: failed.get(place) } };
    });
  const found = await Promise.all([...asked, ...others].map(readOrNote));
  // If none of them can be read, there is nowhere to make a slice, or the fault is in the credentials or the network.
  if (asked.every((place) => failed.has(place))) throw found[0]?.status.death;
  const wasOpen = (place: SlicePlace) => olds.places?.some((other) => slicePath(other) === slicePath(place));
  const news = [...failed].filter(([place, failure]) => wasOpen(place) || !isBarred(failure));
  const last = news.length > 0 && (await lastPathOf(olds));
  const [, fatal] = news.find(([place]) => slicePath(place) === last) ?? [];
  if (fatal) throw fatal;

  const dropped = [...failed]
    .filter(([place, failure]) => !wasOpen(place) || isBarred(failure))
    .map(([place]) => place);
  return {
    found,
    dropped,
    unreadable: [...failed.keys()].filter((place) => !dropped.includes(place)).map(slicePath),
    notes: news.map(([{ zone }, { parts }]) => `${zone} cannot be read, and is passed over: ${parts.evidence}`),
  };
}

/** Where the last deploy had the slice. Only the search knows which candidate that was. */
async function lastPathOf(olds: Partial<ClaimProps>): Promise<string | undefined> {
  const { google, candidates, address, label } = olds;
  if (!google || !candidates?.[1]) return google && pathOfSlice(olds as ClaimProps);
  const resources = await savedResources(address?.stack ?? "");
  if (!resources) throw new Error("one of its places cannot be read, and nor can the state, which says where it is.");
  const search = resources.find(({ type, outputs }) => lifecycleKind(type) === "Search" && outputs?.label === label);
  return search && pathOfSlice({ ...(search.outputs?.winner as Winner), google });
}
