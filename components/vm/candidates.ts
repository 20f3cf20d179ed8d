// Where and how a TpuVm's slices may be had: by its main arguments, and then by each of its fallbacks.
import { PROVISIONING_SECONDS, readCapacity, type Capacity } from "../../catalog/capacity";
import { defaultApi, ON_COMPUTE, type VmApi } from "../../catalog/compute";
import { readVmImage } from "../../catalog/images";
import { list, Problems, quote } from "../../catalog/problems";
import { resolveSlice, type Shape } from "../../catalog/shapes";
import { checkComputeZone, readZone, regionOf } from "../../catalog/zones";
import { withDefaults } from "../../inputs/declaration";
import { readReservation, readReservationMode } from "../../inputs/reservations";
import type { Fallback, TpuVmArgs } from "./args";
import { googleLimit } from "./auto-release";
import { planMachine } from "./machine";

/** Worker 0 keeps an SSH process for every host. */
export const MOST_HOSTS = 1024;
/** Each preview asks Google about every candidate of every slice. */
const MOST_FALLBACKS = 64;

export type CandidatePlan = NonNullable<ReturnType<typeof planCandidate>>;

/** What a fallback does not give, it takes from the main arguments. A reservation goes only with reserved capacity. */
export function withFallback<Args extends Fallback>(main: Args, fallback: Fallback): Args {
  const isReserved = readCapacity(new Problems(), fallback.capacity ?? main.capacity) === "reserved";
  return { ...main, ...(!isReserved && { reservation: undefined, reservationMode: undefined }), ...fallback };
}

/** The main arguments' first, and none twice. */
export function planCandidates(problems: Problems, args: TpuVmArgs): [CandidatePlan, ...CandidatePlan[]] | undefined {
  const { fallbacks = [] } = args;
  const main = planCandidate(problems, args);
  if (fallbacks.length > MOST_FALLBACKS)
    return problems.add(`fallbacks has ${fallbacks.length} entries; at most ${MOST_FALLBACKS} are supported.`);
  // A fault of the main arguments would come again with every fallback.
  const others = main ? fallbacks.map((fallback, at) => planFallback(problems, args, fallback, at)) : [];
  if (!main || others.includes(undefined)) return undefined;
  const keyOf = ({ api, zone, capacity, booking }: CandidatePlan) =>
    [api, zone, capacity, booking.reservation?.path].join();
  const all = [main, ...(others as CandidatePlan[])].filter(
    (one, at, every) => every.findIndex((other) => keyOf(other) === keyOf(one)) === at,
  );
  checkUsed(problems, args, all);
  if (all.length > 1) checkFollowing(problems, args, all);
  return [main, ...all.slice(1)];
}

function planFallback(problems: Problems, args: TpuVmArgs, fallback: Fallback, at: number) {
  const own = new Problems();
  const plan = problems.attempt(
    () => own.settle(planCandidate(own, withFallback(args, fallback))),
    `fallbacks[${at}]: `,
  );
  for (const warning of own.warnings) if (!problems.warnings.includes(warning)) problems.warn(warning);
  const [, reservedIn] = /\/(?:zones|locations)\/([^/]+)\//.exec(plan?.queue?.reservation ?? "") ?? [];
  if (!reservedIn || reservedIn === plan?.zone) return plan;
  return problems.add(
    `fallbacks[${at}]: its reservation is in ${reservedIn}, and not in ${plan?.zone}; give it one there, or another capacity.`,
  );
}

function planCandidate(problems: Problems, args: TpuVmArgs) {
  const { slice, api } = planShape(problems, args) ?? {};
  const zone = readZone(problems, args.zone, slice?.generation);
  const capacity = readCapacity(problems, args.capacity);
  if (api === "compute") checkCompute(problems, args, capacity);
  if (api === "compute" && slice && zone) checkComputeZone(problems, zone, slice.generation);
  const rest = {
    ...planQueue(problems, args, capacity),
    vmImage: readVmImage(problems, args.vmImage, slice?.generation, api),
  };
  const machine = planMachine(problems, args, api);
  if (!slice || !api || !zone || !capacity) return undefined;
  const limitSeconds = googleLimit(args.autoRelease, { api, capacity, ...rest.booking });
  return { slice, api, zone, capacity, ...rest, booking: { ...rest.booking, limitSeconds, machine } };
}

/** A shape that its API offers and this package can drive. */
export function planShape(problems: Problems, args: Shape & { readonly api?: VmApi; readonly vmImage?: string }) {
  const { acceleratorType, topology, chipsPerHost } = args;
  const slice = problems.attempt(() => resolveSlice({ acceleratorType, topology, chipsPerHost }));
  if (!slice) return undefined;
  const [type, api = defaultApi(slice, args.vmImage)] = [`acceleratorType ${quote(acceleratorType)}`, args.api];
  if (api === "tpu" && !slice.vmImage) {
    const fix = 'set api to "compute", or leave it out';
    if (args.vmImage === undefined)
      return problems.add(
        `${type} is not offered by the Cloud TPU API; ${fix}. If it is to your project, give its vmImage.`,
      );
    if (slice.topology !== resolveSlice({ acceleratorType: slice.acceleratorType }).topology)
      return problems.add(
        `topology ${quote(topology)} cannot be asked of the Cloud TPU API for ${slice.generation}; leave it out.`,
      );
    problems.warn(`${type} is offered by the Cloud TPU API only to some projects. Others get it with api "compute".`);
  }
  if (api === "compute" && !ON_COMPUTE[slice.generation]) {
    const offered = Object.keys(ON_COMPUTE).join(", ");
    return problems.add(
      `${type} is not offered by Compute Engine, which has ${offered}; set api to "tpu", or leave it out.`,
    );
  }
  if (slice.hosts > MOST_HOSTS)
    return problems.add(`${type} has ${slice.hosts} hosts; at most ${MOST_HOSTS} are supported.`);
  if (
    api === "tpu" &&
    slice.hosts !== resolveSlice({ acceleratorType: slice.generation, topology: slice.topology }).hosts
  ) {
    const other = ON_COMPUTE[slice.generation] ? 'with api "compute" or on GKE' : "on GKE";
    return problems.add(
      `chipsPerHost ${slice.chipsPerHost} is offered only ${other}; leave it out, for one host of ${slice.chips}.`,
    );
  }
  return { slice, api };
}

/** What Compute Engine cannot do. */
function checkCompute(problems: Problems, args: TpuVmArgs, capacity: Capacity | undefined): void {
  if (args.multislice)
    problems.add('multislice does not exist on Compute Engine; use one larger slice, api "tpu", or a TpuNodePool.');
  if (args.import !== undefined)
    problems.add("import takes only a node of the Cloud TPU API; use the slice through existingTpuVm().");
  if (capacity === "reserved" && args.reservation === undefined && !problems.hasRefused("reservation"))
    problems.add('capacity "reserved" takes only a named reservation on Compute Engine; set reservation.');
}

function planQueue(problems: Problems, args: TpuVmArgs, capacity: Capacity | undefined) {
  const reservation =
    args.reservation === undefined ? undefined : readReservation(problems, args.reservation, capacity);
  const reservationMode = readReservationMode(problems, args);
  const needed = capacity === "flex-start" || args.reservation !== undefined;
  const { queue = needed, maxRunSeconds, bootDiskSizeGb } = withDefaults("TpuVmArgs", args);
  if (needed && !queue) problems.add("queue false does not work for flex-start or a named reservation; leave it out.");
  const preemptionNotice = args.preemptionNotice || undefined;
  const booking = {
    maxRunSeconds,
    bootDiskSizeGb,
    preemptionNotice,
    reservationMode,
    reservation: reservation || undefined,
  };
  // The TPU API takes the path as it was typed, with its zone.
  const typed = reservation && args.reservation?.trim();
  return { booking, queue: queue ? { ...planWait(args), reservation: typed } : undefined };
}

export function planWait({ queue }: TpuVmArgs) {
  const given = typeof queue === "object" ? queue : undefined;
  const { expireSeconds, waitSeconds = expireSeconds + PROVISIONING_SECONDS } = withDefaults("QueueOptions", given);
  return { expireSeconds, waitSeconds };
}

/** Arguments that only some candidates have a use for. */
function checkUsed(problems: Problems, args: TpuVmArgs, all: readonly CandidatePlan[]): void {
  if (args.bootDiskSizeGb !== undefined && !all.some(({ api }) => api === "compute"))
    problems.add('bootDiskSizeGb works only on Compute Engine; set api to "compute", or use a SliceMount.');
  if (args.preemptionNotice && !all.some(({ api, capacity }) => api === "compute" && capacity === "spot"))
    problems.add('preemptionNotice works only with capacity "spot" and api "compute"; set those, or remove it.');
  if (args.maxRunSeconds !== undefined && !all.some(({ capacity }) => capacity === "flex-start")) {
    problems.add(
      `maxRunSeconds ${args.maxRunSeconds} does not go with capacity "${all[0]?.capacity}"; set capacity to "flex-start", or remove it.`,
    );
  }
}

/** What cannot follow a slice from one candidate to another. A mount sees to its own disk. */
function checkFollowing(problems: Problems, args: TpuVmArgs, all: readonly CandidatePlan[]): void {
  const zones = zonesIn(all);
  const regions = [...new Set(zones.map(regionOf))];
  if (args.subnetwork !== undefined && regions.length > 1) {
    problems.add(
      `subnetwork is in one region, and fallbacks span ${list(regions, "and")}; keep them in its region, or leave ` +
        "subnetwork out and give the network a subnet in each.",
    );
  }
  if (args.multislice && (args.slices ?? 1) > 1 && zones.length > 1) {
    problems.add(
      `multislice needs all slices in one zone, and each could land in any of ${list(zones, "and")}; give fallbacks ` +
        "that change only the capacity.",
    );
  }
  if (args.import !== undefined)
    problems.add(
      `import ${quote(args.import)} does not go with fallbacks; add them once it is deployed and import is removed.`,
    );
}

export function zonesIn(candidates: readonly CandidatePlan[]): string[] {
  return [...new Set(candidates.map(({ zone }) => zone))];
}
