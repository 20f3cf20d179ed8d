import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { indexSettings } from "../../dist/sandbox/hosts/image";
import { libtpuPython } from "../../dist/sandbox/tools/libtpu";
import { SHARED_CACHES, uv } from "../../dist/sandbox/tools/python";
import { isAlive, serviceLog } from "../support/jobs";
import { Project, until } from "../support/project";

// It holds the chips, so no check can pass while it runs.
const HOLDER = `import jax, os, sys, time
print("started", os.getpid(), jax.devices()[0].platform, os.environ["STAGE"], os.environ.get("SIMULATED_CONTAINER", sys.prefix))
time.sleep(3600)`;
const program = (runtime: string) => `
  const train = new tpu.TpuVm("train", {
    acceleratorType: "v5e-4", zone: "us-west4-a", quota: { enabled: false }, runtime: { ${runtime} },
  });
  new tpu.SliceService("job", { access: train.access, command: ["python", "-c", ${JSON.stringify(HOLDER)}] });
  Object.assign(exports, { devices: train.devices, lock: train.lock });`;

// One service, taken from runtime to runtime in order.
let project: Project;
beforeAll(async () => void (project = await Project.open()));
afterAll(() => project.close());

const starts = () => [...serviceLog(project, "job").matchAll(/^started (.*)\n/gm)].map(([, line]) => line.split(" "));
const started = async (count: number) => (await until(() => starts().length >= count), starts()[count - 1]);

test("a uv project is installed as it is locked, hashes and all", async () => {
  const dependencies = 'dependencies = ["jax[tpu]==0.10.2"]\noptional-dependencies.old = ["six<1.17"]';
  const groups = '[dependency-groups]\ndev = ["iniconfig"]';
  project.file(
    "app/pyproject.toml",
    `[project]\nname = "app"\nversion = "1"\nrequires-python = "==3.11.*"\n${dependencies}\n${groups}\n`,
  );
  const env = { ...process.env, ...indexSettings(), ...SHARED_CACHES };
  execFileSync(await uv(), ["lock", "--quiet", "--python", await libtpuPython()], {
    cwd: join(project.dir, "app"),
    env,
  });
  await project.program(program('lockFile: "app", extras: ["old"], env: { STAGE: "one" }')).up();
  const { devices, lock } = project.outputs();
  expect(devices).toMatchObject({ proven: true, versions: { jax: "0.10.2", python: expect.stringMatching(/^3\.11/) } });
  expect(lock).toMatch(/^six==1\.16\.0 --hash=sha256:/m);
  expect(lock).not.toContain("iniconfig");
  expect(await started(1)).toEqual([expect.any(String), "tpu", "one", expect.stringContaining("/envs/")]);
});

test("a runtime that fails its proof does not take over, and the service goes on in the old one", async () => {
  const lines = ["# from PowerShell", "-r base\\jax.txt", "six==1.15.0  # old"];
  project.file("requirements.txt", Buffer.from(`\ufeff${lines.join("\r\n")}`, "utf16le"));
  project.file("base/jax.txt", "\ufeffjax==0.10.2\r\nlibtpu==0.0.42.1\r\n");
  const text = await project
    .program(program('lockFile: "requirements.txt", env: { STAGE: "two", JAX_PLATFORMS: "cpu" }'))
    .upFails();
  expect(text).toContain("cpu-fallback");
  expect(project.stateText()).toContain("six==1.15.0");
  expect((await started(2)).slice(1)).toEqual(starts()[0].slice(1));
  expect(isAlive(starts()[0][0])).toBe(false);
});

test("with an image, the service is stopped, the proof runs in the container, and so do the service and commands", async () => {
  await project.program(program('image: "team/jax:1", version: "0.10.2", env: { STAGE: pulumi.secret("three") }')).up();
  const { devices, lock } = project.outputs();
  expect(devices).toMatchObject({ proven: true, global: 4 });
  expect(lock).toMatch(/^team\/jax:1@sha256:\w{64}$/);
  const [pid, ...rest] = await started(3);
  expect(rest).toEqual(["tpu", "[secret]", expect.stringMatching(/\/pulumi-tpu-job$/)]);

  const { stdout } = await project.cli(
    "run",
    "--",
    "sh",
    "-c",
    'sleep 596 >/dev/null 2>&1 & echo "$! $STAGE $SIMULATED_CONTAINER"',
  );
  expect(stdout).toMatch(/^\[0\] \d+ three \S+pulumi-tpu-\w+\n$/);
  await until(() => !isAlive(stdout.split(" ")[1]), 30);
  expect(isAlive(pid)).toBe(true);
});

test("an image that cannot be pulled is named, and the service is not disturbed", async () => {
  const text = await project.program(program('image: "team/missing:1"')).upFails();
  expect(text).toContain("image: team/missing:1 could not be pulled");
  expect(starts().map(([pid]) => isAlive(pid))).toEqual([false, false, true]);
});
