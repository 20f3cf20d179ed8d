// The sandbox's own account of Google's types, kept apart from the product's so that each checks the other.
import { ApiError, type Json } from "../http";

interface Family {
  readonly prefix: string;
  /** Its `AcceleratorConfig.type`, if the API has one for it. */
  readonly api?: string;
  /** libtpu's name for it. */
  readonly libtpu: string;
  readonly cores: number;
  readonly pci: string;
  readonly driver: "accel" | "vfio";
  readonly shapes: readonly string[];
  /** The images that have its driver. */
  readonly images: RegExp;
}

const FLAT = ["1x1", "2x2", "2x4", "4x4", "4x8", "8x8", "8x16", "16x16"];
const EDGES = [4, 8, 12, 16, 20, 24, 32];
const CUBES = EDGES.flatMap((x) => EDGES.flatMap((y) => EDGES.filter((z) => x <= y && y <= z).map((z) => [x, y, z])));
const DEEP = [
  "2x2x1",
  "2x2x2",
  "2x2x4",
  "2x4x4",
  ...CUBES.sort((a, b) => sum(a) - sum(b)).map((axes) => axes.join("x")),
];
const OLD = ["2x2", "4x4", "4x8", "8x8", "8x16", "16x16", "16x32", "32x32"];

// prettier-ignore
const FAMILIES: readonly Family[] = [
  { prefix: "v2", api: "V2", libtpu: "v2", cores: 2, pci: "0x0027", driver: "accel", shapes: OLD, images: /^tpu-/ },
  { prefix: "v3", api: "V3", libtpu: "v3", cores: 2, pci: "0x0027", driver: "accel", shapes: OLD, images: /^tpu-/ },
  { prefix: "v4", api: "V4", libtpu: "v4", cores: 2, pci: "0x005e", driver: "accel", shapes: DEEP, images: /^tpu-|tpuv4/ },
  { prefix: "v5litepod", api: "V5LITE_POD", libtpu: "v5e", cores: 1, pci: "0x0063", driver: "vfio", shapes: FLAT, images: /tpuv5-lite|2204/ },
  { prefix: "v5p", api: "V5P", libtpu: "v5p", cores: 2, pci: "0x0062", driver: "vfio", shapes: DEEP, images: /tpuv5$|2204/ },
  { prefix: "v6e", api: "V6E", libtpu: "v6e", cores: 1, pci: "0x006f", driver: "vfio", shapes: FLAT, images: /v6e/ },
  // Only some projects have this. Source: the Terraform of vLLM's CI.
  { prefix: "tpu7x", libtpu: "tpu7x", cores: 2, pci: "0x0076", driver: "vfio", shapes: ["1x1x1", ...DEEP], images: /tpu7/ },
];

export interface Accelerator extends Family {
  readonly type: string;
  readonly topology: string;
  readonly chips: number;
  readonly hosts: number;
}

function sum(values: number[]): number {
  return values.reduce((total, value) => total + value);
}

const ACCELERATORS: readonly Accelerator[] = FAMILIES.flatMap((family) =>
  family.shapes.map((topology) => {
    const chips = topology.split("x").reduce((product, axis) => product * Number(axis), 1);
    const hosts = chips === 1 || (family.cores === 1 && chips <= 8) ? 1 : chips / 4;
    return { ...family, topology, chips, hosts, type: `${family.prefix}-${chips * family.cores}` };
  }),
);

/** What a node's `acceleratorConfig` or `acceleratorType` stands for. */
export function acceleratorOf({ acceleratorType, acceleratorConfig: config }: Json, zone: string): Accelerator {
  const found = ACCELERATORS.find(({ type, api, topology }) =>
    config ? api && api === config.type && topology === config.topology : type === acceleratorType,
  );
  if (!found) throw notInZone(acceleratorType ?? `${config?.type}:${config?.topology}`, zone);
  return found;
}

export function notInZone(type: string, zone: string): ApiError {
  return new ApiError(400, `Cloud TPU received a bad request. the accelerator ${type} was not found in zone ${zone}`);
}
