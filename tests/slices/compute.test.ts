import { join } from "node:path";
import { COMPUTE, groupsOf, machinesOf, metadataOf, partsOf } from "../support/compute";
import { vms } from "../support/google";
import { Project, succeeded, until } from "../support/project";

let project: Project;
beforeEach(async () => (project = await Project.open()));
afterEach(() => project.close());

const slice = (args: object = {}) => project.program(vms({ a: { ...COMPUTE, ...args } }));
const TWO_HOSTS = { acceleratorType: "v5p-16", zone: "us-east5-a" };
const ids = () => groupsOf(project).map(({ id }) => id);

async function destroyAll() {
  await project.destroy();
  expect(project.cloud.inventory()).toEqual([]);
}

test("edits of labels, tags and metadata reach every host, and neither they nor a repair replace the slice", async () => {
  await slice({ ...TWO_HOSTS, labels: { team: "a", old: "" }, metadata: { old: "x" } }).up();
  expect(partsOf(project)).toEqual([1, 1, 1]);
  const before = ids();
  await project.preview("--refresh", "--expect-no-changes");

  await slice({ ...TWO_HOSTS, labels: { team: "b" }, tags: ["mine"], metadata: { note: "new" } }).up("--refresh");
  for (const machine of machinesOf(project)) {
    expect(machine).toMatchObject({ labels: { team: "b" }, tags: { items: expect.arrayContaining(["mine"]) } });
    expect(metadataOf(machine)).toMatchObject({ note: "new", "tpu-env": expect.any(String) });
    expect([machine.labels.old, metadataOf(machine).old]).toEqual([undefined, undefined]);
  }
  await project.faults("repair=6");
  await project.up();
  expect(machinesOf(project).map(({ status }) => status)).toEqual(["RUNNING", "RUNNING"]);
  succeeded(await project.cli("run", "true"));
  expect(ids()).toEqual(before);
  // Host keys take a call each, so they are read again only once a host has restarted.
  await project.up();
  const { calls } = project.cloud.api;
  const seen = calls.length;
  await project.preview("--refresh", "--expect-no-changes");
  expect(calls.slice(seen).filter(({ path }) => path.endsWith("/getGuestAttributes"))).toEqual([]);
  await destroyAll();
});

test.each([
  ["preempt", { ...TWO_HOSTS, capacity: "spot" }, /preempted/],
  ["preempt", { capacity: "spot" }, /preempted/],
  ["preempt", { ...TWO_HOSTS, capacity: "flex-start", maxRunSeconds: 3600 }, /FAILED/],
  ["broken-link", TWO_HOSTS, /FAILED/],
  ["vanish", TWO_HOSTS, /gone/],
])("after %s, a plain `up` replaces %j and leaves no spare part", async (fault, args, cause) => {
  await slice(args).up();
  const [before, parts] = [ids(), partsOf(project)];
  await project.faults(fault);
  expect(await project.cli("status")).toMatchObject({ code: 1, stdout: expect.stringMatching(cause) });
  await project.up();
  expect(ids()).not.toEqual(before);
  expect(partsOf(project)).toEqual(parts);
  await project.preview("--expect-no-changes");
  await destroyAll();
});

test.each([{}, TWO_HOSTS])("with no queue, a stock-out fails %j and leaves nothing waiting", async (args) => {
  await project.faults("stock-out");
  expect(await slice(args).upFails()).toMatch(/stockout: [^]*Fix: Set queue[^]*nothing bills/);
  expect(groupsOf(project)).toEqual([]);
  await project.faults();
  await project.up();
  expect(partsOf(project).slice(0, 2)).toEqual([1, 1]);
  await destroyAll();
});

test("short quota is refused before anything is made, or else named by the group, which is withdrawn", async () => {
  await project.faults("quota=4");
  expect(await slice(TWO_HOSTS).previewFails()).toMatch(/8 chips/);
  expect(await slice({ ...TWO_HOSTS, queue: true, quota: { enabled: false } }).upFails()).toContain(
    "Quota 'TPU_V5P' exceeded",
  );
  expect(groupsOf(project)).toEqual([]);
  // A slice that fills the quota is not counted twice.
  await project.faults("quota=8");
  await slice(TWO_HOSTS).up();
  await project.preview("--expect-no-changes");
});

test("with a queue, the group waits out a stock-out, and is withdrawn at its deadline", async () => {
  await project.faults("stock-out");
  expect(await slice({ ...TWO_HOSTS, queue: { expireSeconds: 2 } }).upFails()).toMatch(/not enough resources/);
  expect(groupsOf(project)).toEqual([]);

  const deploy = slice({ ...TWO_HOSTS, queue: true }).engine.up("--skip-preview");
  await until(() => groupsOf(project).length > 0);
  const waiting = ids();
  await until(async () => /waiting|queued/i.test((await project.cli("status")).stdout));
  await project.faults();
  await deploy;
  expect(ids()).toEqual(waiting);
});

test("a reservation in calendar mode is bound to, and a shared one is named by its path", async () => {
  await project.faults("calendar-mode");
  const reservation = "projects/owner/reservations/big";
  await slice({ capacity: "reserved", reservation, reservationMode: "calendar" }).up();
  expect(machinesOf(project)).toMatchObject([
    { scheduling: { provisioningModel: "RESERVATION_BOUND" }, reservationAffinity: { values: [reservation] } },
  ]);
  await project.preview("--expect-no-changes");
});

test("a change of api replaces the slice with a warning, stops its job in time, and takes the disk along", async () => {
  const job = "trap 'echo stopped >> notes; exit' TERM; echo started >> notes; sleep 86399 & wait";
  const on = (api: string) =>
    project.program(`
      const { access } = ${vms({ a: { ...COMPUTE, api } })}
      const data = new tpu.SliceMount("data", { access, disk: { sizeGb: 10 } });
      new tpu.SliceService("job", { access, directory: data.path, command: ["sh", "-c", ${JSON.stringify(job)}] });`);
  await on("tpu").up();
  expect((await on("compute").preview()).text).toContain('may be hard to get: api goes from "tpu" to "compute". The');
  await project.up();
  expect([project.nodes.length, ...partsOf(project)]).toEqual([0, 1, 1, 0]);
  await project.preview("--expect-no-changes");
  await on("tpu").up();
  expect([project.nodes.length, groupsOf(project)]).toEqual([1, []]);
  const { stdout } = succeeded(await project.cli("run", "cat", join(project.hostRoot(), "mnt/data/notes")));
  expect(stdout.match(/\w+ed/g)).toEqual(["started", "stopped", "started", "stopped", "started"]);
  await destroyAll();
});

test("one Ctrl-C withdraws a group that has no queue and says nothing of why it waits", async () => {
  project.cloud.api.around = async (_request, answer) => {
    const answered = await answer();
    for (const life of Object.values<any>(project.cloud.table("_groups")))
      if (life.phase === "waiting") life.due = Infinity;
    return answered;
  };
  const { interrupt, ended } = slice().engine.begin("up", "--yes", "--skip-preview");
  await until(() => project.cloud.api.calls.filter(({ path }) => path.endsWith("/listManagedInstances")).length > 1);
  interrupt();
  expect((await ended).code).not.toBe(0);
  expect(groupsOf(project)).toEqual([]);
});

test("another stack is refused the slice's name, may borrow the slice through IAP, and leaves it as it was", async () => {
  const shared = { ...TWO_HOSTS, nodeName: "held", externalIps: false, iap: true };
  await slice(shared).up();
  const state = () => machinesOf(project).map((machine) => [machine.id, machine.tags.items, metadataOf(machine)]);
  const before = structuredClone(state());
  expect(await project.previewFails("--stack", "other")).toMatch(/"held"[^]*sandbox/);

  const borrowed = { ...COMPUTE, ...TWO_HOSTS, addKey: true, iap: true };
  project.program(
    `new tpu.SliceCommand("hello", { access: tpu.existingTpuVm("held", ${JSON.stringify(borrowed)}), script: "true" });`,
  );
  await project.up("--stack", "other");
  await project.preview("--stack", "other", "--expect-no-changes");
  await project.destroy("--stack", "other");
  expect(state()).toEqual(before);
});
