import type * as pulumi from "@pulumi/pulumi";
import { currentStack } from "./sdk";
import { LifecycleResource } from "./resource";

class StackId extends LifecycleResource<object> {
  /** Absent under mocks. */
  declare readonly value: pulumi.Output<string | undefined>;
}

const ids = new WeakMap<object, pulumi.Output<string>>();

/** What tells this stack's work on a host from another's. It has no parent, so that moving a component leaves it be. */
export function stackId(): pulumi.Output<string> {
  const stack = currentStack();
  const id =
    ids.get(stack) ?? new StackId("StackId", "pulumi-tpu", {}, ["value"], {}).value.apply((value) => value ?? "");
  ids.set(stack, id);
  return id;
}
