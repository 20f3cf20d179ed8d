// The JobSet's spec.
import * as pulumi from "@pulumi/pulumi";
import { EXCLUSIVE_TOPOLOGY, JOBSET_LABELS } from "../../catalog/batch";
import { NODE_LABELS } from "../../catalog/gke";
import { multisliceVariables } from "../../catalog/multislice";
import { unixScript } from "../../catalog/text";
import { bucketVolumes, WITH_BUCKETS } from "../gke/buckets";
import type { PodSoftware } from "../gke/pod-runtime";
import { hostName, REPLICATED_JOB, type JobPlan } from "./job-plan";

export const SOURCE_KEY = "source";

/** A volume, since an image's user may be allowed to write nowhere else. */
const WORK = "/opt/pulumi-tpu/job";
const PACKED = "/opt/pulumi-tpu/source";
/** The agent makes this file once the program has started well. */
const STARTED = `${WORK}/started`;

export interface Parts {
  readonly plan: JobPlan;
  readonly software: PodSoftware;
  readonly serviceAccount: pulumi.Input<string>;
  /** Undefined with the check off. */
  readonly probe?: pulumi.Input<object>;
  /** The Secret that has the code, if there is any. */
  readonly sourceSecret?: pulumi.Input<string>;
}

/** What the program runs, with any line ends. */
export function programOf({ command }: JobPlan) {
  if (Array.isArray(command)) return { command: command.map((word) => pulumi.output(word).apply(String)) };
  return { script: pulumi.output(command as pulumi.Input<string>).apply((text) => unixScript(String(text))) };
}

/** A slice of several hosts is one node pool. Single hosts share theirs, where this would allow only one of them. */
export function exclusivePlacement({ slice }: JobPlan): Record<string, string> {
  return slice.hosts > 1 ? { [EXCLUSIVE_TOPOLOGY]: NODE_LABELS.pool } : {};
}

export function jobSetSpec(parts: Parts): pulumi.Inputs {
  const { slice, slices, maxRestarts } = parts.plan;
  // Kubernetes marks a pod that it ends itself. That fails its Job with a reason of its own, which is not counted.
  const disrupted = { action: "FailJob", onPodConditions: [{ type: "DisruptionTarget", status: "True" }] };
  const spec = {
    completionMode: "Indexed",
    completions: slice.hosts,
    parallelism: slice.hosts,
    backoffLimit: 0,
    podFailurePolicy: { rules: [disrupted] },
    template: podTemplate(parts),
  };
  return {
    // Hosts must find each other before any of them is ready.
    network: { enableDNSHostnames: true, publishNotReadyAddresses: true },
    failurePolicy: {
      maxRestarts,
      // Otherwise a new pod could meet an old one under a peer's name.
      restartStrategy: "BlockingRecreate",
      rules: [
        { name: "preempted", action: "RestartJobSetAndIgnoreMaxRestarts", onJobFailureReasons: ["PodFailurePolicy"] },
      ],
    },
    replicatedJobs: [{ name: REPLICATED_JOB, replicas: slices, template: { spec } }],
  };
}

function podTemplate({ plan, software, serviceAccount, probe, sourceSecret }: Parts) {
  const { name, slice, slices, placement, secrets = [] } = plan;
  const { volumes, volumeMounts } = bucketVolumes(plan.buckets);
  const request = {
    role: "run-job",
    ...programOf(plan),
    probe,
    slices,
    hosts: slice.hosts,
    prefix: `${name}-${REPLICATED_JOB}`,
    subdomain: name,
    started: STARTED,
    source: sourceSecret && { packed: `${PACKED}/${SOURCE_KEY}`, folder: `${WORK}/code` },
  };
  const main = {
    ...software.agentInRuntime("job", request, placeVariables(plan)),
    envFrom: secrets.map((name) => ({ secretRef: { name } })),
    resources: software.lock ? software.withDisk(placement.resources) : placement.resources,
    readinessProbe: { exec: { command: ["test", "-e", STARTED] }, periodSeconds: 5 },
    volumeMounts: [
      { name: "work", mountPath: WORK },
      ...(sourceSecret ? [{ name: "source", mountPath: PACKED, readOnly: true }] : []),
      // A container's own is 64 MB, too little for data loaders.
      { name: "shared-memory", mountPath: "/dev/shm" },
      ...volumeMounts,
    ],
  };
  const own = [
    { name: "work", emptyDir: {} },
    ...(sourceSecret ? [{ name: "source", secret: { secretName: sourceSecret } }] : []),
    { name: "shared-memory", emptyDir: { medium: "Memory" } },
  ];
  return {
    metadata: { annotations: volumes.length > 0 ? WITH_BUCKETS : undefined },
    spec: {
      ...software.around(main, [...own, ...volumes]),
      restartPolicy: "Never",
      terminationGracePeriodSeconds: plan.stopSeconds,
      serviceAccountName: serviceAccount,
      nodeSelector: placement.nodeSelector,
      tolerations: placement.tolerations,
    },
  };
}

/** GKE tells a pod its place in its slice. These add the slice's place in the job. */
function placeVariables({ name, slices }: JobPlan) {
  const field = (name: string, fieldPath: string) => ({ name, valueFrom: { fieldRef: { fieldPath } } });
  const sliceIn = (name: string) => field(name, `metadata.labels['${JOBSET_LABELS.slice}']`);
  const joined = slices > 1 ? multisliceVariables(`${hostName(name, 0, 0)}.${name}`, slices, 0) : {};
  return [
    field("PULUMI_TPU_ADDRESS", "status.podIP"),
    sliceIn("PULUMI_TPU_SLICE"),
    ...Object.entries(joined).map(([name, value]) => (name === "MEGASCALE_SLICE_ID" ? sliceIn(name) : { name, value })),
  ];
}
