import { randomBytes } from "node:crypto";
import type { Generation } from "../../catalog/generations";
import { list } from "../../catalog/problems";
import {
  bucketCostWarning,
  DISK_TYPES,
  diskTypesFor,
  mayTakeDisk,
  unlistedDiskWarning,
  readersWarning,
  type BucketPlace,
  type DiskType,
} from "../../catalog/storage";
import { regionOf } from "../../catalog/zones";
import { diskPath, readDisk, type Disk } from "../../google/disks";
import { say } from "../../remote/say";
import { changed, checked, connect, isBeingAsked, isKnown, refusal } from "../common/provider";
import type { Checked, GoogleProps, Provider } from "../common/provider";
import { isDestroy, isOverridden, withoutStack } from "../common/guards";
import { bucketInDanger, describeKeptBucket, losesBucket } from "./data";
import { isReview } from "../../state/origin";

/** A disk that a mount makes. */
export interface OwnDisk {
  readonly zone: string;
  readonly type: DiskType;
  readonly sizeGb: number;
}

export interface StorageProps extends Checked {
  readonly google: GoogleProps;
  readonly zone: string;
  /** Where else `fallbacks` may take the slice. */
  readonly otherZones?: readonly string[];
  /** For a disk: the slice's generation, and how many hosts will have it. */
  readonly generation?: Generation;
  readonly hosts?: number;
  /** One of these three. */
  readonly own?: OwnDisk;
  readonly existing?: string;
  readonly bucket?: string;
  /** With a bucket: the same with its folder, the stack's name, and the location of one that is yet to be made. */
  readonly source?: string;
  readonly stack?: string;
  readonly location?: string;
  readonly warning?: string;
  /** The name of its own disk: as the mount gives it, a prefix, and once checked, the whole. */
  readonly diskName?: string;
}

const HOW_TO_MOVE =
  "Copy it by way of a snapshot and name the copy as disk, or give the SliceMount a new name to start with a blank one.";

/** Google can only grow a disk. For any other change the provider would make a blank one and delete the old. */
export function judgeChange(old: OwnDisk, now: OwnDisk): string | undefined {
  if (now.sizeGb < old.sizeGb)
    return `disk.sizeGb ${now.sizeGb} would replace the disk and lose its data; use ${old.sizeGb} or more.`;
  if (now.zone === old.zone && now.type === old.type) return undefined;
  return (
    `The disk is a ${old.type} in ${old.zone}, and making it a ${now.type} in ${now.zone} would lose its data. ` +
    HOW_TO_MOVE
  );
}

/** An earlier deploy may have failed to make or to grow the disk, so a refusal is checked against the real one. */
async function judgeOwn(
  { own: old, diskName = "", google: home }: Partial<StorageProps>,
  own: OwnDisk,
  google: GoogleProps,
) {
  const moved = isKnown(google) && home?.project !== google.project;
  if (!old || !(moved || judgeChange(old, own))) return undefined;
  const client = connect({ ...google, project: home?.project });
  const disk = await readDisk(client, diskPath(diskName, home?.project ?? "", old.zone)).catch(() => old);
  if (!disk || !moved) return disk && judgeChange({ ...old, sizeGb: Number(disk.sizeGb) }, own);
  return `The disk is in project ${home?.project}, and making it in ${google.project} would lose its data. ${HOW_TO_MOVE}`;
}

const typeOf = (disk: Disk) => disk.type.split("/").at(-1) as DiskType;

export function judgeDisk(
  disk: Disk,
  { generation, shared }: { generation: Generation; shared?: boolean },
): string | undefined {
  const type = typeOf(disk);
  const types = diskTypesFor(generation);
  if (!mayTakeDisk(generation, type)) return `is a ${type}, which ${generation} does not take; use ${list(types)}.`;
  const { sharing } = DISK_TYPES[type] ?? { sharing: "always" };
  if (!shared || sharing === "always" || sharing === disk.accessMode) return undefined;
  return sharing === "never"
    ? `is a ${type}, which several hosts cannot share; use "hyperdisk-ml".`
    : `cannot be shared yet; run \`gcloud compute disks update --access-mode=${sharing}\` on it.`;
}

interface Verdict {
  readonly problem?: string;
  readonly warning?: string;
}

async function judgeExisting(path: string, props: StorageProps): Promise<Verdict> {
  const [, zone] = /\/zones\/([^/]+)/.exec(path) ?? [];
  if (zone && zone !== props.zone)
    return { problem: `disk "${path}" is in ${zone}, and the slice is in ${props.zone}; use a disk there.` };
  // One that is missing may be about to be made, and attaching it will tell.
  const disk = await readDisk(connect(props.google), path).catch(() => undefined);
  const { generation, hosts = 1 } = props;
  if (!disk || !generation) return {};
  const problem = judgeDisk(disk, { generation, shared: hosts > 1 });
  return {
    problem: problem && `disk "${path}" ${problem}`,
    warning:
      unlistedDiskWarning(`The disk "${path}"`, generation, typeOf(disk)) ??
      readersWarning(path, typeOf(disk), hosts, generation),
  };
}

/** The deployer need not be allowed to read the bucket, so a failed call is passed over. */
async function warnOf({ bucket = "", location, google, zone, otherZones = [] }: StorageProps) {
  const regions = [zone, ...otherZones].map(regionOf);
  if (!isKnown(bucket)) return location && isKnown(location) ? bucketCostWarning("", { location }, ...regions) : "";
  const call = connect(google).find<BucketPlace>("storage", `v1/b/${encodeURIComponent(bucket)}`, { attempts: 2 });
  const place = await call.catch(() => undefined);
  return place && bucketCostWarning(bucket, place, ...regions);
}

async function judgeSource(olds: Partial<StorageProps>, news: StorageProps): Promise<Verdict> {
  const { own, existing, bucket, google, stack = "" } = news;
  if (olds.bucket && bucket && !isOverridden("data") && (await losesBucket(stack, olds.bucket, bucket)))
    return { problem: bucketInDanger(olds.bucket).message };
  if (own) return { problem: await judgeOwn(olds, own, google) };
  if (!isKnown([google, existing])) return {};
  return existing ? judgeExisting(existing, news) : { warning: await warnOf(news) };
}

type Outputs = Pick<StorageProps, "own" | "diskName" | "warning" | "source" | "stack">;

function outputsOf({ own, diskName, warning, source, stack }: StorageProps): Outputs {
  return { ...(own && { own, diskName }), warning, source, stack };
}

export const storageCheckProvider: Provider<StorageProps, Outputs> = {
  async check(olds: Partial<StorageProps>, news) {
    // What Google shows of a bucket depends on who asks, which is no edit.
    const { problem, warning = "" } = isReview() ? { problem: "", ...olds } : await judgeSource(olds, news);
    if (problem) return refusal(news.bucket ? "bucket" : "disk", problem);
    const diskName = news.own && (olds.diskName ?? `${news.diskName}-${randomBytes(3).toString("hex")}`);
    return { inputs: checked({ ...news, ...(diskName && { diskName }), warning }) };
  },
  async diff(_id, olds, news) {
    // A bucket with a fixed name is deleted before its replacement is made, and so before any `check`.
    if (isBeingAsked(news) && !isKnown(news.bucket) && !isOverridden("data"))
      throw withoutStack(bucketInDanger(olds.source?.split("/")[0] ?? "BUCKET"));
    return { changes: changed(olds, outputsOf(news), ["own", "warning", "source", "stack"]).length > 0 };
  },
  create: async (inputs) => ({ id: "storage", outs: outputsOf(inputs) }),
  update: async (_id, _olds, news) => ({ outs: outputsOf(news) }),
  async delete(_id, { source, stack }) {
    const kept = source && stack && isDestroy() && (await describeKeptBucket(stack, source));
    if (kept) say(kept);
  },
};
