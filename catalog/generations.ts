import type { Problems } from "./problems";

/** A TPU generation. */
export type Generation = "v2" | "v3" | "v4" | "v5e" | "v5p" | "v6e" | "tpu7x";

export interface GenerationFacts {
  /** What comes before the size in Google's type names. */
  readonly prefix: string;
  /** Other names that people use for the generation. */
  readonly aliases: readonly string[];
  /** The size in a type name counts cores, and so does Cloud TPU API quota. */
  readonly coresPerChip: 1 | 2;
  readonly devicesPerChip: 1 | 2;
  /** Topologies that follow no rule, smallest first. A 2D generation has no others. */
  readonly topologies: readonly string[];
  /** For 3D generations: the most chips in a slice built of 4x4x4 cubes. */
  readonly maxCubedChips?: number;
  /** GKE's accelerator label and machine family; `single` where one host has its own. */
  readonly gke?: GkeNames & { readonly single?: GkeNames };
  /** The generation's name in the Cloud TPU API and Google's image for it. Absent where that API does not offer it. */
  readonly vm?: { readonly apiType: string; readonly image: string };
  /** What JAX reports as `device_kind`, which has changed between releases. */
  readonly deviceKinds: readonly string[];
  /** Of one chip, in bfloat16. */
  readonly peak: { readonly teraflops: number; readonly memoryGbPerSecond: number };
  /** PCI device id under Google's vendor id. */
  readonly pciDevice: string;
}

interface GkeNames {
  readonly accelerator: string;
  readonly machineFamily: string;
}

const LITE = ["1x1", "2x2", "2x4", "4x4", "4x8", "8x8", "8x16", "16x16"];
const BELOW_A_CUBE = ["2x2x1", "2x2x2", "2x2x4", "2x4x4"];

// Sources: Google's pages tpu/docs/{types-topologies,runtimes,v5e,v5p,v6e,tpu7x} and GKE's concepts/plan-tpus;
// xpk's system_characteristics.py; JAX's hardware_utils.py and tpu_info.py.
export const GENERATIONS: Readonly<Record<Generation, GenerationFacts>> = {
  v2: {
    prefix: "v2",
    aliases: [],
    coresPerChip: 2,
    devicesPerChip: 2,
    topologies: ["2x2", "4x4", "8x8", "8x16", "16x16"],
    vm: { apiType: "V2", image: "tpu-ubuntu2204-base" },
    deviceKinds: ["TPU v2"],
    peak: { teraflops: 46, memoryGbPerSecond: 716 },
    pciDevice: "0x0027",
  },
  v3: {
    prefix: "v3",
    aliases: [],
    coresPerChip: 2,
    devicesPerChip: 2,
    topologies: ["2x2", "4x4", "4x8", "8x8", "8x16", "16x16", "16x32", "32x32"],
    gke: {
      accelerator: "tpu-v3-slice",
      machineFamily: "ct3p-hightpu",
      single: { accelerator: "tpu-v3-device", machineFamily: "ct3-hightpu" },
    },
    vm: { apiType: "V3", image: "tpu-ubuntu2204-base" },
    deviceKinds: ["TPU v3"],
    peak: { teraflops: 140, memoryGbPerSecond: 825 },
    pciDevice: "0x0027",
  },
  v4: {
    prefix: "v4",
    aliases: [],
    coresPerChip: 2,
    devicesPerChip: 1,
    topologies: BELOW_A_CUBE,
    maxCubedChips: 4096,
    gke: { accelerator: "tpu-v4-podslice", machineFamily: "ct4p-hightpu" },
    vm: { apiType: "V4", image: "tpu-ubuntu2204-base" },
    deviceKinds: ["TPU v4"],
    peak: { teraflops: 275, memoryGbPerSecond: 1230 },
    pciDevice: "0x005e",
  },
  v5e: {
    prefix: "v5litepod",
    aliases: ["v5lite", "v5lite_pod"],
    coresPerChip: 1,
    devicesPerChip: 1,
    topologies: LITE,
    gke: { accelerator: "tpu-v5-lite-podslice", machineFamily: "ct5lp-hightpu" },
    vm: { apiType: "V5LITE_POD", image: "v2-alpha-tpuv5-lite" },
    deviceKinds: ["TPU v5 lite", "TPU v5e"],
    peak: { teraflops: 197, memoryGbPerSecond: 820 },
    pciDevice: "0x0063",
  },
  v5p: {
    prefix: "v5p",
    aliases: [],
    coresPerChip: 2,
    devicesPerChip: 1,
    topologies: BELOW_A_CUBE,
    maxCubedChips: 6144,
    gke: { accelerator: "tpu-v5p-slice", machineFamily: "ct5p-hightpu" },
    vm: { apiType: "V5P", image: "v2-alpha-tpuv5" },
    deviceKinds: ["TPU v5", "TPU v5p"],
    peak: { teraflops: 459, memoryGbPerSecond: 2460 },
    pciDevice: "0x0062",
  },
  v6e: {
    prefix: "v6e",
    aliases: ["trillium"],
    coresPerChip: 1,
    devicesPerChip: 1,
    topologies: LITE,
    gke: { accelerator: "tpu-v6e-slice", machineFamily: "ct6e-standard" },
    vm: { apiType: "V6E", image: "v2-alpha-tpuv6e" },
    deviceKinds: ["TPU v6 lite", "TPU v6e"],
    peak: { teraflops: 920, memoryGbPerSecond: 1640 },
    pciDevice: "0x006f",
  },
  tpu7x: {
    prefix: "tpu7x",
    aliases: ["v7x", "ironwood"],
    coresPerChip: 2,
    devicesPerChip: 2,
    topologies: ["1x1x1", ...BELOW_A_CUBE],
    maxCubedChips: 9216,
    gke: { accelerator: "tpu7x", machineFamily: "tpu7x-standard" },
    deviceKinds: ["TPU7x"],
    peak: { teraflops: 2310, memoryGbPerSecond: 7400 },
    pciDevice: "0x0076",
  },
};

export const GENERATION_NAMES = Object.keys(GENERATIONS) as Generation[];

/** Every lower-case name for a generation: its own, Google's prefix, aliases and GKE's labels. */
export const GENERATION_BY_NAME: ReadonlyMap<string, Generation> = new Map(
  GENERATION_NAMES.flatMap((generation) => {
    const { prefix, aliases, gke } = GENERATIONS[generation];
    const names = [generation, prefix, ...aliases, gke?.accelerator, gke?.single?.accelerator];
    return names.flatMap((name) => (name ? [[name, generation] as const] : []));
  }),
);

/** The generation of a machine family, such as `ct6e-standard`. */
export function generationOfFamily(family = ""): Generation | undefined {
  const familiesOf = ({ gke }: GenerationFacts) => [gke?.machineFamily, gke?.single?.machineFamily];
  return GENERATION_NAMES.find((name) => familiesOf(GENERATIONS[name]).includes(family));
}

/** Reads a generation under any of its names. */
export function readGeneration(problems: Problems, typed: unknown, argument = "generation"): Generation | undefined {
  return problems.choice(argument, typed, GENERATION_NAMES, Object.fromEntries(GENERATION_BY_NAME));
}

export const GOOGLE_PCI_VENDOR = "0x1ae0";

/** These start and stop more slowly without transparent hugepages. Source: JAX's cloud_tpu_init.py. */
export const WANT_HUGEPAGES: readonly Generation[] = ["v5e", "v5p", "v6e", "tpu7x"];
