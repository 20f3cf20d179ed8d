// From Google's own descriptions of TPUs back to slices, for what was declared or made without this package.
import { generationOfFamily, GENERATIONS } from "./generations";
import { Problems } from "./problems";
import { resolveSlice, type Slice } from "./shapes";
import { chipsIn, topologiesOf } from "./topologies";

/** Whether a Compute Engine machine type has TPUs, also of a generation that is newer than the catalogue. */
export function isTpuMachine(machineType: string): boolean {
  return /^(ct\d|tpu)/.test(machineType);
}

/** The slice that machines of a type form: that of a topology, that of so many hosts, or else the smallest. */
export function sliceOfMachine(machineType: string, size?: string | number): Slice | undefined {
  const [, family, chips] = /^(.+)-(\d+)t/.exec(machineType) ?? [];
  const generation = generationOfFamily(family);
  if (!generation) return undefined;
  const chipsPerHost = Number(chips);
  // Machines of the family for pods come at least four to a slice.
  const least = family === GENERATIONS[generation].gke?.machineFamily && GENERATIONS[generation].gke?.single ? 4 : 1;
  const hosts = typeof size === "number" ? size : least;
  const topology =
    typeof size === "string" ? size : topologiesOf(generation).find((t) => chipsIn(t) === hosts * chipsPerHost);
  if (!topology) return undefined;
  return new Problems().attempt(() => resolveSlice({ acceleratorType: generation, topology, chipsPerHost }));
}
