// The JobSet's spec.
import * as pulumi from "@pulumi/pulumi";
import { EXCLUSIVE_TOPOLOGY, JOBSET_LABELS, RESTARTS_LABEL, TERMINATED } from "../../catalog/batch";
import { METRICS_PORT, NODE_LABELS } from "../../catalog/gke";
import { multisliceVariables } from "../../catalog/multislice";
import type { OfferedSlices } from "../../google/queues";
import { patched } from "../gke/pod-patch";
import { ownCapacityOnly, podPlace } from "../gke/pod-place";
import type { OwnSecrets, PodSoftware } from "../gke/pod-runtime";
import { podParts } from "../gke/pod-shape";
import { commandOf } from "../workloads/program";
import { hostName, REPLICATED_JOB, type JobPlan } from "./job-plan";
import { tolerationsWith } from "./through-queue";

export const SOURCE_KEY = "source";

/** A volume, since an image's user may be allowed to write nowhere else. */
const WORK = "/opt/pulumi-tpu/job";
const PACKED = "/opt/pulumi-tpu/source";
/** A container's own is 64 MB, too little for data loaders. */
const SHARED_MEMORY = "/dev/shm";
/** The agent makes this file once the program has started well. */
const STARTED = `${WORK}/started`;

export interface Parts {
  readonly plan: JobPlan;
  readonly software: PodSoftware;
  readonly serviceAccount: pulumi.Input<string>;
  readonly offers: pulumi.Output<OfferedSlices[]>;
  /** Undefined with the check off. */
  readonly probe?: pulumi.Input<object>;
  /** The Secret that has the code, if there is any. */
  readonly sourceSecret?: pulumi.Input<string>;
}

/** The command, for the pods' request or else for their Secret. Everyone who may list pods can read the request. */
function commandIf({ command }: JobPlan, isSecret: boolean): pulumi.Output<object> {
  const given = pulumi.output(commandOf(command));
  return pulumi.output(pulumi.isSecret(given)).apply((is) => (is === isSecret ? given : {}));
}

/** What a job adds to its runtime's secrets. */
export function secretsOf(plan: JobPlan): OwnSecrets {
  return {
    variables: { PULUMI_TPU_COMMAND: pulumi.jsonStringify(commandIf(plan, true)) },
    sensitive: [plan.command].flat(),
  };
}

/** A slice of several hosts is one node pool. Single hosts share theirs, where this would allow only one of them. */
export function exclusivePlacement({ slice }: JobPlan): Record<string, string> {
  return slice.hosts > 1 ? { [EXCLUSIVE_TOPOLOGY]: NODE_LABELS.pool } : {};
}

export function jobSetSpec(parts: Parts): pulumi.Inputs {
  const { slice, slices, maxRestarts } = parts.plan;
  // Kubernetes marks a pod that it ends itself. That fails its Job with a reason of its own, which is not counted.
  const disrupted = { action: "FailJob", onPodConditions: [{ type: "DisruptionTarget", status: "True" }] };
  // The agent exits so when its program was told to end or has lost a peer, and never after a crash.
  const interrupted = {
    action: "FailJob",
    onExitCodes: { containerName: "job", operator: "In", values: [TERMINATED] },
  };
  const spec = {
    completionMode: "Indexed",
    completions: slice.hosts,
    parallelism: slice.hosts,
    backoffLimit: 0,
    podFailurePolicy: { rules: [disrupted, interrupted] },
    template: patched(podTemplate(parts), parts.plan.podTemplate, "job"),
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
        // The job's keeper ends it by giving its Jobs a deadline.
        { name: "ended", action: "FailJobSet", onJobFailureReasons: ["DeadlineExceeded"] },
      ],
    },
    replicatedJobs: [{ name: REPLICATED_JOB, replicas: slices, template: { spec } }],
  };
}

function podTemplate({ plan, software, serviceAccount, offers, probe, sourceSecret }: Parts) {
  const {
    name,
    slice,
    slices,
    placement,
    readiness,
    restartExitCodes,
    timeLimitSeconds,
    stopSeconds,
    secrets = [],
  } = plan;
  const { volumes, volumeMounts, ...metadata } = podParts(software.scope, plan, {
    isOwnAccount: plan.serviceAccount === undefined,
  });
  const needsMemory = !volumeMounts.some(({ mountPath }) => mountPath === SHARED_MEMORY);
  const { nodeSelector, resources } = podPlace(software.scope, placement);
  const settings = {
    role: "run-job",
    readiness,
    restartExitCodes,
    timeLimitSeconds,
    stopSeconds,
    progress: plan.progress,
    keptLog: plan.logs && `${plan.logs.folder}/${name}`,
    probe,
    slices,
    hosts: slice.hosts,
    prefix: `${name}-${REPLICATED_JOB}`,
    subdomain: name,
    started: STARTED,
    source: sourceSecret && { packed: `${PACKED}/${SOURCE_KEY}`, folder: `${WORK}/code` },
  };
  const request = pulumi
    .all([settings, commandIf(plan, false)])
    .apply(([known, command]) => ({ ...known, ...command }));
  const main = {
    ...software.agentInRuntime("job", request, placeVariables(plan)),
    // The second copy tells the agent which values to mask.
    envFrom: secrets.flatMap((name) => [
      { secretRef: { name } },
      { secretRef: { name }, prefix: "PULUMI_TPU_SECRET_" },
    ]),
    resources,
    ports: [METRICS_PORT],
    readinessProbe: { exec: { command: ["test", "-e", STARTED] }, periodSeconds: 5 },
    volumeMounts: [
      { name: "work", mountPath: WORK },
      ...(sourceSecret ? [{ name: "source", mountPath: PACKED, readOnly: true }] : []),
      ...(needsMemory ? [{ name: "shared-memory", mountPath: SHARED_MEMORY }] : []),
      ...volumeMounts,
    ],
  };
  const own = [
    { name: "work", emptyDir: {} },
    ...(sourceSecret ? [{ name: "source", secret: { secretName: sourceSecret } }] : []),
    ...(needsMemory ? [{ name: "shared-memory", emptyDir: { medium: "Memory" } }] : []),
  ];
  return {
    metadata,
    spec: {
      ...software.around(main, [...own, ...volumes]),
      restartPolicy: "Never",
      terminationGracePeriodSeconds: stopSeconds,
      serviceAccountName: serviceAccount,
      nodeSelector,
      affinity: ownCapacityOnly(placement),
      tolerations: tolerationsWith(placement, offers),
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
    field("PULUMI_TPU_RESTARTS", `metadata.labels['${RESTARTS_LABEL}']`),
    ...Object.entries(joined).map(([name, value]) => (name === "MEGASCALE_SLICE_ID" ? sliceIn(name) : { name, value })),
  ];
}
