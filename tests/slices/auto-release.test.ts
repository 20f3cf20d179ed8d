import { spawn } from "node:child_process";
import { closeSync, existsSync, openSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { groupsOf, machinesOf, rootOf } from "../support/compute";
import { nodeIds, nodeNamed, requestsOf, vm } from "../support/google";
import { bucketFolder, homePath, IDLE, processesOf, serviceLog } from "../support/jobs";
import { Project, succeeded, until } from "../support/project";

let project: Project;
afterEach(() => project.close());

const status = async () => JSON.parse((await project.cli("status", "--json")).stdout);
const isBilling = () => project.cloud.bill.some(({ to }) => !to);
const QUICK = "readiness: { seconds: 1 }";
const transforming = (option: string) =>
  `transforms: [({ type, props, opts }) => (/V2Vm$/.test(type) ? { props, opts: { ...opts, ${option}: true } } : undefined)]`;
const UNIT = "pulumi-tpu.auto-release.service";
/** What worker 0 has said so far. */
function journal(node = project.nodes[0]): string {
  const file = join(project.hostRoot(0, node), "run/systemd", `${UNIT}.journal`);
  return existsSync(file) ? readFileSync(file, "utf8") : "";
}

/** It then reads its spec again, and repeats what it has said. */
function restartDaemon(root: string): void {
  const daemon = processesOf(project).find((one) => one.root === root && one.command.includes("daemon.pyz"))!;
  process.kill(Number(daemon.pid), "SIGKILL");
}

test("whenDone: it needs its roles, outlasts a deploy, says why it went, and comes back only for a plain up", async () => {
  // The deploy goes on after the job has ended, for as long as the file `deploying` is there.
  const program = `
    const { access } = ${vm("train", 'capacity: "spot", queue: true, autoRelease: { whenDone: true }')};
    const job = new tpu.SliceService("job", { access, command: "true" });
    exports.waited = job.access.hosts.apply(async () => {
      while (!pulumi.runtime.isDryRun() && require("fs").existsSync("deploying")) await require("timers/promises").setTimeout(100);
    });`;
  project = await Project.open(program);
  await project.faults("no-role=tpu");
  expect(await project.upFails()).toMatch(/release-role: \S+gserviceaccount.com needs roles\/tpu.admin/);

  await project.faults();
  const deploy = project.file("deploying", "").engine.up("--skip-preview");
  await until(() => journal().includes("a deploy, a `run` or a `cp` is running"));
  expect(isBilling()).toBe(true);
  rmSync(join(project.dir, "deploying"));
  expect((await deploy).text).toContain("It deletes itself, with the hosts' files, when its jobs have ended.");
  await until(() => requestsOf(project).length === 0);
  expect([project.nodes, isBilling()]).toEqual([[], false]);

  const { code, text } = await project.cli("status");
  expect([code, text.replace(/\s+/g, " ")]).toEqual([
    0,
    expect.stringMatching(/gave itself back on .* as every job was done/),
  ]);
  expect((await status()).slices).toMatchObject([
    { state: "released", released: { reason: "done" }, services: [{ state: "done" }] },
  ]);
  expect(succeeded(await project.cli("watch", "--once")).text).toContain("Every job is done");
  expect(project.nodes).toEqual([]);

  expect((await project.up()).text).toMatch(/gave itself back .* This deploy brings it back/);
  await until(() => requestsOf(project).length === 0);
  await project.destroy();
  expect(project.cloud.inventory()).toEqual([]);
});

test("idleSeconds: a login, a held chip and a host that cannot be asked each keep joined slices, which then go together", async () => {
  const args = "slices: 2, multislice: true, autoRelease: { idleSeconds: 4 }";
  const idle = (name: string, seconds: number) => vm(name, `autoRelease: { idleSeconds: ${seconds} }`);
  // Each clock is let go when the joined slices would be, and has a longer limit. Once it has gone, so would they have.
  const clocks = [idle("first-clock", 6), idle("second-clock", 6)];
  project = await Project.open([vm("train", args), idle("other", 3600), ...clocks].join(";"));
  const deploy = project.up();
  const held = ["train-sandbox-1", "second-clock-sandbox"];
  await until(() => held.every((name) => nodeNamed(project, name)?.state === "READY"));
  const chips = held.map((name) => {
    const devices = join(project.hostRoot(0, nodeNamed(project, name)), "dev/vfio");
    return openSync(
      join(
        devices,
        readdirSync(devices).find((file) => /^\d/.test(file))!,
      ),
      "r",
    );
  });
  const holder = spawn("sleep", ["600"], { stdio: ["ignore", "ignore", "ignore", ...chips] });
  chips.forEach(closeSync);
  await deploy;
  const [first, second] = ["train-sandbox", "train-sandbox-1"].map((name) => nodeNamed(project, name));
  const staysUntil = async (event: () => unknown) => {
    await until(event);
    expect([first.state, second.state, journal(first)]).toEqual([
      "READY",
      "READY",
      expect.not.stringMatching("gives itself"),
    ]);
  };
  await staysUntil(() => !nodeNamed(project, "first-clock-sandbox"));

  const login = project.ssh("touch in; until [ -e out ]; do sleep 0.1; done", 0, second);
  await until(() => existsSync(homePath(project, "in", 0, second)));
  holder.kill();
  await staysUntil(() => !nodeNamed(project, "second-clock-sandbox"));
  const said = journal(first).length;
  succeeded(await project.ssh(`systemctl stop ${UNIT}`, 0, second));
  writeFileSync(homePath(project, "out", 0, second), "");
  await login;
  await staysUntil(() => /the slice stays, as .*answer/.test(journal(first).slice(said)));

  succeeded(await project.ssh(`systemctl start ${UNIT}`, 0, second));
  await until(() => project.nodes.length === 1);
  const states = (await status()).slices.map(({ name, state, released }: any) => [name, state, released?.reason]);
  expect(states.sort()).toEqual([
    ["first-clock", "released", "idle"],
    ["other", "ready", undefined],
    ["second-clock", "released", "idle"],
    ["train", "released", "idle"],
    ["train-1", "released", "idle"],
  ]);

  // Only the slice that has died comes back, also once Google has dropped the log's entries.
  succeeded(await project.cli("watch", "--once"));
  project.cloud.table<any[]>("_logs").entries.length = 0;
  await project.faults("vanish");
  succeeded(await project.cli("watch", "--once"));
  expect(Object.keys(nodeIds(project))).toEqual(["other-sandbox"]);

  const units = () => readdirSync(join(project.hostRoot(), "etc/systemd/system"));
  expect(units()).toContain(UNIT);
  await project.program(vm("other")).up();
  expect(units()).not.toContain(UNIT);
  await project.preview("--expect-no-changes");
});

test("whenDone waits for a deploy that has succeeded and for a `run`, and never for a helper", async () => {
  const program = (script: string) => `
    const { access } = ${vm("train", "autoRelease: { whenDone: true, idleSeconds: 8 }")};
    const first = new tpu.SliceService("first", { access, command: "true" });
    const prepared = new tpu.SliceCommand("prepare", { access: first.access, script: "${script}" });
    new tpu.SliceService("train", { access: prepared.access, command: "until [ -e end ]; do sleep 0.2; done", ${QUICK} });`;
  project = await Project.open(program("false"));
  const deploy = project.upFails("--skip-preview");
  await until(() => project.nodes[0]?.state === "READY" && existsSync(homePath(project, ".pulumi-tpu")));
  // A login keeps `idleSeconds` off, and is no reason for `whenDone` to wait.
  const login = project.ssh("sleep 600");
  await deploy;
  await until(() => /has not succeeded|gives itself/.test(journal()));
  expect(journal()).not.toContain("gives itself");

  const helper = `new tpu.SliceService("board", { access, command: ${IDLE}, background: true, ${QUICK} });`;
  await project.program(program("true") + helper).up("--skip-preview");
  const said = journal().length;
  const run = project.cli("run", "--", "sh", "-c", "touch end; until [ -e leave ]; do sleep 0.2; done");
  await until(() => serviceLog(project, "train").endsWith("finished\n"));
  restartDaemon(project.hostRoot());
  await until(() => /a `run`|gives itself/.test(journal().slice(said)));
  writeFileSync(homePath(project, "leave"), "");
  succeeded(await run);
  await until(() => project.nodes.length === 0);
  await login;
  expect((await status()).slices).toMatchObject([{ released: { reason: "done" } }]);
  expect((await project.cli("status")).text).not.toContain("bring it back");
});

test("idleSeconds spares a job that has yet to take the chips, and counts from the end of a deploy that has failed", async () => {
  project = await Project.open(`
    const [working, failing] = [${vm("working", "autoRelease: { idleSeconds: 3 }")}, ${vm("failing", "autoRelease: { whenDone: true, idleSeconds: 8 }")}];
    const job = new tpu.SliceService("tokenize", { access: working.access, command: ${IDLE}, readiness: { seconds: 2 } });
    new tpu.SliceCommand("fail", { access: failing.access, script: "false" }, { dependsOn: job });`);
  await project.upFails("--skip-preview");
  await until(() => !nodeNamed(project, "failing-sandbox"));
  expect(Object.keys(nodeIds(project))).toEqual(["working-sandbox"]);
});

test("a slice that is giving itself back says so, and can be destroyed meanwhile", async () => {
  project = await Project.open(`
    const { access } = ${vm("train", "autoRelease: { idleSeconds: 2 }")};
    new tpu.SliceService("board", {
      access, background: true, stopSeconds: 600, ${QUICK},
      command: "trap 'touch stopping' TERM; until [ -e end ]; do sleep 0.2 & wait $! || true; done",
    });`);
  await project.up("--skip-preview");
  await until(() => existsSync(homePath(project, "stopping")));
  await until(async () => (await status()).slices[0].state === "releasing", 30);
  const [end, logins] = [homePath(project, "end"), project.fleet.logins.length];
  const destroy = project.destroy();
  await until(() => project.fleet.logins.length > logins);
  writeFileSync(end, "");
  await destroy;
  expect(project.cloud.inventory()).toEqual([]);
});

test.each([
  ["protect from a transform", transforming("protect")],
  ["retainOnDelete from a transform", transforming("retainOnDelete")],
  [
    "retainOnDelete from a parent",
    'parent: new pulumi.ComponentResource("test:index:Team", "team", {}, { retainOnDelete: true })',
  ],
])("it is refused with %s", async (kind, opts) => {
  project = await Project.open(vm("train", "autoRelease: { whenDone: true }", opts));
  const deploys = kind.startsWith("protect") ? project.engine : project;
  expect(await deploys.previewFails()).toContain(
    "autoRelease deletes the slice, which protect and retainOnDelete forbid",
  );
});

test("an edit that would end a living slice at once is refused", async () => {
  project = await Project.open(vm("train"));
  await project.up("--skip-preview");
  project.nodes[0].createTime = new Date(Date.now() - 7200_000).toISOString();
  const limited = (seconds: number) => project.program(vm("train", `autoRelease: { afterSeconds: ${seconds} }`));
  expect(await limited(3600).previewFails()).toContain('afterSeconds 3600 would end the slice "train-sandbox" at once');
  await limited(10_800).preview();
  project.program(`
    const { access } = ${vm("other", 'api: "compute", acceleratorType: "v6e-1", zone: "us-east5-a", autoRelease: { afterSeconds: 600 }')};
    new tpu.SliceService("job", { access, command: "true", stopSeconds: 540 });`);
  expect(await project.previewFails()).toContain("stopSeconds 540 would end the slice at once");
});

test("afterSeconds: Google gets the limit, and before that the job has its time to save onto its mount", async () => {
  const program = (seconds: number) => `
    const { access } = ${vm("train", `api: "compute", acceleratorType: "v5p-16", zone: "us-east5-a", autoRelease: { afterSeconds: ${seconds} }`)};
    const saved = new tpu.SliceMount("saved", { access, bucket: "saved", path: "~/saved" });
    new tpu.SliceService("job", {
      access: saved.access, stopSeconds: 3000, readiness: { seconds: 1 },
      command: "trap 'sleep 2; touch ~/saved/$PULUMI_TPU_WORKER; exit' TERM; while true; do sleep 0.2 & wait $! || true; done",
    });`;
  project = await Project.open(program(3600));
  const bucket = bucketFolder(project, "saved");
  await project.up();
  // The hosts' clock cannot be moved on, so their limit is moved back, to where the job's notice has just begun.
  const root = rootOf(project);
  const spec = join(root, "home/tpu/.pulumi-tpu/auto-release/spec.json");
  writeFileSync(
    spec,
    readFileSync(spec, "utf8").replace(/(?<="endsAt": )\d+/, (at) => String(Number(at) - 600)),
  );
  restartDaemon(root);
  const [template] = Object.values<any>(project.cloud.table("instanceTemplates"));
  expect(template.properties.scheduling).toMatchObject({
    maxRunDuration: { seconds: "3600" },
    instanceTerminationAction: "DELETE",
  });
  await until(() => groupsOf(project).length === 0);
  expect([readdirSync(bucket).sort(), isBilling()]).toEqual([["0", "1"], false]);
  expect((await status()).slices).toMatchObject([{ released: { reason: "time" }, services: [{ state: "stopped" }] }]);
  const { code, text } = await project.cli("watch", "--once");
  expect([code, text]).toEqual([1, expect.stringContaining("though a job was not done")]);
  expect((await project.program(program(7200)).preview()).text).toContain("Google still ends it then");
  await project.destroy();
  expect(project.cloud.inventory()).toEqual([]);
});

test("a slice that Google's own limit has ended is released too, though its hosts could say nothing", async () => {
  project = await Project.open(
    vm("train", 'api: "compute", acceleratorType: "v6e-1", zone: "us-east5-a", autoRelease: { afterSeconds: 600 }'),
  );
  // Once the machines let the deploy in, they are made to look older than their limit. Google's clock waits for the test.
  project.cloud.api.around = async (call, answer) => {
    const [machine] = call.path.endsWith("/getGuestAttributes") ? machinesOf(project) : [];
    if (machine?.resourceStatus) {
      machine.resourceStatus = undefined;
      machine.lastStartTimestamp = new Date(Date.now() - 601_000).toISOString();
    }
    if (call.path.endsWith("entries:write") && !call.body.dryRun) return new Promise(() => undefined);
    return answer();
  };
  await project.up();
  machinesOf(project)[0].resourceStatus = { scheduling: { terminationTimestamp: new Date().toISOString() } };
  await until(() => !isBilling());
  expect((await status()).slices).toMatchObject([{ state: "released", released: { reason: "time" } }]);
});
