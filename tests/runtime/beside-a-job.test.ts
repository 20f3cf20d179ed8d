// Real JAX and Orbax, in a job and in what a user runs beside it.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { bucketFolder, processesOf, serviceLog } from "../support/jobs";
import { Project, REPO, succeeded, until } from "../support/project";

/** The docs' last checkpoint, once it is let go. It exits with 0 as MaxText does, and leaves the cores to other tests. */
const TRAIN = `
import os, time
while not os.path.exists("go"):
    time.sleep(0.1)
${/```python\n([^]*?)```/.exec(readFileSync(join(REPO, "docs/health.md"), "utf8"))![1]}`
  .replace("exit(143)", "exit(0)")
  .replace("+ 1}", "+ 1}; time.sleep(0.05)");

const PROGRAM = `
  const { access } = new tpu.TpuVm("train", {
    acceleratorType: "v5e-4", zone: "us-west4-a", capacity: "spot", runtime: { packages: ["orbax-checkpoint"] }, quota: { enabled: false },
  });
  const code = new tpu.SliceFiles("code", { access, source: "src" });
  const runs = new tpu.SliceMount("runs", { access, bucket: "runs" });
  new tpu.SliceService("trainer", {
    access, directory: code.path, command: ["python", "train.py", runs.path], maxRestarts: 0, readiness: { seconds: 1 },
  });`;

let project: Project;
let bucket: string;
beforeAll(async () => {
  project = await Project.open(PROGRAM);
  bucket = bucketFolder(project, "runs");
  await project.file("src/train.py", TRAIN).up("--skip-preview");
});
afterAll(() => project.close());

const python = (code: string) => project.cli("run", "--", "python", "-c", code);
const log = () => serviceLog(project, "trainer");
const refused = (words: string) => ({
  code: 1,
  text: expect.stringMatching(`${words}[^]*The job "trainer" is running`),
});

test("`run` cannot take the chips of a job that has yet to take them, and other commands work", async () => {
  expect(await python("import jax; jax.devices()")).toMatchObject(refused("the-chips-are-kept-for-the-job-trainer"));
  succeeded(await project.cli("run", "--", "df", "-h"));
  succeeded(await project.cli("run", "--", "env", "JAX_PLATFORMS=cpu", "python", "-c", "import jax; jax.devices()"));
});

test("nor can a device check", async () => {
  const text = await project.program(`${PROGRAM} new tpu.DeviceCheck("again", { access });`).upFails("--skip-preview");
  expect(text).toMatch(/tpu-busy: the job "trainer" is running[^]*whenBusy/);
});

test("nor can `run` join the job's coordinator", async () => {
  project.file("go", "");
  succeeded(await project.cli("cp", "go", ":code/"));
  await until(() => log().includes("resumed 0"));
  expect(await python("import jax; jax.distributed.initialize()")).toMatchObject(refused("is refused, as the job"));
  const withoutModule = "PYTHONPATH=${PYTHONPATH#*:} python -c 'import jax; jax.distributed.initialize()'";
  expect(await project.cli("run", "--", "bash", "-c", withoutModule)).toMatchObject(refused("Error"));
  expect(
    log()
      .match(/^\[pulumi-tpu.*/gm)!
      .at(-1),
  ).toContain("running");
});

test("on SIGTERM Orbax finishes a checkpoint in the bucket, and the job starts again from it", async () => {
  process.kill(Number(processesOf(project).find(({ command }) => command.startsWith("python train.py"))!.pid));
  await until(() => /resumed [1-9]|\] (finished|failed)/.test(log()));
  const [, step, sum] = /resumed ([1-9]\d*) with (\d+)/.exec(log()) ?? [log()];
  expect([sum, readdirSync(bucket)]).toEqual([step, expect.arrayContaining([expect.stringMatching(`^${step}$`)])]);
});

test("a bucket that is mounted with no limit for renames refuses to rename a folder, as gcsfuse does", async () => {
  const rename = `import os; os.makedirs("${bucket}/a/b"); os.rename("${bucket}/a", "${bucket}/c")`;
  succeeded(await project.ssh("sed -i 's/^[0-9]*/0/' $PULUMI_TPU_ROOT/run/systemd/*.mount"));
  expect((await python(rename)).text).toContain("[Errno 24] Too many open files");
});

test("in a preemption with a notice, Orbax finishes a last checkpoint", async () => {
  const steps = () => readdirSync(bucket).filter((name) => /^\d+$/.test(name));
  const before = steps();
  succeeded(await project.ssh("sed -i 's/^[0-9]*/200000/' $PULUMI_TPU_ROOT/run/systemd/*.mount"));
  await project.faults("notice=5", "preempt");
  await until(() => project.nodes[0].state === "PREEMPTED");
  expect(steps()).toHaveLength(before.length + 1);
});
