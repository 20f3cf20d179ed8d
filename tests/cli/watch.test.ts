import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { nodeIds, nodeNamed, requestsOf, vm } from "../support/google";
import { copiesOf, homeFile, homePath, IDLE } from "../support/jobs";
import { Project, succeeded, until } from "../support/project";
import { endWatches, startWatch } from "../support/watch";
import { webhookServer } from "../support/watcher";

let project: Project;
afterEach(async () => {
  await endWatches();
  await project.close();
});

const watch = (...args: string[]) => startWatch(project, ...args);
const once = (...args: string[]) => project.cli("watch", "--once", ...args);
const spot = (name: string, args = "") => vm(name, `nodeName: "${name}", capacity: "spot", ${args}`);
/** A service that exits with the status in the file ~/end, once that is there. */
const ending = (name: string, access: string) => `new tpu.SliceService("${name}", {
  access: ${access}, command: "until [ -s end ]; do sleep 0.2; done; exit $(cat end)", readiness: { seconds: 1 }, maxRestarts: 0 });`;
const end = (name: string, status: number) =>
  writeFileSync(homePath(project, "end", 0, nodeNamed(project, name)), `${status}`);

test("left alone, it outlasts an outage, a lock, a stock-out and a failed set-up, and ends when the job is done", async () => {
  project = await Project.open(ending("job", `${spot("train")}.access`));
  await project.up();
  const first = nodeIds(project);
  const { next, ended, events } = watch();
  await next("job", "running");

  await project.faults("api-outage");
  await next("outage");
  await project.faults();
  await next("outage-over");
  expect(nodeIds(project)).toEqual(first);

  const locks = join(project.cloud.dir, "backend/.pulumi/locks/organization/test/sandbox");
  mkdirSync(locks, { recursive: true });
  writeFileSync(join(locks, "other.json"), JSON.stringify({ pid: 1, timestamp: new Date() }));
  await project.faults("preempt", "stock-out");
  await next("slice", "preempted");
  await next("locked");
  rmSync(join(locks, "other.json"));
  expect((await next("failed")).text).toContain("There is no more capacity");

  await project.faults("no-sudo");
  const failed = await next("failed").then((event) => (event.kind ? event : next("failed")));
  expect(failed).toMatchObject({ kind: "no-sudo", hosts: [0], text: expect.stringMatching(/no-sudo.*Fix: /s) });
  await next("slice", "ready");
  const second = nodeIds(project);
  await project.faults();
  await next("recovered");
  await next("job", "running");
  expect(nodeIds(project)).toEqual(second);
  expect(second).not.toEqual(first);

  end("train", 0);
  expect((await ended).code).toBe(0);
  expect(events().at(-1)).toMatchObject({ event: "done", text: expect.stringMatching(/"train" still bills.*destroy/) });
  await project.preview("--expect-no-changes");
});

test("it deploys no edit, also behind a secret, and keeps to the policy packs", async () => {
  const program = (token: string) => `
    const { access } = ${spot("train")};
    new tpu.SliceFiles("code", { access, source: "./src" });
    new tpu.SliceMount("data", { access, disk: { sizeGb: 100 }, path: "~/data" });
    new tpu.SliceCommand("prepare", { access, script: "true", env: { TOKEN: pulumi.secret("${token}") } });
    new tpu.SliceService("job", { access, command: ${IDLE}, readiness: { seconds: 1 } });`;
  const policy = ["--policy-pack", "node_modules/pulumi-tpu/policy", "--policy-pack-config", "policy.json"];
  project = await Project.open(program("deployed-canary"));
  await project
    .file("src/train.py", "1")
    .file("policy.json", "{}")
    .engine.up("--skip-preview", ...policy);
  await project.faults("preempt");
  const state = project.stateText();

  expect(await once()).toMatchObject({ code: 2, text: expect.stringContaining("last deployed with --policy-pack") });
  project.program(program("edited-canary")).file("src/train.py", "2");
  const refused = await once(...policy);
  expect(refused.code).toBe(1);
  for (const edit of ['change the SliceFiles "code"', 'change the SliceCommand "prepare"'])
    expect(refused.text).toContain(edit);
  expect(refused.text).not.toContain("canary");

  project.program(program("deployed-canary")).file("src/train.py", "1");
  project.file(
    "policy.json",
    JSON.stringify({ "allowed-regions": { enforcementLevel: "mandatory", regions: ["us-east5"] } }),
  );
  expect(await once(...policy)).toMatchObject({ code: 1, text: expect.stringContaining("failed: allowed-regions") });
  expect(project.stateText()).toBe(state);

  project.file("policy.json", "{}");
  expect(succeeded(await once(...policy)).text).toContain('Brought back "train"');
  expect(copiesOf(project)).toHaveLength(1);
});

test("it recovers from its own snapshot, which follows a deploy and no edit, and says so at once if it could not", async () => {
  const program = (job: string, zone = "us-west4-a") => `
    const { access } = ${spot("train", `zone: "${zone}"`)};
    new tpu.SliceFiles("code", { access, source: "." });
    new tpu.SliceFiles("lib", { access, source: "../${basename(outside)}" });
    new tpu.SliceService("job", { access, command: ${IDLE}, env: { JOB: "${job}" }, readiness: { seconds: 1 } });`;
  const outside = mkdtempSync(join(tmpdir(), "pulumi-tpu-lib-"));
  writeFileSync(join(outside, "lib.py"), "deployed");
  project = await Project.open(program("first"));
  await project.file(".gitignore", "node_modules/").engine.up("--skip-preview");
  const hook = await webhookServer();

  project.program(program("first", "us-west4-b"));
  const edited = watch("--webhook", hook.url);
  expect((await edited.next("refused")).text).toMatch(/if one died now.*change the TpuVm "train"/s);
  await until(() => hook.posts.length > 0);
  expect(hook.posts).toMatchObject([{ event: "refused", text: expect.stringMatching(/has cost.*still bills/s) }]);
  await endWatches();

  project.program(program("first"));
  const { next } = watch();
  await next("proven");
  project.program(program("second"));
  await project.engine.up("--skip-preview");
  await next("proven");
  project.file("index.js", "half an edit (").file("notes.md", "a note");
  rmSync(outside, { recursive: true });
  await project.faults("preempt");
  await next("recovered");
  const onHost = ["lib/lib.py", "code/notes.md"].map((path) => homeFile(project, path));
  expect([copiesOf(project)[0].job, ...onHost]).toEqual(["second", "deployed", ""]);
  await endWatches();
  expect(readdirSync(join(project.sandbox.env.PULUMI_HOME, "tpu-snapshots"))).toEqual([]);
});

test("a slice whose work was done stays dead, while another comes back, until its job fails for good", async () => {
  project = await Project.open(["a", "b"].map((name) => ending(`job-${name}`, `${spot(name)}.access`)).join("\n"));
  await project.up();
  end("a", 0);
  await until(async () => (await once()).text.includes('"job-a" is done'));

  await project.faults("preempt");
  expect(succeeded(await once()).text).toContain('Brought back "b" in');
  expect(["a", "b"].map((name) => nodeNamed(project, name).state)).toEqual(["PREEMPTED", "READY"]);

  const { ended, next } = watch();
  end("b", 3);
  expect((await next("job-failed")).text).toContain("logs job-b");
  expect((await ended).code).toBe(1);
});

test("it goes on from the user's own deploy that has failed, and from a refresh, but only with the same files", async () => {
  const program = (job: string) => `
    new tpu.SliceService("job", { access: ${spot("train")}.access, command: ${IDLE}, env: { JOB: "${job}" }, readiness: { seconds: 1 } });`;
  project = await Project.open(program("deployed"));
  await project.up();
  await project.faults("preempt", "stock-out");
  await project.engine.upFails("--skip-preview");
  await project.faults();
  project.program(program("edited"));
  expect(await once()).toMatchObject({ code: 1, text: expect.stringContaining("not what was deployed") });
  project.program(program("deployed"));
  expect(succeeded(await once()).text).toContain("Brought back");

  await project.faults("vanish");
  await project.engine.refresh();
  expect(succeeded(await once()).text).toContain("Brought back");
  expect(copiesOf(project)).toMatchObject([{ job: "deployed" }]);
});

test("it does not finish an edit that the user has broken off", async () => {
  const program = (job: string, before: string) => `
    const { access } = ${spot("train")};
    const wait = require("node:fs").existsSync("${before}") && !pulumi.runtime.isDryRun() ? new Promise(() => setInterval(() => {}, 1000)) : "";
    new tpu.SliceService("job", { access, command: ${IDLE}, env: { JOB: "${job}", WAIT: wait }, readiness: { seconds: 1 } });`;
  project = await Project.open(program("deployed", "/nowhere"));
  await project.up();
  const origin = () => project.resources().find(({ type }) => type.endsWith(":Origin")).inputs.origin.at;
  const [before, hold] = [origin(), join(project.cloud.dir, "hold")];
  writeFileSync(hold, "");
  const deploy = project.program(program("edited", hold)).engine.begin("up", "--yes", "--skip-preview");
  await until(() => origin() !== before);
  await deploy.kill();
  rmSync(hold);
  await project.faults("preempt");
  expect(await once()).toMatchObject({ code: 1, text: expect.stringContaining('change the SliceService "job"') });
});

test("a stop ends a wait in the queue in good order, and the next watch sets the slice up", async () => {
  project = await Project.open(`${spot("train", "queue: true")};`);
  await project.up();
  await project.faults("preempt", "stock-out");
  expect(await once("--deadline", "2020-01-01")).toMatchObject({ code: 1, text: expect.stringContaining("deadline") });
  const { child, ended, events } = watch();
  await until(() => requestsOf(project)[0]?.state.state === "WAITING_FOR_RESOURCES");
  const pending = () => JSON.parse(project.stateText()).checkpoint.latest.pending_operations ?? [];
  await until(() => pending().some(({ resource }: any) => resource.urn.endsWith("::train-0-ready")));
  child.kill();
  expect((await ended).code).toBe(0);
  expect(events().at(-1)).toMatchObject({ event: "interrupted", text: expect.stringContaining("can come to bill") });

  await project.faults();
  expect(succeeded(await once()).text).toContain("Brought back");
  await project.preview("--expect-no-changes");
});

test("a node whose create outlasted the attempt is taken in by the next", async () => {
  project = await Project.open(`${spot("train", "bootTimeoutSeconds: 15")};`);
  await project.up();
  await project.faults("preempt", "slow-boot=20");
  expect((await once()).code).toBe(1);
  await until(() => project.nodes[0]?.state === "READY");
  const made = nodeIds(project);
  expect(succeeded(await once()).text).toContain("Brought back");
  expect(nodeIds(project)).toEqual(made);
});

test("a chip that computes wrongly gets no second check, also from a later watch", async () => {
  const args = 'acceleratorType: "v5e-4", zone: "us-west4-a", capacity: "spot", verify: { speed: true }';
  project = await Project.open(`new tpu.TpuVm("train", { ${args} });`);
  await project.up();
  await project.faults("preempt", "wrong-chip:0=3");
  const first = watch("--once");
  const failed = await first.next("failed");
  expect(failed).toMatchObject({ kind: "wrong-chip", hosts: [0], fix: expect.stringContaining("--replace") });
  expect(failed.text).not.toContain('{"failure"');
  await first.ended;

  await project.faults();
  const second = watch();
  expect((await second.ended).code).toBe(1);
  expect(second.events().map(({ event }) => event)).toEqual(["watching", "slice", "gave-up"]);
});
