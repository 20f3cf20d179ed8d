import { RESERVATION_MODES, type Capacity, type ReservationMode } from "../catalog/capacity";
import { quote, type Problems } from "../catalog/problems";

export interface Reservation {
  /** As GKE's reservation affinity takes it. */
  readonly path: string;
  readonly name: string;
  readonly project?: string;
  readonly block?: string;
  readonly subBlock?: string;
}

const RESERVATION =
  /^(?:(?:projects\/(?<project>[\w.:-]+)\/)(?:(?:zones|locations)\/[\w-]+\/)?reservations\/)?(?<name>[a-z][-a-z0-9]*)(?:\/reservationBlocks\/(?<block>[\w-]+)(?:\/reservationSubBlocks\/(?<subBlock>[\w-]+))?)?$/;

/** Reads a reservation's name, path or link, which goes only with reserved capacity. */
export function readReservation(problems: Problems, typed: string, capacity: Capacity | undefined, prefix = "") {
  const given = `${prefix}reservation ${quote(typed)}`;
  if (capacity && capacity !== "reserved") {
    return problems.add(`${given} does not go with capacity "${capacity}"; set capacity to "reserved", or remove it.`);
  }
  const path = typed.trim().replace(/^.*\/(?=projects\/)|^reservations\//, "");
  const parts = RESERVATION.exec(path)?.groups;
  if (!parts?.name) return problems.add(`${given} is not one; give its name, or "projects/OWNER/reservations/NAME".`);
  return { ...parts, name: parts.name, path: path.replace(/(zones|locations)\/[\w-]+\//, "") } as Reservation;
}

/** Reads how a reservation was requested, which says nothing without its name. */
export function readReservationMode(
  problems: Problems,
  { reservation, reservationMode }: { readonly reservation?: string; readonly reservationMode?: string },
  prefix = "",
): ReservationMode | undefined {
  if (reservationMode === undefined) return undefined;
  const mode = problems.choice(`${prefix}reservationMode`, reservationMode, RESERVATION_MODES);
  if (!mode || reservation !== undefined || problems.hasRefused(`${prefix}reservation`)) return mode;
  return problems.add(`${prefix}reservationMode "${mode}" needs reservation; give the reservation's name.`);
}
