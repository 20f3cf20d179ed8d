import { CONTROLLERS, type ControllerName } from "../../catalog/batch";
import { MAX_GKE_NAME, needsWorkloadPolicy, versionProblem } from "../../catalog/gke";
import { lacksE2, SYSTEM_MACHINE, SYSTEM_MACHINE_WITHOUT_E2 } from "../../catalog/machines";
import { list, quote, tidy, type Problems } from "../../catalog/problems";
import { isZone, readPlace, readZone, regionOf } from "../../catalog/zones";
import { withDefaults } from "../../inputs/declaration";
import { checkResourceLabels } from "../../inputs/labels";
import { planQuota } from "../quota/options";
import type { AutoProvisionedTpus, PoolRoom, SystemPool, TpuClusterArgs } from "./cluster-args";
import { planOptions } from "./cluster-options";
import { resourceLimits, type PoolSize } from "./limits";
import { planMaintenance } from "./maintenance";
import { readName, slug } from "./names";
import { readSliceSpec, warnOfFlexStartZone, type GkeSliceSpec } from "./slice-spec";

const EXISTING_KEYS: string[] = [
  "location",
  "existing",
  "project",
  "jobSet",
  "kueue",
] satisfies (keyof TpuClusterArgs)[];
const STANDARD_KEYS = ["systemPool", "autoProvisioning", "roomForPools"] as const;

export interface Provision extends GkeSliceSpec {
  readonly zone: string;
  readonly maxSlices: number;
  readonly workloadPolicy?: string;
}

export type ClusterPlan = ReturnType<typeof planCluster>;

/** `defaultName` is any text, from which a name is made if the user gave none. */
export function planCluster(problems: Problems, args: TpuClusterArgs, defaultName: string) {
  const changes = args.existing === undefined ? [] : Object.keys(args).filter((key) => !EXISTING_KEYS.includes(key));
  if (changes.length > 0) {
    problems.add(`${list(changes, "and")} cannot be set on an existing cluster, which is never changed; remove it.`);
  }
  checkResourceLabels(problems, args.labels);
  const location = readPlace(problems, "location", args.location) ?? "";
  const name = readName(problems, "name", args.name ?? slug(defaultName, MAX_GKE_NAME), MAX_GKE_NAME) ?? "";
  const version = readVersion(problems, args.version);
  const { autopilot, releaseChannel, privateNodes, rayOperator, storageFuse } = withDefaults("TpuClusterArgs", args);
  if (autopilot && args.existing === undefined) checkAutopilot(problems, args, location);
  const systemPool = readSystemPool(problems, args.systemPool, location);
  const provisions = (args.autoProvisioning ?? []).flatMap((tpus, index) =>
    readProvision(problems, tpus, `autoProvisioning[${index}].`, name, location, version),
  );
  const room = (args.roomForPools ?? []).flatMap((one, at) => readPoolRoom(problems, one, `roomForPools[${at}].`));
  return {
    name,
    location,
    autopilot,
    controllers: (Object.keys(CONTROLLERS) as ControllerName[]).filter((controller) => args[controller]),
    version,
    releaseChannel,
    privateNodes,
    rayOperator,
    storageFuse,
    options: planOptions(problems, args),
    maintenancePolicy: planMaintenance(problems, args.maintenance),
    systemPool,
    provisions,
    room,
    limits: provisions.length > 0 ? resourceLimits([...provisions, ...room], systemPool) : undefined,
    labels: args.labels,
    quota: planQuota(problems, args.quota),
  };
}

function checkAutopilot(problems: Problems, args: TpuClusterArgs, location: string): void {
  for (const key of STANDARD_KEYS.filter((key) => key in args)) {
    problems.add(
      `${key} does not go with autopilot, where GKE makes every node; remove it, and use resolvePlacement().`,
    );
  }
  if (args.storageDrivers?.includes("filestore"))
    problems.add('storageDrivers has "filestore", which Autopilot always has; remove it.');
  if (args.storageFuse === false) problems.add("storageFuse cannot be turned off with autopilot; remove it.");
  if (isZone(location)) {
    problems.add(`location "${location}" is a zone, and Autopilot needs a region; use "${regionOf(location)}".`);
  }
}

/** What is wrong with putting nodes in `zone` under a cluster in `location`, if anything. */
export function zoneProblem(zone: string, location: string): string | undefined {
  const region = /\d$/.test(location) ? location : regionOf(location);
  if (!location || regionOf(zone) === region) return undefined;
  return `zone "${zone}" is outside the cluster's region; use a zone in "${region}", or a cluster in "${regionOf(zone)}".`;
}

function readVersion(problems: Problems, typed: unknown): string | undefined {
  if (typed === undefined) return undefined;
  if (typeof typed === "number") {
    return problems.add(`version ${typed} is a number, which loses zeros (1.30 reads as 1.3); put it in quotes.`);
  }
  const version = tidy(String(typed)).replace(/^v/, "");
  if (/^\d+\.\d+(\.\d+(-gke\.\d+)?)?$/.test(version)) return version;
  return problems.add(`version ${quote(typed)} is not a GKE version; give one such as "1.34".`);
}

function readSystemPool(problems: Problems, typed: SystemPool | undefined, location: string): Required<SystemPool> {
  const usual = lacksE2(location) ? SYSTEM_MACHINE_WITHOUT_E2 : SYSTEM_MACHINE;
  const { machineType: given = usual, minNodes, maxNodes = Math.max(minNodes, 3) } = withDefaults("SystemPool", typed);
  const machineType = tidy(given);
  if (!/^[a-z]\d[a-z]?-[a-z]+(-[a-z0-9]+)*$/.test(machineType)) {
    problems.add(
      `systemPool.machineType ${quote(given)} is not a machine without TPUs; use one such as "e2-standard-8".`,
    );
  }
  problems.count("systemPool.maxNodes", maxNodes, minNodes);
  return { machineType, minNodes, maxNodes };
}

function readPoolRoom(problems: Problems, room: PoolRoom, prefix: string): PoolSize[] {
  const slice = readSliceSpec(problems, room, prefix)?.slice;
  return slice ? [{ slice, maxSlices: withDefaults("PoolRoom", room).slices }] : [];
}

function readProvision(
  problems: Problems,
  tpus: AutoProvisionedTpus,
  prefix: string,
  cluster: string,
  location: string,
  version: string | undefined,
): Provision[] {
  const spec = readSliceSpec(problems, tpus, prefix);
  const zone = readZone(problems, tpus.zone, spec?.slice.generation, prefix);
  const { slices: maxSlices } = withDefaults("AutoProvisionedTpus", tpus);
  const misfits = [
    zone && zoneProblem(zone, location),
    spec && version && versionProblem(version, spec.slice, spec.capacity, "auto-provisioning"),
  ];
  for (const misfit of misfits) if (misfit) problems.add(misfit);
  if (!spec || !zone) return [];
  warnOfFlexStartZone(problems, spec, zone);
  const workloadPolicy = needsWorkloadPolicy(spec.slice) ? `${cluster}-${spec.slice.topology}` : undefined;
  return [{ ...spec, zone, maxSlices, workloadPolicy }];
}
