import { readCapacity, type Capacity, type ReservationMode } from "./capacity";
import { readGeneration, type Generation } from "./generations";
import { LIST_PRICES, SCHEDULED_PRICES } from "./list-prices";
import { Problems, quote } from "./problems";
import { describeSlice, type Slice } from "./shapes";
import { covers, readPlace, toRegion } from "./zones";

/** A team's own price, which wins over the list price. */
export interface Price {
  readonly generation: Generation;
  /** @default "on-demand" */
  readonly capacity?: Capacity;
  /**
   * A zone or a region. The narrowest that fits wins.
   * @default everywhere
   */
  readonly location?: string;
  readonly usdPerChipHour: number;
}

/** US dollars an hour, at the least and the most slices. */
export interface CostRange {
  readonly min: number;
  readonly max: number;
}

/** Some slices of one kind in one place. */
export interface SliceSpec<S = Pick<Slice, "generation" | "chips" | "hosts">> {
  readonly slice: S;
  /** How many, and the most of them if they are autoscaled. */
  readonly slices: number;
  /** The least of them, if they are autoscaled. */
  readonly minSlices?: number;
  readonly capacity: Capacity;
  readonly reservationMode?: ReservationMode;
  /** A zone, or a region if Google picks the zone. */
  readonly location: string;
}

/** An estimate for the chips alone. Undefined where the price is not known. */
export function hourlyCost(spec: SliceSpec, prices: readonly Price[] = []): CostRange | undefined {
  const price = ownPrice(spec, prices) ?? listPrice(spec);
  if (price === undefined) return undefined;
  const cost = (slices: number) => Math.round(price * spec.slice.chips * slices * 100) / 100;
  return { min: cost(spec.minSlices ?? spec.slices), max: cost(spec.slices) };
}

function ownPrice({ slice, capacity, location }: SliceSpec, prices: readonly Price[]): number | undefined {
  return prices
    .filter((price) => price.generation === slice.generation && (price.capacity ?? "on-demand") === capacity)
    .filter((price) => !price.location || covers(price.location, location))
    .sort((a, b) => (b.location?.length ?? 0) - (a.location?.length ?? 0))[0]?.usdPerChipHour;
}

function listPrice({
  slice: { generation, hosts },
  capacity,
  reservationMode,
  location,
}: SliceSpec): number | undefined {
  const table = (hosts > 1 && LIST_PRICES[`${generation} pod`]) || LIST_PRICES[generation];
  const [onDemand, spot] = table?.[toRegion(location)] ?? [];
  const { flexStart, calendar } = SCHEDULED_PRICES[generation] ?? {};
  // A long reservation bills at the on-demand rate, less whatever the team's commitment takes off.
  const reserved = reservationMode === "calendar" ? calendar : onDemand;
  return { "on-demand": onDemand, reserved, spot, "flex-start": flexStart }[capacity];
}

/** `$19`, `$4.80` */
export function dollars(amount: number): string {
  return `$${amount >= 10 || amount === 0 ? Math.round(amount).toLocaleString("en-US") : amount.toFixed(2)}`;
}

/** `about $19 an hour` */
export function describeCost(cost: CostRange | undefined): string {
  if (!cost) return "price unknown";
  return `about ${cost.min < cost.max ? `${dollars(cost.min)} to ` : ""}${dollars(cost.max)} an hour`;
}

/** `0 to 2 slices of 4 hosts x 4 chips, about $0 to $14 an hour` */
export function describeSpec(
  { slice, slices, minSlices = slices }: SliceSpec<Slice>,
  cost: CostRange | undefined,
): string {
  const count =
    minSlices < slices ? `${minSlices} to ${slices} slices of ` : slices === 1 ? "" : `${slices} slices of `;
  return `${count}${describeSlice(slice)}, ${describeCost(cost)}`;
}

/** Reads a team's prices. Throws an `InputError` that lists every problem. */
export function readPrices(typed: unknown, argument = "prices"): Price[] {
  const problems = new Problems();
  const isRow = (row: unknown): row is Record<string, unknown> => typeof row === "object" && row !== null;
  if (!Array.isArray(typed) || !typed.every(isRow)) {
    const example = "[{ generation: v5e, capacity: spot, usdPerChipHour: 0.4 }]";
    return problems.settle<never>(
      problems.add(`${argument} ${quote(typed)} is not a list of prices; write ${example}.`),
    );
  }
  const prices = typed.map((row, index) => {
    const at = `${argument}[${index}].`;
    problems.knownKeys(at, row, ["generation", "capacity", "location", "usdPerChipHour"]);
    const usdPerChipHour = Number(
      String(row.usdPerChipHour)
        .replace(/^\s*\$/, "")
        .trim() || NaN,
    );
    if (!(usdPerChipHour >= 0 && usdPerChipHour < Infinity)) {
      problems.add(`${at}usdPerChipHour ${quote(row.usdPerChipHour)} is not a price; give dollars, such as 1.2.`);
    }
    const location =
      row.location === undefined ? undefined : readPlace(problems, "location", row.location, `${at}location`);
    return {
      generation: readGeneration(problems, row.generation, `${at}generation`),
      capacity: readCapacity(problems, row.capacity, `${at}capacity`),
      ...(location && { location }),
      usdPerChipHour,
    };
  });
  return problems.settle(prices as Price[]);
}
