// The slices of a TpuVm, from their names to the way in.
import * as pulumi from "@pulumi/pulumi";
import { LONG_NOTICE_SECONDS, VM_SHUTDOWN_SECONDS } from "../../catalog/notice";
import { defaultImage, type VmApi } from "../../catalog/compute";
import { platformOf } from "../../catalog/quota";
import { unixScript } from "../../catalog/text";
import { regionOf } from "../../catalog/zones";
import { withEnvironment } from "../../auth/settings";
import { slicePath } from "../../google/slices";
import { UserError } from "../../inputs/user-error";
import { randomMark } from "../../lifecycle/common/provider";
import { TAG_BY_NAME } from "../../lifecycle/migrations";
import { pathOf } from "../../lifecycle/slices/identity";
import { defaultLabelsOf, withLabels, type GoogleInput } from "../common/google";
import type { SliceAccess } from "../hosts/access";
import { safeName, stackName } from "../common/names";
import { textOf } from "../common/outputs";
import { requireQuota } from "../quota/gate";
import { Defaults } from "../common/defaults";
import type { TpuVmArgs } from "./args";
import type { CandidatePlan } from "./candidates";
import { declareFirewall } from "./firewall";
import { declareNode, type DeclaredNode } from "./node";
import type { GivenIdentity } from "./node-request";
import type { VmPlan } from "./plan";
import type { SshAccess } from "./ssh-access";

export interface VmContext {
  readonly args: TpuVmArgs;
  readonly plan: VmPlan;
  readonly google: GoogleInput;
  readonly ssh: SshAccess;
  /** Nothing bills before this settles. It is no output, so that the slice does not depend on what the runtime uses. */
  readonly resolving?: Promise<unknown>;
}

/** A slice that lets the deployer in, with nothing installed on it yet. */
export interface DeclaredSlice extends Omit<DeclaredNode, "toOpen"> {
  readonly access: SliceAccess;
}

export function declareSlices(
  name: string,
  parent: pulumi.Resource,
  { args, plan, google, ssh, resolving }: VmContext,
) {
  const { slice, api, slices, zone, externalIps } = plan;
  const onCompute = api === "compute";
  const imageKey = (api: VmApi) => `vmImage ${slice.generation}${api === "compute" ? ` ${api}` : ""}`;
  const images = plan.candidates.map(({ api, vmImage: named }) => {
    return [imageKey(api), { named, fallback: defaultImage(slice, api) ?? "" }] as const;
  });
  const choices = {
    nodeName: { named: plan.nodeName, fallback: safeName(`${name}-${pulumi.getStack()}`) },
    ...Object.fromEntries(images),
    // Node names repeat across zones and stacks, and rules for a shared tag would lock another's slice out.
    tag: { fallback: `tpu-${safeName(name, 40)}-${randomMark().slice(0, 8)}` },
  };
  const defaults = new Defaults(`${name}-defaults`, choices, parent);
  const baseName = defaults.get("nodeName");
  const names = Array.from({ length: slices }, (_, index) =>
    baseName.apply((base) => (index ? `${base}-${index}` : base)),
  );
  const hasFallbacks = plan.candidates.length > 1;
  const needs = plan.candidates.map(({ api, capacity, zone: location }) => {
    return { platform: platformOf(api), slice, slices, capacity, location, externalIps, names };
  });
  const project = args.project ?? plan.imported?.project;
  const gate = requireQuota(parent, name, { needs, areChoices: hasFallbacks, project, options: plan.quota });
  const hold = <T>(value: T) =>
    pulumi.all([gate.hold(value), resolving]).apply(([held]) => held) as pulumi.Output<pulumi.Unwrap<T>>;

  const identityOf = (one: CandidatePlan) =>
    identityFor(args, { ...plan, ...one }, google, defaults.get(imageKey(one.api)));
  const identity = identityOf(plan);
  // A group waits by itself, so on Compute Engine nothing stands in a queue of Google's.
  const queued = !onCompute && plan.queue !== undefined;
  const candidates =
    hasFallbacks || queued ? plan.candidates.map((one) => candidateFor(one, identityOf(one))) : undefined;
  const tag = pulumi
    .all([defaults.get("tag"), baseName])
    .apply(([own, base]) => (own === TAG_BY_NAME ? `tpu-${base}` : own));
  const rules = plan.firewall
    ? declareFirewall(name, parent, identity.network, tag, { ...args, iap: plan.login.iap })
    : [];
  const metadata = metadataFor(args, ssh);
  // Only a V2Vm goes through the provider, and keeps its default labels up to date by itself.
  const isVm = !onCompute && !candidates;
  const labels = isVm ? textOf(args.labels) : withLabels(defaultLabelsOf(parent), textOf(args.labels));
  const needsMetadataKeys = !("enable-oslogin" in metadata);
  const title = `TpuVm "${name}" of stack ${stackName()}`;
  const settings = { labels, metadata, tags: args.tags ?? [] };
  const shared = { ...settings, plan, title, identity, candidates, isVm, tag, rules, needsMetadataKeys, hold };

  const limits = plan.candidates.flatMap(({ booking }) => booking.limitSeconds ?? []);
  const limitSeconds = limits.length > 0 ? Math.min(...limits) : undefined;
  const notices = plan.candidates.flatMap(({ api, capacity, booking }) =>
    capacity === "spot"
      ? VM_SHUTDOWN_SECONDS + (api === "compute" && booking.preemptionNotice ? LONG_NOTICE_SECONDS : 0)
      : [],
  );
  const noticeSeconds = notices.length > 0 ? Math.min(...notices) : undefined;
  const declared = names.map((nodeName, index): DeclaredSlice => {
    const ref = { ...(onCompute && { api }), google, zone, name: nodeName, queued };
    const importId = index === 0 ? importIdFor(args, plan) : undefined;
    const { toOpen, ...node } = declareNode(`${name}-${index}`, parent, { ...shared, ref, importId });
    return { ...node, access: { ...ssh.open(index, node.ref, slice, toOpen), limitSeconds, noticeSeconds } };
  });
  return { slices: declared, rules };
}

function candidateFor(
  { api, zone, queue, booking: { reservation: _, ...booking } }: CandidatePlan,
  identity: GivenIdentity,
) {
  return { ...(api === "compute" && { api }), zone, identity, booking, waits: queue !== undefined };
}

function identityFor(args: TpuVmArgs, plan: VmPlan, google: GoogleInput, vmImage: pulumi.Output<string>) {
  const { slice, capacity, zone, externalIps } = plan;
  const path = (reference: pulumi.Input<string>, project: pulumi.Output<string | undefined>, collection: string) =>
    pulumi.all([reference, project]).apply(([known, owner]) => pathOf(known, owner ?? "", collection));
  const network = path(args.network ?? "default", google.project, "global/networks");
  const networkProject = network.apply((known) => known.split("/")[1]);
  const subnetwork = pulumi
    .all([args.subnetwork, networkProject])
    .apply(([name, owner]) => (name ? pathOf(name, owner ?? "", `regions/${regionOf(zone)}/subnetworks`) : undefined));
  const reservation = plan.queue?.reservation;
  return {
    acceleratorType: slice.acceleratorType,
    topology: slice.topology,
    ...(plan.api === "compute" && { chipsPerHost: slice.chipsPerHost }),
    vmImage,
    capacity,
    reservation:
      plan.api === "compute"
        ? plan.booking.reservation?.path
        : reservation && path(reservation, google.project, `locations/${zone}/reservations`),
    network,
    subnetwork: args.subnetwork ? subnetwork : undefined,
    externalIps,
    serviceAccount: args.serviceAccount,
  };
}

function metadataFor(
  { metadata = {}, startupScript, osLogin }: TpuVmArgs,
  ssh: SshAccess,
): Record<string, pulumi.Input<string>> {
  const keys = [ssh.metadataKey, metadata["ssh-keys"]].filter((lines) => lines !== undefined);
  return {
    ...textOf(metadata),
    ...(keys.length > 0 && { "ssh-keys": pulumi.all(keys).apply((known) => known.join("\n")) }),
    ...(startupScript && { "startup-script": pulumi.output(startupScript).apply((text = "") => unixScript(text)) }),
    ...(osLogin && { "enable-oslogin": "TRUE" }),
  };
}

function importIdFor(args: TpuVmArgs, { imported, zone, nodeName = "" }: VmPlan): string | undefined {
  if (!imported) return undefined;
  const configured = typeof args.project === "string" ? args.project : new pulumi.Config("gcp").get("project");
  const project = imported.project ?? configured ?? withEnvironment({}).project;
  if (project) return slicePath({ project, zone, name: nodeName });
  throw new UserError(
    `import "${args.import}" has no project; write it as "${slicePath({ project: "PROJECT", zone, name: nodeName })}".`,
  );
}
