// From what is asked for to Compute Engine's messages. Source: Google's pages compute/docs/tpus/{create-multi-host-mig,tpus-and-migs}.
// The inputs of Google's provider are made from these too, so values that may then be outputs are only passed on.
import type { Capacity } from "../../catalog/capacity";
import { ON_COMPUTE, ONE_THREAD_MACHINES } from "../../catalog/compute";
import { LONG_NOTICE_SECONDS } from "../../catalog/notice";
import type { Slice } from "../../catalog/shapes";
import type { Booking, MachineRequest } from "./backend";

export const GUEST_ATTRIBUTES = "enable-guest-attributes";
const RESERVATION_KEY = "compute.googleapis.com/reservation-name";
/** Unlike a node of the Cloud TPU API, an instance has no account and no scope unless it names them. */
const ALL_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"];
/** Google would make a lost host again by itself, unproven and with nothing installed. */
const NO_REPAIR = { defaultActionOnFailure: "DO_NOTHING" };

function schedulingOf(capacity: Capacity, booking: Booking) {
  const { maxRunSeconds, limitSeconds, reservationMode, preemptionNotice } = booking;
  const endsAfter = (seconds: number) => ({ instanceTerminationAction: "DELETE", maxRunDuration: { seconds } });
  const standard = { provisioningModel: "STANDARD", ...(limitSeconds && endsAfter(limitSeconds)) };
  const models = {
    "on-demand": standard,
    spot: {
      provisioningModel: "SPOT",
      preemptible: true,
      automaticRestart: false,
      instanceTerminationAction: "STOP",
      ...(preemptionNotice && { preemptionNoticeDuration: { seconds: LONG_NOTICE_SECONDS } }),
    },
    "flex-start": { provisioningModel: "FLEX_START", ...endsAfter(limitSeconds ?? maxRunSeconds) },
    // Google's page compute/docs/instances/provisioning-models has this for long reservations too.
    reserved:
      reservationMode === "standard"
        ? standard
        : { provisioningModel: "RESERVATION_BOUND", instanceTerminationAction: "DELETE" },
  };
  return { onHostMaintenance: "TERMINATE", automaticRestart: true, ...models[capacity] };
}

/** `Ready` gives each host its keys. In a template, a key that was withdrawn would come back with a repaired host. */
function metadataAtBoot({ "ssh-keys": _keys, ...metadata }: Readonly<Record<string, string>>) {
  return { [GUEST_ATTRIBUTES]: "TRUE", ...metadata };
}

export function workloadPolicyOf({ topology }: Slice) {
  return { type: "HIGH_THROUGHPUT", acceleratorTopology: topology };
}

/** A template's `properties`. A field that is not set is there as undefined, so that the provider ignores its removal. */
export function propertiesOf(slice: Slice, request: MachineRequest, sourceImage: string) {
  const { identity, settings, bootDiskSizeGb, machine = {} } = request;
  const { network, subnetwork, externalIps, serviceAccount = "default", reservation } = identity;
  const diskType = ON_COMPUTE[slice.generation]?.bootDiskType;
  const metadata = Object.entries(metadataAtBoot(settings.metadata ?? {})).sort(([a], [b]) => (a < b ? -1 : 1));
  const { machineType = "" } = slice;
  return {
    machineType,
    advancedMachineFeatures: ONE_THREAD_MACHINES.includes(machineType) ? { threadsPerCore: 1 } : undefined,
    disks: [{ boot: true, autoDelete: true, initializeParams: { sourceImage, diskType, diskSizeGb: bootDiskSizeGb } }],
    networkInterfaces: [
      { network, subnetwork, nicType: "GVNIC", accessConfigs: externalIps ? [{ type: "ONE_TO_ONE_NAT" }] : [] },
    ],
    serviceAccounts: [{ email: serviceAccount, scopes: machine.scopes ?? ALL_SCOPES }],
    shieldedInstanceConfig: machine.secureBoot ? { enableSecureBoot: true } : undefined,
    canIpForward: machine.canIpForward,
    scheduling: schedulingOf(identity.capacity, request),
    reservationAffinity: reservation
      ? { consumeReservationType: "SPECIFIC_RESERVATION", key: RESERVATION_KEY, values: [reservation] }
      : { consumeReservationType: "NO_RESERVATION" },
    labels: settings.labels,
    tags: { items: settings.tags },
    metadata: { items: metadata.map(([key, value]) => ({ key, value })) },
  };
}

/** All of a group but its names. A slice of one host has no policy. */
export function groupBody<Link>(
  slice: Slice,
  description: string | undefined,
  instanceTemplate: Link,
  workloadPolicy?: Link,
) {
  return {
    description,
    targetSize: slice.hosts,
    versions: [{ instanceTemplate }],
    instanceLifecyclePolicy: NO_REPAIR,
    targetSizePolicy: workloadPolicy && { mode: "BULK" },
    resourcePolicies: workloadPolicy && { workloadPolicy },
  };
}
