// What Compute Engine refuses in a group of TPU machines. Sources: Google's pages compute/docs/tpus/{tpu-machines,
// tpus-and-migs,create-multi-host-mig,create-single-host-mig}, and the errors that users quote.
import { chipsIn, machineType, singleHostTopology, type TpuFamily } from "../../gke/machines";
import type { Cloud } from "../cloud";
import { exists, fullName, networkName } from "../compute-names";
import { invalid } from "../compute-kinds";
import { notFound } from "../compute-operations";
import { ApiError, type Json } from "../http";

/** By the prefix of a generation, the images that have its driver. */
export const IMAGES: Readonly<Record<string, RegExp>> = { v5p: /v5p/, v6e: /v6e/, tpu7x: /tpu7x/ };

/** A group's machines, from its template and its policy. */
export interface Shape {
  readonly properties: Json;
  readonly family: TpuFamily;
  readonly chipsPerHost: number;
  readonly topology: string;
  readonly acceleratorType: string;
}

function partOf(cloud: Cloud, field: string, link: string): Json {
  const [name] = /projects\/.*/.exec(link) ?? invalid(field, link, "The URL is malformed.");
  return cloud.table(name.split("/").at(-2) ?? "")[name] ?? notFound(name);
}

export function shapeOf(cloud: Cloud, { instanceTemplate, resourcePolicies }: Json): Shape {
  const { properties } = partOf(cloud, "instanceTemplate", instanceTemplate);
  const machine = machineType(properties.machineType);
  if (!machine.tpu) throw new ApiError(400, "The sandbox simulates only groups of TPU machines.");
  const link = resourcePolicies?.workloadPolicy;
  const policy = link && partOf(cloud, "resourcePolicies.workloadPolicy", link).workloadPolicy;
  const topology = policy?.acceleratorTopology ?? singleHostTopology(machine);
  const acceleratorType = `${machine.tpu.prefix}-${chipsIn(topology) * machine.tpu.cores}`;
  return { properties, family: machine.tpu, chipsPerHost: machine.chips, topology, acceleratorType };
}

/** The full names of the network and the subnet that the machines of the group `name` join. */
export function networkOf(name: string, { networkInterfaces: [nic] }: Json): { network: string; subnetwork: string } {
  const [, project = "", , zone = ""] = name.split("/");
  const network = networkName(nic.network, project);
  const subnets = `regions/${zone.replace(/-[^-]+$/, "")}/subnetworks`;
  return { network, subnetwork: fullName(nic.subnetwork || "default", network.split("/")[1] ?? "", subnets) };
}

export function admitGroup(cloud: Cloud, name: string, group: Json): void {
  if (!/^[a-z][-a-z0-9]{0,57}$/.test(group.baseInstanceName))
    invalid("baseInstanceName", group.baseInstanceName, "Must be 1 to 58 characters long.");
  const { properties, family, chipsPerHost, topology } = shapeOf(cloud, group);
  const refuse = (reason: string) => invalid("instanceTemplate", group.instanceTemplate, reason);
  if (!IMAGES[family.prefix] || cloud.isOnIn("wrong-zone", name.split("/")[3] ?? ""))
    refuse(`Machine type with name '${properties.machineType}' does not exist in zone '${name.split("/")[3]}'.`);
  if (group.resourcePolicies?.workloadPolicy) {
    if (group.targetSizePolicy?.mode !== "BULK")
      throw new ApiError(400, "MIGs with TPU accelerator topology require BULK mode in target size policy");
    if (![0, chipsIn(topology) / chipsPerHost].includes(group.targetSize))
      invalid("targetSize", group.targetSize, `Must be 0 or the number of VMs in the topology ${topology}.`);
  }
  const { diskType = "pd-standard" } = properties.disks[0].initializeParams;
  if (!family.disks.test(diskType))
    refuse(`${diskType} disk type cannot be used by ${properties.machineType} machine type.`);
  const { provisioningModel: model, instanceTerminationAction: action, ...scheduling } = properties.scheduling ?? {};
  if (scheduling.onHostMaintenance !== "TERMINATE")
    refuse("Instances with accelerators do not support live migration.");
  if (model === "SPOT" && action === "DELETE")
    refuse("Spot virtual machines with termination action set to DELETE cannot be used with Managed Instance Groups.");
  if (model === "SPOT" && scheduling.automaticRestart !== false) refuse("A Spot VM cannot restart automatically.");
  if (scheduling.maxRunDuration && !(action === "DELETE" && ["STANDARD", "FLEX_START"].includes(model)))
    refuse(
      "In a group, only standard and Flex-start VMs take a maximum run duration, with the termination action DELETE.",
    );
  const notice = scheduling.preemptionNoticeDuration?.seconds;
  if (notice && !(model === "SPOT" && ["0", "120"].includes(notice)))
    refuse("preemptionNoticeDuration must be 0 or 120 seconds, and is only for Spot VMs.");
  if (model === "FLEX_START" && !(action === "DELETE" && scheduling.maxRunDuration))
    refuse("A Flex-start VM in a group needs a maximum run duration and the termination action DELETE.");
  const isReserved = properties.reservationAffinity?.consumeReservationType === "SPECIFIC_RESERVATION";
  if (isReserved && model !== "RESERVATION_BOUND")
    refuse("The reservation requires the provisioning model RESERVATION_BOUND.");
  if (properties.machineType === "ct6e-standard-8t" && properties.advancedMachineFeatures?.threadsPerCore !== 1)
    refuse("The machine type ct6e-standard-8t requires one thread per core.");
  for (const part of Object.values(networkOf(name, properties))) if (!exists(cloud, part)) notFound(part);
}
