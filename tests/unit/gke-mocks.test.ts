import { underMocks, type Mocked } from "../support/mocks";

let found: Mocked;
const inputsOf = (kind: string, name: string) =>
  found.resources.find((resource) => resource.type.endsWith(`:${kind}`) && resource.name === name)?.inputs;

beforeAll(async () => {
  found = await underMocks(`
    process.env.GOOGLE_PROJECT = "ours";
    const v7 = { acceleratorType: "tpu7x", topology: "2x2x2", zone: "us-central1-c" };
    const cluster = new tpu.TpuCluster("ml", { location: "us-central1", privateNodes: true, autoProvisioning: [v7], roomForPools: [{ acceleratorType: "tpu7x-16", slices: 2 }] });
    const pool = new tpu.TpuNodePool("big", { ...v7, cluster: cluster.access, autoscaling: { maxSlices: 2 } });
    const ray = new tpu.TpuRayCluster("ray", {
      cluster: cluster.access,
      runtime: { python: "3.12", packages: ["ray[train]", "ours @ https://example.test/$(HOME).whl"] },
      buckets: [{ bucket: "gs://data/", path: "/data", readOnly: true }],
      workers: [{ placement: pool.placement, autoscaling: { maxSlices: 2 } }],
    });
    const theirs = new tpu.TpuCluster("theirs", { location: "us-central1", existing: "theirs" });
    new tpu.PlacementCheck("auto", { cluster: theirs.access, placement: cluster.placements[0] });
    keep("devices", [pool.devices, ray.devices]);
    keep("submit", ray.submitCommand);`);
});

test("the components work under mocks, and claim no proof", () => {
  expect(found.kept.devices).toMatchObject([{ proven: false }, { proven: false }]);
  expect(found.resources.filter(({ type }) => type === "gcp:container/cluster:Cluster")).toHaveLength(1);
});

test("the limits of auto-provisioning have room for the pools that it lists", () => {
  const { resourceLimits } = inputsOf("Cluster", "ml").clusterAutoscaling;
  expect(resourceLimits).toContainEqual({ resourceType: "tpu7x", minimum: 0, maximum: 8 + 16 });
  expect(resourceLimits).toContainEqual({ resourceType: "cpu", minimum: 0, maximum: 24 + 6 * 224 });
});

test("TPU7x slices name a workload policy of their topology, and private nodes reach the pools", () => {
  const { name, workloadPolicy, region } = inputsOf("ResourcePolicy", "big");
  expect([workloadPolicy, region]).toEqual([{ type: "HIGH_THROUGHPUT", acceleratorTopology: "2x2x2" }, "us-central1"]);
  expect(inputsOf("NodePool", "big-1")).toMatchObject({
    placementPolicy: { policyName: name },
    networkConfig: { enablePrivateNodes: true },
  });
  const { nodeSelector } = inputsOf("Job", "auto-probe").spec.template.spec;
  expect(nodeSelector["cloud.google.com/placement-policy-name"]).toBe(inputsOf("ResourcePolicy", "ml-2x2x2").name);
});

test("each slice has an Indexed Job held to its own pool, and a headless Service", () => {
  const { spec } = inputsOf("Job", "big-1-probe");
  const service = inputsOf("Service", "big-1-probe");
  expect(spec).toMatchObject({ completionMode: "Indexed", completions: 2, parallelism: 2, backoffLimit: 0 });
  expect(spec.template.spec.nodeSelector["cloud.google.com/gke-nodepool"]).toBe("big-dev-1");
  expect(spec.template.spec.subdomain).toBe(service.metadata.name);
  expect(service.spec).toEqual({ clusterIP: "None", selector: spec.template.metadata.labels });
});

test("Ray's head and workers share an image with the runtime's Python, one lock, and Ray's own version", () => {
  const { headGroupSpec, workerGroupSpecs } = inputsOf("RayCluster", "ray").spec;
  const [head, worker] = [headGroupSpec, ...workerGroupSpecs].map(({ template }) => template.spec);
  expect([head, worker].map(({ containers }) => containers[0].image)).toEqual(
    Array(2).fill("rayproject/ray:2.61.0-py312"),
  );
  expect(worker.initContainers).toEqual(head.initContainers);
  expect(workerGroupSpecs[0]).toMatchObject({ numOfHosts: 2, minReplicas: 0, maxReplicas: 2 });

  const { env } = inputsOf("Job", "ray-prepare").spec.template.spec.containers[0];
  const { value } = env.find(({ name }: any) => name === "PULUMI_TPU_REQUEST");
  expect(value).not.toContain("$");
  expect(JSON.parse(value).lock.runtime.requirements.slice(-2)).toEqual([
    "ours @ https://example.test/$(HOME).whl",
    "ray==2.61.0",
  ]);
});

test("the dashboard is not public, and only Ray's pods and labelled clients may reach it", () => {
  expect(inputsOf("RayCluster", "ray").spec.headGroupSpec.serviceType).toBe("ClusterIP");
  const { podSelector, ingress } = inputsOf("NetworkPolicy", "ray").spec;
  expect(podSelector).toEqual({ matchLabels: { "ray.io/cluster": "ray" } });
  const toDashboard = ingress.filter(({ ports }: any) => !ports || ports.some(({ port }: any) => port === 8265));
  expect(toDashboard).toEqual([
    { from: [{ podSelector }, { podSelector: { matchLabels: { "pulumi-tpu/ray-client": "ray" } } }] },
  ]);
  expect(found.kept.submit).toContain("port-forward service/ray-head-svc 8265");
});

test("a read-only bucket is granted for reading to the pods' own service account", () => {
  expect(inputsOf("BucketIAMMember", "ray:/data")).toMatchObject({
    bucket: "data",
    role: "roles/storage.objectViewer",
    member: expect.stringMatching(/^principal:.*\/ours\.svc\.id\.goog\/subject\/ns\/default\/sa\/ray$/),
  });
});

test("a hand-written cluster with no kubeconfig is refused, as kubectl's current one might be used", async () => {
  const pool = '{ cluster: { name: "ml", location: "us-west4" }, acceleratorType: "v5e-4", zone: "us-west4-a" }';
  await expect(underMocks(`new tpu.TpuNodePool("v5e", ${pool});`)).rejects.toThrow("cluster.kubeconfig is missing");
});

test("on GKE, secrets and the passwords of indexes are in no input that is not itself a secret", async () => {
  const { resources } = await underMocks(`
    const cluster = new tpu.TpuCluster("ml", { location: "europe-west4", project: "p" }).access;
    const runtime = {
      env: pulumi.secret({ TOKEN: "canary-env" }),
      indexUrl: "https://me@corp.example:canary/index@host.test/simple",
      extraIndexUrls: [pulumi.secret("https://host.test/canary-path/simple")],
      findLinks: ["https://me:canary-links@host.test/wheels"],
    };
    const { placement } = new tpu.TpuNodePool("pool", { cluster, acceleratorType: "v5e-4", zone: "europe-west4-b", runtime });
    new tpu.TpuRayCluster("ray", { cluster, workers: [{ placement }], runtime });`);
  const isSecret = (value: any) => value?.["4dabf18193072939515e22adb298388d"] === "1b47061264138c4ac30d75fd1eb44270";
  const secrets = resources.filter(({ type }) => type.endsWith(":Secret"));
  expect(new Set(JSON.stringify(secrets).match(/canary-\w+/g))).toEqual(
    new Set(["canary-env", "canary-path", "canary-links"]),
  );
  expect(JSON.stringify(resources, (_key, value) => (isSecret(value) ? undefined : value))).not.toContain("canary");
  expect(JSON.stringify(resources.filter(({ type }) => /:(Job|RayCluster)$/.test(type)))).not.toContain("canary");
});

test("pools that the limits leave out are refused, with entries that make just the room that they need", async () => {
  const program = (room: string) => `
    process.env.GOOGLE_PROJECT = "ours";
    const v5e = { acceleratorType: "v5e", zone: "us-west4-a" };
    const autoProvisioning = [{ ...v5e, topology: "2x2" }];
    const cluster = new tpu.TpuCluster("ml", { location: "us-west4", autoProvisioning, ${room} }).access;
    new tpu.TpuNodePool("pod", { ...v5e, cluster, topology: "2x4", chipsPerHost: 4, autoscaling: { maxSlices: 3 } });
    new tpu.TpuNodePool("whole", { ...v5e, cluster, topology: "2x4" });
    new tpu.TpuNodePool("parked", { ...v5e, cluster, topology: "4x4", slices: 0 });`;
  const listed = '{ acceleratorType: "v5e-16" },';
  const refusal = await underMocks(program(`roomForPools: [${listed}]`)).then(String, String);
  const [pasted] = /roomForPools: \[[^]*?\],/.exec(refusal) ?? [refusal];
  const { resources } = await underMocks(program(pasted.replace("[", `[${listed}`)));
  const { resourceLimits } = resources.find(({ type }) => type.endsWith(":Cluster"))!.inputs.clusterAutoscaling;
  expect(resourceLimits).toContainEqual({ resourceType: "tpu-v5-lite-podslice", minimum: 0, maximum: 4 + 3 * 8 + 8 });
});
