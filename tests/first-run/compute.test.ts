import { readFileSync } from "node:fs";
import { join } from "node:path";
import { COMPUTE, partsOf } from "../support/compute";
import { Project, succeeded, until } from "../support/project";
import { expectToReplay, live, readReport } from "./support";

let project: Project;
beforeEach(async () => (project = await Project.open()));
afterEach(() => project.close());

const WHERE = ["--project", "sandbox-project", "--zone", COMPUTE.zone, "--api", "compute"];
const SEVERAL = ["--type", "v5p-16", "--yes"];

test("on Compute Engine it passes without the Cloud TPU API, and its report is stripped and replays", async () => {
  succeeded(await live(project, [...WHERE, ...SEVERAL, "--report", "passed.json"]).ended);
  expect(project.cloud.inventory()).toEqual([]);
  expect(project.cloud.api.calls.filter(({ path }) => path.startsWith("/tpu/"))).toEqual([]);
  const path = join(project.dir, "passed.json");
  expect(readFileSync(path, "utf8")).not.toMatch(/AAAAC3|127\.\d+\.\d+\.\d+|sandbox-project|live-[0-9a-f]{8}/);
  await expectToReplay(readReport(path));
});

test("--clean deletes the group, the template and the policy of a run that was killed", async () => {
  await project.faults("stock-out");
  const { child, ended } = live(project, [...WHERE, ...SEVERAL, "--queue", "--minutes", "5"]);
  await until(() => partsOf(project)[0] > 0);
  const [{ name }] = Object.values<any>(project.cloud.table("instanceGroupManagers"));
  child.kill("SIGKILL");
  await ended;
  expect(succeeded(await live(project, [...WHERE, "--clean", name]).ended).text).toContain("Nothing is left.");
  expect(project.cloud.inventory()).toEqual([]);
});
