import * as pulumi from "@pulumi/pulumi";
import { hasEngine } from "./sdk";

/** Code of ours that the engine calls around another provider's resource. Only `beforeUpdate` runs in a preview. */
export interface Hooks {
  /** An error that it throws stops the create. */
  readonly beforeCreate?: () => Promise<void>;
  /** Gets the old inputs and the new. An error that it throws stops the update. */
  readonly beforeUpdate?: (olds: object, news: object) => Promise<void>;
  readonly afterCreate?: (outputs: Record<string, unknown>) => Promise<void>;
  /** Hears of a failed operation, which is not tried again. An error that it throws replaces the provider's. */
  readonly onError?: (error: string) => Promise<void>;
}

const taken = new Map<string, number>();

/** The `hooks` option for a resource. */
export function hooksFor(
  name: string,
  { beforeCreate, beforeUpdate, afterCreate, onError }: Hooks,
): pulumi.ResourceHookBinding | undefined {
  if (!hasEngine()) return undefined;
  // Resources under different parents may share a name, but hooks may not.
  const count = (taken.get(name) ?? 0) + 1;
  taken.set(name, count);
  const unique = `tpu:${name}:${count}`;
  const report = ({ errors }: pulumi.ErrorHookArgs) => onError?.(errors[0] ?? "").then(() => false) ?? false;
  return {
    beforeCreate: beforeCreate && [new pulumi.ResourceHook(`${unique}:before`, beforeCreate)],
    beforeUpdate: beforeUpdate && [
      new pulumi.ResourceHook(`${unique}:update`, (args) => beforeUpdate(args.oldInputs ?? {}, args.newInputs ?? {}), {
        onDryRun: true,
      }),
    ],
    afterCreate: afterCreate && [
      new pulumi.ResourceHook(`${unique}:after`, ({ newOutputs }) => afterCreate(newOutputs ?? {})),
    ],
    onError: onError && [new pulumi.ErrorHook(`${unique}:error`, report)],
  };
}

/** An input's value, for a hook. Hooks do not run in a preview, where this may never settle. */
export function whenKnown<T>(input: T): Promise<pulumi.Unwrap<T>> {
  return new Promise((resolve) => pulumi.output(input).apply((value) => resolve(value as pulumi.Unwrap<T>)));
}
