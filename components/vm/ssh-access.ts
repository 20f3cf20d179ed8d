import * as pulumi from "@pulumi/pulumi";
import type { Slice } from "../../catalog/shapes";
import { storable } from "../../lifecycle/common/provider";
import type { ReadyInputs } from "../../lifecycle/slices/ready";
import type { ReleaseTarget } from "../../remote/auto-release";
import type { IapRoute } from "../../remote/iap";
import type { GoogleInput } from "../common/google";
import type { SliceAccess, SliceRefInput } from "../hosts/access";
import type { GivenFields } from "../common/given";
import type { LoginArgs } from "./args";
import type { LoginPlan } from "./plan";
import { Key, Ready } from "./slice-parts";

export interface SshAccessArgs extends Pick<LoginArgs, "osLogin" | "bastion"> {
  readonly google: GoogleInput;
  /** Where the slices may be, the main zone first. */
  readonly zones: readonly string[];
  readonly plan: LoginPlan;
  /** Whether the slice's key may go in the node's metadata. If not, the deployer has a key of its own. */
  readonly inMetadata: boolean;
  readonly privateKey?: pulumi.Input<string>;
}

/** What `Ready` needs to know of a node, and what it must come `after`. */
export interface NodeToOpen extends GivenFields<
  Pick<ReadyInputs, "source" | "settings" | "given" | "waitSeconds" | "expireSeconds" | "autoRelease" | "stack">
> {
  readonly borrowed: boolean;
  readonly after?: pulumi.Resource;
}

/** The keys of a component's slices, and the way from a node to a `SliceAccess`. */
export class SshAccess {
  /** The line for the node's `ssh-keys`, if the slice's key goes there. */
  readonly metadataKey?: pulumi.Output<string>;
  /** With `autoRelease`, one for each slice that has been opened. */
  readonly releaseTargets: pulumi.Output<ReleaseTarget>[] = [];
  private readonly key: Key;
  private readonly login: Pick<SliceAccess, "user" | "privateKey" | "relayKey" | "bastion">;

  constructor(
    private readonly name: string,
    private readonly parent: pulumi.Resource,
    private readonly args: SshAccessArgs,
  ) {
    const { google, osLogin: account, bastion, plan, inMetadata } = args;
    this.key = new Key(`${name}-key`, parent);
    // A key in OS Login opens all of the account's machines, so it is not the one that goes to worker 0.
    const profile = account === undefined ? undefined : new Key(`${name}-login-key`, parent, { google, account });
    if (inMetadata && !profile) this.metadataKey = pulumi.interpolate`${plan.user}:${this.key.publicKey}`;
    const own = args.privateKey === undefined ? undefined : pulumi.secret(args.privateKey);
    this.login = {
      user: profile?.user.apply((user) => user ?? plan.user) ?? plan.user,
      privateKey: own ?? profile?.privateKey ?? (this.metadataKey && this.key.privateKey),
      relayKey: this.key.privateKey,
      bastion: bastion && { ...bastion, privateKey: bastion.privateKey && pulumi.secret(bastion.privateKey) },
    };
  }

  private get site() {
    const [zone = "", ...otherZones] = this.args.zones;
    return { google: this.args.google, zone, ...(otherZones.length > 0 && { otherZones }) };
  }

  /** The access of a parked component. */
  closed(shape: Slice): SliceAccess {
    const origin = { component: this.name, index: 0 };
    return { shape, slices: 0, hosts: [], ...this.login, origin, site: this.site };
  }

  /** Declares `<name>-<index>-ready`. */
  open(index: number, node: SliceRefInput, shape: Slice, { after, ...more }: NodeToOpen): SliceAccess {
    const { pinHostKeys, bootSeconds, iap: throughIap } = this.args.plan;
    const login = throughIap ? { ...this.login, iap: iapRouteTo(node) } : this.login;
    const authorize = this.metadataKey || shape.hosts === 1 ? undefined : this.key.publicKey;
    const { acceleratorType, topology, chipsPerHost } = shape;
    const onCompute = node.api && { chipsPerHost: pulumi.output(node.api).apply((api) => api && chipsPerHost) };
    const recorded = { acceleratorType, topology, ...onCompute };
    const props = { ...node, component: this.name, index, shape: recorded, login, ...(throughIap && { throughIap }) };
    const ready = new Ready(
      `${this.name}-${index}-ready`,
      {
        ...props,
        pinHostKeys,
        bootSeconds,
        authorize,
        ownKey: this.key.publicKey,
        account: this.args.osLogin,
        isDeploy: !pulumi.runtime.isDryRun(),
        ...more,
      },
      this.parent,
      after,
    );
    this.releaseTargets.push(ready.releaseTarget);
    return {
      shape,
      ...login,
      pinHostKeys,
      hosts: ready.hosts.apply((hosts) => hosts ?? []),
      incarnation: ready.incarnation.apply((incarnation) => incarnation ?? ""),
      nodes: [node],
      origin: { component: this.name, index },
      site: { ...this.site, borrowed: more.borrowed },
    };
  }
}

/** It is kept in state as part of the login, so it has no token. */
function iapRouteTo({ google, zone }: SliceRefInput): pulumi.Output<IapRoute> {
  return pulumi
    .output({ google, zone })
    .apply((known) => ({ project: "", ...storable(known.google), zone: known.zone }));
}
