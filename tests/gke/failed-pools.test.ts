// One cluster in the region that has no E2 machines, with an unchecked pool, taken through its troubles in order.
import { Project } from "../support/project";
import { tpuPools, withoutKubernetes } from "../support/gke";

const program = (topology = "2x2x2") => `
const v7 = { acceleratorType: "tpu7x", topology: "2x2x2", zone: "us-central2-b" };
const roomForPools = [{ acceleratorType: "tpu7x", topology: "${topology}" }];
const quota = { enabled: false };
const cluster = new tpu.TpuCluster("ml", { location: v7.zone, rayOperator: false, autoProvisioning: [v7], roomForPools, quota });
new tpu.TpuNodePool("v7", { ...v7, topology: "${topology}", cluster: cluster.access, verify: { enabled: false }, quota });`;

let project: Project;

beforeAll(async () => {
  withoutKubernetes();
  project = await Project.open(program());
});
afterAll(() => project.close());

test("in us-central2 the cluster comes up, and a pool that meets a stock-out says so", async () => {
  await project.faults("stock-out");
  const text = await project.upFails();
  expect(Object.values<any>(project.cloud.table("nodePools")).map(({ name }) => name)).toEqual([
    "system",
    "v7-sandbox-0",
  ]);
  expect(text).toMatch(/GCE_STOCKOUT[^]*stockout: [^]*Fix: /);
});

test("the next deploy makes that pool again, and does not pass with no nodes", async () => {
  await project.faults();
  const { text } = await project.preview();
  await project.up();
  expect(tpuPools(project)).toMatchObject([{ nodes: [0, 1] }]);
  expect(text).toContain('The pool "v7-sandbox-0" never got its nodes, and will be made again.');
  await project.preview("--expect-no-changes");
});

test("a new topology gets its workload policy before the old one goes", async () => {
  await project.program(program("2x2x4")).up();
  expect(tpuPools(project)).toMatchObject([{ nodes: [0, 1, 2, 3] }]);
});

test("the preview says when the limits shrink, and only then", async () => {
  const roomy = program("2x2x4").replace('"2x2x4" }];', '"2x2x4", slices: 2 }];');
  expect((await project.program(roomy).up()).text).not.toContain("shrink");
  expect((await project.program(program("2x2x4")).preview()).text).toMatch(/limits shrink: cpu .*tpu7x from 40 to 24/);
  await project.up();
  await project.preview("--expect-no-changes");
});

test("destroy removes the pools, GKE's own too, before the policies that they use", async () => {
  // The engine may get the order right by chance, so the state must say it.
  const needs = (name: string) =>
    project
      .resources()
      .find(({ urn }) => urn.endsWith(name))
      .dependencies.join();
  expect(needs(":Cluster::ml")).toContain(":ResourcePolicy::ml-2x2x2");
  expect(needs("::v7-0-claim")).toContain(":ResourcePolicy::v7");
  const pools = project.cloud.table<any>("nodePools");
  const [path, ours] = Object.entries(pools).find(([, { name }]) => name === "v7-sandbox-0") ?? ["", {}];
  const placementPolicy = { tpuTopology: "2x2x2", policyName: "ml-sandbox-2x2x2" };
  pools[path.replace("v7-sandbox-0", "nap")] = { ...ours, name: "nap", nodes: [], placementPolicy };
  await project.destroy();
  expect(project.cloud.inventory()).toEqual([]);
});
