// Buckets as folders in pods, through GKE's Cloud Storage FUSE add-on and Workload Identity.
import * as pulumi from "@pulumi/pulumi";
import { AUTOPILOT_DISK, AUTOPILOT_FUSE, FUSE_DRIVER } from "../../catalog/gke";
import type { Problems } from "../../catalog/problems";
import { RAY_USER_ID } from "../../catalog/ray";
import { GCSFUSE } from "../../catalog/storage";
import { bareBucket, readBucket } from "../../inputs/buckets";
import { withDefaults } from "../../inputs/declaration";
import { connect, type GoogleProps } from "../../lifecycle/common/provider";
import { googleOf } from "../common/google";
import { valueOf } from "../common/outputs";
import { hasEngine } from "../common/sdk";
import type { LiveCluster } from "./access";
import { refuseUnlessDeployed } from "./new-refusal";
import type { PodScope } from "./pod-runtime";

/** A Cloud Storage bucket that pods see as a folder. */
export interface BucketMount {
  /** Its name, with or without `gs://`, and perhaps a folder in it, as in `gs://data/imagenet`. */
  readonly bucket: pulumi.Input<string>;
  readonly path: string;
  /** @default false */
  readonly readOnly?: boolean;
  /**
   * Give the pods' service account access to the bucket. Turn it off if it has access already.
   * @default true
   */
  readonly grantAccess?: boolean;
  /**
   * Options of Cloud Storage FUSE, as GKE's driver takes them. Each takes the place of this package's own of that name.
   * @default none
   * @example ["file-cache:max-size-mb:-1", "metadata-cache:ttl-secs:-1"]
   */
  readonly mountOptions?: readonly string[];
}

export type Buckets = readonly Required<BucketMount>[];

interface BucketAccess {
  readonly iamConfiguration?: { readonly uniformBucketLevelAccess?: { readonly enabled?: boolean } };
}

export const RENAMES = `rename-dir-limit=${GCSFUSE.renameDirLimit}`;

/** The modes let any image's user read and write. */
const MOUNT_OPTIONS = [
  "implicit-dirs",
  `uid=${RAY_USER_ID}`,
  `gid=${RAY_USER_ID}`,
  "file-mode=666",
  "dir-mode=777",
  RENAMES,
];

/** `readPath` reads where a mount goes. */
export function readBuckets(
  problems: Problems,
  readPath: (argument: string, typed: string) => string,
  typed: readonly BucketMount[] = [],
): Required<BucketMount>[] {
  return typed.map((mount, index) => {
    const prefix = `buckets[${index}].`;
    if (typeof mount.bucket === "string") readBucket(problems, mount.bucket, `${prefix}bucket`);
    // Google's examples have them in one text, and gcsfuse's own with dashes.
    const words = (mount.mountOptions ?? []).flatMap((text) => text.split(/[,\s]+/));
    const mountOptions = [...new Set(words.map((word) => word.replace(/^--/, "")).filter(Boolean))].sort();
    if (mountOptions.some((option) => nameOfOption(option) === "only-dir"))
      problems.add(`${prefix}mountOptions has only-dir; put the folder in bucket, as in "gs://data/imagenet".`);
    return { ...withDefaults("BucketMount", mount), path: readPath(`${prefix}path`, mount.path), mountOptions };
  });
}

const nameOfOption = (option: string) => option.split("=")[0];

/** A bucket's name and the folder in it, if any. */
export function partsOfBucket(bucket: pulumi.Input<string>) {
  return pulumi.output(bucket).apply((typed) => {
    const [name = "", folder] = bareBucket(typed).split(/\/(.*)/s);
    return { name, folder };
  });
}

export function judgeBuckets(problems: Problems, live: LiveCluster, buckets: Buckets): void {
  if (buckets.length === 0 || (live.storageFuse !== false && live.workloadIdentity !== false)) return;
  problems.add(
    `buckets cannot be mounted in cluster "${live.name}"; turn on Workload Identity and the Cloud Storage FUSE add-on ` +
      "(storageFuse on a new TpuCluster).",
  );
}

/** The mounts in a form that their order and spelling do not change. */
export function meaningOfBuckets(buckets: Buckets) {
  return buckets
    .toSorted((a, b) => (a.path < b.path ? -1 : 1))
    .map(({ bucket, path, readOnly, mountOptions }) => ({
      bucket: pulumi.output(bucket).apply(bareBucket),
      path,
      readOnly,
      ...(mountOptions.length > 0 && { mountOptions }),
    }));
}

/** The annotations by which GKE adds the container that serves a pod's buckets, and sizes it. */
export function bucketAnnotations({ isAutopilot }: PodScope, buckets: Buckets, hasChips: boolean) {
  if (buckets.length === 0) return undefined;
  // The sidecar's usual 5Gi of disk would take a pod without chips past what Autopilot allows.
  const sizes = hasChips
    ? Object.entries(AUTOPILOT_FUSE).flatMap(([what, size]) => [
        [`${what}-request`, size],
        [`${what}-limit`, size],
      ])
    : [["ephemeral-storage-request", AUTOPILOT_DISK.storageFuse]];
  const sized = sizes.map(([key, size]) => [`gke-gcsfuse/${key}`, isAutopilot.apply((is) => (is ? size : undefined))]);
  return { "gke-gcsfuse/volumes": "true", ...Object.fromEntries(sized) } as Record<string, pulumi.Input<string>>;
}

/**
 * Gives the name of a bucket that a pod's own identity can write. The deployer need not be allowed to read the bucket, so
 * a failed call is passed over.
 */
async function writable({ owner }: PodScope, name: string): Promise<string> {
  const google = hasEngine() && (await valueOf<unknown>(pulumi.output(googleOf(owner))));
  const path = `v1/b/${encodeURIComponent(name)}`;
  const read = async () => connect(google as GoogleProps).find<BucketAccess>("storage", path, { attempts: 2 });
  const found = google ? await read().catch(() => undefined) : undefined;
  if (!found || found.iamConfiguration?.uniformBucketLevelAccess?.enabled) return name;
  const problem =
    `The bucket "${name}" lacks uniform bucket-level access, so Google would refuse the pods' writes with HTTP 412; run ` +
    `\`gcloud storage buckets update gs://${name} --uniform-bucket-level-access\`, or mount it with readOnly.`;
  await refuseUnlessDeployed(owner, problem, [`"bucketName":"${name}"`]);
  return name;
}

/** An account of the user's may act as a Google one, which any bucket takes. */
export function bucketVolumes(scope: PodScope, buckets: Buckets, isOwnAccount: boolean) {
  const volumes = buckets.map(({ bucket, readOnly, grantAccess, mountOptions }, index) => {
    const parts = partsOfBucket(bucket);
    const usual = MOUNT_OPTIONS.filter((option) => !mountOptions.map(nameOfOption).includes(nameOfOption(option)));
    const volumeAttributes = {
      bucketName: parts.apply(async ({ name }) =>
        !readOnly && (grantAccess || isOwnAccount) ? writable(scope, name) : name,
      ),
      mountOptions: parts.apply(({ folder }) =>
        [...usual, ...mountOptions, ...(folder ? [`only-dir=${folder}`] : [])].join(),
      ),
    };
    return { name: `bucket-${index}`, csi: { driver: FUSE_DRIVER, readOnly, volumeAttributes } };
  });
  const volumeMounts = buckets.map(({ path, readOnly }, index) => ({
    name: `bucket-${index}`,
    mountPath: path,
    readOnly,
  }));
  return { volumes, volumeMounts };
}
