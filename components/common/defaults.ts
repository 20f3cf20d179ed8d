import type * as pulumi from "@pulumi/pulumi";
import type { DefaultsProps, DefaultValues } from "../../lifecycle/common/defaults";
import { disposable } from "./component";
import { LifecycleResource } from "./resource";

/** A value that the user may name, and today's default for it. */
export interface Default {
  readonly named?: string;
  readonly fallback: string;
  /** If given, a deployed value is kept only while it is one of these. */
  readonly among?: readonly string[];
}

/**
 * Keeps each value as it was last deployed until the user names another, so that a new default in the catalogue
 * replaces and reinstalls nothing. Put in the key whatever should end that, such as the generation.
 */
export class Defaults extends LifecycleResource<DefaultsProps> {
  declare private readonly values: pulumi.Output<DefaultValues | undefined>;
  readonly #today: DefaultValues;

  constructor(name: string, choices: Readonly<Record<string, Default>>, parent: pulumi.Resource) {
    const entries = Object.entries(choices);
    const named = Object.fromEntries(entries.flatMap(([key, { named }]) => (named ? [[key, named]] : [])));
    const values = Object.fromEntries(entries.map(([key, { named, fallback }]) => [key, named ?? fallback]));
    const among = Object.fromEntries(entries.flatMap(([key, { among }]) => (among ? [[key, among]] : [])));
    super("Defaults", name, { named, values, among }, [], disposable(parent));
    this.#today = values;
  }

  /** The value in force, known in a preview. */
  get(key: string): pulumi.Output<string> {
    return this.values.apply((values) => values?.[key] ?? this.#today[key] ?? "");
  }
}
