import type * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { isOnGke, versionProblem } from "../../catalog/gke";
import type { Problems } from "../../catalog/problems";
import { resolveSlice } from "../../catalog/shapes";
import { checkInput, UserError } from "../../inputs/user-error";
import { disposable } from "../common/component";
import { kubernetes } from "../common/libraries";
import { tell } from "../common/tell";
import type { Room } from "./limits";
import { claimFor } from "./object-claim";
import type { Placement } from "./placement";

/** What a cluster is and has. Whatever is left out is not checked. */
export interface ClusterFeatures {
  /** The control plane's version, such as `1.34.1-gke.3084001`. */
  readonly version?: string;
  readonly autopilot?: boolean;
  readonly autoProvisioning?: boolean;
  readonly privateNodes?: boolean;
  readonly workloadIdentity?: boolean;
  /** GKE's add-ons. */
  readonly rayOperator?: boolean;
  readonly storageFuse?: boolean;
  /** Whether network policies are enforced. */
  readonly networkPolicy?: boolean;
  /** Whether Kubernetes knows the Google groups of whoever calls it. */
  readonly securityGroup?: boolean;
  /** The machine type of the nodes without TPUs, if GKE makes no others. */
  readonly systemMachineType?: string;
}

/**
 * The way to a GKE cluster. `TpuCluster` gives one, or you can write it by hand.
 * @open
 * @fix give a TpuCluster's `access`, as in `cluster: cluster.access`
 */
export interface ClusterAccess {
  readonly name: pulumi.Input<string>;
  /** Its region or zone. */
  readonly location: pulumi.Input<string>;
  /** @default the project of the `gcp` provider */
  readonly project?: pulumi.Input<string | undefined>;
  /**
   * A kubeconfig's text or path.
   * @default none; give the component a Kubernetes provider in its options instead
   */
  readonly kubeconfig?: pulumi.Input<string>;
  /** @default none */
  readonly features?: pulumi.Input<ClusterFeatures>;
  /** @internal How a `TpuCluster` in this program declares what is inside it. */
  readonly inside?: Pick<pulumi.CustomResourceOptions, "provider" | "deletedWith">;
  /** @internal The name of a new cluster, without waiting for it. */
  readonly plannedName?: string;
  /** @internal The controllers that the `TpuCluster` installs. */
  readonly installed?: Readonly<Record<string, pulumi.Resource | undefined>>;
  /** @internal The keys of the Google Cloud labels that the cluster gives its nodes. */
  readonly labelKeys?: pulumi.Input<string[]>;
  /** @internal Only for a new cluster with auto-provisioning. */
  readonly room?: Room;
}

export type LiveCluster = ClusterFeatures & { readonly name: string; readonly location: string };

export function checkAccess(problems: Problems, { name, location }: ClusterAccess): void {
  if (name && location) return;
  problems.add("cluster is not the way to a cluster; give a TpuCluster's `access`, as in `cluster: cluster.access`.");
}

/** The default provider would deploy to whichever cluster kubectl was last pointed at. */
export function requireWayIn(owner: pulumi.Resource, subject: string, access: ClusterAccess): void {
  if (access.inside || access.kubeconfig || owner.getProvider("kubernetes::")) return;
  throw new UserError(
    `${subject}: cluster.kubeconfig is missing; give it, or give this component a Kubernetes provider.`,
  );
}

/**
 * A provider whose resources are replaced only when `identifier` changes, whatever becomes of the kubeconfig. A Secret
 * is changed in place, so that a pod that starts meanwhile finds it.
 */
export function kubernetesProvider(
  owner: pulumi.Resource,
  name: string,
  kubeconfig: pulumi.Input<string> | undefined,
  identifier: pulumi.Input<string>,
): k8s.Provider {
  return new (kubernetes().Provider)(
    name,
    { kubeconfig, clusterIdentifier: identifier, enableSecretMutable: true },
    disposable(owner),
  );
}

/** The options for a component's Kubernetes objects, with their owner's mark. A provider that the user gave comes first. */
export function insideOf(owner: pulumi.Resource, name: string, access: ClusterAccess): pulumi.CustomResourceOptions {
  const identifier = pulumi.interpolate`${access.project ?? ""}/${access.location}/${access.name}`;
  const provider =
    owner.getProvider("kubernetes::") ??
    access.inside?.provider ??
    kubernetesProvider(owner, `${name}-kubernetes`, access.kubeconfig, identifier);
  return { ...disposable(owner), ...claimFor(owner, name, access).optionsForObjects(), provider };
}

export function isAutopilot({ features }: ClusterAccess): pulumi.Output<boolean> {
  return pulumi.output(features).apply((known) => known?.autopilot === true);
}

/**
 * Judges what only the live cluster can tell, still in the preview. The result is `value`, so that what takes it
 * is not made for a cluster that will not do.
 */
export function whenSuitable<T>(
  owner: pulumi.Resource,
  subject: string,
  access: ClusterAccess,
  value: pulumi.Input<T>,
  check: (problems: Problems, cluster: LiveCluster) => void,
): pulumi.Output<T> {
  return pulumi.all([access.name, access.location, access.features ?? {}]).apply(([name, location, features]) => {
    return checkInput(subject, (problems) => {
      check(problems, { ...features, name, location });
      for (const warning of problems.warnings) void tell.warn(warning, owner);
      return value;
    });
  }) as pulumi.Output<T>;
}

/** Holds a placement to the cluster's version. Outside Autopilot it may be a pool's, so the lower bar for pools applies. */
export function judgePlacement(problems: Problems, live: LiveCluster, { shape, capacity }: Placement): void {
  const slice = resolveSlice(shape);
  if (!live.version || !isOnGke(slice)) return;
  const problem = versionProblem(live.version, slice, capacity ?? "on-demand", live.autopilot ? "Autopilot" : "pool");
  if (problem) problems.add(problem);
}
