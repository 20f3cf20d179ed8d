// The machines of a group: what the API shows of each, and the host behind it.
import { randomBytes, randomInt } from "node:crypto";
import { fleetOf, type Machine } from "../../hosts/fleet";
import { computeAttributes } from "../../hosts/metadata";
import { describeTopology } from "../../tools/libtpu";
import type { Cloud } from "../cloud";
import { linkTo } from "../compute-operations";
import type { Json } from "../http";
import { keysOf } from "../os-login";
import { fitDisks, withDataDisks } from "../storage";
import { IMAGES, networkOf, shapeOf } from "./admission";

const PROJECT_NUMBER = "123456789";

export const fingerprint = () => randomBytes(8).toString("base64");
export const pathOf = ({ selfLink }: Json): string => selfLink.replace(/.*?(?=projects\/)/, "");

export function metadataOf({ metadata }: Json): Record<string, string> {
  return Object.fromEntries((metadata?.items ?? []).map(({ key, value }: Json) => [key, value]));
}

/** In the order of their worker numbers. */
export function instancesOf(cloud: Cloud, group: Json): Json[] {
  const paths: string[] = cloud.table("_groups")[pathOf(group)].members;
  return paths.flatMap((path) => cloud.table("instances")[path] ?? []);
}

/** The group's machines as they would be, with no addresses yet. */
export function newInstances(cloud: Cloud, group: Json): Json[] {
  const name = pathOf(group);
  const { properties, topology, acceleratorType } = shapeOf(cloud, group);
  const [zone, paths] = [name.replace(/\/instanceGroupManagers\/.*/, ""), cloud.table("_groups")[name].members];
  const names = paths.map((path: string) => path.split("/").at(-1));
  const { network, subnetwork } = networkOf(name, properties);
  const accountOf = ({ email, scopes }: Json) => ({
    email: email === "default" ? `${PROJECT_NUMBER}-compute@developer.gserviceaccount.com` : email,
    scopes,
  });
  return paths.map((path: string, worker: number) => {
    const metadata = {
      ...metadataOf(properties),
      "created-by": name.replace(/^projects\/[^/]+/, `projects/${PROJECT_NUMBER}`),
      ...computeAttributes({ zone: zone.split("/")[3] ?? "", acceleratorType, topology, worker, names }),
    };
    const { initializeParams, ...boot } = properties.disks[0];
    return structuredClone({
      ...properties,
      id: String(randomInt(2 ** 46, 2 ** 47)),
      name: names[worker],
      selfLink: linkTo(path),
      zone: linkTo(zone),
      status: "PENDING",
      creationTimestamp: new Date().toISOString(),
      machineType: linkTo(`${zone}/machineTypes/${properties.machineType}`),
      disks: [{ ...boot, deviceName: "persistent-disk-0", source: linkTo(`${zone}/disks/${names[worker]}`) }],
      networkInterfaces: [
        { ...properties.networkInterfaces[0], network: linkTo(network), subnetwork: linkTo(subnetwork) },
      ],
      serviceAccounts: properties.serviceAccounts?.map(accountOf),
      metadata: { fingerprint: fingerprint(), items: Object.entries(metadata).map(([key, value]) => ({ key, value })) },
      tags: { ...properties.tags, fingerprint: fingerprint() },
      labelFingerprint: fingerprint(),
    });
  });
}

/** An internal address lasts as long as its instance, and an external one until it stops. */
export function giveAddresses(cloud: Cloud, { networkInterfaces: [nic] }: Json): void {
  nic.networkIP ??= fleetOf(cloud).newAddress("internal");
  for (const config of nic.accessConfigs ?? []) config.natIP = fleetOf(cloud).newAddress("external");
}

export const hostIdOf = ({ id }: Json): string => id.slice(-8);

/** A limit counts from the first start, and a reboot keeps it. */
function noteStart(instance: Json): void {
  const limit = instance.scheduling?.maxRunDuration?.seconds;
  instance.lastStartTimestamp = new Date().toISOString();
  const terminationTimestamp = limit && new Date(Date.now() + limit * 1000).toISOString();
  if (limit) instance.resourceStatus ??= { scheduling: { terminationTimestamp } };
}

export async function boot(cloud: Cloud, group: Json, onPowerOff: (instance: Json) => void): Promise<void> {
  const { properties, family, chipsPerHost, topology } = shapeOf(cloud, group);
  const { kind, hosts } = await describeTopology(`${family.libtpu}:${topology}`);
  const instances = instancesOf(cloud, group);
  const members = instances.map(({ networkInterfaces: [nic] }, worker) => ({
    address: nic.networkIP,
    devices: hosts[worker] ?? [],
  }));
  instances.forEach(noteStart);
  const hasDriver = IMAGES[family.prefix]?.test(properties.disks[0].initializeParams.sourceImage);
  const machines = instances.map((instance, worker): Machine => ({
    id: hostIdOf(instance),
    instance: pathOf(instance),
    worker,
    internal: instance.networkInterfaces[0].networkIP,
    external: instance.networkInterfaces[0].accessConfigs?.[0]?.natIP,
    lacksDocker: true,
    onPowerOff: () => onPowerOff(instance),
    place: () => ({ ...networkOf(pathOf(group), properties), tags: instance.tags.items ?? [] }),
    sshKeys: () => keysOf(cloud, metadataOf(instance)),
    attributes: () => metadataOf(instance),
    fitDisks: (root) => fitDisks(cloud, withDataDisks(instance), root),
    chips: {
      count: chipsPerHost,
      pciDevice: family.pci,
      driver: hasDriver ? family.driver : undefined,
      slice: { kind, worker, members },
    },
  }));
  await fleetOf(cloud).boot(machines);
}
