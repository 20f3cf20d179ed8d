// How a node or a pool that exists comes into the state, and how the state lets go of one without deleting it.
import { typeOf, type StateResource } from "../../state/stack";
import { savedResources } from "./engine";

/** What a claim has decided about its resource's entry in the state. */
export interface EntryChange {
  /** Goes up whenever the old entry is to be forgotten. */
  readonly drops: number;
  /** Set while the resource has a stale entry, so that it is put under the claim with no alias to that entry. */
  readonly aside?: boolean;
  /** Set if the stale entry is itself under the claim, so that the resource must go one level further down. */
  readonly deeper?: boolean;
  /** `at` is when it was decided. It holds for that run alone. */
  readonly order?: { readonly at: number; readonly importId?: string; readonly drop?: boolean };
}

/** Where a claim's resource is, or would be, in the state. */
export interface EntryAddress {
  /** As `organization/project/stack`. */
  readonly stack: string;
  readonly urn: string;
}

interface Entries {
  /** The entry of what exists, as far as the engine knows. */
  readonly entry?: StateResource;
  /** The entry of one that was deleted and awaits its replacement. */
  readonly stale?: StateResource;
}

/** Undefined if the state cannot be read. Under a new alias, or under the claim, the entry has another URN but the same id. */
export async function readEntry({ stack, urn }: EntryAddress, id: string): Promise<Entries | undefined> {
  const type = typeOf(urn);
  const alike = (await savedResources(stack))?.filter((resource) => resource.type === type);
  if (!alike) return undefined;
  const found = [alike.find((other) => other.urn === urn), ...alike.filter((other) => other.id === id)];
  return {
    entry: found.find((other) => other && !other.pendingReplacement),
    stale: found.find((other) => other?.pendingReplacement),
  };
}

/** Forgets the old entry, and makes the new one before it does. */
export function dropEntry({ drops }: EntryChange): EntryChange {
  return { drops: drops + 1, order: { at: Date.now(), drop: true } };
}

/**
 * What to do about an entry for something that lives on. If there is none, it is imported. An import over a stale entry
 * would corrupt the state, so the resource becomes the claim's child until the engine has removed that at the end of a run.
 */
export function keepEntry({ drops }: EntryChange, { entry, stale }: Entries, id: string): EntryChange {
  if (entry && !stale) return { drops };
  const deeper = /Claim\$[^$]+$/.test(stale?.urn.split("::")[2] ?? "");
  return { drops, aside: stale !== undefined, deeper, order: { at: Date.now(), importId: entry ? undefined : id } };
}

/** Whether a claim must be updated for the program to hear of its decision. */
export function hasNewOrder(olds: { entry?: EntryChange }, news: { entry?: EntryChange }): boolean {
  return news.entry?.order !== undefined && news.entry.order.at !== olds.entry?.order?.at;
}
