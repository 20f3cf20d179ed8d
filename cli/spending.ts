// What a stack's own slices cost, by the hour and for the whole run. All of it is an estimate for the chips alone.
import { hourlyCost } from "../catalog/prices";
import { Problems } from "../catalog/problems";
import { resolveSlice } from "../catalog/shapes";
import type { Identity } from "../google/slices/backend";
import { billOf, endOfBill, isBilling, settle, type Bill } from "../google/slices/bills";
import { servicesIn } from "../state/service-record";
import type { StateResource } from "../state/stack";
import { seenEnd, type Tags } from "../state/tags";
import type { StackGoogle } from "./stack-google";
import type { LiveSlice, Recorded, SliceEntry } from "./stack-slices";

type Prices = readonly { zone: string; capacity: string; usd?: number }[];

/** A slice with the others of its claim's. */
const foundOf = ({ place, status, extras = [] }: LiveSlice) => [
  ...(place && status ? [{ place, status }] : []),
  ...extras,
];

/** Dollars an hour. It is the stack's own price if the slice is what the last deploy asked for, and that saved one. */
export function priceOf({ component: { inputs, outputs }, record }: SliceEntry, bill: Bill): number | undefined {
  const { acceleratorType = "", topology, capacity, place } = bill;
  const { identity, zone } = (record?.outputs ?? {}) as { identity?: Identity; zone?: string };
  const slices = Number(inputs?.slices) || 1;
  const only = { zone, capacity: identity?.capacity, usd: Number(outputs?.hourlyCostUsd) / slices || undefined };
  const prices = identity?.acceleratorType === acceleratorType ? ((outputs?.prices as Prices) ?? [only]) : [];
  const own = prices.find((one) => one.zone === place.zone && one.capacity === capacity)?.usd;
  const slice = new Problems().attempt(() => resolveSlice({ acceleratorType, topology }));
  return own ?? (slice && hourlyCost({ slice, slices: 1, capacity, location: place.zone })?.max);
}

/** A bill for each of its machines that bill now, dead ones and spare ones too. */
export function openBills(slice: LiveSlice): Bill[] {
  return foundOf(slice)
    .filter(isBilling)
    .flatMap((found) => billOf(found) ?? []);
}

/** Undefined if nothing bills, or a price is not known. */
export function hourlyUsd(slice: LiveSlice): number | undefined {
  return openBills(slice).reduce((sum, bill) => sum + (priceOf(slice, bill) ?? NaN), 0) || undefined;
}

/** All that its claim has had, the oldest first. `seen` are those that the caller has come to know by itself. */
export async function billsOf(slice: LiveSlice, google: StackGoogle, tags: Tags, seen: readonly Bill[] = []) {
  const { record, ready, state } = slice;
  const { label } = (record?.outputs ?? {}) as Partial<Recorded>;
  if (!record || !label) return [];
  const known = [(record.inputs?.bills ?? []) as Bill[], (ready?.outputs?.bill ?? []) as Bill[], seen].flat();
  if (state === "unknown") return [...new Map(known.map((bill) => [bill.id, bill])).values()];
  const found = foundOf(slice);
  return settle(known, found, found.filter(isBilling), (bill) =>
    google.ask(record.urn, bill.place.project, (client) =>
      endOfBill(client, label, bill, seenEnd(tags, label, bill.lease)?.at),
    ),
  );
}

/**
 * When the run began, in milliseconds since 1970. That is the deploy which brought the oldest of today's jobs. A job that
 * is changed before it has succeeded goes on with its run.
 */
export function startOfRun(resources: readonly StateResource[]): number {
  const jobs = servicesIn(resources).filter(({ ending }) => !ending?.background);
  return jobs.length > 0 ? Math.min(...jobs.map(({ ending }) => Date.parse(ending?.begunAt ?? "") || 0)) : 0;
}

/** NaN if a price is not known. */
export function spentUsd(slice: SliceEntry, bills: readonly Bill[], start: number, now = Date.now()): number {
  return bills.reduce((sum, bill) => {
    const hours = ((bill.to ? Date.parse(bill.to) : now) - Math.max(start, Date.parse(bill.from))) / 3_600_000;
    return hours > 0 ? sum + hours * (priceOf(slice, bill) ?? NaN) : sum;
  }, 0);
}
