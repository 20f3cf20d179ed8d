// Buckets as folders in pods, through GKE's Cloud Storage FUSE add-on and Workload Identity.
import { posix } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { AUTOPILOT_DISK, AUTOPILOT_FUSE } from "../../catalog/gke";
import { quote, type Problems } from "../../catalog/problems";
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
  /** Its name, with or without `gs://`. */
  readonly bucket: pulumi.Input<string>;
  readonly path: string;
  /** @default false */
  readonly readOnly?: boolean;
  /**
   * Give the pods' service account access to the bucket. Turn it off if it has access already.
   * @default true
   */
  readonly grantAccess?: boolean;
}

/** Who a workload's pods run as, and the buckets that they see. */
export interface PodIdentityArgs {
  /**
   * The name of a Kubernetes service account in the namespace, for the pods to run as.
   * @default a new one, named after the JobSet or the RayCluster
   */
  readonly serviceAccount?: pulumi.Input<string>;
  /**
   * @default none
   * @example [{ bucket: "data", path: "/data" }]
   */
  readonly buckets?: readonly BucketMount[];
}

export type Buckets = readonly Required<BucketMount>[];

interface BucketAccess {
  readonly iamConfiguration?: { readonly uniformBucketLevelAccess?: { readonly enabled?: boolean } };
}

export const RENAMES = `rename-dir-limit=${GCSFUSE.renameDirLimit}`;

export function readBuckets(problems: Problems, typed: readonly BucketMount[] = []): Required<BucketMount>[] {
  const paths = new Set<string>();
  return typed.map((mount, index) => {
    const prefix = `buckets[${index}].`;
    const path = posix.normalize(mount.path.trim()).replace(/\/$/, "");
    if (!path.startsWith("/") || paths.has(path)) {
      problems.add(`${prefix}path ${quote(mount.path)} is not a folder of its own; give one such as "/data".`);
    }
    paths.add(path);
    if (typeof mount.bucket === "string") readBucket(problems, mount.bucket, `${prefix}bucket`, false);
    return { ...withDefaults("BucketMount", mount), path };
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
    .map(({ bucket, path, readOnly }) => ({ bucket: pulumi.output(bucket).apply(bareBucket), path, readOnly }));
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

/** The modes let any image's user read and write. An account of the user's may act as a Google one, which any bucket takes. */
export function bucketVolumes(scope: PodScope, buckets: Buckets, isOwnAccount: boolean) {
  const volumes = buckets.map(({ bucket, readOnly, grantAccess }, index) => ({
    name: `bucket-${index}`,
    csi: {
      driver: "gcsfuse.csi.storage.gke.io",
      readOnly,
      volumeAttributes: {
        bucketName: pulumi
          .output(bucket)
          .apply(bareBucket)
          .apply(async (name) => (!readOnly && (grantAccess || isOwnAccount) ? writable(scope, name) : name)),
        mountOptions: `implicit-dirs,uid=${RAY_USER_ID},gid=${RAY_USER_ID},file-mode=666,dir-mode=777,${RENAMES}`,
      },
    },
  }));
  const volumeMounts = buckets.map(({ path, readOnly }, index) => ({
    name: `bucket-${index}`,
    mountPath: path,
    readOnly,
  }));
  return { volumes, volumeMounts };
}
