import { generalMachine, leftForPods, readCpus, readMemory } from "../../catalog/machines";
import { list, quote, tidy, type Problems } from "../../catalog/problems";
import { MAX_MULTI_HOST_RAY_NAME, MAX_RAY_NAME, RAY_PYTHONS } from "../../catalog/ray";
import { withDefaults } from "../../inputs/declaration";
import { checkQueueName, readPlace, type Place } from "../gke-jobs/through-queue";
import { planCheck } from "../gke/check-plan";
import { readName, slug } from "../gke/names";
import { checkSliceCount } from "../gke/placement";
import { OWN_LABELS, readPatch } from "../gke/pod-patch-rules";
import { planPodShape } from "../gke/pod-shape";
import { readSize, type Size } from "../gke/slice-spec";
import type { RayHead, RayWorkers, TpuRayClusterArgs } from "./args";

/** A worker's host name is the group's with its slice and host after it, in 63 characters. */
const MAX_GROUP_NAME = 40;

export const CONTAINERS = { head: "ray-head", worker: "ray-worker" } as const;
const PATCH_RULES = {
  containers: Object.values(CONTAINERS),
  // GKE's webhook passes over a pod whose name label is not KubeRay's.
  labels: new RegExp(`${OWN_LABELS.source}|^app\\.kubernetes\\.io/name$`),
};

export interface Group extends Place, Size {
  readonly name: string;
  readonly multislice: boolean;
}

export type RayPlan = ReturnType<typeof planRay>;

export function planRay(problems: Problems, args: TpuRayClusterArgs, componentName: string) {
  const groups = readGroups(problems, args.workers, args.queue);
  checkQueueName(problems, args.queue);
  const shapes = groups.map(({ slice }) => slice);
  const check = planCheck(problems, args, shapes);
  const python = check.resolved?.python.split(".", 2).join(".");
  if (python && args.runtime?.image === undefined && !RAY_PYTHONS.includes(python)) {
    problems.add(
      `Ray has no image with Python ${python}; use a runtime for ${list(RAY_PYTHONS)}, or give runtime.image.`,
    );
  }
  const shape = planPodShape(problems, args, PATCH_RULES);
  const ofHead = args.head?.podTemplate;
  return {
    name: readRayName(problems, args.name ?? slug(componentName), groups),
    rayVersion: readRayVersion(problems, args.rayVersion),
    head: readHead(problems, args.head),
    ...shape,
    headTemplate:
      ofHead === undefined ? shape.podTemplate : readPatch(problems, "head.podTemplate", ofHead, PATCH_RULES),
    queue: args.queue,
    replaceWhenBusy: withDefaults("TpuRayClusterArgs", args).replaceWhenBusy,
    groups,
    check,
  };
}

function readRayName(problems: Problems, typed: string, groups: readonly Group[]): string {
  const name = typed.trim();
  if (name.length <= MAX_MULTI_HOST_RAY_NAME || groups.every(({ slice }) => slice.hosts === 1)) {
    return readName(problems, "name", typed, MAX_RAY_NAME) ?? "";
  }
  problems.add(
    `name ${quote(name)} has ${name.length} characters, too many for the headless Service by which hosts find each ` +
      `other; set name to one of at most ${MAX_MULTI_HOST_RAY_NAME}.`,
  );
  return name;
}

function readRayVersion(problems: Problems, typed: unknown): string | undefined {
  const version = typed === undefined ? undefined : tidy(String(typed)).replace(/^(==|v)/, "");
  if (version === undefined || /^\d+\.\d+\.\d+$/.test(version)) return version;
  return problems.add(`rayVersion ${quote(typed)} is not an exact version; give one such as "2.61.0".`);
}

function readHead(problems: Problems, typed: RayHead | undefined) {
  const { cpus, memory } = withDefaults("RayHead", typed);
  return {
    cpu: String(readCpus(problems, "head.cpus", cpus)),
    memory: readMemory(problems, "head.memory", memory)?.quantity ?? "",
  };
}

/** Only a warning, as the cluster may have pools without TPUs that the package does not know of. */
export function warnOfLargeHead(problems: Problems, head: RayPlan["head"], machineType: string): void {
  const most = leftForPods(generalMachine(machineType));
  const { gib = 0 } = readMemory(problems, "head.memory", head.memory) ?? {};
  if (Number(head.cpu) <= most.cpus && gib <= most.memoryGib) return;
  problems.warn(
    `The head asks for ${head.cpu} CPUs and ${head.memory}, and a ${machineType} node of the system pool gives at most ` +
      `${most.cpus.toFixed(1)} CPUs and ${most.memoryGib.toFixed(1)}Gi. Unless another pool has room, the head will not ` +
      "start; lower head.cpus and head.memory, or give the cluster a larger systemPool.machineType.",
  );
}

function readGroups(problems: Problems, typed: readonly RayWorkers[], queue: unknown): Group[] {
  if (typed.length === 0) {
    return problems.add("workers is not a list of groups; write [{ placement: pool.placement }].") ?? [];
  }
  const groups = typed.flatMap((workers, index) => readGroup(problems, workers, queue, `workers[${index}].`) ?? []);
  const twice = groups.find(({ name }, index) => groups.findIndex((other) => other.name === name) < index);
  if (twice) problems.add(`workers has two groups named "${twice.name}"; give each its own name.`);
  return groups;
}

function readGroup(problems: Problems, workers: RayWorkers, queue: unknown, prefix: string): Group | undefined {
  const { multislice } = withDefaults("RayWorkers", workers);
  const place = readPlace(problems, workers, queue, prefix);
  if (!place) return undefined;
  const { placement, slice } = place;
  const size = readSize(problems, workers, prefix);
  if (size.autoscaled && queue !== undefined)
    problems.add(`${prefix}autoscaling does not go with queue, which admits a fixed number of slices; give slices.`);
  checkSliceCount(
    problems,
    `${prefix}${size.autoscaled ? "autoscaling.maxSlices" : "slices"}`,
    size.maxSlices,
    placement,
  );
  if (multislice && (size.autoscaled || size.maxSlices < 2 || slice.hosts === 1)) {
    problems.add(
      `${prefix}multislice needs a fixed number of slices, 2 or more, of several hosts each; give those, or remove it.`,
    );
  }
  const name = readName(
    problems,
    `${prefix}name`,
    workers.name ?? `${slice.generation}-${slice.topology}`,
    MAX_GROUP_NAME,
  );
  return { ...size, ...place, name: name ?? prefix, multislice };
}
