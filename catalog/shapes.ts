import { closest } from "fastest-levenshtein";
import { GENERATION_BY_NAME, GENERATION_NAMES, generationOfFamily, GENERATIONS, type Generation } from "./generations";
import { InputError, list, plural, Problems, quote, tidy } from "./problems";
import { axesOf, chipsIn, topologiesOf } from "./topologies";

/**
 * The size and form of one slice. Plain values, because they fix the number of hosts.
 * @open
 */
export interface Shape {
  /**
   * A full type (`v5litepod-16`, `v5e-16`, `v4-32`, `tpu7x-2x2x2`), a generation or GKE label (`v5e`) with a `topology`, or
   * a machine type (`ct6e-standard-4t`), which is one host unless it has a `topology`.
   * @format type
   */
  readonly acceleratorType: string;
  /**
   * How the chips are wired, such as `4x4` or `2x2x4`.
   * @default the type's own; in 3D, the one nearest a cube
   * @format topology
   */
  readonly topology?: string;
  /**
   * Chips in each host. Only a v5e or v6e 2x4 has a choice: one host of 8, or on GKE and Compute Engine two of 4.
   * @default the most that fit
   * @format chips
   */
  readonly chipsPerHost?: number;
}

/** Everything that follows from a shape. It is itself a valid `Shape`. */
export interface Slice {
  readonly generation: Generation;
  /** Google's name for the type, such as `v5litepod-16`. */
  readonly acceleratorType: string;
  readonly topology: string;
  readonly chips: number;
  readonly hosts: number;
  readonly chipsPerHost: number;
  /** Devices that JAX sees on one host. */
  readonly localDevices: number;
  /** Devices that JAX sees across the slice. */
  readonly globalDevices: number;
  /** Its machine type on GKE and Compute Engine. Absent for v2, which GKE does not offer. */
  readonly machineType?: string;
  /** GKE's accelerator label. Absent for v2. */
  readonly gkeAccelerator?: string;
  /** Its image in the Cloud TPU API. Absent for TPU7x, which that API does not offer. */
  readonly vmImage?: string;
}

/** In a slice of several hosts, each holds a 2x2x1 block. */
const CHIPS_PER_POD_HOST = 4;

/** Works out hosts, chips, devices and Google's names. Throws an `InputError` on a shape that does not exist. */
export function resolveSlice(given: Shape): Slice {
  const shape = withTopologyApart(given);
  const ofMachines = readMachineType(shape);
  if (ofMachines) return ofMachines;
  const { generation, size } = readType(shape.acceleratorType);
  const topology = chooseTopology(shape, generation, size);
  const facts = GENERATIONS[generation];
  const chips = chipsIn(topology);
  const chipsPerHost = chooseChipsPerHost(shape, generation, topology);
  const hosts = chips / chipsPerHost;
  const gke = (hosts === 1 && facts.gke?.single) || facts.gke;
  return {
    generation,
    acceleratorType: typeName(generation, topology),
    topology,
    chips,
    hosts,
    chipsPerHost,
    localDevices: chipsPerHost * facts.devicesPerChip,
    globalDevices: chips * facts.devicesPerChip,
    machineType: gke && `${gke.machineFamily}-${chipsPerHost}t`,
    gkeAccelerator: gke?.accelerator,
    vmImage: facts.vm?.image,
  };
}

/** `4 hosts x 4 chips` */
export function describeSlice(slice: Slice): string {
  return `${plural(slice.hosts, "host")} x ${plural(slice.chipsPerHost, "chip")}`;
}

function sizeOf(generation: Generation, topology: string): number {
  return chipsIn(topology) * GENERATIONS[generation].coresPerChip;
}

function typeName(generation: Generation, topology: string): string {
  return `${GENERATIONS[generation].prefix}-${sizeOf(generation, topology)}`;
}

function refuse(problem: string): never {
  throw new InputError([problem]);
}

const tidyTopology = (typed: unknown) => tidy(String(typed)).replace(/\s*[x×*✕]\s*/g, "x");

/** XPK writes a shape as `v6e-4x4`, and libtpu and Pathways as `v6e:4x4`. */
function withTopologyApart(shape: Shape): Shape {
  const [, name, typed] = /^(.+?)\s*[-_: ]\s*(\d+(?:\s*[x×]\s*\d+)+)$/.exec(tidy(String(shape.acceleratorType))) ?? [];
  if (!name) return shape;
  const topology = tidyTopology(typed);
  if (tidyTopology(shape.topology ?? topology) === topology) return { ...shape, acceleratorType: name, topology };
  refuse(
    `topology ${quote(shape.topology)} does not fit acceleratorType ${quote(shape.acceleratorType)}; leave it out.`,
  );
}

/** Undefined unless the type is a machine type. */
function readMachineType({ acceleratorType, topology, chipsPerHost }: Shape): Slice | undefined {
  const machineType = tidy(String(acceleratorType));
  const [, family, count] = /^(.+)-(\d+)t$/.exec(machineType) ?? [];
  const generation = generationOfFamily(family);
  if (!generation) return undefined;
  const ofOneHost = topologiesOf(generation).find((known) => chipsIn(known) === Number(count));
  const shape = { acceleratorType: generation, topology: topology ?? ofOneHost ?? topologiesOf(generation)[0] };
  const isChoice = resolveSlice(shape).topology === "2x4" && Number(count) === CHIPS_PER_POD_HOST;
  const slice = resolveSlice({ ...shape, chipsPerHost: chipsPerHost ?? (isChoice ? CHIPS_PER_POD_HOST : undefined) });
  if (slice.machineType === machineType) return slice;
  refuse(`acceleratorType ${quote(acceleratorType)} does not form a ${slice.topology}; use "${slice.machineType}".`);
}

function readType(typed: unknown): { generation: Generation; size?: number } {
  if (typeof typed !== "string" || tidy(typed) === "") {
    refuse(`acceleratorType ${quote(typed)} is not a type; give one such as "v5litepod-16".`);
  }
  const text = tidy(typed).replace(/\s*-\s*|\s+/g, "-");
  const [, name = text, digits] = /^(.+)[-_](\d+)$/.exec(text) ?? [];
  const size = digits === undefined ? undefined : Number(digits);
  const bare = name.replace(/^tpu-?(?=v)/, "");
  const generation = GENERATION_BY_NAME.get(name) ?? GENERATION_BY_NAME.get(bare);
  if (generation) return { generation, size };

  const guess = GENERATION_BY_NAME.get(closest(name, [...GENERATION_BY_NAME.keys()].sort(newestFirst))) ?? "v5e";
  const suggestion = size === undefined ? guess : typeName(guess, nearestBySize(guess, size)[0] ?? "");
  refuse(
    `acceleratorType ${quote(typed)} is not known; the nearest is ${quote(suggestion)}. ` +
      `The generations are ${GENERATION_NAMES.join(", ")}.`,
  );
}

/** Settles ties between guesses: a mistyped name is seldom meant to be an old generation. */
function newestFirst(a: string, b: string): number {
  return b.localeCompare(a);
}

/** The topology of exactly this size, else the ones just below and above it. */
function nearestBySize(generation: Generation, size: number): string[] {
  const all = topologiesOf(generation);
  const first = (wanted: number) => all.find((topology) => sizeOf(generation, topology) === wanted);
  const sizes = all.map((topology) => sizeOf(generation, topology));
  const around = sizes.includes(size) ? [size] : [sizes.findLast((s) => s < size), sizes.find((s) => s > size)];
  return around.flatMap((wanted) => first(wanted ?? 0) ?? []);
}

function chooseTopology(shape: Shape, generation: Generation, size: number | undefined): string {
  const problems = new Problems();
  const type = `acceleratorType ${quote(shape.acceleratorType)}`;
  const fitting = topologiesOf(generation).filter((topology) => sizeOf(generation, topology) === size);
  if (size !== undefined && fitting.length === 0) {
    const near = nearestBySize(generation, size).map((topology) => typeName(generation, topology));
    problems.add(
      `${type} does not exist; the nearest ${near.length > 1 ? "sizes are" : "size is"} ${list(near, "and")}.`,
    );
  }
  if (shape.topology === undefined) {
    const example = topologiesOf(generation)[1] ?? "";
    if (size === undefined) {
      problems.add(
        `${type} has no size; add a topology such as "${example}", or use "${typeName(generation, example)}".`,
      );
    }
    return problems.settle(fitting[0]);
  }

  const given = `topology ${quote(shape.topology)}`;
  const topology = tidyTopology(shape.topology);
  if (!/^\d+(x\d+)+$/.test(topology)) {
    problems.add(`${given} is not a topology; write it like "${fitting[0] ?? topologiesOf(generation)[1]}".`);
  } else if (fitting.length > 0 && !fitting.includes(topology)) {
    problems.add(`${given} does not fit ${type}; use ${list(fitting.slice(0, 4))}, or leave it out.`);
  } else if (!topologiesOf(generation).includes(topology)) {
    problems.add(`${given} does not exist on ${generation}; use ${list(nearestTopologies(generation, topology))}.`);
  }
  return problems.settle(topology);
}

function nearestTopologies(generation: Generation, topology: string): string[] {
  const sorted = axesOf(topology)
    .sort((a, b) => a - b)
    .join("x");
  return topologiesOf(generation).includes(sorted) ? [sorted] : nearestBySize(generation, sizeOf(generation, topology));
}

function chooseChipsPerHost(shape: Shape, generation: Generation, topology: string): number {
  const allowed = topology === "2x4" ? [8, CHIPS_PER_POD_HOST] : [Math.min(chipsIn(topology), CHIPS_PER_POD_HOST)];
  const chosen = Number(shape.chipsPerHost ?? allowed[0]);
  if (allowed.includes(chosen)) return chosen;
  refuse(
    `chipsPerHost ${quote(shape.chipsPerHost)} does not fit a ${generation} ${topology}; ` +
      `use ${list(allowed)}, or leave it out.`,
  );
}
