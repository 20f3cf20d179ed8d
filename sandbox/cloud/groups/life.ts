// A group's life. Sources: Google's pages compute/docs/tpus/{tpus-and-migs,failure-recovery}, about-bulk-mode and
// instances/instance-lifecycle, and the cluster autoscaler's words for Compute Engine's errors.
import { randomInt } from "node:crypto";
import { fleetOf } from "../../hosts/fleet";
import type { Cloud } from "../cloud";
import type { Json } from "../http";
import { instanceDraws, shortage } from "../quota/usage";
import { STEP_MS } from "../tpu/life";
import { shapeOf } from "./admission";
import { boot, giveAddresses, hostIdOf, instancesOf, newInstances, pathOf } from "./instances";

/** For each phase, the state of the slice and the status of its machines. */
const PHASES = {
  waiting: ["ACTIVATING", "PENDING"],
  staging: ["ACTIVATING", "STAGING"],
  failing: ["ACTIVATING", "STOPPING"],
  joining: ["ACTIVATING", "RUNNING"],
  active: ["ACTIVE", "RUNNING"],
  repairing: ["REACTIVATING", "REPAIRING"],
  restarting: ["ACTIVE", "RUNNING"],
  preempted: ["FAILED", "TERMINATED"],
  broken: ["FAILED", "RUNNING"],
  deleting: ["DEACTIVATING", "STOPPING"],
} as const;

interface Life {
  phase: keyof typeof PHASES;
  due: number;
  /** The full names of its machines, by worker. They are random, so their order is not that of the names. */
  readonly members: readonly string[];
  /** Why it is still waiting, in Google's order. */
  errors?: readonly Obstacle[];
}

interface Obstacle {
  readonly code: string;
  readonly message: string;
}

/** In these phases the group has yet to make its machines, which have never run. */
export const CREATING = ["waiting", "staging", "failing"];

const WAITING = {
  code: "ZONE_RESOURCE_POOL_EXHAUSTED",
  message: "Waiting for resources. Currently there are not enough resources available to fulfill the request.",
};
const stockOutIn = (zone: string) => ({
  code: "ZONE_RESOURCE_POOL_EXHAUSTED",
  message: `The zone '${zone}' does not have enough resources available to fulfill the request.`,
});
/** By the value of the fault `bad-group`. */
const REFUSALS: Readonly<Record<string, Obstacle>> = {
  reservation: { code: "CONDITION_NOT_MET", message: "Specified reservations [big] do not exist." },
  permission: { code: "PERMISSIONS_ERROR", message: "Required 'compute.images.useReadOnly' permission for the image" },
  policy: {
    code: "CONDITION_NOT_MET",
    message: "Constraint constraints/compute.vmExternalIpAccess violated for project 123456789.",
  },
};

export const lifeOf = (cloud: Cloud, group: Json) => cloud.table<Life>("_groups")[pathOf(group)] as Life;

export function create(cloud: Cloud, group: Json): void {
  const prefix = pathOf(group).replace(/instanceGroupManagers\/.*/, `instances/${group.baseInstanceName}`);
  const members = new Set<string>();
  while (members.size < group.targetSize) members.add(`${prefix}-${randomInt(36 ** 3, 36 ** 4).toString(36)}`);
  cloud.table("instanceGroupManagers")[pathOf(group)] = group;
  const due = Date.now() + Number(cloud.fault("slow-grant")?.value ?? STEP_MS / 1000) * 1000;
  cloud.table<Life>("_groups")[pathOf(group)] = { phase: "waiting", due, members: [...members], errors: [WAITING] };
  for (const instance of newInstances(cloud, group)) cloud.table("instances")[pathOf(instance)] = instance;
}

export function enter(cloud: Cloud, group: Json, phase: Life["phase"], seconds = STEP_MS / 1000): void {
  Object.assign(lifeOf(cloud, group), { phase, due: Date.now() + seconds * 1000 });
  if (!CREATING.includes(phase)) delete lifeOf(cloud, group).errors;
  const [instances, [, status]] = [instancesOf(cloud, group), PHASES[phase]];
  for (const instance of instances) {
    if (status === "TERMINATED") instance.lastStopTimestamp = new Date().toISOString();
    instance.status = status;
  }
  cloud.charge(pathOf(group), status === "RUNNING" ? instances.length * shapeOf(cloud, group).chipsPerHost : 0);
}

/** The group as the API shows it. One of a single host has no policy, and so no word on its topology or its wait. */
export function shown(cloud: Cloud, group: Json): Json {
  const { phase, errors } = lifeOf(cloud, group);
  const action = CREATING.includes(phase) ? "creating" : phase === "deleting" ? "deleting" : "none";
  const slice = group.resourcePolicies?.workloadPolicy && {
    appliedAcceleratorTopologies: CREATING.includes(phase)
      ? undefined
      : [{ state: PHASES[phase][0], acceleratorTopology: shapeOf(cloud, group).topology }],
    bulkInstanceOperation: {
      inProgress: CREATING.includes(phase),
      lastProgressCheck: errors && { error: { errors } },
    },
  };
  const status = { isStable: action === "none", versionTarget: { isReached: true }, ...slice };
  return { ...group, currentActions: { [action]: group.targetSize }, status };
}

async function halt(cloud: Cloud, group: Json, disks: "keep" | "wipe"): Promise<void> {
  const started = instancesOf(cloud, group).filter(({ lastStartTimestamp }) => lastStartTimestamp);
  const ids = started.map(hostIdOf);
  if (ids.length > 0) await fleetOf(cloud).halt(ids, disks);
}

async function removeInstances(cloud: Cloud, group: Json): Promise<void> {
  await halt(cloud, group, "wipe");
  for (const path of lifeOf(cloud, group).members) delete cloud.table("instances")[path];
  cloud.charge(pathOf(group), 0);
}

async function remove(cloud: Cloud, group: Json): Promise<void> {
  await removeInstances(cloud, group);
  for (const table of ["instanceGroupManagers", "_groups"]) delete cloud.table(table)[pathOf(group)];
}

/** A group tries for ever. With flex-start it only waits, and does not even say that quota is short. */
function tryToStart(cloud: Cloud, group: Json): void {
  const [life, instances, zone] = [lifeOf(cloud, group), instancesOf(cloud, group), pathOf(group).split("/")[3] ?? ""];
  const message = shortage(cloud, instances.flatMap(instanceDraws));
  const refusal = REFUSALS[cloud.fault("bad-group")?.value ?? ""];
  const isFlex = instances[0]?.scheduling.provisioningModel === "FLEX_START";
  const lasting = [message && !isFlex ? { code: "QUOTA_EXCEEDED", message } : [], refusal ?? []].flat();
  if (lasting.length > 0) return void (life.errors = [WAITING, ...lasting]);
  if (isFlex && (message || cloud.isOutOfStock(zone))) return;
  const slow = cloud.fault("slow-boot");
  enter(cloud, group, "staging", slow && Number(slow.value ?? 30));
}

/** Moves a group on if its time has come. */
export async function advance(cloud: Cloud, group: Json): Promise<void> {
  const life = lifeOf(cloud, group);
  const { phase, due } = life;
  if (due > Date.now()) return;
  if (phase === "waiting") return tryToStart(cloud, group);
  if (phase === "failing") return enter(cloud, group, "waiting");
  if (phase === "staging" && cloud.isOutOfStock(pathOf(group).split("/")[3] ?? "")) {
    life.errors = [stockOutIn(group.zone.replace(/.*?(?=projects\/)/, ""))];
    return enter(cloud, group, "failing");
  }
  const [{ resourceStatus = {} } = {}] = instancesOf(cloud, group);
  if (phase === "active" && Date.now() > Date.parse(resourceStatus.scheduling?.terminationTimestamp)) {
    enter(cloud, group, "preempted");
    return removeInstances(cloud, group);
  }
  if (phase === "deleting") await remove(cloud, group);
  else if (phase === "joining") enter(cloud, group, "active");
  else if (["staging", "repairing", "restarting"].includes(phase)) {
    if (phase !== "restarting") for (const instance of instancesOf(cloud, group)) giveAddresses(cloud, instance);
    await boot(cloud, group, (instance) => powerOff(cloud, group, instance));
    if (life.phase === phase) enter(cloud, group, phase === "staging" ? "joining" : "active");
  } else return;
  cloud.save();
}

/** A host that powers itself off stays off, and its slice has failed. */
export function powerOff(cloud: Cloud, group: Json, instance: Json): void {
  const off = instancesOf(cloud, group).filter((one) => one === instance || one.status === "TERMINATED");
  if (lifeOf(cloud, group).phase !== "deleting") enter(cloud, group, "broken");
  for (const one of off) one.status = "TERMINATED";
  instance.lastStopTimestamp = new Date().toISOString();
  cloud.charge(pathOf(group), (group.targetSize - off.length) * shapeOf(cloud, group).chipsPerHost);
}

/** Acts on the switches that have just been thrown. */
export async function suffer(cloud: Cloud, group: Json): Promise<void> {
  const named = (kind: string) =>
    cloud.faults.find((fault) => fault.kind === kind && (fault.value ?? group.name) === group.name);
  const { provisioningModel: model, preemptionNoticeDuration } = shapeOf(cloud, group).properties.scheduling;
  const { phase } = lifeOf(cloud, group);
  const repair = cloud.fault("repair");
  if (named("vanish")) return remove(cloud, group);
  if ([...CREATING, "deleting"].includes(phase)) return;
  const isTaken = named("preempt") && (["SPOT", "FLEX_START"].includes(model) || named("preempt")?.value);
  if (isTaken)
    await fleetOf(cloud).giveNotice(instancesOf(cloud, group).map(hostIdOf), preemptionNoticeDuration?.seconds);
  if (isTaken && model === "FLEX_START") {
    enter(cloud, group, "preempted");
    await removeInstances(cloud, group);
  } else if (isTaken) {
    enter(cloud, group, "preempted");
    await halt(cloud, group, "wipe");
  } else if (named("broken-link") && group.targetSize > 1) {
    enter(cloud, group, "broken");
  } else if (phase === "active" && (repair || cloud.fault("reboot"))) {
    await halt(cloud, group, "keep");
    enter(cloud, group, repair ? "repairing" : "restarting", repair ? Number(repair.value ?? 5) : 0);
  }
}
