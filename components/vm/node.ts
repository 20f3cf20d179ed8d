// One slice: its claim, the resource that bills, and what stands behind that.
import * as pulumi from "@pulumi/pulumi";
import type { Capacity } from "../../catalog/capacity";
import { CLAIM_LABEL } from "../../google/owners";
import type { NodeSettings } from "../../google/slices/backend";
import { describeOwner, LEASE_LABEL } from "../../google/slices/owners";
import { nodeTypeOf } from "../../lifecycle/slices/claim-entry";
import { marksOf } from "../../lifecycle/slices/node-settings";
import { pathOfSlice, type SliceRef } from "../../lifecycle/slices/slice-ref";
import { entryAddress } from "../common/entry-claim";
import { withLabels } from "../common/google";
import { orElse } from "../common/outputs";
import { Retention } from "../common/retention";
import { tell } from "../common/tell";
import type { SliceRefInput } from "../hosts/access";
import { unlessKept } from "./auto-release";
import { declareGroup } from "./group";
import { hidingMetadata } from "./imports";
import type { NodeRequest } from "./node-request";
import { declareSearch } from "./search";
import { Claim } from "./slice-parts";
import type { NodeToOpen } from "./ssh-access";
import { declareVm } from "./v2-vm";

export interface DeclaredNode {
  readonly node: pulumi.CustomResource;
  /** Where the slice is, and how it is paid for. */
  readonly ref: SliceRefInput;
  readonly capacity: pulumi.Input<Capacity>;
  readonly toOpen: NodeToOpen;
}

/** Declares `<name>-claim` and what bills, `<name>`. */
export function declareNode(name: string, parent: pulumi.Resource, request: NodeRequest): DeclaredNode {
  const { ref, plan, title, metadata, tag, needsMetadataKeys, candidates, isVm } = request;
  const tags = [...request.tags, tag];
  const importing = request.importId !== undefined;
  const onCompute = ref.api === "compute";
  const patched = isVm ? { metadata } : { labels: request.labels, metadata, tags };
  const given = pulumi.unsecret(pulumi.output(patched).apply((known) => marksOf(known as NodeSettings)));
  const address = entryAddress(name, nodeTypeOf(ref), parent);
  // The claim comes after the quota gate, which it asks about a slice that must be made again.
  const asked = { ...ref, name: request.hold(ref.name), identity: request.identity, candidates, importing };
  const limits = { releases: plan.autoRelease && true, afterSeconds: plan.autoRelease?.afterSeconds };
  const forPolicies = { labels: request.labels, startupScript: metadata["startup-script"] };
  const inputs = { ...asked, ...limits, needsMetadataKeys, tag, title, address, given, ...(!isVm && { forPolicies }) };
  const claim = new Claim(name, inputs, parent, onCompute ? undefined : hidingMetadata(ref, plan.login.bootSeconds));
  const subnetwork = pulumi.output(orElse(request.identity.subnetwork, claim.subnetwork));
  const identity = plan.hasNetwork ? { ...request.identity, subnetwork } : request.identity;
  claim.notes.apply((notes) => notes?.forEach((note) => void tell.warn(note, parent)));
  const { label, lease } = claim.terms;
  const labels = withLabels(request.labels, { [CLAIM_LABEL]: label, [LEASE_LABEL]: lease.apply(String) });
  const settings = { description: describeOwner(title, plan.description), labels, metadata, tags };

  const searched = candidates && declareSearch(name, parent, { ...request, settings, claim });
  const declare = onCompute ? declareGroup : declareVm;
  const node = searched?.node ?? declare(name, parent, { ...request, identity, settings, claim });
  const found = searched?.ref ?? ref;
  const pathOf = (ref: SliceRefInput) => pulumi.output(ref).apply((known) => pathOfSlice(known as SliceRef));

  const after = new Retention(name, parent, node, {
    subject: pulumi.interpolate`The slice "${found.name}"`,
    path: pathOf(found),
    node: { ...found, label, tag, rules: request.rules.map(({ id }) => id) },
  });
  const { description: _description, ...forEachHost } = settings;
  const toOpen = {
    // A search that takes over a living slice knows its path in a preview, but not its own id.
    source: searched ? pathOf(searched.winner) : node.id,
    // A group's hosts have no description.
    settings: isVm ? patched : plan.candidates.some(({ api }) => api === "compute") ? forEachHost : settings,
    given: claim.given.apply((marks) => marks ?? []),
    waitSeconds: plan.queue?.waitSeconds,
    expireSeconds: onCompute ? plan.queue?.expireSeconds : undefined,
    autoRelease: plan.autoRelease && unlessKept(title, plan.autoRelease, after.isKept),
    stack: plan.autoRelease && address.stack,
    borrowed: false,
    after,
  };
  return { node, ref: found, capacity: searched?.capacity ?? plan.capacity, toOpen };
}
