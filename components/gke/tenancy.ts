// What keeps a pool, a cluster or a queue from ending the work of others. Its provider is in lifecycle/gke.
import type * as pulumi from "@pulumi/pulumi";
import type { Landlord, TenancyProps } from "../../lifecycle/gke/tenancy";
import { disposable } from "../common/component";
import type { GivenFields } from "../common/given";
import { stackName } from "../common/names";
import { LifecycleResource } from "../common/resource";
import { stackId } from "../common/stack-id";
import { hasOwnWayIn, whereIs, type ClusterPlace } from "./cluster-path";

export function landlordOf(owner: pulumi.Resource, place: ClusterPlace): GivenFields<Landlord> {
  const stack = { name: stackName(), id: stackId() };
  return { ...whereIs(owner, place), stack, isBestEffort: hasOwnWayIn(owner, place) };
}

export class Tenancy extends LifecycleResource<TenancyProps> {
  constructor(name: string, inputs: GivenFields<TenancyProps>, parent: pulumi.Resource, guarded: pulumi.Resource[]) {
    super("Tenancy", `${name}-tenancy`, inputs, [], { ...disposable(parent), dependsOn: guarded });
  }
}
