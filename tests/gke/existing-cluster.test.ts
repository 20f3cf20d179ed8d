import { Project, until } from "../support/project";
import { everything, kubeOf, makeCluster, NAMESPACE, proven, tpuPools } from "../support/gke";

const CLUSTER = `
const k8s = require("@pulumi/kubernetes");
const cluster = new tpu.TpuCluster("ml", { location: "europe-west4", existing: "theirs" });
const v5e = { cluster: cluster.access, acceleratorType: "v5e", zone: "europe-west4-b", runtime: { image: "team/train:1" } };
`;
const POOL = `${CLUSTER}
const pool = new tpu.TpuNodePool("v5e", { ...v5e, topology: "2x4", chipsPerHost: 4, slices: 2 });
exports.devices = pool.sliceDevices;

const { hosts, nodeSelector, tolerations, affinity, resources } = pool.placement;
const pod = (restartPolicy) => ({
  restartPolicy, nodeSelector, tolerations, affinity,
  containers: [{ name: "main", image: "python:3.11", command: ["sleep", "infinity"], resources }],
});
const metadata = (name) => ({ name, annotations: { "pulumi.com/skipAwait": "true" } });
const labels = { app: "serve" };
new k8s.batch.v1.Job("train", {
  metadata: metadata("train"),
  spec: { completionMode: "Indexed", completions: hosts, parallelism: hosts, template: { spec: pod("Never") } },
}, { provider: cluster.provider });
new k8s.apps.v1.Deployment("serve", {
  metadata: metadata("serve"),
  spec: { replicas: hosts, selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod("Always") } },
}, { provider: cluster.provider });
`;

describe("a cluster that exists", () => {
  let project: Project;
  let found: unknown;

  function changesSince(call: number): string[] {
    const changes = project.cloud.api.calls.slice(call).filter(({ method }) => method !== "GET");
    return changes.map(({ method, params }) => `${method} ${params.pool ?? ""}`);
  }

  async function losePoolFromState() {
    const { urn } = project.resources().find(({ type }) => type.endsWith(":NodePool"));
    expect(await project.pulumi("state", "delete", "--yes", "--target-dependents", urn)).toMatchObject({ code: 0 });
  }

  beforeAll(async () => {
    project = await Project.open();
    await makeCluster(project, {
      initialClusterVersion: "1.31.1-gke.1000",
      nodeConfig: { machineType: "e2-standard-8" },
    });
    await project.program(CLUSTER).engine.up("--skip-preview");
    found = await everything(project);
  });
  afterAll(() => project.close());

  test("a generation that its version is too old for is refused at preview", async () => {
    project.program(
      `${CLUSTER} new tpu.TpuNodePool("new", { ...v5e, acceleratorType: "v6e-4", zone: "europe-west4-a" });`,
    );
    const { code, text } = await project.pulumi("preview");
    expect(code).not.toBe(0);
    expect(text).toContain('TpuNodePool "new": GKE version "1.31.1-gke.1000" is too old for v6e; the cluster needs');
    expect(text).not.toMatch(/\n\s+at /);
  });

  test("with no operator and no capacity, each failure says what stands in the way", async () => {
    await project.faults("stock-out");
    project.program(`${CLUSTER}
      const pool = new tpu.TpuNodePool("spot", {
        ...v5e, topology: "2x2", capacity: "spot", autoscaling: { maxSlices: 1 }, verify: { timeoutSeconds: 15 },
      });
      const placement = tpu.resolvePlacement({ acceleratorType: "v5e-4" });
      new tpu.TpuRayCluster("ray", { cluster: cluster.access, runtime: v5e.runtime, workers: [{ placement }] });`);
    const text = await project.engine.upFails("--skip-preview", "--continue-on-error");
    expect(text).toContain("The device check of spot-sandbox could not start within 15 seconds.");
    expect(text).toMatch(/scheduler: 0\/3 nodes are available: 3 node\(s\) didn't match/);
    expect(text).toMatch(/autoscaler: Node scale up in zones europe-west4-b .* GCE out of resources/);
    expect(text).toContain("--update-addons=RayOperator=ENABLED");
    expect(text).toContain('Cluster "theirs" does not enforce network policies');
  });

  test("a wrong count fails the deploy with the pod's name, frees the chips, and holds back the team's Job", async () => {
    await project.faults("missing-chip:1");
    const text = await project.program(POOL).engine.upFails("--skip-preview", "--continue-on-error");
    expect(text).toMatch(/worker 1 \(pod v5e-sandbox-0-probe-\w+-1-\w+\): missing-chip: it has 3 of 4 chips/);
    const holders = (await kubeOf(project).list(`${NAMESPACE}/pods`)).filter(({ spec }) => spec.nodeSelector);
    expect(holders.filter(({ status }) => ["Pending", "Running"].includes(status.phase))).toEqual([]);
  });

  test("the next up checks again, and proves two slices one by one", async () => {
    await project.faults();
    await project.engine.up("--skip-preview");
    const { devices } = project.outputs();
    expect(devices).toMatchObject([proven(2), proven(2)]);
    expect(devices.map(({ hosts }: any) => hosts[1].host.slice(0, 13))).toEqual(["v5e-sandbox-0", "v5e-sandbox-1"]);
  });

  test("the placement gives a Job and a Deployment one whole slice each", async () => {
    const slices = async (workload: string) => {
      const pods = await kubeOf(project).list(`${NAMESPACE}/pods?fieldSelector=status.phase=Running`);
      const own = pods.filter(({ metadata }) => metadata.name.startsWith(workload));
      return own.map(({ spec }) => /v5e-sandbox-\d/.exec(spec.nodeName)?.[0]);
    };
    await until(async () => (await slices("")).length === 4);
    const [train, serve] = [await slices("train"), await slices("serve")];
    expect([new Set(train).size, new Set(serve).size, new Set([...train, ...serve]).size]).toEqual([1, 1, 2]);
  });

  test("a new runtime leaves a proven pool alone, and a new shape replaces it, deleting first", async () => {
    const { steps } = await project.program(POOL.replace("train:1", "train:2")).engine.plan();
    expect(Object.keys(steps).filter((name) => /check|-\d$/.test(name))).toEqual([]);

    const start = project.cloud.api.calls.length;
    const reshaped = 'topology: "4x4", verify: { enabled: false } });';
    await project.program(`${CLUSTER} new tpu.TpuNodePool("v5e", { ...v5e, ${reshaped}`).engine.up("--skip-preview");
    expect(changesSince(start)).toEqual(["DELETE v5e-sandbox-0", "POST ", "DELETE v5e-sandbox-1"]);
    expect(tpuPools(project)).toMatchObject([{ placementPolicy: { tpuTopology: "4x4" }, nodes: [0, 1, 2, 3] }]);
  });

  test("a pool that a killed deploy left out of state is adopted by the next up", async () => {
    await losePoolFromState();
    const start = project.cloud.api.calls.length;
    await project.engine.up("--skip-preview");
    expect(changesSince(start)).toEqual([]);
    expect(tpuPools(project)).toHaveLength(1);
    expect(project.resources().filter(({ type }) => type.endsWith(":NodePool"))).toHaveLength(1);
  });

  test("in a later run of the sandbox, destroy leaves it as it was found, even with a pool lost from state", async () => {
    await losePoolFromState();
    await project.reopen();
    await project.engine.destroy();
    await until(async () => (await kubeOf(project).list(`${NAMESPACE}/pods`)).length === 0);
    expect(await everything(project)).toEqual(found);
  });

  test("the sandbox refuses a kubeconfig for a cluster that it does not simulate", async () => {
    const calls = project.cloud.api.calls.length;
    project.program(`
      const k8s = require("@pulumi/kubernetes");
      const clusters = [{ name: "real", cluster: { server: "${project.cloud.api.url}" } }];
      const contexts = [{ name: "real", context: { cluster: "real" } }];
      const kubeconfig = pulumi.secret(JSON.stringify({ clusters, contexts, "current-context": "real" }));
      new k8s.core.v1.ConfigMap("settings", {}, { provider: new k8s.Provider("real", { kubeconfig }) });`);
    expect(await project.engine.upFails("--skip-preview")).toContain(
      "The sandbox will not reach the Kubernetes cluster at",
    );
    expect(project.cloud.api.calls).toHaveLength(calls);
  });
});
