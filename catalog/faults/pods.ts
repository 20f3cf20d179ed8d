import type { Faults } from "./fault";

// Sources: GKE's page troubleshooting/tpus, and the messages of Kubernetes' scheduler, autoscaler and kubelet.
export const POD_FAULTS: Faults = {
  "gke-pending": {
    patterns: [
      "didn't trigger scale-up",
      "Node scale up in zones .{0,200} failed",
      "Insufficient google\\.com/tpu",
      "didn't match Pod's node affinity/selector",
      "scale\\.up\\.error\\.",
      "nodes are available: .{0,300}(Insufficient |didn't match|had (untolerated )?taint|unschedulable)",
      "no nodes available to schedule pods",
      "NotTriggerScaleUp",
      "FailedScaleUp",
    ],
    unless: ["Successfully assigned"],
    cause: "No node fits the pod, and GKE has not added one.",
    fix:
      "Out of resources: try again, in another zone, or with a higher verify.timeoutSeconds. " +
      "Quota or a limit: raise it. No node matches: add a pool or auto-provisioning for this shape.",
    symptom: true,
  },
  "gke-no-chips": {
    patterns: [],
    cause:
      "A node is up and does not offer its chips. GKE's TPU device plugin takes some minutes to start on a new one.",
    fix:
      "Run `pulumi up` again, with a higher verify.timeoutSeconds if it was short. " +
      "If the node never offers them, look at its tpu-device-plugin pod in kube-system.",
  },
  "pod-disk": {
    patterns: [
      "ephemeral local storage usage exceeds",
      "low on resource: ephemeral-storage",
      "had condition: \\[DiskPressure",
      "exceeded its local ephemeral storage limit",
      "Usage of EmptyDir volume \\S{1,80} exceeds",
    ],
    cause: "The pod used more disk than it may, and was evicted.",
    fix: "Write large files to a bucket, and put the packages in a runtime.image. On a TpuNodePool, raise bootDiskSizeGb.",
  },
  "image-conflict": {
    patterns: [],
    cause: "A package of the runtime replaces one that the image's own packages were built against.",
    fix:
      "Give runtime.upgrade a new value to resolve the packages again. If that does not help, add the package that " +
      "fails to runtime.packages, or use a runtime.image.",
  },
  "pod-stuck": {
    patterns: [
      "ImagePullBackOff",
      "ErrImagePull",
      "CreateContainerConfigError",
      "trying and failing to pull image",
      "Failed to pull image",
      "Back-off pulling image",
      "InvalidImageName",
      "CreateContainerError",
      "FailedCreatePodSandBox",
    ],
    cause: "Kubernetes cannot start the pod's containers.",
    fix: "Correct what the message names. For an image, check its name, the nodes' access to it, and Cloud NAT on private nodes.",
  },
  "pod-mount": {
    patterns: ["Unable to attach or mount volumes", "MountVolume\\.\\w{1,20} failed"],
    cause: "A volume of the pod cannot be mounted. For a bucket that is normal in a new node's first minutes.",
    fix:
      "For a bucket, check its name, that the pods' service account may read it, and that the cluster has storageFuse. " +
      "For a claim, check that the cluster has its driver among storageDrivers.",
  },
  "pod-unreached": {
    patterns: [],
    cause: "A pod of the job never heard that another had proven its devices.",
    fix: "Read that pod's log. If it is waiting too, let the job's pods reach each other in your network policies.",
  },
  "slices-missing": {
    patterns: [],
    cause: "The job got some of its hosts, which bill, and could not start on them all within verify.timeoutSeconds.",
    fix: "Ask for fewer slices or another zone. If slices come far apart, as with flex-start, raise verify.timeoutSeconds.",
  },
  "pod-lost": {
    patterns: [],
    cause: "A pod was ended from outside, as when a spot node is taken back.",
    fix: "Run `pulumi up` again.",
  },
  "gke-webhook": {
    patterns: [
      "KeyError: 'TPU_WORKER_(ID|HOSTNAMES)'",
      "TPU_WORKER_(ID|HOSTNAMES).{0,40}(not set|missing)",
      "failed calling webhook \\S{0,200}tpu",
      "TPU_WORKER_(ID|HOSTNAMES)\\W{1,3}(is empty|must be set)",
    ],
    cause: "Nothing told the pod which hosts form its slice. GKE does it for Jobs, and its TPU webhook for Ray.",
    fix: "Turn on GKE's Ray add-on, or install kuberay-tpu-webhook beside your own KubeRay operator.",
  },
  "job-crash": {
    patterns: [],
    cause: "The job's program failed, and has no restarts left.",
    fix: "Correct it and run `pulumi up`. If such crashes pass by themselves, raise maxRestarts.",
  },
  "job-late": {
    patterns: [],
    cause: "The job needs longer than the deploy waits.",
    fix: "Run `pulumi up` to wait again. verify.timeoutSeconds bounds the wait for its start, and timeoutSeconds that for its end.",
  },
  "never-admitted": {
    patterns: [],
    cause: "Kueue cannot admit this, however long it waits.",
    fix:
      "Correct the queue's name, ask for fewer slices, or give the queue a quota for this placement that is large " +
      "enough. A quota of spot or flex-start slices takes only jobs that ask for those.",
  },
  "no-workload": {
    patterns: [],
    cause: "Kueue is not running, does not manage this kind of job, or lacks the priority class.",
    fix:
      "See that Kueue's integrations include batch/job and jobset.x-k8s.io/jobset. " +
      "Give a priority only in a queue that a TpuQueue made.",
  },
  "no-ray-operator": {
    patterns: ['no matches for kind "Ray(Cluster|Job|Service)"'],
    cause: "The cluster has no KubeRay operator, and this package never installs one.",
    fix:
      "Set rayOperator on a new TpuCluster, or run " +
      "`gcloud container clusters update CLUSTER --location LOCATION --update-addons=RayOperator=ENABLED`.",
  },
  "ray-head-unplaced": {
    patterns: [],
    cause: "No node without TPUs has room for Ray's head, and GKE is adding none.",
    fix: "Lower head.cpus and head.memory, or give the cluster's systemPool a larger machineType or more maxNodes.",
  },
  "ray-busy": {
    patterns: [],
    cause: "This change replaces Ray's pods, which would end that work. They were left alone.",
    fix: "Wait for it or stop it (`ray job stop`), then run `pulumi up` again. Or set replaceWhenBusy.",
  },
  "ray-silent": {
    patterns: [],
    cause: "This change replaces Ray's pods, and a job may be running in them. They were left alone.",
    fix: "Run `pulumi up` again once the head answers. To replace the pods whatever runs in them, set replaceWhenBusy.",
  },
};

const NEW_NODES =
  "have GKE make the node again with `kubectl drain NODE` and `gcloud compute instances delete NODE`, where NODE is " +
  "the pod's in `kubectl get pods -o wide`";

/** The fixes in a pod, for the faults of hosts whose own fix is that of a TPU VM. */
export const POD_FIXES: Readonly<Record<string, string>> = {
  "missing-chip": `Run \`pulumi up\` again once GKE has repaired it, or ${NEW_NODES}.`,
  "slow-chip": `Report it to Google, and ${NEW_NODES}.`,
  "wrong-chip": `Do not train on this slice. Report it to Google, and ${NEW_NODES}.`,
  "wrong-sum": `Do not train on this slice. Report it to Google, and ${NEW_NODES}.`,
  "wrong-image": `See that the pod asks for google.com/tpu, as a placement's resources do. If it does, ${NEW_NODES}.`,
  "device-open": `See that no other process in the pod has the chips open. If none has, ${NEW_NODES}.`,
  "stale-lock": "Remove /tmp/libtpu_lockfile from the image.",
  "cpu-fallback": `Install the framework's \`tpu\` extra in the image, and unset JAX_PLATFORMS. If the node has no chips, ${NEW_NODES}.`,
  "version-skew":
    "Remove any TPU_LIBRARY_PATH of your own. With a runtime.image, name it by its digest, and let runtime.version be its version.",
  "soft-slice": "Remove your own TPU_* variables from env and the image. GKE sets them.",
  multislice: "Remove your own MEGASCALE_* variables from env and the image. A job with several slices sets them.",
  "inter-host-network": "Let the pods reach each other on every TCP port, in your network policies and the firewall.",
  "host-memory":
    "Load checkpoints in shards, use fewer loader processes, or raise the placement's memory. What is in /dev/shm counts too.",
  "no-egress":
    "Add Cloud NAT to the subnet of private nodes, set runtime.indexUrl to an index that they can reach, or give a runtime.image.",
  disk: "Write large files to a bucket. On a TpuNodePool, raise bootDiskSizeGb.",
  "peer-died":
    "Read the log of the pod that stopped first. If it ends with no error, see `kubectl get events` for an eviction.",
  "partial-launch": "Start the framework on every host. If you do, read the log of the pod that is silent.",
};
