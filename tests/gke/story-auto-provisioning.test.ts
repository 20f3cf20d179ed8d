import { Project } from "../support/project";
import { kubeOf, proven, RAY_CLUSTERS } from "../support/gke";

const program = (maxSlices: number) => `
const v5e = { acceleratorType: "tpu-v5-lite-podslice", zone: "europe-west4-b" };
const cluster = new tpu.TpuCluster("ml", {
  location: "europe-west4",
  autoProvisioning: [
    { ...v5e, topology: "2x2", cpus: 90, memory: "180G" },
    { ...v5e, topology: "4x4", slices: ${maxSlices} },
    { ...v5e, topology: "2x4", chipsPerHost: 4, capacity: "spot" },
  ],
});
const [one, pod, spot] = cluster.placements;
const runtime = { image: "team/train:1" };
const check = (name, placement) => new tpu.PlacementCheck(name, { cluster: cluster.access, placement, runtime }).devices;
const ray = new tpu.TpuRayCluster("ray", {
  cluster: cluster.access, runtime, workers: [{ placement: pod, autoscaling: { maxSlices: ${maxSlices} } }],
});
exports.devices = { one: check("one", one), ray: ray.devices, spot: check("spot", spot) };`;

describe("TPUs on GKE, by auto-provisioning and in the team's own image", () => {
  let project: Project;
  beforeAll(async () => {
    project = await Project.open(program(1));
    await project.engine.up();
  });
  afterAll(() => project.close());

  test("one host, several hosts under Ray, and spot all come up from nothing and are proven", () => {
    expect(project.outputs().devices).toMatchObject({ one: proven(1), ray: proven(4), spot: proven(2) });
    const bought = project.cloud.bill.map(({ resource, chips }) => [resource.includes("-nap-ct5lp-"), chips]);
    expect(bought).toEqual(Array(1 + 4 + 2).fill([true, 4]));
  });

  test("the Ray autoscaler's edits are not drift, and a higher limit replaces nothing", async () => {
    const kube = kubeOf(project);
    const [before] = await kube.list(RAY_CLUSTERS);
    expect(before.metadata.generation).toBeGreaterThan(1);
    expect(before.spec.workerGroupSpecs[0].template.spec.initContainers).toBeUndefined();
    await project.engine.refresh();
    await project.engine.preview("--expect-no-changes");

    const { text } = await project.program(program(2)).engine.up("--skip-preview");
    expect(text).not.toMatch(/replac/);
    const [after] = await kube.list(RAY_CLUSTERS);
    expect(after).toMatchObject({
      metadata: { uid: before.metadata.uid },
      spec: { workerGroupSpecs: [{ maxReplicas: 2 }] },
    });
  });
});
