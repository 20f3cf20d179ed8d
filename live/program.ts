// The Pulumi program that the checklist deploys.
import { TpuCluster, TpuNodePool, TpuVm, TpuWatcher } from "../index";
import { RUN_LABEL, type Plan } from "./plan";

/** What the checklist changes between deploys. */
export interface Edits {
  readonly platform: "tpu-vm" | "gke";
  readonly jax: string;
  readonly isWatched?: boolean;
  readonly labels?: Readonly<Record<string, string>>;
}

export function declare({ name, project, zone, api, slice, queue, minutes }: Plan, edits: Edits) {
  const labels = { ...edits.labels, [RUN_LABEL]: name };
  const { acceleratorType } = slice;
  const tpus = { acceleratorType, zone, capacity: "spot", runtime: { version: edits.jax }, labels } as const;
  if (edits.platform === "gke") {
    const cluster = new TpuCluster("cluster", { name, project, location: zone, labels });
    return { devices: new TpuNodePool("pool", { ...tpus, name, cluster: cluster.access }).devices };
  }
  // The deadline holds if this run is killed, and the watcher then goes off.
  if (edits.isWatched) new TpuWatcher(`${name}-watcher`, { project, zone, labels, deadline: `${minutes} minutes` });
  // A request that outlived a killed run could be granted, and bill, with nobody watching.
  const expiring = queue && { expireSeconds: Math.ceil(minutes * 60) };
  return { devices: new TpuVm(name, { ...tpus, nodeName: name, project, api, queue: expiring }).devices };
}
