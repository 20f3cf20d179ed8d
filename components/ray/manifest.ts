// The RayCluster's spec, and the policy that guards it.
import type * as k8s from "@pulumi/kubernetes";
import type * as pulumi from "@pulumi/pulumi";
import { METRICS_PORT } from "../../catalog/gke";
import { KEEP_CHIPS_VISIBLE, RAY_PORTS } from "../../catalog/ray";
import type { OfferedSlices } from "../../google/queues";
import { tolerationsWith } from "../gke-jobs/through-queue";
import { OURS } from "../gke/names";
import { patched } from "../gke/pod-patch";
import { ownCapacityOnly, selectorIn } from "../gke/pod-place";
import type { PodSoftware } from "../gke/pod-runtime";
import { podParts } from "../gke/pod-shape";
import { tokenVariables } from "./token";
import { CONTAINERS, type Group, type RayPlan } from "./plan";

/** Pods in the namespace that have this label, with the RayCluster's name as its value, may reach it. */
export const CLIENT_LABEL = `${OURS}/ray-client`;

const { head: HEAD, worker: WORKER } = CONTAINERS;

interface Parts {
  readonly plan: RayPlan;
  readonly software: PodSoftware;
  readonly serviceAccount: pulumi.Input<string>;
  readonly rayVersion: pulumi.Input<string>;
  readonly isAutopilot: pulumi.Output<boolean>;
  /** For each group. */
  readonly offers: readonly pulumi.Output<OfferedSlices[]>[];
}

export function isAutoscaled({ groups }: RayPlan): boolean {
  return groups.some(({ autoscaled }) => autoscaled);
}

export function rayClusterSpec(parts: Parts): pulumi.Inputs {
  const { plan, rayVersion } = parts;
  const { cpu, memory } = plan.head;
  return {
    rayVersion,
    enableInTreeAutoscaling: isAutoscaled(plan),
    ...(isAutoscaled(plan) && { autoscalerOptions: { env: tokenVariables(plan) } }),
    headGroupSpec: {
      // The dashboard runs whatever it is sent, so its Service never gets an outside address.
      serviceType: "ClusterIP",
      rayStartParams: { "dashboard-host": "0.0.0.0" },
      template: podTemplate(parts, HEAD, { requests: { cpu, memory }, limits: { cpu, memory } }, [], {}),
    },
    workerGroupSpecs: plan.groups.map((group, at) => workerGroup(parts, group, parts.offers[at])),
  };
}

/** KubeRay's replicas are slices. */
function workerGroup(parts: Parts, group: Group, offers?: pulumi.Output<OfferedSlices[]>) {
  const { name, slice, placement, minSlices, maxSlices, autoscaled, multislice } = group;
  const isQueued = offers && parts.plan.queue !== undefined;
  const tolerations = isQueued ? tolerationsWith(placement, offers) : placement.tolerations;
  // GKE's webhook writes its own affinity into the pods, to keep each replica on one slice. Kueue reads this one.
  const affinity = isQueued ? ownCapacityOnly(placement) : undefined;
  const nodeSelector = selectorIn(parts.isAutopilot, placement.nodeSelector);
  // Ray counts a TPU7x host's eight devices, so it would take a task with all four chips for one with half of them.
  const isMiscounted = slice.generation === "tpu7x" && !(KEEP_CHIPS_VISIBLE in parts.plan.check.resolved.env);
  const env = [
    ...(multislice ? [{ name: "MEGASCALE_NUM_SLICES", value: String(maxSlices) }] : []),
    ...(isMiscounted ? [{ name: KEEP_CHIPS_VISIBLE, value: "1" }] : []),
  ];
  return {
    groupName: name,
    numOfHosts: slice.hosts,
    // A replica count that is left out cannot drift, and KubeRay never goes below the minimum.
    ...(!autoscaled && { replicas: minSlices }),
    minReplicas: minSlices,
    maxReplicas: maxSlices,
    // KubeRay hands this to a shell. Left to count for itself, Ray would take TPU7x's devices for chips.
    rayStartParams: { resources: `'${JSON.stringify({ TPU: slice.chipsPerHost, [`group:${name}`]: 1 })}'` },
    template: podTemplate(parts, WORKER, placement.resources, env, { nodeSelector, tolerations, affinity }),
  };
}

function podTemplate(
  { plan, software, serviceAccount }: Parts,
  name: string,
  resources: k8s.types.input.core.v1.ResourceRequirements,
  env: k8s.types.input.core.v1.EnvVar[],
  where: Partial<k8s.types.input.core.v1.PodSpec>,
) {
  const { volumes, volumeMounts, labels, ...parts } = podParts(software.scope, plan, {
    isOwnAccount: serviceAccount === plan.name,
    hasChips: name !== HEAD,
  });
  const container = {
    name,
    image: software.image,
    // KubeRay puts `ray start` after this.
    ...(software.prelude && { command: [software.prelude] }),
    env: [
      { name: "PULUMI_TPU_POD", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } },
      ...tokenVariables(plan),
      ...env,
    ],
    ...(name !== HEAD && { ports: [METRICS_PORT] }),
    terminationMessagePolicy: "FallbackToLogsOnError",
    resources: software.withDisk(resources),
    volumeMounts,
  };
  const annotations = {
    // Otherwise GKE may evict the head, and with it every job, to remove a node that looks underused.
    ...(name === HEAD && { "cluster-autoscaler.kubernetes.io/safe-to-evict": "false" }),
    ...parts.annotations,
  };
  const template = {
    ...((Object.keys(annotations).length > 0 || labels) && { metadata: { annotations, labels } }),
    spec: {
      ...software.around(container, volumes),
      ...where,
      serviceAccountName: serviceAccount,
      // Ray's autoscaler takes a pod for one life of a node.
      ...(isAutoscaled(plan) && { restartPolicy: "Never" }),
    },
  };
  return patched(template, name === HEAD ? plan.headTemplate : plan.podTemplate, name);
}

/** Lets in Ray's own pods, labelled clients and metrics collectors. Port-forwarding is not affected. */
export function networkPolicySpec(name: string): k8s.types.input.networking.v1.NetworkPolicySpec {
  const pods = (matchLabels: Record<string, string>) => ({ podSelector: { matchLabels } });
  const inNamespace = (namespace: string) => ({ matchLabels: { "kubernetes.io/metadata.name": namespace } });
  const ports = (...numbers: number[]) => numbers.map((port) => ({ port, protocol: "TCP" }));
  const own = pods({ "ray.io/cluster": name });
  return {
    ...own,
    policyTypes: ["Ingress"],
    ingress: [
      { from: [own, pods({ [CLIENT_LABEL]: name })] },
      {
        from: ["gmp-system", "gke-gmp-system"].map((one) => ({ namespaceSelector: inNamespace(one) })),
        ports: ports(RAY_PORTS.metrics),
      },
    ],
  };
}
