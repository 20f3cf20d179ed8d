// What earlier deploys have left of a claim's slices outside the state, as when they were killed.
import type { Google } from "../../google/client";
import { outlastOutage } from "../../google/outage";
import { openSlice } from "../../google/slices";
import type { ClaimMarks, SlicePlace } from "../../google/slices/backend";
import { isClaimedBy } from "../../google/slices/owners";
import type { Sighting } from "./claim-decision";

/** What a claim tells those that make its slice. */
export interface ClaimedPlaces extends ClaimMarks {
  readonly places: readonly SlicePlace[];
  readonly everQueued: boolean;
}

/** Deletes the claim's slices that are dead or given up, as they hold names and quota. Gives those that stay. */
export async function clearLeftovers(
  google: Google,
  claim: ClaimedPlaces,
  isGivenUp: (found: Sighting) => boolean,
): Promise<Sighting[]> {
  const clear = async (place: SlicePlace): Promise<Sighting[]> => {
    const backend = openSlice(google, place, claim.everQueued);
    const status = await outlastOutage(() => backend.observe());
    if (!isClaimedBy(status.settings, claim)) return [];
    if (!status.death && !isGivenUp({ place, status })) return [{ place, status }];
    await backend.deleteOwned(claim);
    return [];
  };
  return (await Promise.all(claim.places.map(clear))).flat();
}
