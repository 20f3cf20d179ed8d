// Sources: the types, webhooks and Helm charts of kubernetes-sigs/jobset and kubernetes-sigs/kueue, at these releases.

export const CONTROLLERS = {
  jobSet: {
    title: "JobSet",
    release: "jobset",
    version: "0.12.0",
    api: "jobset.x-k8s.io/v1alpha2",
    /** A kind that its webhook sees, and the collection that stops working without the controller. */
    sample: { kind: "JobSet", path: "namespaces/default/jobsets" },
    serves: "jobsets",
  },
  kueue: {
    title: "Kueue",
    release: "kueue",
    version: "0.19.2",
    api: "kueue.x-k8s.io/v1beta2",
    sample: { kind: "ResourceFlavor", path: "resourceflavors" },
    serves: "clusterqueues",
  },
} as const;

/** Each is also the argument of `TpuCluster` that installs it. */
export type ControllerName = keyof typeof CONTROLLERS;

export function chartOf(controller: ControllerName) {
  const { release, version } = CONTROLLERS[controller];
  const chart = `oci://registry.k8s.io/${release}/charts/${release}`;
  return { name: release, namespace: `${release}-system`, chart, version };
}

/**
 * With pods and Deployments among its integrations, a Kueue that is down would block them all. `waitForPodsReady` would
 * evict a job that holds nothing and waits for flex-start, or that runs and is not ready. The gate that turns it off is
 * deprecated, so it gets ten years.
 */
export const KUEUE_SETTINGS = {
  apiVersion: "config.kueue.x-k8s.io/v1beta2",
  kind: "Configuration",
  leaderElection: { leaderElect: true },
  waitForPodsReady: { timeout: "87600h", recoveryTimeout: "0s" },
  integrations: { frameworks: ["batch/job", "jobset.x-k8s.io/jobset", "ray.io/rayjob", "ray.io/raycluster"] },
} as const;

/** The chart's limit is 512Mi. Google's XPK gives Kueue this much at least. */
export const KUEUE_MEMORY = "4Gi";

export const JOBSET_LABELS = {
  name: "jobset.sigs.k8s.io/jobset-name",
  slice: "jobset.sigs.k8s.io/job-index",
  host: "batch.kubernetes.io/job-completion-index",
} as const;

/** JobSet gives each pod the number of times that its job has been restarted. */
export const RESTARTS_LABEL = "jobset.sigs.k8s.io/restart-attempt";

/** The status of a program that SIGTERM has ended. A job's pod exits with it to be started again. */
export const TERMINATED = 143;

/**
 * A JobSet has what its keeper knows, why a failed deploy has withdrawn it, when the user stopped it, and the digest of
 * its run. Its watcher's Job outlives it, and has the run that has succeeded.
 */
export const JOB_ANNOTATIONS = {
  record: "pulumi-tpu/record",
  withdrawn: "pulumi-tpu/withdrawn",
  stopped: "pulumi-tpu/stopped",
  run: "pulumi-tpu/run",
  succeeded: "pulumi-tpu/succeeded",
  ended: "pulumi-tpu/ended",
} as const;

/** A job that has held some of its slices in vain so often in a row has failed. */
export const MOST_TRIES = 6;

export const EXCLUSIVE_TOPOLOGY = "alpha.jobset.sigs.k8s.io/exclusive-topology";

export const KUEUE_LABELS = {
  queue: "kueue.x-k8s.io/queue-name",
  priority: "kueue.x-k8s.io/priority-class",
  jobUid: "kueue.x-k8s.io/job-uid",
} as const;

/** What a pod may ask for besides chips. Kueue never admits one that asks for something that its queue does not list. */
export const POD_RESOURCES = ["cpu", "memory", "ephemeral-storage", "hugepages-2Mi", "hugepages-1Gi"];

/** Kubernetes' limit on a host's name, less the `-abcde` that a pod's own name adds to it. */
export const MAX_JOB_HOST_NAME = 63 - 6;

/** Kueue's message on a workload that it has evicted for another. */
export const PREEMPTION = /JobUID: (?<job>[\w-]+)\) due to (?<reason>[^;]+); preemptor path: \S*\/(?<queue>[^/;]+);/;

/** Kueue gives one reason for each flavor. A workload can never be admitted if `never` matches and `later` does not. */
export const ADMISSION_WORDS = {
  later: "insufficient unused quota|Pending the preemption",
  never:
    "> maximum capacity|doesn't match node affinity|untolerated taint|unavailable in ClusterQueue|doesn't exist|" +
    "not found|doesn't match ClusterQueue selector|LimitRange",
} as const;
