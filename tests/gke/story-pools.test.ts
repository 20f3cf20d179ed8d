import { Project, until } from "../support/project";
import { EXPORT_CLIENT, kubeOf, proven, RAY_CLUSTERS, rayWorkers, submit, tpuPools } from "../support/gke";

const program = (cluster = "") => `
const cluster = new tpu.TpuCluster("ml", { location: "europe-west4", ${cluster} });
const v5e = { cluster: cluster.access, acceleratorType: "tpu-v5-lite-podslice", zone: "europe-west4-b" };
const one = new tpu.TpuNodePool("one", { ...v5e, topology: "2x2", slices: 2, cpus: 90, memory: "180 GB" });
const pod = new tpu.TpuNodePool("pod", { ...v5e, topology: "4x4" });
const spot = new tpu.TpuNodePool("spot", {
  ...v5e, topology: "2x4", chipsPerHost: 4, capacity: "spot", autoscaling: { minSlices: 0, maxSlices: 1 },
});
const ray = new tpu.TpuRayCluster("ray", {
  cluster: cluster.access, head: { cpus: 4 }, workers: [{ placement: pod.placement }],
});
exports.devices = { one: one.devices, pod: pod.devices, spot: spot.devices, ray: ray.devices };
exports.placements = { one: one.placement, spot: spot.placement };
exports.kubeconfig = cluster.kubeconfig;
${EXPORT_CLIENT}`;

const TRAIN = `
import jax, ray

@ray.remote(resources={"TPU": 4})
def count():
    return jax.local_device_count(), jax.device_count()

print("saw", ray.get([count.remote() for _ in range(4)]))`;

describe("TPUs on GKE, on node pools", () => {
  let project: Project;
  let preview: string;
  beforeAll(async () => {
    project = await Project.open(program());
    preview = (await project.engine.preview()).text;
    await project.engine.up("--skip-preview");
  });
  afterAll(() => project.close());

  test("`status` shows the pools and Ray", async () => {
    const { code, stdout } = await project.cli("status");
    expect(stdout).toMatch(/^one-sandbox +ready +ct5lp/m);
    expect(stdout).toMatch(/^RAY .*\n\S+ +ready +4 of 4 ready/m);
    expect(code).toBe(0);
  });

  test("one host: each of two independent slices has 4 local and 4 global devices, with 90 CPUs and 180 GB", () => {
    const { devices, placements } = project.outputs();
    expect(devices.one).toMatchObject(proven(1, 2));
    expect(placements.one.resources.limits).toEqual({ "google.com/tpu": "4", cpu: "90", memory: "180G" });
    expect(tpuPools(project).find(({ name }) => name === "one-sandbox").nodes).toHaveLength(2);
  });

  test("several hosts: the pool and then Ray each see 4 local and 16 global devices on four hosts", async () => {
    const { devices } = project.outputs();
    expect(devices.pod).toMatchObject(proven(4));
    expect(devices.ray).toMatchObject(proven(4));
    const workers = await rayWorkers(kubeOf(project));
    expect(devices.ray.hosts.map(({ host }: any) => host).sort()).toEqual(workers.map(({ metadata }) => metadata.name));
  });

  test("a submitted script imports JAX at its top, and four tasks that ask for 4 chips see the slice", async () => {
    expect(await submit(project, "train", TRAIN, "saw")).toContain("saw [(4, 16), (4, 16), (4, 16), (4, 16)]");
  });

  test("spot: the pool is scaled up from zero for the check, as the preview said, and goes back", async () => {
    const { devices, placements } = project.outputs();
    expect(preview).toContain("The device check will scale spot-sandbox-0 up from zero to 2 nodes.");
    expect(devices.spot).toMatchObject(proven(2));
    expect(placements.spot.nodeSelector).toMatchObject({
      "cloud.google.com/gke-spot": "true",
      "cloud.google.com/gke-provisioning": "spot",
    });
    const toleration = { key: "cloud.google.com/gke-spot", operator: "Equal", value: "true", effect: "NoSchedule" };
    expect(placements.spot.tolerations).toContainEqual(toleration);
    await until(() => tpuPools(project).find(({ config }) => config.spot).nodes.length === 0);
    expect(project.cloud.bill.filter(({ resource }) => resource.includes("-spot-"))).toHaveLength(2);
  });

  test("a second preview is empty, and no token is in the kubeconfig or in plain state", async () => {
    const { text } = await project.engine.preview("--expect-no-changes");
    expect(text).not.toContain("up from zero");
    expect(JSON.parse(project.outputs().kubeconfig).users[0].user).toEqual({ exec: expect.anything() });
    const { data } = await kubeOf(project).call("GET", "/api/v1/namespaces/default/secrets/ray-ray-token");
    for (const token of [project.cloud.token, data.auth_token, atob(data.auth_token)]) {
      expect(project.stateText()).not.toContain(token);
    }
  });

  test("a cluster update replaces no workload, and destroy leaves nothing", async () => {
    const kube = kubeOf(project);
    expect((await kube.list(RAY_CLUSTERS))[0].spec.workerGroupSpecs).toMatchObject([{ numOfHosts: 4, replicas: 1 }]);
    project.program(program('labels: { team: "ml" }, storageFuse: false, systemPool: { maxNodes: 5 }'));
    expect((await project.engine.plan()).steps).toEqual({ ml: "update", "ml-system": "update" });
    await project.engine.destroy();
    expect(project.cloud.inventory()).toEqual([]);
    expect(project.cloud.bill.filter(({ to }) => !to)).toEqual([]);
  });
});
