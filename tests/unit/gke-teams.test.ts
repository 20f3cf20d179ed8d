// Cohorts, members and the shape of pods, as far as no cluster is needed.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { overpromises } from "../../dist/components/gke-jobs/flavors";
import { planJob } from "../../dist/components/gke-jobs/job-plan";
import { planQueue } from "../../dist/components/gke-jobs/queue-plan";
import { planCluster } from "../../dist/components/gke/cluster-plan";
import { resolvePlacement } from "../../dist/components/gke/placement";
import { planPool } from "../../dist/components/gke/pool-plan";
import { planRay } from "../../dist/components/ray/plan";
import { underMocks, type Mocked } from "../support/mocks";
import { planned } from "../support/plan";

const cluster = { name: "ml", location: "us-central1" };
const placement = resolvePlacement({ acceleratorType: "v6e-16" });
const planner = (name: any, plan: any, usual: object) => (args: object) =>
  planned<any>(name, { ...usual, ...args }, (problems, read) => plan(problems, read, "a"));
const job = planner("TpuJobArgs", planJob, { cluster, placement, command: "true" });
const ray = planner("TpuRayClusterArgs", planRay, { cluster, workers: [{ placement }] });
const queue = planner("TpuQueueArgs", planQueue, { cluster, quotas: [{ placement, slices: 1 }] });
const pool = planner("TpuNodePoolArgs", planPool, { cluster, acceleratorType: "v6e-4", zone: "us-central1-b" });
const newCluster = planner("TpuClusterArgs", planCluster, { location: "us-central1" });

const spec = (fields: object) => ({ podTemplate: { spec: fields } });
const main = (fields: object) => spec({ containers: [{ name: "main", ...fields }] });

test.each<[(args: object) => unknown, object, string]>([
  [job, { placement: undefined }, "placement is missing; give a pool's, or give acceleratorType and a queue"],
  [job, { placement: undefined, acceleratorType: "v6e-16" }, "acceleratorType needs a queue"],
  [job, { acceleratorType: "v6e-16" }, "acceleratorType does not go with placement"],
  [job, { volumes: [{ path: "/data" }] }, "volumes[0] needs either claim or memory"],
  [job, { volumes: [{ path: "/data", memory: 8 }] }, 'with a unit, such as "16Gi"'],
  [job, { volumes: [{ path: "/opt", claim: "a" }] }, 'volumes[0].path "/opt" is not a folder of its own'],
  [
    job,
    { volumes: [{ path: "/a/", claim: "a" }], buckets: [{ bucket: "data", path: "/a" }] },
    "not a folder of its own",
  ],
  [job, { buckets: [{ bucket: "data", path: "/a", mountOptions: ["--only-dir=a"] }] }, "put the folder in bucket"],
  [job, { podLabels: { "kueue.x-k8s.io/queue-name": "b" } }, "which is not yours to set"],
  [job, { podLabels: { owner: "ana@example.com" } }, "Kubernetes takes up to 63"],
  [job, { podTemplate: { hostNetwork: true } }, "did you mean podTemplate.spec.hostNetwork?"],
  [job, spec({ host_network: true }), "did you mean podTemplate.spec.hostNetwork?"],
  [job, spec({ nodeSelector: { "cloud.google.com/gke-tpu-topology": "2x2" } }), "the placement decides"],
  [job, spec({ nodeSelector: null }), "would take something away"],
  [job, spec({ nodeSelector: "none" }), "is not an object"],
  [job, spec({ containers: { name: "main" } }), "is not a list"],
  [
    job,
    spec({ affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: {} } } }),
    "the placement decides",
  ],
  [job, spec({ containers: [{ name: "board", image: "a" }] }), "would keep the job from ending"],
  [job, spec({ containers: [{ name: "job", command: ["true"] }] }), "containers[main].command cannot be patched"],
  [
    job,
    spec({ initContainers: [{ name: "a", resources: { limits: { "google.com/tpu": 4 } } }] }),
    "chips to the main container",
  ],
  [job, spec({ initContainers: [{ name: "install", command: ["true"] }] }), "the proof and the runtime depend on it"],
  [job, main({ env: [{ name: "PULUMI_TPU_REQUEST", value: "{}" }] }), "the proof and the runtime depend on it"],
  [job, main({ readinessProbe: {} }), "use the argument readiness"],
  [job, main({ $patch: "replace" }), "would take something away"],
  [job, { runtime: { image: "a", lockFile: "uv.lock" } }, "runtime.lockFile does not go with runtime.image"],
  [ray, { podLabels: { "app.kubernetes.io/name": "mine" } }, "which is not yours to set"],
  [ray, { queue: "a", workers: [{ placement, autoscaling: { maxSlices: 2 } }] }, "autoscaling does not go with queue"],
  [queue, { quotas: [{ placement, slices: 0 }] }, "give the queue a cohort to borrow from"],
  [queue, { quotas: [{ placement, slices: 1, borrowSlices: 1 }] }, "borrowSlices means nothing without cohort"],
  [queue, { members: ["ana@example.com"] }, 'members need a namespace of their own, which "default" is not'],
  [queue, { members: ["ana@example.com"], namespace: "kube-system" }, "a namespace of their own"],
  [queue, { members: ["domain:example.com"], namespace: "a" }, 'write it like "user:ana@example.com"'],
  [queue, { allowHostNetwork: true }, "allowHostNetwork means nothing without members"],
  [
    pool,
    { acceleratorType: "v5e-4", zone: "us-central1-a", acceleratorNetworkProfile: "auto" },
    "only for v6e and TPU7x",
  ],
  [pool, { taints: [{ key: "google.com/tpu" }] }, "which is not yours to set"],
  [pool, { nodeLabels: { team: "a b" } }, "Kubernetes takes up to 63"],
  [newCluster, { authorizedNetworks: ["office"] }, "not an IPv4 range"],
  [newCluster, { authorizedNetworks: [] }, "would let no deploy in"],
  [newCluster, { privateEndpoint: true, privateNodes: true, authorizedNetworks: ["8.8.8.8"] }, "only internal ranges"],
  [newCluster, { securityGroup: "ml@example.com" }, '"gke-security-groups@example.com"'],
])("mistake %# is refused with its fix", (plan, args, words) => expect(() => plan(args)).toThrow(words));

test("a range means the same however it is typed, and so does a taint", () => {
  expect(newCluster({ authorizedNetworks: ["203.0.113.9/24 ", "192.0.2.1"] }).options.authorizedNetworks).toEqual([
    "192.0.2.1/32",
    "203.0.113.0/24",
  ]);
  expect(pool({ taints: [{ key: "a", value: "1", effect: "NO_EXECUTE" }] }).taints).toEqual([
    { key: "a", value: "1", effect: "NoExecute" },
  ]);
});

test("a lock file settles the framework's version and Python for pods, as it does for hosts", () => {
  const folder = mkdtempSync(join(tmpdir(), "pulumi-tpu-lock-"));
  writeFileSync(join(folder, "requirements.txt"), "jax[tpu]==0.6.2\nflax\n");
  writeFileSync(join(folder, ".python-version"), "3.12\n");
  const { check } = job({ runtime: { lockFile: join(folder, "requirements.txt") } });
  rmSync(folder, { recursive: true });
  expect(check.lockFile.resolve(check.runtime)).toMatchObject({ version: "0.6.2", python: "3.12" });
});

describe("promises", () => {
  const on = (name: string, acceleratorType: string, maxSlices: number, reservation?: string) => {
    return { ...resolvePlacement({ acceleratorType }), pool: name, maxSlices, reservation };
  };
  const flavors = (placement: object, slices: number) =>
    queue({ cohort: "lab", quotas: [{ placement, slices }] }).flavors;

  test("are summed over the queues of a pool", () => {
    const shared = on("v6e", "v6e-16", 3);
    expect(overpromises(flavors(shared, 2), flavors(shared, 1))).toEqual([]);
    expect(overpromises(flavors(shared, 2), flavors(shared, 2))).toEqual([
      expect.stringContaining('can admit 4 slices on the pool "v6e", which can have 3'),
    ]);
  });

  test("on a reservation count for each shape that can take them", () => {
    const [small, large] = [on("small", "v6e-4", 4, "ours"), on("large", "v6e-16", 2, "ours")];
    expect(overpromises(flavors(small, 4), flavors(large, 1))).toEqual([
      expect.stringContaining('can admit 8 slices on the pool "small", which can have 4'),
    ]);
  });
});

describe("under mocks", () => {
  let found: Mocked;
  const inputsOf = (kind: string, name: string) =>
    found.resources.find((one) => one.type.endsWith(`:${kind}`) && one.name === name)?.inputs;

  beforeAll(async () => {
    found = await underMocks(`
      const cluster = { name: "ml", location: "us-central1", kubeconfig: "{}" };
      const placement = tpu.resolvePlacement({ acceleratorType: "v6e-16", capacity: "spot" });
      const members = ["Group:Vision@example.com", pulumi.output("serviceAccount:ci@p.iam.gserviceaccount.com")];
      const quotas = [{ placement, slices: 1, borrowSlices: 2 }];
      const queue = new tpu.TpuQueue("vision", { cluster, quotas, cohort: "lab", namespace: "vision", members }).name;
      new tpu.TpuQueue("language", { cluster, quotas, cohort: "lab" });
      const pods = {
        cluster, queue, runtime: { image: "a" }, podLabels: { team: "vision" },
        buckets: [{ bucket: "gs://data/a b/", path: "/data", grantAccess: false, mountOptions: ["--uid=0, file-cache:max-size-mb:-1"] }],
        volumes: [{ claim: "models", path: "/models" }],
        podTemplate: { spec: {
          hostNetwork: true, tolerations: [{ key: "own", operator: "Exists" }],
          containers: [{ name: "main", resources: { limits: { cpu: "8" } }, env: [{ name: "A", value: pulumi.output(1) }] }],
        } },
      };
      new tpu.TpuJob("train", { ...pods, acceleratorType: "v6e-4x4", slices: 3, command: "true" });
      new tpu.TpuRayCluster("ray", { ...pods, workers: [{ placement }], head: { podTemplate: {} } });`);
  });

  test("the queues of a cohort have one flavor between them, and take back what they lend", () => {
    const specs = ["vision", "language"].map((name) => inputsOf("ClusterQueue", name).spec);
    const [flavor] = specs[0].resourceGroups[0].flavors;
    expect(flavor.resources).toEqual([{ name: "google.com/tpu", nominalQuota: "16", borrowingLimit: "32" }]);
    expect(specs[1]).toMatchObject({
      cohortName: "lab",
      preemption: { reclaimWithinCohort: "Any" },
      resourceGroups: [{ flavors: [flavor] }, {}],
    });
    expect(found.resources.filter(({ type, name }) => /v1beta2:Res/.test(type) && name === flavor.name)).toHaveLength(
      1,
    );
  });

  test("members are named as GKE knows them", () => {
    expect(inputsOf("RoleBinding", "vision-members").subjects).toMatchObject([
      { kind: "Group", name: "vision@example.com" },
      { kind: "User", name: "ci@p.iam.gserviceaccount.com" },
    ]);
  });

  test("a job and Ray's workers get the same folders, labels and patch, in their queue's namespace", () => {
    const [jobSet, rayCluster] = [inputsOf("JobSet", "train"), inputsOf("RayCluster", "ray")];
    expect([jobSet.metadata.namespace, rayCluster.metadata.namespace]).toEqual(["vision", "vision"]);
    expect(rayCluster.spec.headGroupSpec.template.spec.hostNetwork).toBeUndefined();
    for (const { metadata, spec } of [
      jobSet.spec.replicatedJobs[0].template.spec.template,
      rayCluster.spec.workerGroupSpecs[0].template,
    ]) {
      expect(metadata.labels).toEqual({ team: "vision" });
      expect(spec).toMatchObject({
        dnsPolicy: "ClusterFirstWithHostNet",
        containers: [{ resources: { limits: { cpu: "8", "google.com/tpu": "4" } } }],
      });
      expect(spec.containers[0].env).toContainEqual({ name: "A", value: "1" });
      expect(spec.tolerations.map(({ key }: any) => key)).toEqual([
        "google.com/tpu",
        "cloud.google.com/gke-spot",
        "own",
      ]);
      expect(spec.volumes.at(-1).persistentVolumeClaim.claimName).toBe("models");
      expect(spec.volumes.at(-2).csi.volumeAttributes).toEqual({
        bucketName: "data",
        hostNetworkPodKSA: "true",
        mountOptions: expect.stringMatching(/^implicit-dirs,gid=.*,file-cache:max-size-mb:-1,uid=0,only-dir=a b$/),
      });
    }
  });
});
