import * as pulumi from "@pulumi/pulumi";
import { describeSpec, hourlyCost, readPrices, type CostRange, type SliceSpec } from "../../catalog/prices";
import { InputError } from "../../catalog/problems";
import type { Slice } from "../../catalog/shapes";
import { UserError } from "../../inputs/user-error";
import { tell } from "../common/tell";

/** What some slices cost, by the stack's `tpu:prices` or else the list. Undefined where the price is not known. */
export function costOf(spec: SliceSpec): CostRange | undefined {
  try {
    return hourlyCost(spec, readPrices(new pulumi.Config("tpu").getObject("prices") ?? [], "tpu:prices"));
  } catch (error) {
    throw error instanceof InputError ? new UserError(error.message) : error;
  }
}

/** Like `costOf`, and says it in the preview: "4 hosts x 4 chips, about $19 an hour". */
export function announceCost(owner: pulumi.Resource, spec: SliceSpec<Slice>): CostRange | undefined {
  const cost = costOf(spec);
  void tell.info(describeSpec(spec, cost), owner);
  return cost;
}

/** The same for slices that may be any of several kinds. It gives the range, if every price is known. */
export function announceCosts(
  owner: pulumi.Resource,
  specs: readonly [SliceSpec<Slice>, ...SliceSpec<Slice>[]],
): CostRange | undefined {
  const known = specs.flatMap((spec) => costOf(spec)?.max ?? []);
  const range = known.length > 0 ? { min: Math.min(...known), max: Math.max(...known) } : undefined;
  const unknown = specs
    .filter((spec) => range && !costOf(spec))
    .map(({ capacity, location }) => `${capacity} in ${location}`);
  const rest = unknown.length > 0 ? `, and price unknown for ${unknown.join(", ")}` : "";
  void tell.info(describeSpec(specs[0], range) + rest, owner);
  return unknown.length > 0 ? undefined : range;
}
