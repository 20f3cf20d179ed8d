// A Python stack has the plugin's own types in its state, and a default provider that names the plugin's version.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { prepareLanguage } from "../../dist/sandbox/engine/languages";
import { pulumiCli } from "../../dist/sandbox/tools/pulumi";
import { nodeIds } from "../support/google";
import { bucketFolder, copiesOf, homeFile, IDLE } from "../support/jobs";
import { inPlainState, inPython, pythonProgram } from "../support/languages";
import { Project } from "../support/project";
import { releasesFrom } from "../support/releases";
import { upgrade } from "../support/upgrade";

const PROGRAM = `
  train = tpu.TpuVm("train", accelerator_type="v5e-1", zone="us-west4-a", capacity="spot", runtime=False)
  code = tpu.SliceFiles("code", access=train.access, source="src")
  runs = tpu.SliceMount("runs", access=train.access, bucket="runs", path="~/runs")
  tpu.SliceCommand("once", access=train.access, script="echo ran >> once")
  env = {"TOKEN": pulumi.Output.secret("hunter2")}
  tpu.SliceService("job", access=runs.access, directory=code.path, command=${IDLE}, env=env, restart_on=[code.hash])`;

describe.each(releasesFrom("0.2.0"))("a Python stack from release %s", (release) => {
  let project: Project;
  beforeAll(async () => (project = await inPython(await Project.open("", release))));
  afterAll(() => project.close());

  /** What `pulumi install` does after an upgrade. */
  async function generateSdk(): Promise<void> {
    for (const made of ["sdks", "venv"]) rmSync(join(project.dir, made), { recursive: true });
    await prepareLanguage(project.dir, await pulumiCli());
  }
  const observed = () => ({ nodes: nodeIds(project), jobs: copiesOf(project), once: homeFile(project, "once") });
  const plugins = () => project.resources().filter(({ type }) => type === "pulumi:providers:tpu");

  test("keeps its slice and its job under today's plugin, and is destroyed", async () => {
    bucketFolder(project, "runs");
    await pythonProgram(project, PROGRAM).engine.up("--skip-preview");
    const [before, [plugin]] = [observed(), plugins()];
    expect(before).toMatchObject({ jobs: { length: 1 }, once: "ran\n" });

    expect(await upgrade(project, { needsEngine: true, prepare: generateSdk })).toEqual([]);
    expect(observed()).toEqual(before);
    expect(plugins()).toMatchObject([{ urn: expect.not.stringContaining(plugin.urn) }]);
    expect(inPlainState(project, "hunter2")).toEqual([]);
    await project.engine.destroy();
    expect(project.cloud.inventory()).toEqual([]);
  });
});
