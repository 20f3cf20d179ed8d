import * as pulumi from "@pulumi/pulumi";
import type { VmApi } from "../../catalog/compute";
import { digest } from "../../catalog/digest";
import { IAP_RANGE } from "../../catalog/iap";
import type { Problems } from "../../catalog/problems";
import type { Shape } from "../../catalog/shapes";
import { readZone } from "../../catalog/zones";
import { withDefaults } from "../../inputs/declaration";
import { UserError } from "../../inputs/user-error";
import { pathOf } from "../../lifecycle/slices/identity";
import { backendOf, type SliceRef } from "../../lifecycle/slices/slice-ref";
import { planComponent, TpuComponent } from "../common/component";
import { googleOf } from "../common/google";
import type { SliceAccess, SliceRefInput } from "../hosts/access";
import { stackName } from "../common/names";
import { hasEngine } from "../common/sdk";
import type { LoginArgs } from "./args";
import { planShape } from "./candidates";
import { declareRule, sshFrom } from "./firewall";
import { planLogin } from "./plan";
import { SshAccess } from "./ssh-access";

export interface ExistingTpuVmArgs extends Shape, LoginArgs {
  /** @format zone */
  readonly zone: string;
  /** @default it is "tpu" where the Cloud TPU API offers the generation, and else "compute" */
  readonly api?: VmApi;
  /**
   * The node's name, as `gcloud` lists it. On Compute Engine it is that of the managed group, or of a lone instance.
   * @default the first argument
   * @needsValue
   */
  readonly nodeName?: pulumi.Input<string>;
  /** @default the `gcp` provider's */
  readonly project?: pulumi.Input<string>;
  /**
   * A key that already logs in as `sshUser`, such as the contents of `~/.ssh/google_compute_engine`. It never leaves the
   * deployer.
   * @default the keys of the deployer's SSH agent
   */
  readonly privateKey?: pulumi.Input<string>;
  /**
   * Add a key of this stack's own to the node's metadata, keeping the rest, so that no other key is needed.
   * @default false: the metadata is left alone, and worker 0's key for the other hosts goes in their `authorized_keys`
   */
  readonly addKey?: boolean;
  /**
   * With `iap`, whether to add a firewall rule for it, and a network tag on the hosts for that rule.
   * @default true
   */
  readonly firewall?: boolean;
}

/** A slice that this stack does not own. It is never deleted, and `destroy` takes our key off it again. */
export class ExistingTpuVm extends TpuComponent {
  /** What files, commands and services take to reach it. */
  readonly access: SliceAccess;

  constructor(name: string, args: ExistingTpuVmArgs, opts?: pulumi.ComponentResourceOptions) {
    const planned = planComponent("ExistingTpuVm", name, args, planExisting);
    super(planned, {}, opts);
    args = planned.args;
    const { slice, api, zone, login, addKey, firewall } = planned.plan;
    const google = googleOf(this, args.project);
    const ssh = new SshAccess(name, this, { ...args, google, zones: [zone], plan: login, inMetadata: addKey });
    const ref = { ...(api === "compute" && { api }), google, zone, name: args.nodeName ?? name, queued: false };
    const { tag, rule } = login.iap && firewall ? admitIap(name, this, ref) : {};
    const settings = {
      ...(ssh.metadataKey && { metadata: { "ssh-keys": ssh.metadataKey } }),
      ...(tag && { tags: [tag] }),
    };
    this.access = ssh.open(0, ref, slice, { settings, borrowed: true, after: rule });
    this.registerOutputs({});
  }
}

/** A rule that lets IAP reach the hosts that have the tag. Only Google knows which network they are on. */
function admitIap(name: string, parent: pulumi.Resource, ref: SliceRefInput) {
  const tag = `tpu-iap-${digest([stackName(), name])}`;
  const network = pulumi.output(ref).apply(async (known) => {
    const found = hasEngine() ? (await backendOf(known as SliceRef).observe()).identity : { network: "default" };
    if (!found)
      throw new UserError(`There is no slice "${known.name}" in ${known.zone}; correct nodeName, zone or api.`);
    return pathOf(found.network ?? "default", known.google.project ?? "", "global/networks");
  });
  return { tag, rule: declareRule(`${name}-iap`, parent, network, { targetTags: [tag], ...sshFrom([IAP_RANGE]) }) };
}

function planExisting(problems: Problems, args: ExistingTpuVmArgs) {
  const shape = planShape(problems, args);
  const zone = readZone(problems, args.zone);
  const { addKey, firewall } = withDefaults("ExistingTpuVmArgs", args);
  if (!addKey && !args.sshUser && !args.osLogin && !problems.hasRefused("sshUser", "osLogin"))
    problems.add("sshUser is missing; give the user that your key logs in as, or set addKey to true.");
  if (typeof args.privateKey === "string" && !args.privateKey.includes("PRIVATE KEY"))
    problems.add("privateKey is not a key; give the file's contents, not its path.");
  const login = planLogin(problems, args);
  return shape && zone ? { ...shape, zone, login, addKey, firewall } : undefined;
}

/** The access of a slice that this stack does not own. It is never deleted, and `destroy` takes our key off it again. */
export function existingTpuVm(
  name: string,
  args: ExistingTpuVmArgs,
  opts?: pulumi.ComponentResourceOptions,
): SliceAccess {
  return new ExistingTpuVm(name, args, opts).access;
}
