import type * as pulumi from "@pulumi/pulumi";
import { list, quote, tidy, type Problems } from "../../catalog/problems";
import type { Slice } from "../../catalog/shapes";
import {
  DISK_TYPES,
  diskTypesFor,
  mayTakeDisk,
  unlistedDiskWarning,
  LARGEST_DISK_GB,
  type DiskType,
} from "../../catalog/storage";
import { readBucket } from "../../inputs/buckets";
import { isPending } from "../../inputs/pending";
import { readAccess, type SliceAccess } from "../hosts/access";
import { checkHostPath } from "./job";

export function planMount(problems: Problems, args: SliceMountArgs) {
  const { access, disk, bucket, path } = args;
  const slice = readAccess(problems, access);
  checkHostPath(problems, "path", path);
  if (typeof path === "string" && /^(~|\.)?\/*$/.test(path)) {
    problems.add(`path ${quote(path)} would hide all that is there; use a folder of its own, such as "/mnt/data".`);
  }
  if ((disk === undefined) === (bucket === undefined) && !problems.hasRefused("disk", "bucket")) {
    problems.add(
      'a mount has one source; give either disk, such as { sizeGb: 500 } or a disk\'s name, or bucket, such as "gs://my-data".',
    );
  }
  if (typeof bucket === "string") readBucket(problems, bucket);
  const hosts = (slice?.hosts ?? 1) * (access?.slices ?? 1);
  const shared = disk !== undefined && hosts > 1;
  const readOnly = args.readOnly ?? shared;
  if (shared && !readOnly) {
    problems.add("readOnly is false, but a disk that several hosts share cannot be written; use a bucket for that.");
  }
  if (disk !== undefined && access?.hosts && !(slice && access.site)) {
    problems.add("access is not that of a TpuVm or an existingTpuVm, so no disk can be attached to it; use a bucket.");
  }
  if (disk !== undefined && access?.site?.otherZones) {
    problems.add(
      `disk stays in one zone, and fallbacks can take the slice to ${list(access.site.otherZones)}; use a bucket, or ` +
        "fallbacks that change only the capacity or the API.",
    );
  }
  const isNew = disk !== undefined && typeof disk !== "string" && !isPending(disk);
  const own = isNew && slice ? planDisk(problems, disk as NewDisk, slice, readOnly) : undefined;
  return { slice, hosts, readOnly, own };
}

function planDisk(problems: Problems, disk: NewDisk, { generation }: Slice, readOnly: boolean) {
  if (readOnly) {
    problems.add(
      "disk is a new one, which would stay blank: it is read-only, as it must be on several hosts. " +
        "Fill a disk from a slice of one host and give its name, or use a bucket.",
    );
  }
  const types = diskTypesFor(generation);
  const named = tidy(String(disk.type ?? types[0]));
  const type = mayTakeDisk(generation, named)
    ? (named as DiskType)
    : problems.choice(`disk.type for ${generation}`, disk.type, types);
  const warning = type && unlistedDiskWarning("disk", generation, type);
  if (warning) problems.warn(warning);
  const sizeGb = problems.count(
    "disk.sizeGb",
    disk.sizeGb,
    DISK_TYPES[type ?? types[0]]?.leastGb ?? 1,
    LARGEST_DISK_GB,
  );
  return type && sizeGb ? { type, sizeGb } : undefined;
}

/**
 * A data disk for a mount to make.
 * @fix write { sizeGb: 500 }, or give an existing disk's id
 */
export interface NewDisk {
  /** It can be raised later, but not lowered. */
  readonly sizeGb: number;
  /**
   * @default "hyperdisk-balanced" for v6e, and "pd-balanced" for older generations
   * @format diskType
   */
  readonly type?: DiskType;
}

export interface SliceMountArgs {
  readonly access: SliceAccess;
  /**
   * Where it is mounted: an absolute path, or one under `~/`.
   * @default `/mnt/` and the component's name
   */
  readonly path?: pulumi.Input<string>;
  /**
   * A disk to make, or the name or id of one that exists. It is formatted only if it is blank.
   * @default none; give this or `bucket`
   * @needsValue
   */
  readonly disk?: NewDisk | pulumi.Input<string>;
  /**
   * A Cloud Storage bucket or a folder in one, as `my-data` or `gs://my-data/runs`.
   * @default none; give this or `disk`
   * @needsValue
   */
  readonly bucket?: pulumi.Input<string>;
  /** @default true for a disk that several hosts share, and otherwise false */
  readonly readOnly?: boolean;
}
