// A slice on Compute Engine: a template, for several hosts a workload policy, and the managed group that bills.
import type { InstanceGroupManager } from "@pulumi/gcp/compute/instanceGroupManager";
import * as pulumi from "@pulumi/pulumi";
import { imagePath, ON_COMPUTE } from "../../catalog/compute";
import { regionOf } from "../../catalog/zones";
import { describePart } from "../../google/slices/compute";
import {
  ALL_SCOPES,
  metadataAtBoot,
  NO_REPAIR,
  RESERVATION_KEY,
  schedulingOf,
  workloadPolicyOf,
} from "../../google/slices/compute-bodies";
import { backendOf, type SliceRef } from "../../lifecycle/slices/slice-ref";
import { groups, resourcePolicies, templates } from "../common/libraries";
import { orElse } from "../common/outputs";
import { safeName } from "../common/names";
import { hooksFor, whenKnown } from "../common/hooks";
import { billingOptions, guardsOfCreate, type GivenSettings, type NodeRequest } from "./node-request";
import type { Claim } from "./resources";

export function declareGroup(
  name: string,
  parent: pulumi.Resource,
  request: NodeRequest,
  settings: GivenSettings,
  claim: Claim,
): InstanceGroupManager {
  const { ref, plan } = request;
  const project = ref.google.project as pulumi.Output<string>;
  const lease = claim.lease.apply((lease) => lease ?? 0);
  const label = claim.label.apply((label) => label ?? "");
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
  const templateArgs = { ...own, ...machinesOf(request, settings) };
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

  const { beforeCreate, onError } = guardsOfCreate(request, claim, parent);
  const afterCreate = async () => {
    const known = await whenKnown({ ref, label, keep: [template.name, policy?.name ?? ""] });
    // They cost nothing, and the claim's delete tries again.
    await backendOf(known.ref as SliceRef)
      .deleteSpareParts(known, known.keep)
      .catch(() => undefined);
  };
  const fixed = {
    description: settings.description,
    targetSize: plan.slice.hosts,
    versions: [{ instanceTemplate: template.selfLink }],
    targetSizePolicies: policy && [{ mode: "BULK" }],
    resourcePolicies: policy && { workloadPolicy: policy.selfLink },
    instanceLifecyclePolicy: NO_REPAIR,
  };
  const nodeName = request.hold(ref.name);
  return new (groups().InstanceGroupManager)(
    name,
    { name: nodeName, baseInstanceName: nodeName, project, zone: ref.zone, ...fixed },
    {
      ...billingOptions(request, claim),
      // The provider would patch these, which a slice's group refuses. The claim sees to the edits that matter.
      ignoreChanges: Object.keys(fixed),
      hooks: hooksFor(name, { beforeCreate, afterCreate, onError }),
    },
  );
}

/** The provider's form of what `propertiesOf` sends. */
function machinesOf({ plan, identity }: NodeRequest, { labels, metadata, tags }: GivenSettings) {
  const { slice, externalIps, capacity, booking } = plan;
  const { reservation, bootDiskSizeGb } = booking;
  const { scopes = ALL_SCOPES, secureBoot, canIpForward } = booking.machine ?? {};
  const sourceImage = identity.vmImage.apply(imagePath);
  const diskType = ON_COMPUTE[slice.generation]?.bootDiskType;
  const subnetwork = identity.subnetwork as pulumi.Output<string> | undefined;
  return {
    machineType: slice.machineType ?? "",
    disks: [{ boot: true, autoDelete: true, sourceImage, diskType, diskSizeGb: bootDiskSizeGb }],
    networkInterfaces: [
      { network: identity.network, subnetwork, nicType: "GVNIC", accessConfigs: externalIps ? [{}] : [] },
    ],
    serviceAccount: { email: orElse(identity.serviceAccount, "default"), scopes: [...scopes] },
    shieldedInstanceConfig: secureBoot ? { enableSecureBoot: true } : undefined,
    canIpForward,
    scheduling: schedulingOf(capacity, booking),
    reservationAffinity: reservation
      ? { type: "SPECIFIC_RESERVATION", specificReservation: { key: RESERVATION_KEY, values: [reservation.path] } }
      : { type: "NO_RESERVATION" },
    // The provider would replace a template with an empty label in every deploy. `Ready` gives the hosts those too.
    labels: pulumi.output(labels).apply((all) => Object.fromEntries(Object.entries(all).filter(([, value]) => value))),
    tags: [...tags],
    metadata: metadataAtBoot(metadata),
  };
}
