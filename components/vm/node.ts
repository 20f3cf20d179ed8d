import type { V2Vm } from "@pulumi/gcp/tpu";
import * as pulumi from "@pulumi/pulumi";
import type { Capacity } from "../../catalog/capacity";
import { CLAIM_LABEL } from "../../google/owners";
import type { NodeSettings } from "../../google/slices/backend";
import { describeOwner, LEASE_LABEL } from "../../google/slices/owners";
import { acceleratorOf } from "../../google/slices/tpu-api-bodies";
import { nodeTypeOf } from "../../lifecycle/slices/claim-entry";
import { marksOf } from "../../lifecycle/slices/node-settings";
import { pathOfSlice, type SliceRef } from "../../lifecycle/slices/slice-ref";
import { withLabels } from "../common/google";
import type { SliceRefInput } from "../hosts/access";
import { cloudTpu } from "../common/libraries";
import { orElse } from "../common/outputs";
import { entryAddress } from "../common/entry-claim";
import { hooksFor, whenKnown } from "../common/hooks";
import { Retention } from "../common/retention";
import { unlessKept } from "./auto-release";
import { hidingFirstImport, hidingMetadata } from "./imports";
import { hasEngine } from "../common/sdk";
import { declareGroup } from "./group";
import { explainLongCreate } from "./long-create";
import { billingOptions, guardsOfCreate, type GivenSettings, type NodeRequest } from "./node-request";
import { Claim, QueuedRequest } from "./resources";
import { declareSearch } from "./search";
import type { NodeToOpen } from "./ssh-access";

export interface DeclaredNode {
  readonly node: pulumi.CustomResource;
  /** Where the slice is, and how it is paid for. */
  readonly ref: SliceRefInput;
  readonly capacity: pulumi.Input<Capacity>;
  readonly toOpen: NodeToOpen;
}

/** Declares `<name>-claim` and what bills, `<name>`. */
export function declareNode(name: string, parent: pulumi.Resource, request: NodeRequest): DeclaredNode {
  const { ref, plan, title, metadata, tag, needsMetadataKeys, candidates } = request;
  const tags = [...request.tags, tag];
  const importing = request.importId !== undefined;
  const onCompute = ref.api === "compute";
  // Only a V2Vm keeps its own labels and tags up to date. For any other slice `Ready` does.
  const patched = ref.queued || onCompute || candidates ? { labels: request.labels, metadata, tags } : { metadata };
  const given = pulumi.unsecret(pulumi.output(patched).apply((known) => marksOf(known as NodeSettings)));
  const address = entryAddress(name, nodeTypeOf(ref), parent);
  // The claim comes after the quota gate, which it asks about a slice that must be made again.
  const held = { ...ref, name: request.hold(ref.name) };
  const asked = { identity: request.identity, importing, needsMetadataKeys, tag, title, address, given };
  const forPolicies = { labels: request.labels, startupScript: metadata["startup-script"] };
  const claim = new Claim(
    name,
    {
      ...held,
      ...asked,
      candidates,
      releases: plan.autoRelease && true,
      afterSeconds: plan.autoRelease?.afterSeconds,
      ...((onCompute || candidates) && { forPolicies }),
    },
    parent,
    onCompute ? undefined : hidingMetadata(ref, plan.login.bootSeconds),
  );
  const subnetwork = pulumi.output(orElse(request.identity.subnetwork, claim.subnetwork));
  const identity = plan.hasNetwork ? { ...request.identity, subnetwork } : request.identity;
  claim.notes.apply((notes) => notes?.forEach((note) => void pulumi.log.warn(note, parent)));
  const label = claim.label.apply((label) => label ?? "");
  const lease = claim.lease.apply((lease) => lease ?? 0);
  const labels = withLabels(request.labels, { [CLAIM_LABEL]: label, [LEASE_LABEL]: lease.apply(String) });
  const settings = { description: describeOwner(title, plan.description), labels, metadata, tags };

  const searched = candidates && declareSearch(name, parent, request, settings, claim);
  const declare = ref.queued ? declareQueued : onCompute ? declareGroup : declareVm;
  const node = searched?.node ?? declare(name, parent, { ...request, identity }, settings, claim);
  const found = searched?.ref ?? ref;
  const path = pulumi.output(found).apply((known) => pathOfSlice(known as SliceRef));

  const after = new Retention(name, parent, node, {
    subject: pulumi.interpolate`The slice "${found.name}"`,
    path,
    node: { ...found, label, tag, rules: request.rules.map(({ id }) => id) },
  });
  const { description: _description, ...forEachHost } = settings;
  const toOpen = {
    // A search that takes over a living slice knows its path in a preview, but not its own id.
    source: searched ? path : node.id,
    settings: onCompute || searched ? forEachHost : ref.queued ? settings : patched,
    given: claim.given.apply((marks) => marks ?? []),
    waitSeconds: plan.queue?.waitSeconds,
    expireSeconds: onCompute ? plan.queue?.expireSeconds : undefined,
    autoRelease: plan.autoRelease && unlessKept(title, plan.autoRelease, after.isKept),
    borrowed: false,
    after,
  };
  return { node, ref: found, capacity: searched?.capacity ?? plan.capacity, toOpen };
}

function declareQueued(
  name: string,
  parent: pulumi.Resource,
  { ref, plan, identity, tag, rules, importId, hold }: NodeRequest,
  settings: GivenSettings,
  claim: Claim,
): QueuedRequest {
  const { maxRunSeconds, limitSeconds, reservationMode, machine } = plan.booking;
  const booking = { expireSeconds: plan.wait.expireSeconds, maxRunSeconds, limitSeconds, reservationMode, machine };
  const marks = {
    claim: claim.label.apply((label) => label ?? ""),
    lease: claim.lease.apply((lease) => lease ?? 0),
    tag,
  };
  const props = { ...ref, name: hold(ref.name), identity, settings, ...marks, importing: importId !== undefined };
  return new QueuedRequest(name, { ...props, ...booking }, { parent, dependsOn: [...rules] });
}

function declareVm(
  name: string,
  parent: pulumi.Resource,
  request: NodeRequest,
  settings: GivenSettings,
  claim: Claim,
): V2Vm {
  const { ref, plan, identity } = request;
  const guards = guardsOfCreate(request, claim, parent);
  let endNotice = () => {};
  const hooks = hooksFor(name, {
    async beforeCreate() {
      await guards.beforeCreate();
      endNotice = explainLongCreate((await whenKnown(ref)) as SliceRef, plan.login.bootSeconds, parent);
    },
    afterCreate: async () => endNotice(),
    onError: (error) => (endNotice(), guards.onError(error)),
  });
  const { scopes, secureBoot, canIpForward, cidrBlock } = plan.booking.machine ?? {};
  const args = {
    name: request.hold(ref.name),
    project: ref.google.project as pulumi.Output<string>,
    zone: ref.zone,
    ...acceleratorOf(plan.slice),
    runtimeVersion: identity.vmImage,
    networkConfig: {
      network: identity.network,
      subnetwork: identity.subnetwork as pulumi.Output<string> | undefined,
      enableExternalIps: plan.externalIps,
      canIpForward,
    },
    cidrBlock,
    shieldedInstanceConfig: secureBoot ? { enableSecureBoot: true } : undefined,
    schedulingConfig: plan.capacity === "on-demand" ? undefined : { [plan.capacity]: true },
    serviceAccount:
      identity.serviceAccount === undefined && !scopes
        ? undefined
        : { email: identity.serviceAccount, scopes: scopes && [...scopes] },
    ...settings,
    tags: [...settings.tags],
  };
  return new (cloudTpu().V2Vm)(name, args, {
    ...billingOptions(request, claim),
    // Only whole properties are ignored: for a path inside one, the engine carries the old value into a replacement.
    ignoreChanges: [
      // The provider would send the whole map, and so undo `gcloud ssh` and bring back withdrawn keys. `Ready` patches it.
      "metadata",
      // A `SliceMount` attaches these.
      "dataDisks",
      // These may hold fields that no argument sets. The claim sees to the edits that matter.
      ...["networkConfig", "networkConfigs", "schedulingConfig", "shieldedInstanceConfig"],
      // An edit of the scopes or of the block would replace the node. The claim sees to the account.
      ...["serviceAccount", "cidrBlock"],
    ],
    customTimeouts: { create: `${plan.login.bootSeconds}s` },
    hooks,
    // The claim has the same transform for a node that it takes in.
    transforms:
      request.importId && hasEngine()
        ? [hidingFirstImport(ref, plan.login.bootSeconds, entryAddress(name, nodeTypeOf(ref), parent))]
        : [],
  });
}
