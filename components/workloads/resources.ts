// The dynamic resources of services, mounts and files. Their providers are in lifecycle/.
import * as pulumi from "@pulumi/pulumi";
import type { AttachmentInputs } from "../../lifecycle/hosts/attachment";
import type { CopyProps } from "../../lifecycle/hosts/copy";
import type { EndingInputs } from "../../lifecycle/hosts/ending";
import type { PlacedInputs } from "../../lifecycle/hosts/placed";
import type { StorageProps } from "../../lifecycle/hosts/storage-check";
import type { LogPlace } from "../../remote/auto-release";
import type { DiskClues } from "../../remote/steps";
import { disposable } from "../common/component";
import type { GivenFields } from "../common/given";
import { LifecycleResource } from "../common/resource";

/**
 * Owns a service, a bucket's mount or a tree of files, and takes it off the hosts when it moves or leaves the program. It
 * is saved before the step that puts it there, so that one that failed halfway is removed too.
 */
export class Cleanup extends LifecycleResource<PlacedInputs> {
  /** These are absent under mocks. */
  declare readonly token: pulumi.Output<string | undefined>;
  declare readonly inherited: pulumi.Output<boolean | undefined>;

  constructor(name: string, inputs: GivenFields<PlacedInputs>, parent: pulumi.Resource) {
    // A job must never run twice, while its files and mounts must stay until it has moved.
    const options = {
      ...disposable(parent),
      additionalSecretOutputs: ["login"],
      deleteBeforeReplace: inputs.kind === "service",
    };
    super("Cleanup", name, inputs, ["token", "inherited"], options);
  }
}

/** Knows whether a job has succeeded. It outlives every slice that the job runs on. */
export class Ending extends LifecycleResource<EndingInputs> {
  /** These are absent under mocks. */
  declare readonly run: pulumi.Output<string | undefined>;
  declare readonly done: pulumi.Output<boolean | undefined>;
  declare readonly log: pulumi.Output<LogPlace | undefined>;
  declare private readonly note: pulumi.Output<string | undefined>;

  constructor(name: string, inputs: GivenFields<EndingInputs>, parent: pulumi.Resource) {
    super("Ending", name, inputs, ["run", "done", "log", "note"], disposable(parent));
    this.note.apply((note) => note && void pulumi.log.warn(note, parent));
  }
}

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

/** Files on a slice's hosts. A step will not do, as its input is kept in state. */
export class Copy extends LifecycleResource<CopyProps> {
  declare readonly hash: pulumi.Output<string | undefined>;
  declare readonly incarnation: pulumi.Output<string | undefined>;

  constructor(name: string, inputs: GivenFields<CopyProps>, parent: pulumi.Resource) {
    // With the old one gone first, a failed copy is made again even if the edit is then reverted.
    super("Copy", name, inputs, [], { ...disposable(parent), deleteBeforeReplace: true });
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
