// The ways in which a slice may be had, and the names that it may then have.
import type { Capacity } from "../../catalog/capacity";
import { digest } from "../../catalog/digest";
import type { Booking, Identity, SlicePlace } from "../../google/slices/backend";
import type { Sighting } from "./claim-decision";
import { differences } from "./identity";
import type { SliceRef } from "./slice-ref";

/** The main arguments, or one of the fallbacks. */
export interface Candidate extends Pick<SlicePlace, "api" | "zone"> {
  readonly identity: Identity;
  readonly booking: Booking;
  /** Whether it waits for capacity. Any other is withdrawn at Google's first no. */
  readonly waits: boolean;
}

/** The slice that a search has got. */
export interface Winner extends Omit<SliceRef, "google"> {
  readonly capacity: Capacity;
}

/** Leaves room for the longest capacity in a group's name, which has 58 characters at most. */
const LONGEST_STEM = 47;

const isAt = (one: Pick<SlicePlace, "api" | "zone">, other: Pick<SlicePlace, "api" | "zone">) =>
  one.api === other.api && one.zone === other.zone;

/** If two requests wait in one zone, the second gets its capacity type as a suffix. */
function secondName(name: string, { identity: { capacity, reservation } }: Candidate): string {
  const stem = name.length > LONGEST_STEM ? name.slice(0, LONGEST_STEM - 4) + digest(name, 4) : name;
  return `${stem}-${reservation ? `r${digest(reservation, 4)}` : capacity}`;
}

/** Where a candidate may be asked for, the usual place first. */
export function placesOf(
  { project, name }: Pick<SlicePlace, "project" | "name">,
  candidate: Candidate,
  all: readonly Candidate[],
): SlicePlace[] {
  const { api, zone } = candidate;
  const mayMeet = all.some((other) => other !== candidate && other.waits && isAt(other, candidate));
  const names = mayMeet ? [name, secondName(name, candidate)] : [name];
  return names.map((name) => ({ ...(api && { api }), project, zone, name }));
}

/** The candidate that a slice was made for, or else one that could have its place. The order of the list does not count. */
export function candidateOf(
  name: string,
  all: readonly Candidate[],
  { place, status }: Sighting,
): Candidate | undefined {
  const hasName = (one: Candidate) => place.name === name || (all.length > 1 && place.name === secondName(name, one));
  const here = all.filter((one) => isAt(one, place) && hasName(one));
  const isAlike = ({ identity: { capacity, reservation } }: Candidate) =>
    differences<Partial<Identity>>(status.identity ?? {}, { capacity, reservation }).length === 0;
  return here.find(isAlike) ?? here[0];
}

export function winnerOf({ place: { api, zone, name }, status }: Sighting): Winner {
  return { ...(api && { api }), zone, name, queued: status.queued, capacity: status.identity?.capacity ?? "on-demand" };
}

/** `spot in us-east5-b` */
export function describeCandidate({ api, zone, identity: { capacity, reservation } }: Candidate): string {
  const paid = reservation ? `the reservation "${reservation.split("/").at(-1)}"` : capacity;
  return `${paid} in ${zone}${api === "compute" ? " on Compute Engine" : ""}`;
}
