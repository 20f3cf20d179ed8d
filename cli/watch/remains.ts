import { pulumiCommand } from "../../catalog/commands";
import { dollars } from "../../catalog/prices";
import type { SeenSlice } from "./poll";

/** What still bills or can come to, and how to end that. Empty if nothing does. */
export function remainsOf(slices: readonly SeenSlice[], stack: string): string {
  const billing = slices.filter(({ isBilling }) => isBilling);
  const hourly = billing.reduce((sum, { hourlyCostUsd = NaN }) => sum + hourlyCostUsd, 0);
  const left = [
    ...billing.map(({ name, releases }) => `"${name}" still bills${releases ? " until it gives itself back" : ""}`),
    ...slices.filter(({ state }) => state === "queued").map(({ name }) => `"${name}" is queued and can come to bill`),
  ];
  const price = hourly ? `, at about ${dollars(hourly)} an hour` : "";
  return left[0] ? `${left.join(", ")}${price}. To end that: ${pulumiCommand(stack, "destroy")}` : "";
}
