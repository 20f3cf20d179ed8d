import * as pulumi from "@pulumi/pulumi";
import { digest } from "../../catalog/digest";
import type { SpellingProps } from "../../lifecycle/runtime/spelling";
import { disposable } from "./component";
import { LifecycleResource } from "./resource";

class Spelling extends LifecycleResource<SpellingProps> {
  declare readonly text: pulumi.Output<string>;
}

/**
 * Gives `value` as it was first deployed, for as long as `meaning` stays the same. Triggers and hashes are frozen in
 * users' state as they were typed, so they cannot simply be made from a tidier form.
 */
export function keepSpelling<T>(
  name: string,
  parent: pulumi.Resource,
  value: pulumi.Input<T>,
  meaning: pulumi.Input<unknown>,
): pulumi.Output<T> {
  const props = {
    text: pulumi.jsonStringify(value),
    meaning: (pulumi.output(meaning) as pulumi.Output<unknown>).apply((known) => digest(sorted(known), 16)),
  };
  const kept = new Spelling("Spelling", name, props, [], disposable(parent));
  // Under mocks a resource may have no outputs.
  return kept.text.apply((text) => (text === undefined ? value : JSON.parse(text))) as pulumi.Output<T>;
}

/** With the keys of every object in order. */
function sorted(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(sorted);
  const entries = Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1));
  return Object.fromEntries(entries.map(([key, inner]) => [key, sorted(inner)]));
}
