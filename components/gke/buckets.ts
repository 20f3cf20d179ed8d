// Buckets as folders in pods, through GKE's Cloud Storage FUSE add-on and Workload Identity.
import { posix } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { quote, type Problems } from "../../catalog/problems";
import { RAY_USER_ID } from "../../catalog/ray";
import { GCSFUSE } from "../../catalog/storage";
import { bareBucket, readBucket } from "../../inputs/buckets";
import { withDefaults } from "../../inputs/declaration";
import type { LiveCluster } from "./access";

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

/** On a pod, it has GKE add the container that serves its buckets. */
export const WITH_BUCKETS = { "gke-gcsfuse/volumes": "true" };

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

/** The modes let any image's user read and write. */
export function bucketVolumes(buckets: Buckets) {
  const volumes = buckets.map(({ bucket, readOnly }, index) => ({
    name: `bucket-${index}`,
    csi: {
      driver: "gcsfuse.csi.storage.gke.io",
      readOnly,
      volumeAttributes: {
        bucketName: pulumi.output(bucket).apply(bareBucket),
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
