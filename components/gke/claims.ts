// The claims on clusters and pools. Their providers are in lifecycle/gke.
import type * as pulumi from "@pulumi/pulumi";
import type { ClusterClaimInputs } from "../../lifecycle/gke/cluster-claim";
import type { PoolClaimInputs } from "../../lifecycle/gke/pool-claim";
import { disposable } from "../common/component";
import { EntryClaim } from "../common/entry-claim";
import type { GivenFields } from "../common/given";
import { LifecycleResource } from "../common/resource";

/**
 * Says in the preview why a cluster is to be replaced, without which `Retention` does not let it be, and what becomes
 * of its system pool.
 */
export class ClusterClaim extends LifecycleResource<ClusterClaimInputs> {
  /** These are absent under mocks. */
  declare readonly machineType: pulumi.Output<string | undefined>;
  declare readonly holdsUpgrades: pulumi.Output<boolean | undefined>;
  declare readonly hadAccount: pulumi.Output<boolean | undefined>;
  declare readonly everSet: pulumi.Output<string[] | undefined>;
  declare readonly note: pulumi.Output<string | undefined>;

  constructor(name: string, inputs: GivenFields<ClusterClaimInputs>, parent: pulumi.Resource) {
    const outputs = ["machineType", "holdsUpgrades", "hadAccount", "everSet", "note"];
    super("ClusterClaim", name, inputs, outputs, disposable(parent));
  }
}

/**
 * A component has one, which gives the label that marks its pools. Each pool has another, which is saved before it and
 * so owns one whose create was cut short. That claim's delete removes the pool if it bears the label.
 */
export class PoolClaim extends EntryClaim<PoolClaimInputs> {
  /** These are absent under mocks. */
  declare readonly label: pulumi.Output<string | undefined>;
  declare readonly owner: pulumi.Output<string | undefined>;
  declare readonly selected: pulumi.Output<string | undefined>;
  declare readonly isRejoined: pulumi.Output<boolean | undefined>;
  declare readonly attempt: pulumi.Output<number | undefined>;
  declare readonly defaultAccount: pulumi.Output<boolean | undefined>;
  declare readonly note: pulumi.Output<string | undefined>;

  constructor(name: string, inputs: GivenFields<PoolClaimInputs>, parent: pulumi.Resource, policy?: pulumi.Resource) {
    const outputs = ["label", "owner", "selected", "isRejoined", "attempt", "defaultAccount", "note"];
    super("PoolClaim", name, inputs, outputs, parent, policy);
  }
}
