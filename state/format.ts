import { InputError } from "../catalog/problems";

/** Goes with all that a provider saves. Raise it, and add a migration, when a saved field comes or changes its meaning. */
export const FORMAT = 3;

/** Formats 1 and 2 have no number, but for a slice's record, where both have 1. */
export function requireKnownFormat({ format = 1 }: { readonly format?: unknown }, subject: string): void {
  if (Number(format) > FORMAT)
    throw new InputError([`${subject} was deployed by a later release of pulumi-tpu; upgrade this one.`]);
}
