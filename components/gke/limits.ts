// The limits of auto-provisioning. GKE counts every node against them, so they must have room for the cluster's pools.
import type { GkeSlice } from "../../catalog/gke";
import { generalMachine, machineOf } from "../../catalog/machines";
import type { Problems } from "../../catalog/problems";
import type { SystemPool } from "./cluster-args";

export interface PoolSize {
  readonly slice: GkeSlice;
  readonly maxSlices: number;
}

/** The entries of a cluster's `roomForPools`, and the pools that the program has declared in it so far. */
export interface Room {
  readonly listed: readonly PoolSize[];
  readonly pools: PoolSize[];
}

/** The limits on CPUs and memory count whole machines, the system pool's too. */
export function resourceLimits(pools: readonly PoolSize[], system: Required<SystemPool>) {
  const chips = new Map<string, number>();
  let { cpus, memoryGib } = generalMachine(system.machineType);
  cpus *= system.maxNodes;
  memoryGib *= system.maxNodes;
  for (const { slice, maxSlices } of pools) {
    const machine = machineOf(slice.machineType);
    cpus += machine.cpus * slice.hosts * maxSlices;
    // Google's sources differ on some machines' memory by up to this much.
    memoryGib += Math.ceil(machine.memoryGib * 1.05) * slice.hosts * maxSlices;
    chips.set(slice.gkeAccelerator, (chips.get(slice.gkeAccelerator) ?? 0) + slice.chips * maxSlices);
  }
  // Google asks for a limit above the size of a slice of several hosts. One more chip buys nothing.
  for (const { slice } of pools) {
    if (slice.hosts > 1 && chips.get(slice.gkeAccelerator) === slice.chips)
      chips.set(slice.gkeAccelerator, slice.chips + 1);
  }
  return [["cpu", cpus] as const, ["memory", memoryGib] as const, ...chips].map(([resourceType, maximum]) => ({
    resourceType,
    minimum: 0,
    maximum,
  }));
}

/** Refuses the pools that the limits leave out. Room is counted in chips for each machine type. */
export function judgeRoom(problems: Problems, { listed, pools }: Room): void {
  const free: Record<string, number> = {};
  for (const { slice, maxSlices } of listed)
    free[slice.machineType] = (free[slice.machineType] ?? 0) + slice.chips * maxSlices;
  const lines = pools.flatMap(({ slice: { machineType, topology, chips }, maxSlices }) => {
    const left = free[machineType] ?? 0;
    const lacking = Math.max(0, maxSlices - Math.floor(left / chips));
    free[machineType] = left - (maxSlices - lacking) * chips;
    return lacking > 0 ? `  { acceleratorType: "${machineType}", topology: "${topology}", slices: ${lacking} },` : [];
  });
  if (lines.length === 0) return;
  problems.add(
    "the cluster's limits for autoProvisioning count every node, and have no room for all of its pools; " +
      `give the TpuCluster these entries, beside any that it has:\nroomForPools: [\n${lines.join("\n")}\n],`,
  );
}
