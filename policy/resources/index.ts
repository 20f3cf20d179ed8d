// TPUs are judged where they bill, whoever declares them, so a component and its children are never both counted.
import { settingsFrom, type GoogleSettings } from "../../auth/settings";
import { lifecycleKind, lifecycleTypes } from "../../state/lifecycle-types";
import type { Subject } from "../subject";
import { readClaim } from "./claim";
import { readGroup, readGrowth, readInstance } from "./compute";
import { readCluster, readDemand, readNodePool } from "./gke";
import { cannotTell, type Neighbours, type Reader, type Resource } from "./resource";
import { readNode, readQueuedResource } from "./tpu-api";

/** By type, and for a resource of this package's own by kind. */
const READERS: Readonly<Record<string, Reader>> = {
  "gcp:tpu/v2Vm:V2Vm": readNode,
  "gcp:tpu/v2QueuedResource:V2QueuedResource": readQueuedResource,
  Claim: readClaim,
  "gcp:container/nodePool:NodePool": readNodePool,
  "gcp:container/cluster:Cluster": readCluster,
  "tpu:index:TpuJob": readDemand,
  "tpu:index:TpuQueue": readDemand,
  "tpu:index:TpuRayCluster": readDemand,
  "tpu:index:PlacementCheck": readDemand,
  "gcp:compute/instance:Instance": readInstance,
  "gcp:compute/instanceFromTemplate:InstanceFromTemplate": readInstance,
  "gcp:compute/instanceFromMachineImage:InstanceFromMachineImage": readInstance,
  "gcp:compute/instanceGroupManager:InstanceGroupManager": readGroup,
  "gcp:compute/regionInstanceGroupManager:RegionInstanceGroupManager": readGroup,
  "gcp:compute/autoscaler:Autoscaler": readGrowth,
  "gcp:compute/regionAutoscaler:RegionAutoscaler": readGrowth,
  "gcp:compute/resizeRequest:ResizeRequest": readGrowth,
  "gcp:compute/regionResizeRequest:RegionResizeRequest": readGrowth,
};

/** Components that always show `runtime` to policies, and those that only check. */
const INSTALLERS = /^tpu:index:(TpuVm|TpuRuntime|TpuNodePool|TpuRayCluster|TpuJob)$/;
const CHECKERS = /^tpu:index:(DeviceCheck|SoftSlices)$/;
const QUEUED = /^tpu:index:(TpuJob|TpuRayCluster)$/;

const REFERRED_TO = /^gcp:.*(:Cluster|InstanceTemplate|InstanceGroupManager)$|^tpu:index:TpuWatcher$/;

const HIDDEN = "the inputs of components are hidden from policies";

/** Reads a resource. Undefined for one that no rule is about. */
export function subjectOf(resource: Resource, neighbours: Neighbours): Subject | undefined {
  const { type, urn, name, props } = resource;
  if (REFERRED_TO.test(type) || lifecycleKind(type) === "Claim") neighbours.add(resource);
  const read = READERS[lifecycleKind(type) ?? type];
  if (!read && !INSTALLERS.test(type) && !CHECKERS.test(type)) return undefined;
  const parent = resource.opts?.parent ?? "";
  const isOurs = read === readDemand;
  const managed = isOurs || /(::|\$)tpu:index:\w+::/.test(parent);
  const hidden = INSTALLERS.test(type) && !("runtime" in props);
  return {
    id: urn,
    stack: /^urn:pulumi:([^:]*)/.exec(urn)?.[1] ?? "",
    names: [urn, name, ...(managed && !isOurs ? [parent, parent.split("::").slice(3).join("::")] : [])],
    managed,
    software: () => (hidden ? cannotTell(HIDDEN) : read && !isOurs ? {} : props),
    autoRelease: () => {
      if (type !== "tpu:index:TpuVm" || Number(props.slices) === 0) return undefined;
      return hidden ? cannotTell(HIDDEN) : (props.autoRelease ?? {});
    },
    watcher: () => neighbours.ofType("tpu:index:TpuWatcher")?.props,
    ...(QUEUED.test(type) && { hasQueue: () => (hidden ? cannotTell(HIDDEN) : props.hasQueue === true) }),
    tpus: () => (isSearchedFor(resource, neighbours) ? [] : (read?.(resource, neighbours) ?? [])),
    google: () => settingsOf(resource),
  };
}

/** A node that was made before its `TpuVm` had a queue or fallbacks stays in the state, and is judged by its claim. */
function isSearchedFor({ urn, name }: Resource, neighbours: Neighbours): boolean {
  const start = urn.replace(/(?<=tpu:index:TpuVm\$)(?!.*tpu:index:TpuVm\$).*/, "");
  const claims = lifecycleTypes("Claim").map((type) => neighbours.get(`${start}${type}::${name}-claim`));
  return claims.some((claim) => claim !== undefined && "candidates" in claim.props);
}

/** How a resource calls Google. A dynamic one has `google`, and its provider has the whole stack's configuration. */
function settingsOf({ props, provider }: Resource): GoogleSettings {
  const { project, provider: explicit } = props.google ?? props;
  const configured = (key: string) => (explicit ?? provider?.props)?.[props.google && !explicit ? `gcp:${key}` : key];
  return settingsFrom((key) => (key === "project" && project) || configured(key));
}

export { Neighbours, NotYet, type Resource } from "./resource";
