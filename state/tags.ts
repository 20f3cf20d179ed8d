// What `watch` has seen of a slice's end. It may not write to the state, so it keeps that in a tag of the stack.
import { digest } from "../catalog/digest";
import { askBackend } from "./stack";

export type Tags = Record<string, string>;

export interface SeenEnd {
  readonly lease: number;
  /** In ISO 8601. */
  readonly at: string;
  /** Set if the watch gave the slice back for its budget. */
  readonly byBudget: boolean;
}

export async function readTags(stack: string | undefined): Promise<Tags> {
  return (JSON.parse(await askBackend(stack, "tag", "ls", "--json")) as Tags | null) ?? {};
}

/** For a job's or a slice's end, by its URN. */
export function endingKey(urn: string): string {
  return `pulumi-tpu:ended-${digest(urn)}`;
}

const keyOf = (claim: string) => `pulumi-tpu:died-${claim}`;

/** Its key and its value. */
export function tagFor(claim: string, { lease, at, byBudget }: SeenEnd): [string, string] {
  return [keyOf(claim), `${lease} ${at}${byBudget ? " budget" : ""}`];
}

export function seenEnd(tags: Tags, claim: string, lease: number): SeenEnd | undefined {
  const [seen, at, reason] = tags[keyOf(claim)]?.split(" ") ?? [];
  return at && Number(seen) === lease ? { lease, at, byBudget: reason === "budget" } : undefined;
}
