import { Project } from "../support/project";
import { proven, tpuPools } from "../support/gke";

const program = (cluster = "") => `
const cluster = new tpu.TpuCluster("ml", { location: "us-central1", privateNodes: true, rayOperator: false, ${cluster} });
const pool = (name, args, opts) => new tpu.TpuNodePool(name, { cluster: cluster.access, ...args }, opts);
exports.ironwood = pool("ironwood", {
  acceleratorType: "tpu7x", topology: "2x2x2", zone: "us-central1-c", runtime: { image: "team/train:1" },
  capacity: "flex-start", maxRunSeconds: 3600, autoscaling: { maxSlices: 1 }, quota: { enabled: false },
}).devices;
pool("shared", {
  acceleratorType: "v6e-8", zone: "us-central1-b", verify: { enabled: false },
  capacity: "reserved", reservation: "projects/owner/reservations/big",
});`;

describe("pools of other generations and capacity, on private nodes", () => {
  let project: Project;
  beforeAll(async () => {
    project = await Project.open(program());
    await project.engine.up("--skip-preview");
  });
  afterAll(() => project.close());

  test("a flex-start TPU7x slice is proven with two devices to a chip, and a shared reservation is taken", async () => {
    const counts = { local: 8, global: 16 };
    expect(project.outputs().ironwood).toMatchObject({
      ...proven(2),
      ...counts,
      kind: "TPU7x",
      hosts: [counts, counts],
    });
    expect(tpuPools(project).find(({ name }) => name === "shared-sandbox").nodes).toHaveLength(1);
    await project.engine.refresh();
    await project.engine.preview("--expect-no-changes");
  });

  test("a pool that is replaced with no change of its own is checked again", async () => {
    const { urn } = project.resources().find(({ urn }) => urn.endsWith(":NodePool::ironwood-0"));
    const { text } = await project.engine.preview("--replace", urn);
    expect(text).toMatch(/Job ironwood-0-check replace/);
  });

  test("a new cluster of the same name gets its pools and its workloads anew", async () => {
    const { steps } = await project.program(program('subnetwork: "other"')).engine.plan();
    expect(steps).toMatchObject({
      ml: "replace",
      "shared-0": "replace",
      "ironwood-0-check": "replace",
      "ironwood-agent": "replace",
    });
  });
});
