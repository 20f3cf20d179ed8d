import type { Generation } from "./generations";
import { list } from "./problems";

/** The types of disk that TPU VMs take. */
export type DiskType = "pd-balanced" | "pd-ssd" | "hyperdisk-balanced" | "hyperdisk-ml";

interface DiskFacts {
  readonly leastGb: number;
  /** What it takes for several hosts to read it at once: nothing, an access mode, or it cannot be done. */
  readonly sharing: "always" | "READ_ONLY_MANY" | "never";
  /** How many machines Compute Engine lets read it at once, where that is fewer than a slice may have. */
  readonly mostReaders?: number;
}

// Sources: Google's tpu/docs/storage-options and compute/docs/disks/sharing-disks-between-vms.
export const DISK_TYPES: Readonly<Record<DiskType, DiskFacts>> = {
  "pd-balanced": { leastGb: 10, sharing: "always", mostReaders: 10 },
  "pd-ssd": { leastGb: 10, sharing: "always", mostReaders: 100 },
  "hyperdisk-balanced": { leastGb: 4, sharing: "never" },
  "hyperdisk-ml": { leastGb: 4, sharing: "READ_ONLY_MANY" },
};
export const LARGEST_DISK_GB = 65_536;

/** The first is the default. Google does not list `pd-ssd`, but users attach it. */
export function diskTypesFor(generation: Generation): readonly [DiskType, ...DiskType[]] {
  if (["v6e", "tpu7x"].includes(generation)) return ["hyperdisk-balanced", "hyperdisk-ml"];
  return ["v5e", "v5p"].includes(generation) ? ["pd-balanced", "pd-ssd", "hyperdisk-ml"] : ["pd-balanced", "pd-ssd"];
}

/** Whether a type may work that Google does not list for a generation. v6e and later take only Hyperdisk, v4 and older none. */
export function mayTakeDisk(generation: Generation, type: string): boolean {
  const family = /^(pd|hyperdisk)-[a-z-]+$/.exec(type)?.[1];
  return diskTypesFor(generation).some((listed) => listed.startsWith(`${family}-`));
}

export function unlistedDiskWarning(subject: string, generation: Generation, type: string): string | undefined {
  const types = diskTypesFor(generation);
  if (types.includes(type as DiskType)) return undefined;
  return `${subject} is a ${type}, which ${generation} is not known to take, though it may. It takes ${list(types, "and")}.`;
}

/** A warning if a disk is to be on more hosts than Compute Engine allows. That the TPU API is held to it is unconfirmed. */
export function readersWarning(
  name: string,
  type: DiskType,
  hosts: number,
  generation: Generation,
): string | undefined {
  const mostOf = (other: DiskType) => DISK_TYPES[other]?.mostReaders ?? Infinity;
  if (hosts <= mostOf(type)) return undefined;
  const better = diskTypesFor(generation).find((other) => hosts <= mostOf(other));
  return (
    `The disk "${name}" is a ${type}, which Compute Engine attaches to ${mostOf(type)} machines at most, and it is to be on ` +
    `${hosts}. That would probably fail once the slice is billing. Use ${better ? `a ${better} disk or ` : ""}a bucket.`
  );
}

// Source: Google's storage/docs/cloud-storage-fuse/install.
export const GCSFUSE = {
  repository: "https://packages.cloud.google.com/apt",
  key: "https://packages.cloud.google.com/apt/doc/apt-key.gpg",
  /**
   * Orbax ends a save by renaming a folder, which gcsfuse refuses on a flat bucket past so many objects. Its default is 0
   * on all but the largest machines, where it is this. Source: gcsfuse's cfg/params.yaml.
   */
  renameDirLimit: "200000",
};

// Source: Google's storage/docs/locations.
const DUAL_REGIONS: Readonly<Record<string, readonly string[]>> = {
  asia1: ["asia-northeast1", "asia-northeast2"],
  eur4: ["europe-north1", "europe-west4"],
  eur5: ["europe-west1", "europe-west2"],
  eur7: ["europe-west2", "europe-west3"],
  eur8: ["europe-west3", "europe-west6"],
  nam4: ["us-central1", "us-east1"],
};

/** Where Cloud Storage says that a bucket is. */
export interface BucketPlace {
  readonly location: string;
  readonly customPlacementConfig?: { readonly dataLocations?: readonly string[] };
}

/** A warning if reading a bucket from a region is charged for. That holds for a multi-region around it too. A new one has no name yet. */
export function bucketCostWarning(name: string, place: BucketPlace, ...regions: string[]): string | undefined {
  const location = place.location.toLowerCase();
  const homes = place.customPlacementConfig?.dataLocations ?? DUAL_REGIONS[location] ?? [location];
  const isHome = (region: string) => homes.some((home) => `${home.toLowerCase()}-`.startsWith(`${region}-`));
  const all = [...new Set(regions)];
  const far = all.filter((region) => !isHome(region)).join(" or ");
  if (!far) return undefined;
  const [where, fix] =
    all.length > 1
      ? [`fallbacks can take the slice to ${far}`, "Keep the fallbacks in the bucket's region"]
      : [`the slice is in ${far}`, `Use a bucket in ${far}`];
  return (
    `The ${name ? `bucket "${name}"` : "new bucket"} is in ${location} and ${where}. Google charges for every GiB that passes ` +
    `between them, on every host and in every epoch, which can cost more than the TPUs. ${fix}.`
  );
}
