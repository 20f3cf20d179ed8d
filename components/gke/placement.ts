import type * as k8s from "@pulumi/kubernetes";
import type * as pulumi from "@pulumi/pulumi";
import type { Capacity } from "../../catalog/capacity";
import { needsWorkloadPolicy, NODE_LABELS, TPU_RESOURCE, type GkeSlice } from "../../catalog/gke";
import { POD_NOTICE_SECONDS } from "../../catalog/notice";
import { Problems } from "../../catalog/problems";
import { resolveSlice, type Shape, type Slice } from "../../catalog/shapes";
import { readZone } from "../../catalog/zones";
import { readArguments } from "../../inputs/arguments";
import { stackName } from "../common/names";
import { readSliceSpec, warnOfFlexStartZone, type GkeShape, type GkeSliceSpec } from "./slice-spec";

/**
 * What a pod needs to land on a slice. The fields drop into the pod spec of a Job, Deployment or StatefulSet.
 * @open
 * @fix give a pool's placement, a cluster's, or one from resolvePlacement()
 */
export interface Placement {
  readonly shape: Shape;
  /** Pods for each slice: a Job's `completions` and `parallelism`. */
  readonly hosts: number;
  readonly nodeSelector: pulumi.Input<Record<string, string>>;
  readonly tolerations: pulumi.Input<k8s.types.input.core.v1.Toleration[]>;
  /** Keeps a workload's pods on one slice, and other workloads off it. Empty for slices of one host. */
  readonly affinity: k8s.types.input.core.v1.Affinity;
  /** For the container that uses the chips: all of a node's, with CPUs and memory that fit. */
  readonly resources: { readonly requests: Record<string, string>; readonly limits: Record<string, string> };
  /** @default not known */
  readonly capacity?: Capacity;
  /**
   * The most slices that there can be.
   * @default not known
   */
  readonly maxSlices?: number;
  /**
   * How long a pod has when its spot node is taken back.
   * @default 15 seconds
   */
  readonly noticeSeconds?: number;
  /**
   * The name of its `TpuNodePool`.
   * @default none
   */
  readonly pool?: string;
  /**
   * The reservation of a pool that scales from zero, and so can leave its chips to pools of other shapes.
   * @default none
   */
  readonly reservation?: string;
  /**
   * Its pool's `acceleratorNetworkProfile`.
   * @default none
   */
  readonly networkProfile?: string;
  /**
   * The stack that declares its pool or its cluster's limits. Policies count the slices of any other stack's jobs.
   * @default none
   */
  readonly stack?: string;
}

/** What keeps pods off a pool's nodes unless they tolerate it. */
export interface Taint {
  readonly key: string;
  /**
   * @default "true"
   * @format verbatim
   */
  readonly value?: string;
  /** @default "NoSchedule" */
  readonly effect?: TaintEffect;
}

export type TaintEffect = "NoSchedule" | "PreferNoSchedule" | "NoExecute";

/** A placement of plain values. */
export interface ResolvedPlacement extends Placement {
  readonly shape: GkeSlice;
  readonly nodeSelector: Record<string, string>;
  readonly tolerations: k8s.types.input.core.v1.Toleration[];
}

export interface PlacementArgs extends GkeShape {
  /**
   * @default any zone that the cluster may use
   * @format zone
   */
  readonly zone?: string;
  /**
   * The name of a workload policy with this topology. A TPU7x slice of several hosts needs one.
   * @default none
   * @allowOutput
   */
  readonly workloadPolicy?: string;
}

/**
 * The placement for nodes that GKE makes on demand, by auto-provisioning or on Autopilot. Throws an `InputError` that
 * lists every problem.
 */
export function resolvePlacement(args: PlacementArgs): ResolvedPlacement {
  const problems = new Problems();
  const read = readArguments(problems, "PlacementArgs", args, { subject: "resolvePlacement" });
  return problems.settle(read && planPlacement(problems, read));
}

function planPlacement(problems: Problems, args: PlacementArgs): ResolvedPlacement | undefined {
  const spec = readSliceSpec(problems, args);
  const zone = args.zone === undefined ? undefined : readZone(problems, args.zone, spec?.slice.generation);
  if (spec && zone) warnOfFlexStartZone(problems, spec, zone);
  if (spec && needsWorkloadPolicy(spec.slice) && !args.workloadPolicy) {
    problems.add(
      `workloadPolicy is missing, and a TPU7x ${spec.slice.topology} needs one; give the name of a resource policy ` +
        "with that accelerator topology.",
    );
  }
  return spec && plainPlacement(spec, provisioningSelector(spec, zone, args.workloadPolicy));
}

/** For pods whose queue finds their nodes. Kueue adds the rest of the selector as it admits them. */
export function placementOfShape(problems: Problems, shape: Shape, prefix: string): ResolvedPlacement | undefined {
  const spec = readSliceSpec(problems, shape, prefix);
  return spec && { ...plainPlacement(spec, {}), capacity: undefined };
}

/** The slice of a placement that the user passed on, or wrote by hand. */
export function readPlacement(problems: Problems, argument: string, placement: Placement): Slice | undefined {
  if (placement.shape && placement.resources) return problems.attempt(() => resolveSlice(placement.shape));
  return problems.add(`${argument} is not a placement; give a pool's, a cluster's, or one from resolvePlacement().`);
}

/** Undefined unless its nodes are spot. */
export function noticeOf({
  capacity,
  noticeSeconds = POD_NOTICE_SECONDS,
}: Pick<Placement, "capacity" | "noticeSeconds">): number | undefined {
  return capacity === "spot" ? noticeSeconds : undefined;
}

export function checkSliceCount(problems: Problems, argument: string, slices: number, { maxSlices }: Placement): void {
  if (maxSlices === undefined || slices <= maxSlices) return;
  problems.add(
    `${argument} ${slices} is more than the ${maxSlices} that the placement can have; lower it, or give the ` +
      "placement more slices.",
  );
}

/** The node selector that tells GKE how to make a pool, beyond the shape. A `TpuNodePool` needs none of it. */
export function provisioningSelector(
  { reservation }: GkeSliceSpec,
  zone?: string,
  policy?: string,
): Record<string, string> {
  const labels = [
    [NODE_LABELS.zone, zone],
    [NODE_LABELS.placementPolicy, policy],
    [NODE_LABELS.reservation, reservation?.name],
    [NODE_LABELS.reservationProject, reservation?.project],
    [NODE_LABELS.reservationBlock, reservation?.block],
    [NODE_LABELS.reservationSubBlock, reservation?.subBlock],
  ];
  return Object.fromEntries(labels.filter(([, value]) => value));
}

/** The placement of a pool or a cluster that this stack declares. */
export function placementOf(
  spec: GkeSliceSpec,
  more: Record<string, string>,
  taints: readonly Taint[] = [],
): ResolvedPlacement {
  const plain = plainPlacement(spec, more);
  const tolerations = [...plain.tolerations, ...taints.map((taint) => ({ ...taint, operator: "Equal" }))];
  return { ...plain, tolerations, stack: stackName() };
}

function plainPlacement(
  { slice, capacity, cpu, memory }: GkeSliceSpec,
  more: Record<string, string>,
): ResolvedPlacement {
  const requests = { [TPU_RESOURCE]: String(slice.chipsPerHost), cpu, memory };
  const spot = capacity === "spot";
  return {
    shape: slice,
    hosts: slice.hosts,
    capacity,
    nodeSelector: {
      [NODE_LABELS.accelerator]: slice.gkeAccelerator,
      [NODE_LABELS.topology]: slice.topology,
      ...(spot && { [NODE_LABELS.spot]: "true", [NODE_LABELS.provisioning]: "spot" }),
      ...(capacity === "flex-start" && { [NODE_LABELS.flexStart]: "true" }),
      ...more,
    },
    tolerations: [
      { key: TPU_RESOURCE, operator: "Exists", effect: "NoSchedule" },
      ...(spot ? [{ key: NODE_LABELS.spot, operator: "Equal", value: "true", effect: "NoSchedule" }] : []),
    ],
    affinity: slice.hosts > 1 ? oneSliceAffinity() : {},
    resources: { requests, limits: { ...requests } },
  };
}

/** The labels by which Kubernetes tells one Job, Deployment or StatefulSet from another. */
const WORKLOAD_LABELS = ["batch.kubernetes.io/controller-uid", "pod-template-hash", "controller-revision-hash"];

/**
 * A slice of several hosts is one node pool. Kubernetes fills in each pod's own value for those labels that it has, so
 * this needs no workload's name. With affinity alone, two Jobs could each take half a slice and wait for ever.
 */
function oneSliceAffinity(): k8s.types.input.core.v1.Affinity {
  const topologyKey = NODE_LABELS.pool;
  // DaemonSets have the third label too, and run on every node.
  const rivals = WORKLOAD_LABELS.slice(0, 2).map((key) => ({
    topologyKey,
    labelSelector: { matchExpressions: [{ key, operator: "Exists" }] },
    mismatchLabelKeys: [key],
  }));
  return {
    podAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: [
        { topologyKey, labelSelector: {}, matchLabelKeys: [...WORKLOAD_LABELS] },
      ],
    },
    podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: rivals },
  };
}
