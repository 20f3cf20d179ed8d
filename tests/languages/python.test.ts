// The project that `init python` writes, with only what the tarball installs. Each test goes on from the last.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { pythonWith } from "../../dist/sandbox/tools/python";
import { nodeIds } from "../support/google";
import { installedProject } from "../support/installed";
import { homeFile } from "../support/jobs";
import { edit, inPlainState, inPython } from "../support/languages";
import { REPO, succeeded, until, type Project } from "../support/project";
import { signalTraining } from "../support/training";

const PACK = ["--policy-pack", "node_modules/pulumi-tpu/policy", "--policy-pack-config", "policy.json"];

const ENDLESS = '"1000000000"';

let project: Project;
beforeAll(async () => {
  project = await inPython(await installedProject());
  // The job must outlast these tests on any machine.
  edit(project, "__main__.py", '"100000"', ENDLESS);
});
afterAll(() => project.close());

const status = async () => JSON.parse(succeeded(await project.cli("status", "--json")).stdout).slices;
const RUNNING = [{ name: "train", state: "ready", services: [{ name: "train", state: "running" }] }];

test("a policy violation stops the first preview", async () => {
  project.file(
    "policy.json",
    JSON.stringify({ all: "advisory", "max-chips-per-slice": { enforcementLevel: "mandatory", maxChips: 1 } }),
  );
  const text = await project.engine.previewFails(...PACK);
  expect(text).toMatch(/\[mandatory\] +max-chips-per-slice +\(\S+Claim: train-0-claim\)/);
  expect(text).toMatch(/tpu:index:SliceService train +create/);
});

test("it deploys a proven slice with files and a service, which the command line finds", async () => {
  const { text } = await project.engine.up("--skip-preview");
  expect(text).toMatch(/about \$0\.98 an hour\s+It deletes itself(.*\n){3}\s+Proven: 4 x TPU v5 lite, with jax/);
  expect(text).toContain('The job "train" is running.');
  expect(await status()).toMatchObject(RUNNING);
  await until(async () => /step \d+ loss/.test(succeeded(await project.cli("logs")).stdout));
  signalTraining(project, "SIGSTOP");
  expect(homeFile(project, "code/train.py")).toBe(readFileSync(join(project.dir, "src/train.py"), "utf8"));
  expect(succeeded(await project.cli("run", "--", "echo", "reached")).stdout).toContain("reached");
});

test("no secret is in plain state, and one process has served it all", () => {
  expect(inPlainState(project)).toEqual([]);
  const types = project.resources().map(({ type }) => type);
  expect(types.filter((type) => /^pulumi:providers:(tpu|pulumi-nodejs)/.test(type))).toEqual(["pulumi:providers:tpu"]);
  // These are in users' state for ever.
  expect(types).toEqual(expect.arrayContaining(["tpu:index:TpuVm", "tpu:lifecycle:Claim", "tpu:lifecycle:Ready"]));
});

test("a second preview is empty", async () => {
  expect((await project.engine.plan()).steps).toEqual({});
});

test("after a preemption `watch` refuses an edit, and without one brings back the slice and its job", async () => {
  const before = nodeIds(project);
  await project.faults("preempt");
  await until(() => project.nodes[0].state === "PREEMPTED");
  edit(project, "__main__.py", ENDLESS, '"999"');
  const refused = await project.cli("watch", "--once");
  expect(refused).toMatchObject({ code: 1, text: expect.stringMatching(/change the SliceService "train"/) });
  expect(nodeIds(project)).toEqual(before);

  edit(project, "__main__.py", '"999"', ENDLESS);
  succeeded(await project.cli("watch", "--once"));
  expect(nodeIds(project)).toEqual({ "train-sandbox": expect.not.stringMatching(before["train-sandbox"]) });
  expect(await status()).toMatchObject(RUNNING);
  const vm = project.resources().find(({ type }) => type === "tpu:index:TpuVm");
  expect(vm.outputs.devices).toMatchObject({ proven: true, global: 4 });
  expect(inPlainState(project)).toEqual([]);
});

test("destroy leaves nothing but the checkpoints, and says where they are", async () => {
  expect((await project.engine.destroy()).text).toMatch(/stay in gs:\/\/checkpoints-/);
  expect(project.cloud.inventory()).toEqual([expect.stringMatching(/^checkpoints-/)]);
  expect(project.cloud.bill.filter(({ to }) => !to)).toEqual([]);
});

test("mypy passes this program, the example and the docs' blocks, and catches a misspelt key", async () => {
  const read = (path: string) => readFileSync(join(REPO, path), "utf8");
  const pages = [
    "README.md",
    ...readdirSync(join(REPO, "docs")).flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : [])),
  ];
  const blocks = pages.flatMap((page) =>
    [...read(page).matchAll(/```python\n(import pulumi[^]*?)```/g)].map(([, code]) => code),
  );
  expect(blocks.length).toBeGreaterThan(1);
  const good = [
    readFileSync(join(project.dir, "__main__.py"), "utf8"),
    read("docs/examples/python/__main__.py"),
    ...blocks,
  ];
  good.forEach((code, index) => project.file(`typed/good_${index}.py`, code));
  project.file(
    "typed/bad.py",
    'import pulumi_tpu as tpu\ntpu.TpuVm("a", accelerator_type="v6e-16", zone="us-east5-a", runtime={"pakages": ["flax"]})\n',
  );
  // Google's SDK takes mypy minutes to read.
  project.file("mypy.ini", "[mypy]\nstrict = True\n[mypy-pulumi_gcp.*]\nfollow_imports = skip\n");
  const mypy = [await pythonWith("mypy-1.16.1", "3.11", ["mypy==1.16.1"]), "-m", "mypy"];
  const { stdout } = await project.start(...mypy, "--python-executable", "venv/bin/python", "typed").ended;
  expect(stdout.match(/^.*: error: .*/gm)).toEqual([expect.stringMatching(/^typed\/bad\.py:2: /)]);
});
