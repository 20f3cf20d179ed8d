// The dynamic resources behind a mount's disk or bucket. Their providers are in lifecycle/hosts.
import type * as pulumi from "@pulumi/pulumi";
import type { AttachmentInputs } from "../../lifecycle/hosts/attachment";
import type { StorageProps } from "../../lifecycle/hosts/storage-check";
import type { DiskClues } from "../../remote/steps";
import { disposable } from "../common/component";
import type { GivenFields } from "../common/given";
import { LifecycleResource } from "../common/resource";

/** A disk on each node of an access. It is patched in, so it never replaces a node and serves queued ones too. */
export class Attachment extends LifecycleResource<AttachmentInputs> {
  /** These are absent under mocks. */
  declare readonly clues: pulumi.Output<DiskClues[] | undefined>;
  declare readonly serial: pulumi.Output<number | undefined>;
  declare readonly wasAttached: pulumi.Output<boolean | undefined>;
  declare readonly token: pulumi.Output<string | undefined>;
  declare readonly inherited: pulumi.Output<boolean | undefined>;

  constructor(
    name: string,
    inputs: GivenFields<AttachmentInputs>,
    parent: pulumi.Resource,
    dependsOn: pulumi.Resource,
  ) {
    const options = { ...disposable(parent), dependsOn, additionalSecretOutputs: ["login"], deleteBeforeReplace: true };
    const outputs = ["serial", "clues", "wasAttached", "token", "inherited"];
    super("Attachment", name, inputs, outputs, options);
  }
}

/** Judges a mount's disk or bucket in a preview, before anything is made or replaced. */
export class StorageCheck extends LifecycleResource<StorageProps> {
  declare readonly diskName: pulumi.Output<string | undefined>;
  declare readonly warning: pulumi.Output<string | undefined>;

  constructor(name: string, inputs: GivenFields<Omit<StorageProps, "warning">>, parent: pulumi.Resource) {
    super("StorageCheck", name, inputs, ["warning"], disposable(parent));
  }
}
