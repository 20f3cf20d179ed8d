import { edit, exampleProject, inPlainState } from "../support/languages";
import { succeeded, type Project } from "../support/project";

const SECRET = "hf_not-for-plain-state";

let project: Project;
beforeAll(async () => {
  project = await exampleProject("yaml");
  succeeded(await project.pulumi("config", "set", "--secret", "token", SECRET));
});
afterAll(() => project.close());

test("bad input gets our message, with the argument as YAML spells it", async () => {
  edit(project, "Pulumi.yaml", "v5litepod-4", "v6e-12");
  expect(await project.engine.previewFails()).toContain('TpuVm "train": acceleratorType "v6e-12"');
  edit(project, "Pulumi.yaml", "v6e-12", "v5litepod-4");
});

test("the example proves a slice and runs a command on it, with no secret in plain state", async () => {
  expect(succeeded(await project.pulumi("up", "--yes")).text).not.toContain(SECRET);
  const { summary, counted } = project.outputs();
  expect(summary.proven).toBe("4 x TPU v5 lite, with jax 0.10.2");
  expect(counted.trim()).toMatch(/(^|\n)4$/);
  expect((await project.ssh("echo $HF_TOKEN")).stdout).toBe(`${SECRET}\n`);
  expect(inPlainState(project, SECRET)).toEqual([]);
});

test("a second preview is empty, and destroy leaves nothing", async () => {
  await project.engine.preview("--expect-no-changes");
  await project.engine.destroy();
  expect(project.cloud.inventory()).toEqual([]);
});
