// One place that cannot be read stops nothing else.
import { ApiError } from "../../dist/sandbox/cloud/http";
import { nodeIds, vm } from "../support/google";
import { Project, succeeded } from "../support/project";

let project: Project;
afterEach(() => project.close());

const searching = (fallbacks: string) => vm("train", `capacity: "spot", fallbacks: [${fallbacks}]`);
const states = async () =>
  JSON.parse((await project.cli("status", "--json")).stdout).slices.map(({ state }: any) => state);

test("a fallback that is barred later stops neither status, nor a recovery, nor a destroy", async () => {
  project = await Project.open(searching('{ zone: "us-west4-b" }, { zone: "us-east1-c" }'));
  await project.up("--skip-preview");
  await project.faults("barred-zone=us-west4-b");
  expect(succeeded(await project.cli("status")).text).toContain("us-west4-b cannot be read");

  await project.faults("barred-zone=us-west4-b", "preempt", "stock-out=us-west4-a");
  expect(succeeded(await project.cli("watch", "--once")).text).toContain("Brought back");
  expect(project.nodes.map(({ name }) => name.split("/")[3])).toEqual(["us-east1-c"]);
  await project.preview("--expect-no-changes");

  await project.faults("barred-zone=us-west4-a");
  await project.destroy();
  expect(project.cloud.inventory()).toEqual([]);
});

test("any other error is passed over too, but never in the place that has the slice", async () => {
  project = await Project.open(`${searching('{ zone: "us-west4-b" }')}; ${vm("other", 'zone: "us-east1-c"')}`);
  await project.up("--skip-preview");
  const before = nodeIds(project);
  const failIn = (zone: string) =>
    (project.cloud.api.around = async ({ path }, answer) => {
      if (path.includes(`/${zone}/`)) throw new ApiError(400, "Precondition check failed.");
      return answer();
    });

  failIn("us-west4-b");
  expect((await project.up()).text).toContain("us-west4-b cannot be read, and is passed over");
  failIn("us-west4-a");
  expect(await project.previewFails()).toContain('The slice "train-sandbox" could not be read');
  expect([(await states()).sort(), nodeIds(project)]).toEqual([["ready", "unknown"], before]);
});

test("the preview of an unhealthy slice says so, and an empty stack is named", async () => {
  project = await Project.open(vm("train"));
  expect((await project.cli("status")).text).toContain('The stack "sandbox" has no TPUs.');
  await project.up("--skip-preview");
  await project.faults("unhealthy");
  expect((await project.preview()).text).toContain('The slice "train-sandbox" is unhealthy');
});
