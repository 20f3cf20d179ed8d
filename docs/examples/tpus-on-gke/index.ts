// v5e in europe-west4 on a new cluster: single hosts, a slice under Ray, and spot slices that GKE makes on demand.
import * as tpu from "pulumi-tpu";

const v5e = { acceleratorType: "tpu-v5-lite-podslice", zone: "europe-west4-b" };

const cluster = new tpu.TpuCluster("ml", {
  location: "europe-west4",
  autoProvisioning: [{ ...v5e, topology: "2x4", chipsPerHost: 4, capacity: "spot" }],
  // Its limits count every node, so they need room for the two pools below.
  roomForPools: [{ acceleratorType: "v5e-4", slices: 2 }, { acceleratorType: "v5e-16" }],
});

// Two independent slices of one host.
const single = new tpu.TpuNodePool("single", {
  ...v5e,
  cluster: cluster.access,
  topology: "2x2",
  slices: 2,
  cpus: 90,
  memory: "180G",
});

// One slice of four hosts, with a Ray worker on each.
const pod = new tpu.TpuNodePool("pod", { ...v5e, cluster: cluster.access, topology: "4x4" });
const ray = new tpu.TpuRayCluster("ray", {
  cluster: cluster.access,
  head: { cpus: 4 },
  workers: [{ placement: pod.placement }],
});

// The spot slice has no pool until a pod asks for one, so it gets a check of its own.
const spot = new tpu.PlacementCheck("spot", { cluster: cluster.access, placement: cluster.placements[0]! });

export const singleDevices = single.devices; // 4 local, 4 global
export const rayDevices = ray.devices; // 4 local, 16 global
export const spotDevices = spot.devices; // 4 local, 8 global
export const spotSelector = spot.placement.nodeSelector;
export const submit = ray.submitCommand;
