// A watcher beside people: one who leaves a first deploy in the queue, and one who deploys from another folder.
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { openPorts } from "../../dist/sandbox/vms/network";
import { nodeIds, nodeNamed, requestsOf, vm } from "../support/google";
import { copiesOf, homeFile, IDLE } from "../support/jobs";
import { projectFolder, start, succeeded, until, type Project } from "../support/project";
import * as watcher from "../support/watcher";

let project: Project;
let theirs: string;
afterEach(async () => {
  await project.close();
  rmSync(theirs, { recursive: true, force: true });
});

const program = (job: string, budgetUsd: number) => `
  const config = new pulumi.Config();
  const { access } = ${vm("train", 'nodeName: "train", capacity: "spot", queue: true')};
  new tpu.SliceFiles("code", { access, source: "../${job}", destination: "~/code" });
  const env = { JOB: "${job}", TOKEN: config.requireSecret("token") };
  new tpu.SliceService("job", { access, command: ${IDLE}, env, readiness: { seconds: 1 } });
  new tpu.TpuWatcher("watch", { budgetUsd: ${budgetUsd}, notify: { webhook: config.requireSecret("hook") } });`;

test("it finishes a first deploy, follows a colleague's edit, keeps the budget, and is woken again", async () => {
  project = await watcher.watchedProject();
  theirs = projectFolder();
  const [hook, next, { env }] = [await watcher.webhookServer(), watcher.followWatcher(project), project.sandbox];
  openPorts(project.cloud).push(hook.port);
  for (const [key, value] of Object.entries({ token: "token-canary", hook: hook.url }))
    succeeded(await project.pulumi("config", "set", "--secret", key, value));
  /** Each has the project in `infra`, and the job's code beside that. */
  const checkOut = (top: string, job: string, budgetUsd = 100) => {
    for (const folder of ["infra", job]) mkdirSync(join(top, folder), { recursive: true });
    for (const name of ["Pulumi.yaml", "package.json"])
      writeFileSync(join(top, "infra", name), readFileSync(join(top, name)));
    writeFileSync(
      join(top, "infra/index.js"),
      `const pulumi = require("@pulumi/pulumi"), tpu = require("pulumi-tpu");${program(job, budgetUsd)}`,
    );
    writeFileSync(join(top, job, "train.py"), job);
    writeFileSync(join(top, job, ".env"), "KEY=file-canary");
    return (...command: string[]) => start(command, join(top, "infra"), env);
  };
  const UP = ["pulumi", "up", "--yes", "--skip-preview"];
  const status = async () => JSON.parse((await project.cli("status", "--json")).stdout);

  await project.faults("stock-out");
  const first = checkOut(project.dir, "mine")(...UP);
  let printed = "";
  first.child.stdout!.on("data", (text) => (printed += text));
  await until(() => printed.includes("press Ctrl-C once") || first.child.exitCode !== null, 900);
  expect(printed).toMatch(/One e2-medium, about \$0.04 an hour.*which has roles\/editor.*press Ctrl-C once/s);
  process.kill(-first.child.pid!, "SIGINT");
  await first.ended;
  const [{ id }, request] = [watcher.instanceOf(project), requestsOf(project)[0].name];
  rmSync(join(project.dir, "mine"), { recursive: true });
  await next("recovering");

  // Whoever cancels its deploy has the stack for ten minutes, which a reboot cuts short.
  await until(() => watcher.locksOf(project).length > 0 && project.stateText().includes('"finishing"'));
  succeeded(await project.pulumi("cancel", "--yes"));
  expect((await next("failed")).message).toContain("next is in 10 min: Somebody has cancelled");
  await project.faults("stock-out", "reset-vms");
  await next("recovering");
  expect(requestsOf(project).map(({ name }) => name)).toEqual([request]);
  await project.faults();
  expect((await next("recovered")).message).toContain('Deployed "train"');
  expect([copiesOf(project)[0].job, homeFile(project, "code/train.py")]).toEqual(["mine", "mine"]);

  const before = nodeIds(project);
  const theirCommand = checkOut(theirs, "edited");
  writeFileSync(join(theirs, "rules.json"), JSON.stringify({ "run-budget": { maxUsd: 100 } }));
  const policy = ["--policy-pack", "../node_modules/pulumi-tpu/policy", "--policy-pack-config", "../rules.json"];
  succeeded(await theirCommand(...UP, ...policy).ended);
  await next("proven");
  expect([nodeIds(project), watcher.instanceOf(project).id]).toEqual([before, id]);
  await project.faults("preempt");
  await next("recovered");
  expect([copiesOf(project)[0].job, homeFile(project, "code/train.py")]).toEqual(["edited", "edited"]);
  expect(await status()).toMatchObject({ watcher: { name: "watch", state: "watching" } });
  expect(hook.posts).toEqual([]);

  // Google's clock cannot be moved on, so the run is made older.
  const state = join(project.cloud.dir, "backend/.pulumi/stacks/test/sandbox.json");
  const long = new Date(Date.now() - 300 * 3_600_000).toISOString();
  writeFileSync(state, project.stateText().replace(/(?<="begunAt": ?")[^"]*/g, long));
  nodeNamed(project, "train").createTime = long;
  await project.faults("reset-vms");
  await until(() => watcher.instanceOf(project).status === "TERMINATED", 900);
  expect(project.cloud.bill.filter(({ to }) => !to)).toEqual([]);
  expect(hook.posts).toMatchObject([
    {
      event: "budget",
      message: expect.stringMatching(/used up.*\nThe run has cost about \$1\d\d.\nNo slice bills now/),
    },
  ]);
  expect(watcher.publicText(project)).not.toMatch(/(token|hook|file|passphrase)-canary/);
  expect(succeeded(await project.cli("logs", "watch")).text).toMatch(/Brought back "train".*The budget is used up/s);

  const typo = await checkOut(theirs, "edited", 10)("pulumi", "preview").ended;
  expect([typo.code === 0, typo.text]).toEqual([false, expect.stringContaining("budgetUsd 10 is used up")]);
  succeeded(await checkOut(theirs, "edited", 1000)(...UP).ended);
  expect(watcher.instanceOf(project)).toMatchObject({ id, status: "RUNNING" });

  await next("proven");
  const half = ["--exclude", "**::watch-*", "--exclude", "**::train-0-claim"];
  succeeded(await checkOut(theirs, "edited", 1000)("pulumi", "destroy", "--yes", "--skip-preview", ...half).ended);
  await until(() => watcher.instanceOf(project).status === "TERMINATED", 900);
  expect([project.nodes, hook.posts.at(-1).message]).toEqual([[], expect.stringContaining("A destroy has begun")]);
  succeeded(await checkOut(theirs, "edited", 1000)("pulumi", "destroy", "--yes", "--skip-preview").ended);
  expect(project.cloud.inventory()).toEqual([]);
}, 2_400_000);
