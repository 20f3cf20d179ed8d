// From Compute Engine's managed groups and instances to a `SliceStatus`.
import type { Capacity } from "../../catalog/capacity";
import { digest } from "../../catalog/digest";
import { Failure } from "../../catalog/faults/failure";
import { googleFault } from "../../catalog/faults/google";
import { sliceOfMachine } from "../../catalog/hardware";
import type { Host } from "../../remote/request";
import { pathIn, textsIn } from "../operations";
import type { DataDisk, Identity, NodeSettings, Phase, SliceStatus } from "./backend";
import type { Found, Instance, Machine } from "./compute-types";
import { obstacleIn } from "./obstacles";

/** The statuses of a machine that is off, or on its way there. */
const OFF = ["PENDING_STOP", "STOPPING", "DEPROVISIONING", "STOPPED", "SUSPENDING", "SUSPENDED", "TERMINATED"];
const COMING = ["PROVISIONING", "STAGING"];
/** The states of a slice whose hosts are joined. Whether a degraded one works is for the proof to decide. */
const ACTIVE = ["ACTIVE", "ACTIVE_DEGRADED"];

const lastOf = (link: string) => link.slice(link.lastIndexOf("/") + 1);

export function metadataOf({ metadata }: Machine): Record<string, string> {
  return Object.fromEntries((metadata?.items ?? []).map(({ key, value = "" }) => [key, value]));
}

export function settingsOf(machine: Machine): NodeSettings {
  return { labels: machine.labels, metadata: metadataOf(machine), tags: machine.tags?.items };
}

export function disksOf({ disks = [] }: Machine): DataDisk[] {
  return disks.flatMap(({ boot, source, mode }) =>
    source && !boot ? [{ path: pathIn(source), readOnly: mode === "READ_ONLY" }] : [],
  );
}

export function statusOf(name: string, found: Found): SliceStatus {
  const { group, template } = found;
  const instances = inWorkerOrder(found.instances);
  const [first] = instances ?? found.instances;
  const spec = template ?? first;
  const identity = spec && identityOf(spec, found);
  const [ofFirst = [], ...ofOthers] = found.instances.map(disksOf);
  const condition = conditionOf(`The slice "${name}"`, found, identity?.capacity, instances !== undefined);
  const isOn = found.instances.some(({ status }) => status === "RUNNING");
  return {
    ...condition,
    identity,
    queued: false,
    id: group?.id ?? first?.id,
    since: condition.phase === "queued" ? (group ?? first)?.creationTimestamp : startOf(found.instances),
    until: isOn
      ? undefined
      : found.instances
          .flatMap(({ lastStopTimestamp = [] }) => lastStopTimestamp)
          .sort()
          .at(-1),
    limitSeconds: limitOf(spec),
    obstacle: obstacleIn(group?.status?.bulkInstanceOperation?.lastProgressCheck?.error),
    stillBills: condition.death && isOn,
    // A template cannot be edited, so once there are hosts it is they that say whose the slice is.
    settings: { description: group?.description, ...(spec && settingsOf(first ?? spec)) },
    boots:
      instances && digest(instances.map((instance) => [instance.id, instance.lastStartTimestamp, hostOf(instance)])),
    hostSettings: found.instances.map(settingsOf),
    hosts: (instances ?? []).map(hostOf),
    disks: ofFirst.filter(({ path }) => ofOthers.every((disks) => disks.some((other) => other.path === path))),
  };
}

const limitOf = (machine?: Machine) => Number(machine?.scheduling?.maxRunDuration?.seconds) || undefined;

/** When the first of them began to run. An instance is created as it starts to wait, and a repair starts it anew. */
function startOf(instances: readonly Instance[]): string | undefined {
  const starts = instances.flatMap((instance) => {
    const end = Date.parse(instance.resourceStatus?.scheduling?.terminationTimestamp ?? "");
    return end - (limitOf(instance) ?? NaN) * 1000 || Date.parse(instance.lastStartTimestamp ?? "") || [];
  });
  return starts.length > 0 ? new Date(Math.min(...starts)).toISOString() : undefined;
}

/** Their names are random, and say nothing of their order. Undefined until Google has told each its number. */
function inWorkerOrder(instances: readonly Instance[]): Instance[] | undefined {
  if (instances.length === 1) return [...instances];
  const numbered = instances.map((instance) => {
    const { "agent-worker-number": number, "worker-network-endpoints": names = "" } = metadataOf(instance);
    return { instance, worker: Number(number ?? names.split(",").indexOf(instance.name)) };
  });
  numbered.sort((a, b) => a.worker - b.worker);
  return numbered.every(({ worker }, at) => worker === at) ? numbered.map(({ instance }) => instance) : undefined;
}

type Condition = Pick<SliceStatus, "phase" | "state" | "death" | "isProvisioning">;

function conditionOf(subject: string, { group, instances }: Found, capacity?: Capacity, isOrdered = false): Condition {
  const [joined] = group?.status?.appliedAcceleratorTopologies ?? [];
  const odd = instances.find(({ status }) => status !== "RUNNING")?.status;
  const state = joined?.state ?? odd ?? (instances.length > 0 ? "RUNNING" : group ? "PENDING" : "");
  const dead = (phase: Phase, what: string): Condition => ({
    phase,
    state,
    death: new Failure(googleFault(phase === "preempted" ? "preemption" : "gone", `${subject} ${what}.`)),
  });
  const isOff = instances.some(({ status }) => OFF.includes(status));

  if (!group && instances.length === 0) return dead("gone", "is gone");
  if (group?.currentActions?.deleting || group?.targetSize === 0) return dead("gone", "has been taken down");
  // A group that is still creating tries again after a create has failed, so a host that is off has never run.
  if (group?.currentActions?.creating && joined?.state !== "FAILED") {
    if (instances.some(({ status }) => status === "RUNNING")) return { phase: "booting", state };
    return { phase: "queued", state, isProvisioning: instances.some(({ status }) => COMING.includes(status)) };
  }
  if (capacity === "spot" && isOff) return dead("preempted", `is ${state}, as Google has preempted it`);
  if (joined?.state === "FAILED") {
    const why = textsIn(joined.stateDetails?.error)[0] ?? "a host or a link between hosts was lost";
    return dead("gone", `is FAILED (${why}), which never heals`);
  }
  if (instances.length === 0 && (group?.status?.isStable || ACTIVE.includes(state)))
    return dead("gone", "has no machines left: its run has ended, or they were deleted");
  if (instances.every(({ status }) => status === "PENDING")) return { phase: "queued", state };
  if (isOff && !group) return { phase: "stopped", state };
  if (isOff && !joined) return dead("gone", `is ${state}, and a TPU in a group cannot be started again`);
  const isWhole = instances.length === (group?.targetSize ?? 1) && isOrdered && !odd;
  return { phase: isWhole && ACTIVE.includes(joined?.state ?? "ACTIVE") ? "ready" : "booting", state };
}

function identityOf(spec: Machine, { group, topology: asked }: Found): Identity {
  const topology = group?.status?.appliedAcceleratorTopologies?.[0]?.acceleratorTopology ?? asked;
  // A group with no workload policy is not one slice, whatever its size.
  const hosts = group?.resourcePolicies?.workloadPolicy ? group.targetSize : 1;
  const slice = sliceOfMachine(lastOf(spec.machineType), topology ?? hosts);
  const [nic] = spec.networkInterfaces ?? [];
  return {
    acceleratorType: slice?.acceleratorType ?? lastOf(spec.machineType),
    topology: slice?.topology,
    chipsPerHost: slice?.chipsPerHost,
    vmImage: spec.disks?.find(({ boot }) => boot)?.initializeParams?.sourceImage ?? "",
    capacity: capacityOf(spec),
    reservation: spec.reservationAffinity?.values?.[0],
    network: nic?.network && pathIn(nic.network),
    subnetwork: nic?.subnetwork && pathIn(nic.subnetwork),
    externalIps: Boolean(nic?.accessConfigs?.length),
    serviceAccount: spec.serviceAccounts?.[0]?.email,
  };
}

export function capacityOf({ scheduling, reservationAffinity }: Machine): Capacity {
  if (scheduling?.provisioningModel === "FLEX_START") return "flex-start";
  if (scheduling?.provisioningModel === "SPOT" || scheduling?.preemptible) return "spot";
  return reservationAffinity?.consumeReservationType === "SPECIFIC_RESERVATION" ? "reserved" : "on-demand";
}

function hostOf({ name, networkInterfaces: [nic] = [] }: Instance): Host {
  const externalAddress = nic?.accessConfigs?.[0]?.natIP;
  return { address: nic?.networkIP ?? "", ...(externalAddress && { externalAddress }), instance: name };
}
