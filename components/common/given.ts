import * as pulumi from "@pulumi/pulumi";

/** A `T` as a program has it: any part of it may be an output of another resource. */
export type Given<T> = pulumi.OutputInstance<T> | Promise<T> | Parts<T>;

type Parts<T> = T extends readonly (infer Entry)[] ? readonly Given<Entry>[] : T extends object ? GivenFields<T> : T;

/** An object whose fields are each `Given`. */
export type GivenFields<T> = { readonly [Key in keyof T]: Given<T[Key]> };

/** The whole of it as one output. */
export function resolved<T>(given: Given<T>): pulumi.Output<T> {
  return pulumi.output(given as unknown as T) as pulumi.Output<T>;
}
