// Nodes and queued resources of the Cloud TPU API.
import { quote } from "../../catalog/problems";
import { sliceOfNode } from "../../google/slices/tpu-api-status";
import type { Tpus } from "../subject";
import { usersScriptIn } from "../../google/slices/first-boot";
import { cannotTell, capacityFrom, labelled, locationOf, type Props, type Reader, type Resource } from "./resource";

/** What the provider asks for when a node names no accelerator. */
const DEFAULT_TYPE = "v2-8";

function nodeTpus(resource: Resource, node: () => Props): Tpus {
  return {
    platform: "tpu-vm",
    slice: () => {
      const { acceleratorType = DEFAULT_TYPE, acceleratorConfig } = node();
      const shape = acceleratorConfig ? `${acceleratorConfig.type} ${acceleratorConfig.topology}` : acceleratorType;
      return sliceOfNode({ acceleratorType, acceleratorConfig }) ?? cannotTell(`${quote(shape)} is not a known shape`);
    },
    slices: () => 1,
    capacity: () =>
      capacityFrom({
        spot: () => node().schedulingConfig?.spot || node().schedulingConfig?.preemptible,
        reserved: () => node().schedulingConfig?.reserved,
      }),
    locations: () => [locationOf(resource, "zone")],
    externalIps: () =>
      [node().networkConfig, ...(node().networkConfigs ?? [])].some((network?: Props) => network?.enableExternalIps),
    hasLabel: (key) => labelled(resource, key, () => node().labels),
    names: () => [resource.props.name],
    vmImage: () => node().runtimeVersion,
    startupScript: () => usersScriptIn(node().metadata),
  };
}

export const readNode: Reader = (resource) => [nodeTpus(resource, () => resource.props)];

export const readQueuedResource: Reader = (resource) =>
  (resource.props.tpu?.nodeSpecs ?? []).map((spec: Props) => ({
    ...nodeTpus(resource, () => spec.node ?? {}),
    // This resource has no labels, and the provider's default ones do not reach its nodes.
    hasLabel: () => false,
  }));
