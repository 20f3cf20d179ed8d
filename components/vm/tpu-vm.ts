import type { Firewall } from "@pulumi/gcp/compute/firewall";
import * as pulumi from "@pulumi/pulumi";
import type { Capacity } from "../../catalog/capacity";
import { isOwnImage, uvPlatformOf } from "../../catalog/images";
import type { Slice } from "../../catalog/shapes";
import { unproven, type DeviceReport } from "../../remote/report";
import { planComponent, TpuComponent } from "../common/component";
import { googleOf } from "../common/google";
import { recordOrigin } from "../common/origin";
import type { SliceAccess } from "../hosts/access";
import type { Proof } from "../hosts/check";
import { announceCosts, costOf } from "../quota/cost";
import { quotaPolicyInputs } from "../quota/options";
import { installAndProve } from "../runtime/install";
import { prepareLock, publicPartOf, type Lock } from "../runtime/lock";
import { OWN_RUNTIME } from "../runtime/tpu-runtime";
import { isProtected } from "../common/sdk";
import { watchedVms, type WatchedVm } from "../watcher/watched";
import type { TpuVmArgs } from "./args";
import { declareAutoRelease } from "./auto-release";
import { zonesIn, type CandidatePlan } from "./candidates";
import { join } from "./multislice";
import { planVm, type VmPlan } from "./plan";
import { declareSlices, type DeclaredSlice } from "./slices";
import { SshAccess } from "./ssh-access";
import { announceLimits, noticeLosses, summarize, type VmSummary } from "./summary";

/** One of a `TpuVm`'s slices. Joined slices all have the access and the report of the whole. */
export interface VmSlice {
  /** The node's name, as `gcloud` lists it. */
  readonly nodeName: pulumi.Output<string>;
  readonly access: SliceAccess;
  readonly devices: pulumi.Output<DeviceReport>;
  /** With `fallbacks`, its zone and its capacity are known once it has been granted. */
  readonly zone: pulumi.Output<string>;
  readonly capacity: pulumi.Output<Capacity>;
}

/** What a `TpuVm` has made in Google Cloud. To change one of these, give the component `transforms`. */
export interface VmChildren {
  /** What bills, for each slice: a `gcp.tpu.V2Vm`, with `queue` or `fallbacks` a resource of this package's, or on Compute Engine a group. */
  readonly nodes: readonly pulumi.CustomResource[];
  readonly firewallRules: readonly Firewall[];
}

/**
 * TPU VM slices with a framework installed and its devices proven. A slice bills from the moment it is ready until it
 * is destroyed or parked; the preview says how much.
 */
export class TpuVm extends TpuComponent {
  /** What the shape came to. */
  readonly shape: Slice;
  readonly slices: readonly VmSlice[];
  /** The first slice, or all of them if they are joined. What uses it waits until it is proven. */
  readonly access: SliceAccess;
  /** What the check measured on that access. */
  readonly devices: pulumi.Output<DeviceReport>;
  /** What is proven, the price and how to log in. Unlike `devices`, it is as short for 256 hosts as for one. */
  readonly summary: pulumi.Output<VmSummary>;
  /** Every package with its exact version, as a requirements file. */
  readonly lock: pulumi.Output<string>;
  /** An estimate for all slices in US dollars, with `fallbacks` at the dearest. Undefined where the price is not known. */
  readonly hourlyCostUsd?: number;
  /** Its nodes and firewall rules, for their ids or for `dependsOn`. */
  readonly children: VmChildren;

  constructor(name: string, args: TpuVmArgs, opts: pulumi.ComponentResourceOptions = {}) {
    const kept = opts.protect || opts.retainOnDelete;
    const planned = planComponent("TpuVm", name, args, (problems, args) =>
      planVm(problems, args, kept, isProtected(opts)),
    );
    super(planned, policyInputs(planned.args), opts);
    args = planned.args;
    const { plan } = planned;
    recordOrigin();

    const [main, ...fallbacks] = plan.candidates;
    const specOf = (one: CandidatePlan) => ({ ...one, ...one.booking, slices: plan.slices, location: one.zone });
    const cost = announceCosts(this, [specOf(main), ...fallbacks.map(specOf)]);
    const google = googleOf(this, args.project ?? plan.imported?.project);
    const apis = [...new Set(plan.candidates.map(({ api }) => api))];
    const { project } = google;
    watchedVms.add({
      name,
      project,
      apis,
      serviceAccount: args.serviceAccount,
      hasPrice: Boolean(cost),
      route: routeOf(args, plan),
    });
    const ssh = new SshAccess(name, this, {
      ...args,
      google,
      zones: zonesIn(plan.candidates),
      plan: plan.login,
      inMetadata: true,
    });
    const prepared = plan.runtime && prepareLock(name, this, plan.runtime, systemOf(args, plan));
    const { slices, rules } = declareSlices(name, this, { args, plan, google, ssh, resolving: prepared?.resolving });
    const groups = groupsOf(slices, plan);
    if (groups.length > 0) announceLimits(this, plan);
    if (plan.autoRelease) {
      for (const [index, access] of groups.entries()) {
        const targets = ssh.releaseTargets.slice(index, index + (access.slices ?? 1));
        declareAutoRelease(`${name}-${index}`, this, access, plan.autoRelease, targets);
      }
    }
    const first = groups[0] ?? ssh.closed(plan.slice);
    const lock = prepared?.on(first);
    const proofs = groups.map((access, index) => prove(`${name}-${index}`, this, access, plan, lock));
    const proof = proofs[0] ?? withoutProof(first, "The slice is parked.");
    noticeLosses(name, this, args, plan);

    this.shape = plan.slice;
    this.slices = slices.map(({ ref, capacity }, index) => ({
      nodeName: pulumi.output(ref.name),
      zone: pulumi.output(ref.zone),
      capacity: pulumi.output(capacity),
      ...(proofs[index] ?? proof),
    }));
    this.access = proof.access;
    this.devices = proof.devices;
    this.summary = summarize(
      name,
      this,
      proofs.map(({ devices }) => devices),
      cost,
    );
    this.lock = lock?.text ?? pulumi.output("");
    this.hourlyCostUsd = cost?.max;
    this.children = { nodes: slices.map(({ node }) => node), firewallRules: rules };
    // The command line prices a slice by the candidate that it has come to be.
    const prices = plan.candidates.map((one) => ({
      zone: one.zone,
      capacity: one.capacity,
      usd: costOf({ ...specOf(one), slices: 1 })?.max,
    }));
    this.registerOutputs({
      devices: this.devices,
      hourlyCostUsd: this.hourlyCostUsd,
      ...(fallbacks.length > 0 && { prices }),
    });
  }
}

/** What policies see. Keys, metadata and scripts may hold secrets, and outputs would hold up the quota ledger. */
function policyInputs(args: TpuVmArgs): pulumi.Inputs {
  const { acceleratorType, topology, zone, capacity, slices, multislice, externalIps, verify, autoRelease } = args;
  const plain = { acceleratorType, topology, zone, capacity, slices, multislice, externalIps, verify, autoRelease };
  return { ...plain, quota: quotaPolicyInputs(args.quota), runtime: publicPartOf(args.runtime) };
}

function routeOf({ bastion, sshSourceRanges }: TpuVmArgs, { login, externalIps }: VmPlan): WatchedVm["route"] {
  if (login.iap || bastion) return login.iap ? "iap" : "bastion";
  const isLimited = sshSourceRanges && !sshSourceRanges.includes("0.0.0.0/0");
  return !externalIps ? "internal" : isLimited ? "ranges" : undefined;
}

/** What a resolver must know of hosts that do not exist yet. */
function systemOf({ startupScript, metadata }: TpuVmArgs, { vmImage = "" }: VmPlan) {
  return pulumi.output(startupScript ?? metadata?.["startup-script"]).apply((script) => ({
    platform: uvPlatformOf(vmImage),
    hasOwnIndex: isOwnImage(vmImage) || /pip\.conf|uv\.toml|index.url|UV_\w*INDEX/i.test(script ?? ""),
  }));
}

/** The hosts that are installed and proven together: each slice's, or those of all if they are joined. */
function groupsOf(slices: readonly DeclaredSlice[], { multislice }: VmPlan): SliceAccess[] {
  const apart = slices.map(({ access }) => access);
  return multislice && apart.length > 1 ? [join(apart)] : apart;
}

function prove(
  name: string,
  parent: pulumi.Resource,
  access: SliceAccess,
  { slice, verify }: VmPlan,
  lock?: Lock,
): Proof {
  if (!lock) return withoutProof(access, "No runtime is installed.");
  return installAndProve(name, parent, {
    access,
    slice,
    lock,
    stage: { runtime: OWN_RUNTIME, login: "always" },
    verify,
  });
}

function withoutProof(access: SliceAccess, reason: string): Proof {
  return { access, devices: pulumi.output(reason).apply(unproven) };
}
