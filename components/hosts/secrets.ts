import * as pulumi from "@pulumi/pulumi";
import { isPending } from "../../inputs/pending";
import { isVariableName } from "../../inputs/runtime";
import { readUrl } from "../../inputs/urls";
import { checkInput } from "../../inputs/user-error";

/** Variables by name. Each value may be a secret or another output, and so may the whole. */
export type Variables = pulumi.Input<Readonly<Record<string, pulumi.Input<string>>>>;

/** The values as text. If the whole is an output, its names are checked here, as no planner could see them. */
export function variablesOf(argument: string, env: Variables | undefined): pulumi.Output<Record<string, string>> {
  return pulumi.output(env ?? {}).apply((known = {}) => {
    // The names of a secret may be secrets too, so none is shown.
    const problem = `${argument} has a name that is not a variable's; use letters, digits and "_", with no digit first.`;
    checkInput("The runtime", (problems) => Object.keys(known).every(isVariableName) || problems.add(problem));
    const given = Object.entries(known).filter(([, value]) => value !== undefined);
    return Object.fromEntries(given.map(([name, value]) => [name, String(value)]));
  });
}

/** What to look through for secrets: each value, or if the whole is an output, that. */
export function valuesOf(env: Variables | undefined): unknown[] {
  return isPending(env) ? [env] : Object.values(env ?? {});
}

/** Every text inside those of the inputs that are secrets. */
export function secretsAmong(inputs: readonly unknown[]): pulumi.Output<string[]> {
  const outputs = inputs.map((input) => pulumi.output(input));
  const marks = pulumi.output(Promise.all(outputs.map((output) => pulumi.isSecret(output))));
  return pulumi
    .all([pulumi.all(outputs), marks])
    .apply(([known, secret]) => textsIn(known.filter((_, at) => secret[at])));
}

/** What must not be shown of some index addresses: all of one that is a secret, and the password of any. */
export function sensitiveInUrls(urls: readonly (pulumi.Input<string> | undefined)[]): unknown[] {
  const given = urls.filter((url) => url !== undefined);
  return [...given, pulumi.secret(pulumi.all(given).apply((known) => known.flatMap((url) => readUrl(url).secrets)))];
}

export function textsIn(value: unknown): string[] {
  if (typeof value === "object") return Object.values(value ?? {}).flatMap(textsIn);
  return value === undefined ? [] : [String(value)];
}
