import type * as pulumi from "@pulumi/pulumi";
import { disposable } from "../common/component";
import { LifecycleResource } from "../common/resource";

/** A random secret that lives in state and never changes. */
export class Token extends LifecycleResource<object> {
  /** Absent under mocks. */
  declare readonly value: pulumi.Output<string | undefined>;

  constructor(name: string, parent: pulumi.Resource) {
    super("Token", name, {}, ["value"], { ...disposable(parent), additionalSecretOutputs: ["value"] });
  }
}
