// The disk that a pod may use: what Autopilot grants, and when the kubelet evicts.
// Sources: GKE's page concepts/autopilot-resource-requests, and Kubernetes' on local ephemeral storage.
import { lstatSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Json } from "../cloud/http";
import { amount, chipsOf } from "./kube";

const DISK = "ephemeral-storage";

/** Autopilot gives each container a request and a limit, and caps a pod that has no accelerator. */
export function admitToAutopilot(pod: Json): void {
  for (const container of [...(pod.spec.initContainers ?? []), ...pod.spec.containers]) {
    const { requests, limits } = container.resources ?? {};
    const disk = { [DISK]: requests?.[DISK] ?? "1Gi" };
    container.resources = { requests: { ...requests, ...disk }, limits: { ...limits, ...disk } };
  }
  if (chipsOf(pod) === 0 && limitOf(pod) > amount("10Gi")) {
    throw new Error("Total ephemeral-storage requested by containers is higher than the Autopilot maximum of '10Gi'.");
  }
}

/** A node's disk unless its pool names a size, and the share of it that the kubelet keeps free. */
const NODE_DISK_GB = 100;
const KEPT_FREE = 0.1;

export interface Eviction {
  readonly message: string;
  /** Set if the node ran low, and the pod passed no limit of its own. It is then marked as a preempted pod is. */
  readonly isDisruption?: boolean;
}

/** Gives a function that tells whether the pod under `dir` must go. What its init containers have left is measured once. */
export function diskWatch(pod: Json, dir: string, nodeGb = NODE_DISK_GB): () => Eviction | undefined {
  const { initContainers = [], containers, volumes = [] } = pod.spec;
  const limit = limitOf(pod);
  const isFilled = (volume: Json) =>
    initContainers.some(({ volumeMounts }: Json) => volumeMounts?.some(({ name }: Json) => name === volume.name));
  const folders = (filled: boolean): string[] =>
    volumes
      .filter((volume: Json) => volume.emptyDir && !volume.emptyDir.medium && isFilled(volume) === filled)
      .map(({ name }: Json) => join("volumes", name));
  const measure = (paths: string[]) => paths.reduce((sum, path) => sum + bytesIn(join(dir, path)), 0);
  const installed = limit > 0 ? measure(folders(true)) : 0;
  const written = [...folders(false), ...containers.map(({ name }: Json) => join(name, "tmp"))];
  return () => {
    const used = installed + measure(written);
    if (limit > 0 && used > limit)
      return {
        message: `Pod ephemeral local storage usage exceeds the total limit of containers ${limit / 2 ** 30}Gi. `,
      };
    const kept = nodeGb * 2 ** 30 * KEPT_FREE;
    if (used <= nodeGb * 2 ** 30 - kept) return undefined;
    const message = `The node was low on resource: ephemeral-storage. Threshold quantity: ${Math.floor(kept)}, available: 0Ki. `;
    return { message, isDisruption: true };
  };
}

/** Init containers run one at a time, before the others. Zero is no limit. */
function limitOf({ spec }: Json): number {
  const limits = (containers: Json[] = []) => containers.map(({ resources }) => amount(resources?.limits?.[DISK]));
  return Math.max(
    limits(spec.containers).reduce((sum, limit) => sum + limit, 0),
    ...limits(spec.initContainers),
  );
}

/** A link into the cache that pods share here stands for two copies: the file, and that in a container's own cache. */
function bytesIn(dir: string): number {
  const sizeOf = (path: string) =>
    (statSync(path, { throwIfNoEntry: false })?.size ?? 0) * (lstatSync(path).isSymbolicLink() ? 2 : 1);
  try {
    return readdirSync(dir, { recursive: true, encoding: "utf8" }).reduce(
      (sum, path) => sum + sizeOf(join(dir, path)),
      0,
    );
  } catch {
    // It is not there yet, or a file went as it was measured.
    return 0;
  }
}
