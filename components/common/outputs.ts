import * as pulumi from "@pulumi/pulumi";
import { isPending } from "../../inputs/pending";

/** The value of an input, or undefined if a preview does not know it. */
export async function valueOf<T>(input: pulumi.Input<T>): Promise<T | undefined> {
  let value: T | undefined;
  // `apply` is skipped for an unknown value, but `isSecret` settles either way.
  await pulumi.isSecret(pulumi.output(input).apply((known) => void (value = known as T)));
  return value;
}

type OptionalText = pulumi.Input<string | undefined>;

/** `??` for an input, which may also be an Output that comes to nothing. */
export function orElse(input: OptionalText, fallback: OptionalText): pulumi.Input<string> {
  const known = isPending(input) ? pulumi.output(input).apply((value) => value ?? fallback) : (input ?? fallback);
  return known as pulumi.Input<string>;
}

/** Whether an input has a value. One that a preview does not know is taken to have one. */
export async function hasValue(input: OptionalText): Promise<boolean> {
  return (await valueOf(pulumi.output(input).apply((value) => value !== undefined))) ?? true;
}

/** A URN as a bare value. As an output it would make whatever takes it wait for all of a component's children. */
export function urnOf(urn: pulumi.Output<string>): Promise<string> {
  return valueOf(urn) as Promise<string>;
}

/** Each value as text, as a number or a flag may be given. One that comes to nothing is left out of what is sent. */
export function textOf(
  values: Readonly<Record<string, pulumi.Input<string>>> = {},
): Record<string, pulumi.Output<string>> {
  const asText = (value: unknown) => (value === undefined ? value : String(value)) as string;
  return Object.fromEntries(Object.entries(values).map(([key, value]) => [key, pulumi.output(value).apply(asText)]));
}
