// What every workload's pods take beside their runtime: an account, folders, labels and a patch.
import { posix } from "node:path";
import type * as pulumi from "@pulumi/pulumi";
import { readMemory } from "../../catalog/machines";
import { quote, type Problems } from "../../catalog/problems";
import { checkKubernetesLabels } from "../../inputs/labels";
import { textOf } from "../common/outputs";
import { bucketAnnotations, bucketVolumes, readBuckets, type BucketMount } from "./buckets";
import { OWN_FOLDER, readPatch, type PatchRules } from "./pod-patch-rules";
import type { PodScope } from "./pod-runtime";

/** A folder in pods that is not a bucket. Give it either `claim` or `memory`. */
export interface PodVolume {
  readonly path: string;
  /**
   * The name of a PersistentVolumeClaim in the namespace. A slice of several hosts needs one that many nodes can mount.
   * @default none
   * @needsValue
   */
  readonly claim?: pulumi.Input<string>;
  /**
   * The size of a folder in memory, such as `"32Gi"`. What it holds counts against the pod's memory, and goes with the pod.
   * @default none
   * @format memory
   */
  readonly memory?: string;
  /**
   * A folder in the claim.
   * @default all of it
   */
  readonly subPath?: string;
  /** @default false */
  readonly readOnly?: boolean;
}

export interface PodShapeArgs {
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
  /**
   * @default none
   * @example [{ claim: "datasets", path: "/datasets", readOnly: true }]
   */
  readonly volumes?: readonly PodVolume[];
  /**
   * Kubernetes labels for the pods.
   * @default none
   */
  readonly podLabels?: Readonly<Record<string, pulumi.Input<string>>>;
  /**
   * A patch for the pods' `metadata` and `spec`, in Kubernetes' own words. Entries of a list that share a name are merged,
   * and others are added. The container `main` is the one that runs the program. The placement and the proof cannot be patched.
   * @default none
   * @example { spec: { hostNetwork: true } }
   */
  readonly podTemplate?: unknown;
}

export type PodShape = ReturnType<typeof planPodShape>;

export function planPodShape(problems: Problems, args: PodShapeArgs, rules: PatchRules) {
  const paths = new Set<string>();
  const readPath = (argument: string, typed: string) => {
    const path = posix.normalize(typed.trim()).replace(/\/$/, "");
    if (!path.startsWith("/") || paths.has(path) || OWN_FOLDER.test(path))
      problems.add(`${argument} ${quote(typed)} is not a folder of its own; give one such as "/data".`);
    paths.add(path);
    return path;
  };
  checkKubernetesLabels(problems, "podLabels", rules.labels, args.podLabels);
  const buckets = readBuckets(problems, readPath, args.buckets);
  const volumes = (args.volumes ?? []).map((volume, at) => ({
    ...readVolume(problems, volume, `volumes[${at}]`),
    path: readPath(`volumes[${at}].path`, volume.path),
  }));
  return {
    buckets,
    // Each of these is undefined when it says nothing, so that it leaves the digests of earlier deploys as they are.
    volumes: volumes.length > 0 ? volumes.sort((a, b) => (a.path < b.path ? -1 : 1)) : undefined,
    podLabels: Object.keys(args.podLabels ?? {}).length > 0 ? textOf(args.podLabels) : undefined,
    podTemplate: readPatch(problems, "podTemplate", args.podTemplate, rules),
  };
}

function readVolume(problems: Problems, { claim, memory, subPath, readOnly = false }: PodVolume, at: string) {
  if ((claim === undefined) === (memory === undefined) && !problems.hasRefused(`${at}.claim`, `${at}.memory`))
    problems.add(`${at} needs either claim or memory; write it like { claim: "datasets", path: "/datasets" }.`);
  if (typeof claim === "string" && !/^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$/.test(claim))
    problems.add(`${at}.claim ${quote(claim)} is not a claim's name; give one that \`kubectl get pvc\` lists.`);
  if (subPath?.split("/").includes(".."))
    problems.add(`${at}.subPath ${quote(subPath)} leaves the claim; remove "..".`);
  return {
    claim,
    memory: memory === undefined ? undefined : readMemory(problems, `${at}.memory`, memory)?.quantity,
    subPath: subPath?.replace(/^\/+|\/+$/g, "") || undefined,
    readOnly,
  };
}

/** The parts of a pod that its folders and labels make. */
export function podParts(scope: PodScope, shape: PodShape, { isOwnAccount = true, hasChips = true }) {
  const buckets = bucketVolumes(scope, shape.buckets, isOwnAccount);
  const named = (shape.volumes ?? []).map((volume, at) => ({ ...volume, name: `volume-${at}` }));
  const volumes = named.map(({ name, claim, memory, readOnly }) =>
    claim === undefined
      ? { name, emptyDir: { medium: "Memory", sizeLimit: memory } }
      : { name, persistentVolumeClaim: { claimName: claim, readOnly } },
  );
  const mounts = named.map(({ name, path, subPath, readOnly }) => ({ name, mountPath: path, subPath, readOnly }));
  return {
    labels: shape.podLabels,
    annotations: bucketAnnotations(scope, shape.buckets, hasChips),
    volumes: [...buckets.volumes, ...volumes],
    volumeMounts: [...buckets.volumeMounts, ...mounts],
  };
}
