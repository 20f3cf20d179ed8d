import { readdirSync } from "node:fs";
import { join } from "node:path";
import { Project, until } from "../support/project";

let project: Project;
beforeAll(async () => (project = await Project.open()));
afterAll(() => project.close());

const use = (more: object = {}) =>
  project.program(`
    const train = new tpu.TpuVm("train", { acceleratorType: "v5e-4", zone: "us-west4-a", capacity: "spot", ...${JSON.stringify(more)} });
    exports.devices = train.devices;
    exports.lock = train.lock;`);
const idOf = (name: string) => project.resources().find(({ urn }) => urn.endsWith(`::${name}`)).id;

let first: { node: string; lock: string };

test("a slice preempted in the middle of its install is reported as preempted", async () => {
  const failing = use().upFails();
  const state = () => join(project.hostRoot(), "home/tpu/.pulumi-tpu/mutexes");
  const installing = () => readdirSync(state()).some((name) => name.startsWith("env-"));
  await until(() =>
    Promise.resolve()
      .then(installing)
      .catch(() => false),
  );
  await project.faults("preempt");
  const text = await failing;
  expect(text).toMatch(/The slice "train-sandbox" is PREEMPTED\.\s+preemption: /);
  expect(text).toContain("It does not bill, but holds quota.");
  first = { node: project.nodes[0].id, lock: idOf("train-lock") };
});

test("a plain preview shows the dead slice as a replacement", async () => {
  const { steps, text } = await project.plan();
  expect(steps).toMatchObject({ "train-0": "replace" });
  expect(steps).not.toHaveProperty("train-lock");
  expect(text).toContain("is PREEMPTED. A new one takes its place.");
});

test("a plain up deletes it, makes another, installs the same lock and proves it", async () => {
  await project.up();
  expect(project.nodes).toMatchObject([{ state: "READY", id: expect.not.stringMatching(first.node) }]);
  expect(idOf("train-lock")).toBe(first.lock);
  expect(project.outputs().devices).toMatchObject({ proven: true, global: 4 });
  await project.preview("--expect-no-changes");
});

test("a slice under repair is waited for, and its new address reruns nothing", async () => {
  const [{ id, networkEndpoints }, check] = [project.nodes[0], idOf("train-0-check")];
  await project.faults("repair=600");
  const { printed, ended } = project.begin("up", "--yes", "--skip-preview");
  await until(() => printed().includes("REPAIRING"));
  project.cloud.table("_due")[project.nodes[0].name] = 0;
  expect((await ended).code).toBe(0);
  expect(project.nodes[0].networkEndpoints).not.toEqual(networkEndpoints);
  expect([project.nodes[0].id, idOf("train-0-check")]).toEqual([id, check]);
});

test("slices: 0 parks the stack with its lock and key, and two slices then come back joined", async () => {
  const { lock } = project.outputs();
  const key = project.nodes[0].metadata["ssh-keys"];
  await use({ slices: 0 }).up();
  expect([project.nodes, project.outputs().devices.proven]).toEqual([[], false]);

  await use({ slices: 2, multislice: true }).up();
  expect(project.outputs()).toMatchObject({ lock, devices: { proven: true, local: 4, global: 8 } });
  expect(idOf("train-lock")).toBe(first.lock);
  expect(project.nodes.map(({ metadata }) => metadata["ssh-keys"])).toEqual([key, key]);
  const second = project.nodes.find(({ name }) => name.endsWith("-1"));
  expect((await project.ssh("echo $MEGASCALE_SLICE_ID/$MEGASCALE_NUM_SLICES", 0, second)).text).toBe("1/2\n");
  await project.preview("--expect-no-changes");
  await project.destroy();
  expect(project.cloud.inventory()).toEqual([]);
});
