import { GENERATIONS, type Generation } from "./generations";
import type { Slice } from "./shapes";

/** Which of Google's APIs has a slice: the Cloud TPU API, or Compute Engine. */
export type VmApi = "tpu" | "compute";

interface ComputeFacts {
  readonly imageFamily: string;
  readonly bootDiskType: string;
}

export const IMAGE_PROJECT = "ubuntu-os-accelerator-images";
const JAMMY = "ubuntu-accel-2204-amd64-tpu-v5e-v5p-v6e";

// Sources: Google's pages compute/docs/tpus/{tpu-machines,tpus-in-compute-engine,tpu-os-images}.
export const ON_COMPUTE: Readonly<Partial<Record<Generation, ComputeFacts>>> = {
  v5p: { imageFamily: JAMMY, bootDiskType: "pd-balanced" },
  v6e: { imageFamily: JAMMY, bootDiskType: "hyperdisk-balanced" },
  tpu7x: { imageFamily: "ubuntu-accel-2404-amd64-tpu-tpu7x", bootDiskType: "hyperdisk-balanced" },
};

/** Machine types that must be asked for with one thread on each core. Source: Google's page tpu/docs/create-single-host-mig. */
export const ONE_THREAD_MACHINES: readonly string[] = ["ct6e-standard-8t"];

/** The first JAX that understands the metadata of a Compute Engine host. Source: its cloud_tpu_cluster.py. */
export const FIRST_JAX_FOR_COMPUTE = "0.10.0";

/** An image such as `v2-alpha-tpu7-ubuntu2404` is the Cloud TPU API's, which has TPU7x for some projects. */
export function defaultApi({ generation }: Pick<Slice, "generation">, vmImage = ""): VmApi {
  return GENERATIONS[generation].vm || /^\s*(v2|tpu)-[\w.-]+\s*$/i.test(vmImage) ? "tpu" : "compute";
}

/** The image that a slice has unless it names one. */
export function defaultImage({ generation, vmImage }: Slice, api: VmApi): string | undefined {
  return api === "compute" ? ON_COMPUTE[generation]?.imageFamily : vmImage;
}

/** A path is taken as it is. A bare name is one of Google's TPU images if it ends in a date, and else a family of them. */
export function imagePath(image: string): string {
  return image.includes("/")
    ? image
    : `projects/${IMAGE_PROJECT}/global/images/${/-v\d{8}$/.test(image) ? "" : "family/"}${image}`;
}
