// What `watch` and `status` do about the bill: a budget, slices that need help at once, and deploys that hang or are killed.
import { chmodSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ApiError } from "../../dist/sandbox/cloud/http";
import { nodeIds, nodeNamed, requestsOf, vm } from "../support/google";
import { bucketFolder, copiesOf, IDLE } from "../support/jobs";
import { Project, succeeded, until } from "../support/project";
import { endWatches, startWatch } from "../support/watch";

let project: Project;
afterEach(async () => {
  await endWatches();
  await project.close();
});

const watch = (...args: string[]) => startWatch(project, ...args);
const status = async () => {
  const { code, stdout } = await project.cli("status", "--json");
  return { code, ...JSON.parse(stdout) };
};
const spot = (name: string, args = "", opts = "") => vm(name, `nodeName: "${name}", capacity: "spot", ${args}`, opts);
const job = (name: string, access: string) =>
  `new tpu.SliceService("${name}", { access: ${access}, command: ${IDLE}, readiness: { seconds: 1 } });`;
/** Google's clock cannot be moved on, so a node is made older. On demand its hour costs $1.20, and as spot $0.48. */
const age = (name: string, hours: number) =>
  (nodeNamed(project, name).createTime = new Date(Date.now() - hours * 3_600_000).toISOString());

test("a run's sum outlasts a preemption, and its budget ends the bill of all that is not protected, also during a wait", async () => {
  project = await Project.open(`
    const { access } = ${vm("working", 'nodeName: "working"')};
    const saved = new tpu.SliceMount("saved", { access, bucket: "saved", path: "~/saved" });
    new tpu.SliceService("helper", {
      access: saved.access, background: true, readiness: { seconds: 1 },
      command: "trap 'sleep 1; touch ~/saved/last; exit' TERM; while true; do sleep 0.2 & wait $! || true; done",
    });
    ${vm("kept", 'nodeName: "kept"', "protect: true")};
    ${spot("waiting", "queue: true")};`);
  const bucket = bucketFolder(project, "saved");
  await project.up();
  age("waiting", 100);
  await project.up();
  await project.faults("preempt", "stock-out");
  await until(() => !nodeNamed(project, "waiting"));
  expect((await status()).spentUsd).toBeCloseTo(48, 0);
  expect(await project.cli("watch", "--budget", "40")).toMatchObject({
    code: 2,
    text: expect.stringContaining("about $48"),
  });
  expect(Object.keys(nodeIds(project)).sort()).toEqual(["kept", "working"]);

  const { next, ended } = watch("--budget", "100");
  await until(() => requestsOf(project)[0]?.state.state === "WAITING_FOR_RESOURCES");
  age("working", 50);
  expect((await next("budget")).text).toMatch(/about \$108.*"kept" still bills/s);
  expect((await ended).code).toBe(1);
  expect([Object.keys(nodeIds(project)), requestsOf(project), existsSync(join(bucket, "last"))]).toEqual([
    ["kept"],
    [],
    true,
  ]);

  const after = await status();
  expect(after.slices.filter(({ released }: any) => released?.reason === "budget")).toHaveLength(2);
  succeeded(await project.cli("watch", "--once"));
  expect(project.nodes).toHaveLength(1);
});

test("a slice comes back while another waits in the queue, and one whose job is done is not held meanwhile", async () => {
  project = await Project.open(`
    ${job("a-job", `${spot("a", "queue: true")}.access`)}
    ${job("b-job", `${spot("b", 'zone: "us-west4-b"')}.access`)}
    new tpu.SliceService("c-job", {
      access: ${vm("c", 'nodeName: "c", autoRelease: { whenDone: true, idleSeconds: 8 }')}.access,
      command: "until [ -e end ]; do sleep 0.2; done", readiness: { seconds: 1 },
    });`);
  await project.up();
  await project.faults("preempt=a", "stock-out=us-west4-a");
  const { next } = watch();
  await until(() => requestsOf(project)[0]?.state.state === "WAITING_FOR_RESOURCES");
  const [waiting] = requestsOf(project);
  succeeded(await project.ssh("touch end", 0, nodeNamed(project, "c")));
  await until(() => !nodeNamed(project, "c"), 60);

  await project.faults("preempt=b", "stock-out=us-west4-a");
  expect((await next("recovered")).text).toContain('Brought back "b"');
  expect([copiesOf(project).length, requestsOf(project)]).toEqual([1, [waiting]]);
  await project.faults();
  expect((await next("recovered")).text).toContain('Brought back "a"');
  expect(copiesOf(project)).toHaveLength(2);
});

test("of two dead slices, the one that can be had gets its job, although the other holds the lock of packages", async () => {
  const train = 'new tpu.TpuVm("train", { acceleratorType: "v5e-1", zone: "us-west4-a", capacity: "spot", slices: 2 })';
  project = await Project.open(`
    const [first, second] = ${train}.slices;
    ${job("first-job", "first.access")}
    ${job("second-job", "second.access")}`);
  await project.up();
  await project.faults("preempt");
  project.cloud.api.around = ({ method, query }, answer) =>
    method === "POST" && query.get("nodeId") === "train-sandbox"
      ? Promise.reject(new ApiError(400, "There is no more capacity in the zone"))
      : answer();
  expect(await project.cli("watch", "--once")).toMatchObject({
    code: 1,
    text: expect.stringContaining('Brought back "train-1"'),
  });
  expect(copiesOf(project)).toMatchObject([{ node: expect.stringContaining("train-sandbox-1") }]);
});

test("a job that is deployed anew after its success begins a new run, and one that is edited before does not", async () => {
  const program = (
    version: number,
  ) => `new tpu.SliceService("job", { access: ${vm("a")}.access, readiness: { seconds: 1 },
    command: "echo ${version}; until [ -e end-${version} ]; do sleep 0.2; done" });`;
  const begunAt = () => project.resources().find(({ urn }) => urn.endsWith("::job-ending")).inputs.begunAt;
  project = await Project.open(program(1));
  await project.up("--skip-preview");
  const first = begunAt();
  await project.program(program(2)).engine.up("--skip-preview");
  expect(begunAt()).toBe(first);
  succeeded(await project.ssh("touch end-2"));
  await until(async () => (await status()).slices[0].services[0].state === "done");
  await project.program(program(3)).engine.up("--skip-preview");
  expect(begunAt() > first).toBe(true);
});

test("a killed search is told from a running one, all that it has left is counted, and the watch clears it up", async () => {
  const zones = 'queue: true, fallbacks: [{ zone: "us-west4-b" }, { zone: "us-east5-a" }]';
  project = await Project.open(`${vm("a", zones)};`);
  await project.up();
  await project.faults("vanish", "stock-out");
  const { child, ended } = project.start("pulumi", "up", "--yes", "--skip-preview");
  await until(() => requestsOf(project).filter(({ state }) => state.state === "WAITING_FOR_RESOURCES").length === 3);
  expect(await status()).toMatchObject({ code: 0, deploying: true, killed: false });
  process.kill(-child.pid!, "SIGKILL");
  await ended;
  project.mendBackend();
  expect(requestsOf(project).map(({ queueingPolicy }) => queueingPolicy.validUntilDuration)).toEqual([
    "86400s",
    "3600s",
    "3600s",
  ]);

  await project.faults();
  await until(() => project.nodes.filter(({ state }) => state === "READY").length === 3);
  expect(await status()).toMatchObject({
    code: 1,
    deploying: false,
    killed: true,
    slices: [{ hourlyCostUsd: expect.closeTo(3.6) }],
  });
  const { next } = watch();
  await next("locked");
  succeeded(await project.pulumi("cancel", "--yes"));
  await next("recovered");
  expect((await status()).notes.filter(({ wrong }: any) => wrong)).toEqual([]);
  expect(project.nodes).toHaveLength(1);
});

test("a backend that hangs does not keep the watch from SIGTERM", async () => {
  project = await Project.open(`${spot("a")};`);
  await project.up();
  const { env } = project.sandbox;
  project.file(
    "bin/pulumi",
    `#!/bin/sh\n[ "$1" = preview ] && trap '' INT && echo $$ > ${project.dir}/hanging && exec sleep 600\nPATH=\${PATH#*:} exec pulumi "$@"\n`,
  );
  chmodSync(join(project.dir, "bin/pulumi"), 0o755);
  env.PATH = `${join(project.dir, "bin")}:${env.PATH}`;
  await project.faults("preempt");
  const { child, next } = watch();
  await until(() => existsSync(join(project.dir, "hanging")));
  child.kill();
  await next("interrupted");
  process.kill(Number(readFileSync(join(project.dir, "hanging"), "utf8")), "SIGKILL");
});
