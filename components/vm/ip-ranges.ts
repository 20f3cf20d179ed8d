import type * as pulumi from "@pulumi/pulumi";
import { IPv4 } from "ipaddr.js";
import { quote, type Problems } from "../../catalog/problems";

export const isIpRange = (text: string) => IPv4.isValidCIDRFourPartDecimal(text);

/** A range, or a single address as one. Undefined for any other text. */
export const asIpRange = (text: string) => [text.trim(), `${text.trim()}/32`].find(isIpRange);

/** Checks `sshSourceRanges`. A firewall rule takes a single address too. */
export function checkRanges(problems: Problems, ranges: readonly pulumi.Input<string>[] | undefined): void {
  const fix = 'write it like ["203.0.113.0/24"]';
  if (ranges?.length === 0) problems.add(`sshSourceRanges [] is not a list of ranges; ${fix}.`);
  for (const range of ranges ?? []) {
    if (typeof range !== "string" || asIpRange(range)) continue;
    problems.add(`sshSourceRanges has ${quote(range)}, which is not an IPv4 range; ${fix}.`);
  }
}
