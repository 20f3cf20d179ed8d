// A slice on Compute Engine: a template, for several hosts a workload policy, and the managed group that bills.
import type { InstanceGroupManager } from "@pulumi/gcp/compute/instanceGroupManager";
import * as pulumi from "@pulumi/pulumi";
import { imagePath } from "../../catalog/compute";
import { regionOf } from "../../catalog/zones";
import { describePart } from "../../google/slices/compute";
import type { MachineRequest } from "../../google/slices/backend";
import { groupBody, propertiesOf, workloadPolicyOf } from "../../google/slices/compute-bodies";
import { backendOf, type SliceRef } from "../../lifecycle/slices/slice-ref";
import { groups, resourcePolicies, templates } from "../common/libraries";
import { orElse } from "../common/outputs";
import { safeName } from "../common/names";
import { hooksFor, whenKnown } from "../common/hooks";
import { billingOptions, guardsOfCreate, metadataAtFirstBoot, type ClaimedRequest } from "./node-request";

export function declareGroup(name: string, parent: pulumi.Resource, request: ClaimedRequest): InstanceGroupManager {
  const { ref, plan, settings, claim } = request;
  const project = ref.google.project as pulumi.Output<string>;
  const { label, lease } = claim.terms;
  // Neither part can be edited, nor deleted while a group uses it. So each lease gets new ones and ignores all later
  // edits. The engine retains the old ones, and it is we that delete them, also those that a killed deploy never saved.
  const part = (args: object) => ({
    parent,
    ignoreChanges: Object.keys(args),
    replacementTrigger: lease,
    retainOnDelete: true,
    protect: false,
  });
  const own = { project, region: regionOf(ref.zone), description: label.apply(describePart) };
  const atFirstBoot = { ...settings, metadata: metadataAtFirstBoot(request) };
  const templateArgs = { ...own, ...machinesOf({ ...request, settings: atFirstBoot }) };
  const template = new (templates().InstanceTemplate)(
    safeName(`${name}-template`, 55),
    templateArgs,
    part(templateArgs),
  );
  const policyArgs = { ...own, workloadPolicy: workloadPolicyOf(plan.slice) };
  const policy =
    plan.slice.hosts > 1
      ? new (resourcePolicies().ResourcePolicy)(safeName(`${name}-policy`, 55), policyArgs, part(policyArgs))
      : undefined;

  const { beforeCreate, onError } = guardsOfCreate(request, parent);
  const afterCreate = async () => {
    const known = await whenKnown({ ref, label, keep: [template.name, policy?.name ?? ""] });
    // Spare parts cost nothing, so a failure here is left for the claim's delete.
    await backendOf(known.ref as SliceRef)
      .deleteSpareParts(known, known.keep)
      .catch(() => undefined);
  };
  const { targetSizePolicy, ...body } = groupBody(
    plan.slice,
    settings.description,
    template.selfLink,
    policy?.selfLink,
  );
  const fixed = { ...body, targetSizePolicies: targetSizePolicy && [targetSizePolicy] };
  const nodeName = request.hold(ref.name);
  return new (groups().InstanceGroupManager)(
    name,
    { name: nodeName, baseInstanceName: nodeName, project, zone: ref.zone, ...fixed },
    {
      ...billingOptions(request),
      // The provider would patch these, which a slice's group refuses. The claim sees to the edits that matter.
      ignoreChanges: Object.keys(fixed),
      hooks: hooksFor(name, { beforeCreate, afterCreate, onError }),
    },
  );
}

/** A template's properties, with the few fields that the provider spells in its own way. */
function machinesOf({ plan, identity, settings }: ClaimedRequest) {
  const asked = { ...identity, serviceAccount: orElse(identity.serviceAccount, "default") };
  const request = { ...plan.booking, identity: asked, settings } as unknown as MachineRequest;
  const sourceImage = identity.vmImage.apply(imagePath) as unknown as string;
  const { serviceAccounts, reservationAffinity, ...properties } = propertiesOf(plan.slice, request, sourceImage);
  const { consumeReservationType: type, key, values } = reservationAffinity;
  return {
    ...properties,
    disks: properties.disks.map(({ initializeParams, ...disk }) => ({ ...disk, ...initializeParams })),
    networkInterfaces: properties.networkInterfaces.map((one) => ({
      ...one,
      accessConfigs: one.accessConfigs.map(() => ({})),
    })),
    serviceAccount: serviceAccounts.map(({ email, scopes }) => ({ email, scopes: [...scopes] }))[0],
    reservationAffinity: { type, ...(key && { specificReservation: { key, values: values as string[] } }) },
    // The provider would replace a template with an empty label in every deploy. `Ready` gives the hosts those too.
    labels: pulumi
      .output(settings.labels)
      .apply((all) => Object.fromEntries(Object.entries(all).filter(([, value]) => value))),
    tags: [...settings.tags],
    metadata: Object.fromEntries(properties.metadata.items.map(({ key, value }) => [key, value])),
  };
}
