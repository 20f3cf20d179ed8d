import * as pulumi from "@pulumi/pulumi";
import { disposable } from "./component";
import { LifecycleResource } from "./resource";

/**
 * A resource that never changes, placed behind a step. What depends on it waits for the step, but stays known in a
 * preview and is not deleted when the step is replaced.
 */
export class Barrier extends LifecycleResource<object> {
  constructor(
    name: string,
    after: pulumi.Input<pulumi.Input<pulumi.Resource>[]>,
    parent: pulumi.Resource,
    replacementTrigger?: pulumi.Input<number>,
  ) {
    super("Barrier", name, {}, [], { ...disposable(parent), dependsOn: after, replacementTrigger });
  }

  /** The same value, now waiting for the barrier. */
  hold<T>(value: T): pulumi.Output<pulumi.Unwrap<T>> {
    return pulumi.all([pulumi.output(value), this.urn]).apply(([held]) => held) as pulumi.Output<pulumi.Unwrap<T>>;
  }
}
