// What pools, auto-provisioning and placements all start from: a shape on GKE, and how it is paid for.
import { readCapacity, type Capacity } from "../../catalog/capacity";
import { familyOf, isOnGke, type GkeSlice } from "../../catalog/gke";
import { allocatable, readCpus, readMemory, roomFor } from "../../catalog/machines";
import { list, quote, type Problems } from "../../catalog/problems";
import { resolveSlice, type Shape } from "../../catalog/shapes";
import { withDefaults } from "../../inputs/declaration";
import { readReservation, type Reservation } from "../../inputs/reservations";

/** The TPUs that pods are to run on, and what each pod takes of its node. */
export interface GkeShape extends Shape {
  /**
   * @default "on-demand"
   * @format capacity
   */
  readonly capacity?: Capacity;
  /**
   * With `capacity: "reserved"`: its name, or `projects/OWNER/reservations/NAME` for a shared one. That may go on with
   * `/reservationBlocks/BLOCK` and `/reservationSubBlocks/SUBBLOCK`.
   * @default none
   */
  readonly reservation?: string;
  /**
   * CPUs for each pod in the placement.
   * @default all that fit beside GKE's own pods
   * @format cpus
   */
  readonly cpus?: number | string;
  /**
   * Memory for each pod in the placement, with its unit: `"180G"`, `"160Gi"`.
   * @default all that fits beside GKE's own pods
   * @format memory
   */
  readonly memory?: string;
}

export interface GkeSliceSpec {
  readonly slice: GkeSlice;
  readonly capacity: Capacity;
  readonly reservation?: Reservation;
  readonly cpu: string;
  readonly memory: string;
}

/** Undefined where the shape is bad. `prefix` is what comes before the arguments' names in a problem. */
export function readSliceSpec(problems: Problems, args: GkeShape, prefix = ""): GkeSliceSpec | undefined {
  const slice = problems.attempt(() => resolveSlice(args), prefix);
  const capacity = readCapacity(problems, args.capacity, `${prefix}capacity`);
  const reservation = planReservation(problems, args.reservation, capacity, prefix);
  if (!slice) return undefined;
  if (!isOnGke(slice)) {
    return problems.add(`${prefix}acceleratorType ${quote(args.acceleratorType)} is not offered on GKE; use TpuVm.`);
  }
  if (capacity === "flex-start" && familyOf(slice).flexStartZones.length === 0) {
    problems.warn(
      `${prefix}capacity "flex-start" is not known to be offered for ${slice.generation}, though "spot" is.`,
    );
  }
  return { slice, capacity: capacity ?? "on-demand", reservation, ...readRequests(problems, args, slice, prefix) };
}

function planReservation(
  problems: Problems,
  typed: string | undefined,
  capacity: Capacity | undefined,
  prefix: string,
) {
  if (typed !== undefined) return readReservation(problems, typed, capacity, prefix);
  if (capacity !== "reserved" || problems.hasRefused(`${prefix}reservation`)) return undefined;
  return problems.add(
    `${prefix}capacity "reserved" needs a reservation on GKE; give its name as ${prefix}reservation.`,
  );
}

function readRequests(problems: Problems, args: GkeShape, { machineType }: GkeSlice, prefix: string) {
  const [most, room] = [allocatable(machineType), roomFor(machineType)];
  const cpus = readCpus(problems, `${prefix}cpus`, args.cpus ?? room.cpus) ?? 0;
  const memory = readMemory(problems, `${prefix}memory`, args.memory ?? `${room.memoryGib}Gi`);
  const checkRoom = (given: string, key: keyof typeof most, wanted: number, fitting: unknown) => {
    const fix = `use ${quote(fitting)} or less, or leave it out`;
    if (wanted > most[key]) problems.add(`${prefix}${given} is more than a ${machineType} node can give; ${fix}.`);
    else if (wanted > room[key]) problems.warn(`${prefix}${given} may leave no room for GKE's own pods; ${fix}.`);
  };
  checkRoom(`cpus ${quote(args.cpus)}`, "cpus", cpus, room.cpus);
  checkRoom(`memory ${quote(args.memory)}`, "memoryGib", memory?.gib ?? 0, `${room.memoryGib}Gi`);
  return { cpu: String(cpus), memory: memory?.quantity ?? "" };
}

export function warnOfFlexStartZone(problems: Problems, { slice, capacity }: GkeSliceSpec, zone: string): void {
  const { flexStartZones } = familyOf(slice);
  if (capacity !== "flex-start" || flexStartZones.length === 0 || flexStartZones.includes(zone)) return;
  problems.warn(
    `zone "${zone}" is not known to offer flex-start for ${slice.generation}; try ${list(flexStartZones)}.`,
  );
}

/**
 * A number of slices that follows demand.
 * @example { minSlices: 0, maxSlices: 2 }
 */
export interface Autoscaling {
  /** @default 0 */
  readonly minSlices?: number;
  /**
   * @minimum 1
   * @maximum 1000
   */
  readonly maxSlices: number;
}

export interface SizeArgs {
  /**
   * A fixed number of slices.
   * @default 1, unless there is `autoscaling`
   * @maximum 1000
   */
  readonly slices?: number;
  /**
   * Lets whole slices be added and removed: by GKE as a pool's pods come and go, and by Ray as its tasks do.
   * @default off
   */
  readonly autoscaling?: Autoscaling;
}

export interface Size {
  readonly minSlices: number;
  readonly maxSlices: number;
  readonly autoscaled: boolean;
}

export function readSize(problems: Problems, { slices, autoscaling }: SizeArgs, prefix = ""): Size {
  if (autoscaling === undefined) return { minSlices: slices ?? 1, maxSlices: slices ?? 1, autoscaled: false };
  if (slices !== undefined) {
    problems.add(`${prefix}slices ${quote(slices)} does not go with autoscaling; move it to autoscaling.minSlices.`);
  }
  const { minSlices, maxSlices } = withDefaults("Autoscaling", autoscaling);
  problems.count(`${prefix}autoscaling.minSlices`, minSlices, 0, maxSlices);
  return { minSlices, maxSlices, autoscaled: true };
}
