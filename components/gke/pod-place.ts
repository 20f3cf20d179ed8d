// A placement as our own pods take it, which depends on whether the cluster is Autopilot.
import type * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { AUTOPILOT_DISK, NODE_LABELS } from "../../catalog/gke";
import type { Placement } from "./placement";

type Resources = k8s.types.input.core.v1.ResourceRequirements;
type Selector = Record<string, string>;

interface InCluster {
  readonly isAutopilot: pulumi.Output<boolean>;
}

/** Autopilot admits only the selectors that it lists, and `gke-spot` says the same as the one that it lacks. */
export function selectorIn(
  isAutopilot: pulumi.Input<boolean>,
  selector: pulumi.Input<Selector> | undefined,
): pulumi.Output<Selector> {
  return pulumi.all([isAutopilot, selector]).apply(([is, all = {}]) => {
    return Object.fromEntries(Object.entries(all).filter(([key]) => !is || key !== NODE_LABELS.provisioning));
  });
}

/** On Autopilot, with the disk that a runtime or a program needs. Elsewhere a pod may use all of its node's. */
export function withDisk({ isAutopilot }: InCluster, resources?: pulumi.Input<Resources>): pulumi.Output<Resources> {
  const disk = { "ephemeral-storage": AUTOPILOT_DISK.runtime };
  const sized = pulumi.all([isAutopilot, resources]).apply(([is, own]) => {
    return is ? { requests: { ...disk, ...own?.requests }, limits: { ...disk, ...own?.limits } } : own;
  });
  return sized as pulumi.Output<Resources>;
}

/**
 * The same limits, with requests of 0 for CPU and memory. Many queues cover only chips, and Kueue admits no pod that asks
 * for more than 0 of anything else. Autopilot sizes and bills a pod by its requests, so there they stay.
 */
export function askingNothing({ isAutopilot }: InCluster, resources: Resources): pulumi.Output<Resources> {
  const asked = pulumi.all([isAutopilot, resources]).apply(([is, own]) => {
    return is ? own : { ...own, requests: { ...own.requests, cpu: "0", memory: "0" } };
  });
  return asked as pulumi.Output<Resources>;
}

/** For a pod that may go through a queue. It has a node to itself, by its chips. */
export function podPlace(where: InCluster, { nodeSelector, resources }: Placement) {
  return {
    nodeSelector: selectorIn(where.isAutopilot, nodeSelector),
    resources: withDisk(where, askingNothing(where, resources)),
  };
}

/** Keeps a pod off the spot and flex-start nodes that it has not asked for. Kueue then passes over their quotas too. */
export function ownCapacityOnly({ nodeSelector, capacity }: Placement) {
  return pulumi.output(nodeSelector).apply((selector) => {
    const others = capacity ? [NODE_LABELS.spot, NODE_LABELS.flexStart].filter((key) => !selector[key]) : [];
    const nodeSelectorTerms = [{ matchExpressions: others.map((key) => ({ key, operator: "DoesNotExist" })) }];
    const nodeAffinity = { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } };
    return others.length > 0 ? { nodeAffinity } : undefined;
  });
}
