import { groupsOf } from "../support/compute";
import { Project, until } from "../support/project";
import { Training } from "../support/training";
import { endWatches, startWatch } from "../support/watch";

let project: Project;
afterEach(async () => {
  await endWatches();
  await project.close();
});

// tests/watcher/unattended.test.ts has the same run on the Cloud TPU API.
test("left alone under `watch` on Compute Engine, the example outlives three preemptions and a stock-out in two zones, and gives its slice back", async () => {
  project = await Project.open();
  const training = await Training.begin(project, { hosts: 2, chips: 8, kind: "TPU v5" }, (source) =>
    source.replace('acceleratorType: "v5litepod-16"', 'api: "compute", acceleratorType: "v5p-16"'),
  );
  await Promise.all([project.engine.up("--skip-preview"), training.goOnALittle()]);
  const { next, ended, events } = startWatch(project);
  await next("proven");

  await project.faults("preempt");
  await Promise.all([next("recovered"), training.goOnALittle()]);
  await project.faults("preempt", "stock-out=us-east5-a", "stock-out=us-east5-b");
  await Promise.all([next("recovered"), training.goOnALittle()]);
  await project.faults("preempt");
  expect([(await ended).code, events().at(-1).event]).toEqual([0, "done"]);
  expect(training.zones()).toBe("a a c a");

  await until(() => groupsOf(project).length === 0);
  expect(project.cloud.bill.filter(({ to }) => !to)).toEqual([]);
  const isFree = (path: string) => /\/(firewalls|instanceTemplates|resourcePolicies)\/|checkpoints/.test(path);
  expect(project.cloud.inventory().filter((path) => !isFree(path))).toEqual([]);
  const bucket = await training.expectRightResult();
  await project.destroy();
  expect(project.cloud.inventory()).toEqual([bucket]);
}, 1_800_000);
