// The dynamic resources of a TPU VM. Their providers are in lifecycle/slices/.
import * as pulumi from "@pulumi/pulumi";
import { slicePath } from "../../google/slices";
import type { SlicePlace } from "../../google/slices/backend";
import type { KeyInputs } from "../../lifecycle/slices/key";
import type { ReadyInputs } from "../../lifecycle/slices/ready";
import type { SearchInputs } from "../../lifecycle/slices/search";
import type { Winner } from "../../lifecycle/slices/candidates";
import type { ClaimInputs, ClaimProps } from "../../lifecycle/slices/claim-props";
import type { WithdrawalInputs } from "../../lifecycle/slices/withdrawal";
import type { ReleaseTarget } from "../../remote/auto-release";
import type { Host } from "../../remote/request";
import { lifecycleType } from "../../state/lifecycle-types";
import { disposable } from "../common/component";
import { EntryClaim } from "../common/entry-claim";
import type { GivenFields } from "../common/given";
import { LifecycleResource } from "../common/resource";

/**
 * Saved before anything that bills, and so the owner of a node whose create was cut short. Its label marks the node,
 * and its delete removes whatever bears that label. The engine replaces the node when the claim's lease goes up, which
 * `decide` does for a slice that is dead and for an edit that needs a new one.
 */
export class Claim extends EntryClaim<ClaimInputs> {
  /** These are absent under mocks. */
  declare private readonly label: pulumi.Output<string | undefined>;
  declare private readonly lease: pulumi.Output<number | undefined>;
  declare private readonly places: pulumi.Output<SlicePlace[] | undefined>;
  declare private readonly unreadable: pulumi.Output<string[] | undefined>;
  declare readonly given: pulumi.Output<string[] | undefined>;
  declare private readonly everQueued: pulumi.Output<boolean | undefined>;
  declare readonly unsaved: pulumi.Output<boolean | undefined>;
  declare readonly subnetwork: pulumi.Output<string | undefined>;
  declare readonly held: pulumi.Output<ClaimProps["held"]>;
  /** What the user should know before saying yes. Only a preview has them. */
  declare readonly notes: pulumi.Output<string[] | undefined>;

  constructor(
    nodeName: string,
    inputs: GivenFields<ClaimInputs>,
    parent: pulumi.Resource,
    whenImported?: pulumi.ResourceTransform,
  ) {
    const outputs = ["label", "lease", "places", "unreadable", "everQueued", "unsaved", "subnetwork", "held", "notes"];
    super("Claim", nodeName, inputs, outputs, parent, undefined, whenImported);
  }

  /** What those that make its slice go by. Its places are without those that Google would not show in this run. */
  get terms() {
    const readable = ([places = [], unreadable = []]: [SlicePlace[]?, string[]?]) =>
      places.filter((place) => !unreadable.includes(slicePath(place)));
    return {
      label: this.label.apply((label) => label ?? ""),
      lease: this.lease.apply((lease) => lease ?? 0),
      places: pulumi.all([this.places, this.unreadable]).apply(readable),
      everQueued: this.everQueued.apply(Boolean),
    };
  }
}

/**
 * Asks for a slice where the provider cannot: in several places, or through the queue, as the provider's queued resource
 * has no fields for spot, reservations, keys or labels. Until it is saved, the claim has its requests.
 */
export class Search extends LifecycleResource<SearchInputs> {
  /** Absent under mocks. */
  declare readonly winner: pulumi.Output<Winner | undefined>;

  constructor(name: string, inputs: GivenFields<SearchInputs>, opts: pulumi.CustomResourceOptions) {
    const aliases = [{ type: lifecycleType("QueuedRequest") }];
    // `deleteBeforeReplace` is an option, since --replace does not ask `diff`.
    super("Search", name, inputs, ["winner"], { ...opts, aliases, deleteBeforeReplace: true });
  }
}

/** Deletes all of a claim's but the winner. That can take hours, so it runs beside the install and not before it. */
export class Withdrawal extends LifecycleResource<WithdrawalInputs> {
  constructor(name: string, inputs: GivenFields<WithdrawalInputs>, parent: pulumi.Resource) {
    super("Withdrawal", name, inputs, [], { ...disposable(parent), deleteBeforeReplace: true });
  }
}

/**
 * Waits until a slice lets us in, and gives its live addresses and host keys. It is replaced with its node, and for
 * another user. The engine then first deletes what depends on it, which stops jobs while the old login still works.
 */
export class Ready extends LifecycleResource<ReadyInputs> {
  /** These are absent under mocks. */
  declare readonly hosts: pulumi.Output<Host[] | undefined>;
  declare readonly incarnation: pulumi.Output<string | undefined>;
  /** Only with `autoRelease`, and not in the preview of a change. */
  declare readonly releaseTarget: pulumi.Output<ReleaseTarget>;

  constructor(name: string, inputs: GivenFields<ReadyInputs>, parent: pulumi.Resource, dependsOn?: pulumi.Resource) {
    const options = { ...disposable(parent), dependsOn, deleteBeforeReplace: true };
    super("Ready", name, inputs, ["hosts", "incarnation", "releaseTarget"], options);
  }
}

/** An SSH key that lives in state. Given an account, it is also in that account's OS Login profile. */
export class Key extends LifecycleResource<KeyInputs> {
  /** These are absent under mocks. */
  declare readonly privateKey: pulumi.Output<string | undefined>;
  declare readonly publicKey: pulumi.Output<string | undefined>;
  /** The account's login name. */
  declare readonly user: pulumi.Output<string | undefined>;

  constructor(name: string, parent: pulumi.Resource, osLogin: GivenFields<KeyInputs> = {}) {
    const outputs = ["privateKey", "publicKey", "user"];
    super("Key", name, osLogin, outputs, { ...disposable(parent), additionalSecretOutputs: ["privateKey"] });
  }
}
