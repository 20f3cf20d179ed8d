// TPU machines on Compute Engine: instances, managed groups, and what makes a group grow.
import { isTpuMachine, sliceOfMachine } from "../../catalog/hardware";
import { quote } from "../../catalog/problems";
import type { Tpus } from "../subject";
import { usersScriptIn } from "../../google/slices/first-boot";
import {
  cannotTell,
  capacityFrom,
  labelled,
  lastPart,
  locationOf,
  type Neighbours,
  type Props,
  type Reader,
  type Resource,
} from "./resource";

const TEMPLATES = /InstanceTemplate$/;
const GROUPS = /InstanceGroupManager$/;

interface Machines {
  /** Where settings come from, the first that has one winning. */
  readonly layers: readonly Props[];
  count(): number;
  /** Whether they are wired into one slice. */
  joined(): boolean;
}

function machineTpus(resource: Resource, { layers, count, joined }: Machines): Tpus[] {
  const setting = (key: string) => layers.find((layer) => layer[key] !== undefined)?.[key];
  const machineType = lastPart(setting("machineType") ?? "");
  if (!isTpuMachine(machineType)) return [];
  const slice = () =>
    sliceOfMachine(machineType, joined() && count() > 0 ? count() : undefined) ??
    cannotTell(`${count()} of ${quote(machineType)} are not a known shape`);
  const model = () => setting("scheduling")?.provisioningModel;
  const tpus: Tpus = {
    platform: "gke",
    slice,
    slices: () => Math.ceil(count() / slice().hosts),
    capacity: () =>
      capacityFrom({
        spot: () => model() === "SPOT" || setting("scheduling")?.preemptible,
        "flex-start": () => model() === "FLEX_START",
        reserved: () =>
          model() === "RESERVATION_BOUND" || setting("reservationAffinity")?.type === "SPECIFIC_RESERVATION",
      }),
    locations: () => {
      const zones = (resource.props.distributionPolicyZones ?? []) as string[];
      return zones.length > 0 ? [...zones] : [locationOf(resource, /:Region/.test(resource.type) ? "region" : "zone")];
    },
    externalIps: () =>
      (setting("networkInterfaces") ?? []).some(
        (nic: Props) => nic.accessConfigs?.length || nic.ipv6AccessConfigs?.length,
      ),
    hasLabel: (key) => labelled(resource, key, ...layers.map((layer) => () => layer.labels)),
    names: () => [resource.props.name],
    startupScript: () => setting("metadataStartupScript") ?? usersScriptIn(setting("metadata")),
  };
  return [tpus];
}

export const readInstance: Reader = (resource, stack) => {
  const { props } = resource;
  const input = "sourceInstanceTemplate";
  const template = input in props ? stack.find(TEMPLATES, resource, input, () => props[input]) : undefined;
  return machineTpus(resource, { layers: [props, template?.props ?? {}], count: () => 1, joined: () => false });
};

function groupTpus(group: Resource, stack: Neighbours, count: () => number): Tpus[] {
  const { props } = group;
  const joined = () => "workloadPolicy" in (props.resourcePolicies ?? {});
  const choices = ((props.instanceFlexibilityPolicy?.instanceSelections ?? []) as Props[])
    .flatMap((selection) => [...selection.machineTypes] as string[])
    .filter(isTpuMachine);
  // During a roll-out any version may take the whole group, so the first with TPUs stands for it.
  const found = ((props.versions ?? []) as Props[]).flatMap((version) => {
    const template = stack.find(TEMPLATES, group, "versions", () => version.instanceTemplate);
    if (!template && joined()) cannotTell("it has a workload policy, and its instance template is not in this stack");
    const layers = [{ machineType: choices[0], labels: props.allInstancesConfig?.labels }, template?.props ?? {}];
    return machineTpus(group, { layers, count, joined });
  });
  return found.slice(0, 1);
}

/** A `TpuVm`'s own group is judged by its claim. */
export const readGroup: Reader = (group, stack) =>
  /tpu:index:TpuVm\$/.test(group.urn) ? [] : groupTpus(group, stack, () => group.props.targetSize ?? 0);

/** An autoscaler or a resize request counts for what it adds to its group. */
export const readGrowth: Reader = (resource, stack) => {
  const { props } = resource;
  const input = "target" in props ? "target" : "instanceGroupManager";
  const group = stack.find(GROUPS, resource, input, () => props[input]);
  const added = () =>
    props.resizeBy ?? Math.max(0, props.autoscalingPolicy.maxReplicas - (group?.props.targetSize ?? 0));
  return group ? groupTpus(group, stack, added) : [];
};
