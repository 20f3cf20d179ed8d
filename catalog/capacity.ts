import type { Problems } from "./problems";

/** How a slice is paid for. */
export type Capacity = "on-demand" | "spot" | "reserved" | "flex-start";

/** How a reservation is to be consumed, where that is not Google's usual way. */
export const RESERVATION_MODES = ["calendar", "standard"] as const;
export type ReservationMode = (typeof RESERVATION_MODES)[number];

export const CAPACITIES: readonly Capacity[] = ["on-demand", "spot", "reserved", "flex-start"];

const ALIASES: Readonly<Record<string, Capacity>> = {
  preemptible: "spot",
  standard: "on-demand",
  reservation: "reserved",
  flex: "flex-start",
};

export function readCapacity(problems: Problems, typed: unknown, argument = "capacity"): Capacity | undefined {
  return problems.choice(argument, typed ?? "on-demand", CAPACITIES, ALIASES);
}

/** Whether Google may end the slice at any time, so that it has to stay replaceable. */
export function isTransient(capacity: Capacity): boolean {
  return capacity === "spot" || capacity === "flex-start";
}

/** The longest that a queued request is taken to stay PROVISIONING. Users' public logs show half an hour to a few hours. */
export const PROVISIONING_SECONDS = 6 * 3600;

/** How long a group may say that it is waiting for resources, before that is a stock-out. One user's log has a grant after 2 min. */
export const USUAL_WAIT_SECONDS = 300;

/**
 * The limits on a slice's life that Google takes. Its page compute/docs/instances/limit-vm-runtime allows 30 s to 120 days,
 * and about-flex-start-vms ten minutes at the least.
 */
export const LIMIT_SECONDS = { least: 600, most: 120 * 86_400 };
