// For how long a claim's machines have billed, over all its slices. Google keeps no such sum, so deploys keep the parts.
import type { Capacity } from "../../catalog/capacity";
import { readEnd } from "../endings";
import type { Google } from "../client";
import { slicePath } from ".";
import type { SlicePlace, SliceStatus } from "./backend";
import { leaseOf } from "./owners";

/** One slice's time. State keeps these. Times are in ISO 8601. */
export interface Bill {
  readonly id: string;
  readonly lease: number;
  readonly place: SlicePlace;
  readonly acceleratorType?: string;
  readonly topology?: string;
  readonly capacity: Capacity;
  readonly from: string;
  /** Unset until it is known to have ended. */
  readonly to?: string;
  /** Google's own limit on it. */
  readonly limitSeconds?: number;
}

interface Found {
  readonly place: SlicePlace;
  readonly status: SliceStatus;
}

/** Undefined if its machines have never run. */
export function billOf({ place, status }: Found): Bill | undefined {
  const { id, since: from, phase, hosts, identity, settings, limitSeconds } = status;
  if (!id || !from || !identity || phase === "queued" || (phase === "booting" && hosts.length === 0)) return undefined;
  const { acceleratorType, topology, capacity } = identity;
  const known = { id, lease: leaseOf(settings, 0), place, acceleratorType, topology, capacity, from };
  return { ...known, ...(limitSeconds && { limitSeconds }) };
}

export function isBilling({ status }: Found): boolean {
  const { phase, hosts, stillBills = false } = status;
  return phase === "ready" || phase === "unhealthy" || (phase === "booting" && hosts.length > 0) || stillBills;
}

/** Brings bills up to date with what is there now, the oldest first. One that is no longer `billing` gets its end. */
export async function settle(
  known: readonly Bill[],
  found: readonly Found[],
  billing: readonly Found[],
  endOf: (bill: Bill) => Promise<string>,
): Promise<Bill[]> {
  const seen = found.flatMap((one) => (billOf(one) ? { ...(billOf(one) as Bill), to: one.status.until } : []));
  const all = [...known, ...seen];
  const settled = [...new Set(all.map(({ id }) => id))].map(async (id) => {
    const same = all.filter((bill) => bill.id === id);
    // A repair starts the machines anew, so the earliest start holds.
    const { to: _, ...bill } = same.toSorted((a, b) => Date.parse(a.from) - Date.parse(b.from))[0] as Bill;
    if (billing.some(({ status }) => status.id === id)) return bill;
    return { ...bill, to: same.find(({ to }) => to)?.to ?? (await endOf(bill)) };
  });
  return (await Promise.all(settled)).sort((a, b) => Date.parse(a.from) - Date.parse(b.from));
}

/** When a slice that has gone stopped billing: by its log, by when it was `seen` dead, by its limit, or else now. */
export async function endOfBill(google: Google, claim: string, bill: Bill, seen?: string): Promise<string> {
  const { place, lease, from, limitSeconds = Infinity } = bill;
  const slice = { project: place.project, path: slicePath(place), claim, lease, from };
  const logged = await readEnd(google, slice).catch(() => undefined);
  const times = [logged, seen].flatMap((time) => Date.parse(time ?? "") || []);
  return new Date(Math.min(...times, Date.parse(from) + limitSeconds * 1000, Date.now())).toISOString();
}
