import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describeSpec, hourlyCost, readPrices, type SliceSpec } from "../../catalog/prices";
import { resolveSlice, type Slice } from "../../catalog/shapes";
import { readPriceFile } from "../../cli/prices";

const order = (acceleratorType: string, location: string, more: Partial<SliceSpec<Slice>> = {}): SliceSpec<Slice> => ({
  slice: resolveSlice({ acceleratorType }),
  slices: 1,
  capacity: "on-demand",
  location,
  ...more,
});

test.each<[SliceSpec<Slice>, string]>([
  [order("v5e-16", "us-west4-a"), "4 hosts x 4 chips, about $19 an hour"],
  [order("v5e-4", "us-west4-a", { capacity: "spot" }), "1 host x 4 chips, about $1.92 an hour"],
  [order("v4-32", "us-central2-b", { capacity: "reserved" }), "4 hosts x 4 chips, about $52 an hour"],
  [order("v2-8", "us-central1-b"), "1 host x 4 chips, about $4.50 an hour"],
  [order("v2-32", "us-central1-a"), "4 hosts x 4 chips, about $24 an hour"],
  [order("v6e-256", "us-south1-ai1b", { slices: 2 }), "2 slices of 64 hosts x 4 chips, about $1,382 an hour"],
  [
    order("v5e-16", "europe-west4", { capacity: "spot", minSlices: 0, slices: 2 }),
    "0 to 2 slices of 4 hosts x 4 chips, about $0 to $14 an hour",
  ],
  [order("tpu7x-8", "us-central1-c"), "1 host x 4 chips, about $48 an hour"],
  [order("v6e-8", "southamerica-west1-a", { capacity: "spot" }), "1 host x 8 chips, price unknown"],
  [order("v5e-8", "us-west4-a", { capacity: "flex-start" }), "1 host x 8 chips, about $4.80 an hour"],
])("%#: the preview's line", (wanted, line) => {
  expect(describeSpec(wanted, hourlyCost(wanted))).toBe(line);
});

test("a team's narrowest price wins, and only for its own capacity", () => {
  const prices = readPrices([
    { generation: "V5LitePod", location: "US-West4-a", usdPerChipHour: "$0.25" },
    { generation: "v5e", usdPerChipHour: 1 },
    { generation: "v5e", location: "us-west4", usdPerChipHour: "0.5" },
  ]);
  const costs = ["us-west4-a", "us-west4-b", "us-east5-a"].map(
    (zone) => hourlyCost(order("v5e-16", zone), prices)?.max,
  );
  expect(costs).toEqual([4, 8, 16]);
  expect(hourlyCost(order("v5e-16", "us-west4-a", { capacity: "spot" }), prices)?.max).toBe(7.68);
});

test("a price that is missing or mistyped is refused, never read as zero", () => {
  const read = () =>
    readPrices(
      [
        { generation: "v5e", usdPerChipHour: "" },
        { generation: "v9", usdPerChipHr: 1 },
      ],
      "tpu:prices",
    );
  expect(read).toThrow('tpu:prices[0].usdPerChipHour "" is not a price');
  expect(read).toThrow("did you mean tpu:prices[1].usdPerChipHour?");
  expect(read).toThrow('tpu:prices[1].generation "v9" is not known');
  expect(() => readPrices({ v5e: 1 })).toThrow("is not a list of prices");
});

test.each([
  ["Unix", "\n", "utf8"],
  ["old Mac", "\r", "utf8"],
  ["PowerShell", "\r\n", "utf16le"],
] as const)("prices are read from a %s stack file", (_, ending, encoding) => {
  const dir = mkdtempSync(join(tmpdir(), "prices-"));
  const lines = ["\ufeffconfig:", "  tpu:prices:", "    - generation: v5e", "      usdPerChipHour: 0.45"];
  writeFileSync(join(dir, "Pulumi.dev.yaml"), lines.join(ending), encoding);
  const prices = readPriceFile(join(dir, "Pulumi.dev.yaml"));
  rmSync(dir, { recursive: true });
  expect(prices).toEqual([{ generation: "v5e", capacity: "on-demand", usdPerChipHour: 0.45 }]);
});
