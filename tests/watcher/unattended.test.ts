import { rmSync } from "node:fs";
import { until, type Project } from "../support/project";
import { Training } from "../support/training";
import * as watcher from "../support/watcher";

let project: Project;
afterEach(() => project.close());

test("with its deployer's folder gone, the training example outlives two preemptions, a stock-out and a reboot of its watcher", async () => {
  project = await watcher.watchedProject();
  const training = await Training.begin(
    project,
    { hosts: 4, chips: 16, kind: "TPU v5 lite" },
    (source) => `${source}\nnew tpu.TpuWatcher("watch", { budgetUsd: 2000, notify: { emails: ["ml@example.com"] } });`,
  );
  project.file(".env", "TOKEN=file-canary").file("src/id_rsa", "-----BEGIN OPENSSH PRIVATE KEY-----\nfile-canary");
  await Promise.all([project.engine.up("--skip-preview"), training.goOnALittle()]);
  rmSync(project.dir, { recursive: true });
  const next = watcher.followWatcher(project);

  await project.faults("preempt", "stock-out=us-east5-a", "stock-out=us-east5-b");
  await Promise.all([next("recovered"), training.goOnALittle()]);

  await project.faults("preempt");
  await next("recovering");
  await until(() => project.nodes.some(({ state }) => state === "READY"), 900);
  const [{ id }] = project.nodes.filter(({ state }) => state === "READY");
  await project.faults("reset-vms");
  expect(watcher.locksOf(project)).toHaveLength(1);
  await next("recovered");
  // The slice that the deploy had made before the reboot is kept.
  expect(project.nodes.filter((node) => node.id !== id)).toEqual([]);

  await until(() => watcher.instanceOf(project).status === "TERMINATED", 900);
  await training.expectRightResult();
  expect([training.zones(), project.nodes, project.cloud.bill.filter(({ to }) => !to)]).toEqual(["a c a", [], []]);
  expect(watcher.mailsOf(project)).toEqual([
    {
      to: "ml@example.com",
      subject: "TPU watcher of test/sandbox: done",
      text: expect.stringMatching(
        /Every job is done.\nThe run has cost about \$\d.*\n(No slice bills now|.*gives itself back)/,
      ),
    },
  ]);
  expect(watcher.publicText(project)).not.toMatch(/(file|passphrase)-canary/);
}, 2_400_000);
