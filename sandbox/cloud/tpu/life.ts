// A node's life: the states that it passes through, and the hosts behind it.
import { randomInt } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { fleetOf, type Machine } from "../../hosts/fleet";
import { tpuAttributes } from "../../hosts/metadata";
import { describeTopology } from "../../tools/libtpu";
import type { Cloud } from "../cloud";
import type { Json } from "../http";
import { logSystemEvent } from "../logging";
import { keysOf } from "../os-login";
import { fitDisks } from "../storage";
import { acceleratorOf } from "./accelerators";
import { finish } from "./operations";

/** How long a passing state lasts. */
export const STEP_MS = 200;
const UNHEALTHY = "UNHEALTHY_MAINTENANCE";

export const NO_CAPACITY = (zone: string) =>
  `There is no more capacity in the zone "${zone}"; you can try in another zone where Cloud TPU Nodes are offered.`;

const zoneOf = (node: Json): string => node.name.split("/")[3];

/** The fault of this kind that is on for every node, or names this one. */
const faultOn = (cloud: Cloud, node: Json, kind: string) =>
  cloud.faults.find((fault) => fault.kind === kind && (!fault.value || node.name.endsWith(`/${fault.value}`)));

/** Puts a node in a state, which it leaves by itself after a while if the state is a passing one. */
export function enter(cloud: Cloud, node: Json, state: string, seconds = STEP_MS / 1000): void {
  node.state = state;
  delete node.health;
  cloud.table("_due")[node.name] = Date.now() + seconds * 1000;
  cloud.charge(node.name, state === "READY" ? acceleratorOf(node, "").chips : 0);
}

export function create(cloud: Cloud, node: Json): void {
  const id = String(randomInt(2 ** 47));
  cloud.table("nodes")[node.name] = Object.assign(node, { id, createTime: new Date().toISOString() });
  const slow = cloud.fault("slow-boot");
  enter(cloud, node, "CREATING", slow && Number(slow.value ?? 30));
}

export function hostIds(node: Json): string[] {
  return (node.networkEndpoints ?? []).map((_: Json, worker: number) => `${node.id.slice(0, 6)}-${worker}`);
}

/** The name of the instance behind a worker, which is in a project of Google's. */
export function hostName(node: Json, worker: number): string {
  return `t1v-n-${node.id.slice(0, 8)}-w-${worker}`;
}

export async function halt(cloud: Cloud, node: Json, disks: "keep" | "wipe"): Promise<void> {
  await fleetOf(cloud).halt(hostIds(node), disks);
}

export async function remove(cloud: Cloud, node: Json): Promise<void> {
  delete cloud.table("nodes")[node.name];
  cloud.charge(node.name, 0);
  await halt(cloud, node, "wipe");
}

/** Starts a node's hosts. Worker numbers do not follow position: neighbours are swapped, as on a real v4-32. */
export async function boot(cloud: Cloud, node: Json): Promise<void> {
  const accelerator = acceleratorOf(node, "");
  const { kind, hosts } = await describeTopology(`${accelerator.libtpu}:${accelerator.topology}`);
  const members = node.networkEndpoints.map(({ ipAddress }: Json, worker: number) => ({
    address: ipAddress,
    devices: hosts[hosts.length > 1 ? worker ^ 1 : 0],
  }));
  const machines = hostIds(node).map((id, worker): Machine => ({
    id,
    instance: `projects/${node.name.split("/")[1]}/zones/${zoneOf(node)}/instances/${hostName(node, worker)}`,
    worker,
    internal: node.networkEndpoints[worker].ipAddress,
    external: node.networkEndpoints[worker].accessConfig?.externalIp,
    place: () => ({ ...node.networkConfig, tags: node.tags ?? [] }),
    sshKeys: () => keysOf(cloud, node.metadata),
    attributes: () => ({
      ...node.metadata,
      ...tpuAttributes({
        name: node.name.split("/").at(-1),
        id: node.id,
        zone: zoneOf(node),
        acceleratorType: node.acceleratorType,
        topology: accelerator.topology,
        worker,
        addresses: members.map(({ address }: Json) => address),
      }),
    }),
    fitDisks: (root) => fitDisks(cloud, node, root),
    chips: {
      count: accelerator.chips / accelerator.hosts,
      pciDevice: accelerator.pci,
      driver: accelerator.images.test(node.runtimeVersion) ? accelerator.driver : undefined,
      slice: { kind, worker, members },
    },
  }));
  await fleetOf(cloud).boot(machines);
}

/** Moves a node on if its time has come. */
export async function advance(cloud: Cloud, node: Json): Promise<void> {
  if (node.state === "READY" || cloud.table("_due")[node.name] > Date.now()) return;
  if (node.state === "DELETING") {
    await remove(cloud, node);
    finish(cloud, node.name);
  } else if (node.state === "CREATING" && cloud.isOutOfStock(zoneOf(node)) && !node.queuedResource) {
    await remove(cloud, node);
    finish(cloud, node.name, { code: 8, message: NO_CAPACITY(zoneOf(node)) });
  } else if (["CREATING", "REPAIRING", "RESTARTING"].includes(node.state)) {
    const { state, networkEndpoints: before } = node;
    const fleet = fleetOf(cloud);
    const endpoints = Array.from({ length: acceleratorOf(node, "").hosts }, (_, worker) => ({
      ipAddress: before?.[worker].ipAddress ?? fleet.newAddress("internal"),
      port: 8470,
      accessConfig: node.networkConfig.enableExternalIps ? { externalIp: fleet.newAddress("external") } : undefined,
    }));
    if (state !== "RESTARTING") node.networkEndpoints = endpoints;
    await boot(cloud, node);
    if (node.state !== state) return;
    enter(cloud, node, "READY");
    finish(cloud, node.name);
    await followHealth(cloud, node);
  } else return;
  cloud.save();
}

/** An unhealthy node stays READY and billed while its hosts refuse connections. A healthy one has no `health`. */
async function followHealth(cloud: Cloud, node: Json, unhealthy = Boolean(faultOn(cloud, node, "unhealthy"))) {
  if (node.state !== "READY" || unhealthy === (node.health === UNHEALTHY)) return;
  if (unhealthy) {
    node.health = UNHEALTHY;
    await halt(cloud, node, "keep");
  } else {
    await boot(cloud, node);
    delete node.health;
  }
}

/** Acts on the switches that have just been thrown. */
export async function suffer(cloud: Cloud, node: Json): Promise<void> {
  const named = (kind: string) => faultOn(cloud, node, kind);
  const transient = node.schedulingConfig?.spot || node.schedulingConfig?.preemptible || node.queuedResource;
  if (named("vanish")) {
    await remove(cloud, node);
    const gone = { code: 5, message: `Resource '${node.name}' was not found` };
    finish(cloud, node.name, node.state === "DELETING" ? undefined : gone);
  } else if (named("preempt") && (transient || named("preempt")?.value)) {
    await fleetOf(cloud).giveNotice(hostIds(node));
    // The hosts go first, and for a while only the node's health shows it.
    await followHealth(cloud, node, true);
    if (node.health) await sleep(STEP_MS);
    enter(cloud, node, "PREEMPTED");
    logSystemEvent(cloud, "tpu.nodes.terminate", node.name);
    finish(cloud, node.name, { code: 10, message: "The node was preempted." });
    await halt(cloud, node, "wipe");
  } else if (node.state === "READY" && (cloud.fault("repair") || cloud.fault("reboot"))) {
    const repair = cloud.fault("repair");
    enter(cloud, node, repair ? "REPAIRING" : "RESTARTING", repair ? Number(repair.value ?? 5) : 0);
    await halt(cloud, node, "keep");
  } else await followHealth(cloud, node);
}
