import type * as gcp from "@pulumi/gcp";
import { familyOf, MAX_GKE_NAME, mayHaveSecondNetwork, needsWorkloadPolicy } from "../../catalog/gke";
import { list, quote, tidy, type Problems } from "../../catalog/problems";
import { mayTakeDisk } from "../../catalog/storage";
import { readZone, regionOf } from "../../catalog/zones";
import { withDefaults } from "../../inputs/declaration";
import { checkKubernetesLabels, checkResourceLabels } from "../../inputs/labels";
import { planQuota } from "../quota/options";
import { planCheck } from "./check-plan";
import { PLACING_KEYS, readName, slug } from "./names";
import type { TpuNodePoolArgs } from "./pool-args";
import { readSize, readSliceSpec, warnOfFlexStartZone, type GkeSliceSpec, type Size } from "./slice-spec";

/** Leaves room for the number of the last of a thousand slices. */
const MAX_NAME = MAX_GKE_NAME - "-999".length;

/** One of GKE's node pools: a whole slice of several hosts, or any number of single hosts. */
export interface GkePool {
  readonly name: string;
  /** Slices that it has when no pod asks for more. */
  readonly standing: number;
  readonly size: Pick<gcp.container.NodePoolArgs, "nodeCount" | "initialNodeCount" | "autoscaling">;
}

export type PoolPlan = NonNullable<ReturnType<typeof planPool>>;

/** `defaultName` is any text, from which a name is made if the user gave none. */
export function planPool(problems: Problems, args: TpuNodePoolArgs, defaultName: string) {
  checkResourceLabels(problems, args.labels);
  checkKubernetesLabels(problems, "nodeLabels", PLACING_KEYS, args.nodeLabels);
  const taints = (args.taints ?? [])
    .map((taint) => withDefaults("Taint", taint))
    .sort((a, b) => a.key.localeCompare(b.key));
  for (const { key, value } of taints) checkKubernetesLabels(problems, "taints", PLACING_KEYS, { [key]: value });
  const spec = readSliceSpec(problems, args);
  const size = readSize(problems, args);
  const zones = readZones(problems, args.zone, spec, size);
  const name = readName(problems, "name", args.name ?? slug(defaultName, MAX_NAME), MAX_NAME) ?? "";
  const check = planCheck(problems, args, spec ? [spec.slice] : []);
  const quota = planQuota(problems, args.quota);
  const { bootDiskSizeGb } = withDefaults("TpuNodePoolArgs", args);
  if (!spec) return undefined;
  const { slice } = spec;
  if (args.preemptionNotice && spec.capacity !== "spot")
    problems.add('preemptionNotice needs capacity "spot"; set that, or remove it.');
  const { bootDisks } = familyOf(slice);
  const bootDiskType = tidy(args.bootDiskType ?? bootDisks[0] ?? "");
  const given = `bootDiskType ${quote(args.bootDiskType)}`;
  if (!bootDisks.includes(bootDiskType)) {
    if (mayTakeDisk(slice.generation, bootDiskType))
      problems.warn(`${given} is not known to boot a ${slice.machineType}, as ${list(bootDisks)} does.`);
    else problems.add(`${given} cannot boot a ${slice.machineType}; use ${list(bootDisks)}.`);
  }
  return {
    ...spec,
    ...size,
    name,
    zones,
    /** For prices and quota. */
    location: zones.length === 1 ? zones.join() : regionOf(zones[0] ?? ""),
    pools: slice.hosts > 1 ? slicePools(name, slice.hosts, size) : [singleHostPool(name, zones.length, size)],
    workloadPolicy: needsWorkloadPolicy(slice) ? `${name}-${slice.topology}` : undefined,
    maxRunSeconds: readFlexStart(problems, args, spec, size),
    preemptionNotice: args.preemptionNotice,
    bootDiskType,
    bootDiskSizeGb,
    labels: args.labels,
    nodeLabels: args.nodeLabels,
    taints: taints.map(({ key, value, effect }) => ({ key, value, effect })),
    imageStreaming: args.imageStreaming,
    networkProfile: readNetworkProfile(problems, args, spec, zones),
    check,
    quota,
  };
}

function readZones(problems: Problems, typed: unknown, spec: GkeSliceSpec | undefined, size: Size): string[] {
  const entries = typeof typed === "string" ? typed.split(",") : Array.isArray(typed) && typed.length ? typed : [typed];
  const zones = [
    ...new Set(entries.flatMap((entry) => readZone(problems, entry, spec?.slice.generation) ?? [])),
  ].sort();
  if (!spec) return zones;
  for (const zone of zones) warnOfFlexStartZone(problems, spec, zone);
  if (zones.length > 1 && spec.slice.hosts > 1) {
    problems.add(
      `zone ${quote(typed)} is several zones, but a slice of ${spec.slice.hosts} hosts lives in one; ` +
        "give one zone, and make a TpuNodePool for each of the others.",
    );
  } else if (zones.length > 1 && !size.autoscaled && size.maxSlices % zones.length !== 0) {
    problems.add(
      `slices ${size.maxSlices} cannot be spread evenly over ${zones.length} zones; ` +
        `use a multiple of ${zones.length}, or autoscaling.`,
    );
  }
  return zones;
}

function readNetworkProfile(problems: Problems, args: TpuNodePoolArgs, { slice }: GkeSliceSpec, zones: string[]) {
  const profile = args.acceleratorNetworkProfile;
  if (profile && !mayHaveSecondNetwork(slice))
    problems.add(`acceleratorNetworkProfile is only for v6e and TPU7x; remove it from this ${slice.generation} pool.`);
  if (profile && zones.length > 1)
    problems.add("acceleratorNetworkProfile needs a pool in one zone; make a TpuNodePool for each zone.");
  return profile;
}

function readFlexStart(problems: Problems, args: TpuNodePoolArgs, { capacity }: GkeSliceSpec, size: Size) {
  if (capacity === "flex-start" && (!size.autoscaled || size.minSlices > 0)) {
    const given = size.autoscaled
      ? `autoscaling.minSlices ${size.minSlices}`
      : `a fixed size (slices ${size.maxSlices})`;
    problems.add(
      `capacity "flex-start" does not go with ${given}, as its nodes come only when pods ask; ` +
        `use autoscaling: { minSlices: 0, maxSlices: ${size.maxSlices || 1} }.`,
    );
  }
  if (args.maxRunSeconds === undefined) return undefined;
  if (capacity === "flex-start") return args.maxRunSeconds;
  return problems.add(
    `maxRunSeconds ${quote(args.maxRunSeconds)} needs capacity "flex-start"; set that, or remove it.`,
  );
}

/** Such a pool has all of its hosts or none, so the slices that must stay are simply not autoscaled. */
function slicePools(name: string, hosts: number, { minSlices, maxSlices }: Size): GkePool[] {
  const autoscaling = { minNodeCount: 0, maxNodeCount: hosts, locationPolicy: "ANY" };
  return Array.from({ length: maxSlices }, (_, index) => ({
    name: `${name}-${index}`,
    standing: index < minSlices ? 1 : 0,
    size: index < minSlices ? { nodeCount: hosts } : { initialNodeCount: 0, autoscaling },
  }));
}

/** Counts are for each zone, unless they say `total`. */
function singleHostPool(name: string, zones: number, { minSlices, maxSlices, autoscaled }: Size): GkePool {
  const autoscaling = { totalMinNodeCount: minSlices, totalMaxNodeCount: maxSlices, locationPolicy: "ANY" };
  const perZone = Math.floor(minSlices / zones);
  return {
    name,
    standing: perZone * zones,
    size: autoscaled ? { initialNodeCount: perZone, autoscaling } : { nodeCount: perZone },
  };
}

/** The fields of `nodeConfig` that say how nodes are paid for. */
export function capacityConfig({ capacity, reservation, maxRunSeconds }: PoolPlan) {
  const reservationAffinity = reservation
    ? {
        consumeReservationType: "SPECIFIC_RESERVATION",
        key: "compute.googleapis.com/reservation-name",
        values: [reservation.path],
      }
    : { consumeReservationType: "NO_RESERVATION" };
  return {
    ...(capacity === "spot" && { spot: true }),
    ...(capacity === "flex-start" && { flexStart: true }),
    ...(maxRunSeconds && { maxRunDuration: `${maxRunSeconds}s` }),
    ...((reservation || capacity === "flex-start") && { reservationAffinity }),
  };
}

/** A pool of single hosts must have none. With a workload policy GKE stores no type, though the provider wants one. */
export function placementPolicy({ slice, workloadPolicy }: PoolPlan) {
  if (slice.hosts === 1) return undefined;
  return {
    tpuTopology: slice.topology,
    ...(workloadPolicy ? { type: "", policyName: workloadPolicy } : { type: "COMPACT" }),
  };
}
