import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { Project, until } from "../support/project";

// One single-host slice, taken through its upgrades in order.
let project: Project;
beforeAll(async () => (project = await Project.open()));
afterAll(() => project.close());

function use(runtime: object, more: object = {}): Project {
  const args = { acceleratorType: "v6e-8", zone: "us-east5-b", runtime, ...more };
  return project.program(`
    const train = new tpu.TpuVm("train", ${JSON.stringify(args)});
    exports.devices = train.devices;
    new (require("@pulumi/command/local").Command)("theirs", { create: "echo >> ran", triggers: [train.access.hosts] });`);
}

const inForce = async () =>
  (await project.ssh(`python -c "from importlib.metadata import version; print(version('jax'))"`)).text.trim();
const home = (path: string) => join(project.hostRoot(), "home/tpu", path);

function filesOf(dir: string): string[] {
  const paths = readdirSync(dir, { recursive: true }).map((name) => join(dir, String(name)));
  return paths
    .filter((path) => /jax\/.*\.py$|\.so$/.test(path))
    .map((path) => `${path} ${statSync(path).ino} ${statSync(path).mtimeMs}`);
}

let node: string;

test("with the chips taken away, real JAX falls back to CPU and the deploy says so", async () => {
  await project.faults("no-chip");
  expect(await use({ version: "0.10.2" }).upFails()).toMatch(/worker 0 .*cpu-fallback: jax fell back to CPU/);
  expect(existsSync(join(project.dir, "ran"))).toBe(false);
  expect(existsSync(home(".pulumi-tpu/login"))).toBe(false);
});

test("one host comes up proven, also with --parallel 1", async () => {
  await project.faults();
  await project.engine.up("--skip-preview", "--parallel", "1");
  expect(project.outputs().devices).toMatchObject({ proven: true, kind: "TPU v6 lite", local: 8, global: 8 });
  node = project.nodes[0].id;
});

test("another JAX is proven on the same slice, and files in use stay as they were", async () => {
  const environment = (await project.ssh("echo $VIRTUAL_ENV")).stdout.trim();
  const before = filesOf(environment);
  await use({ version: "0.10.1" }).up();
  expect(project.outputs().devices).toMatchObject({ proven: true, versions: { jax: "0.10.1", libtpu: "0.0.41" } });
  expect(await inForce()).toBe("0.10.1");
  expect(before.length).toBeGreaterThan(100);
  expect(filesOf(environment)).toEqual(before);
});

test("going back installs nothing, and proves it again", async () => {
  expect((await use({ version: "0.10.2" }).up()).text).toContain("proven: 8 x TPU v6 lite");
  expect(await inForce()).toBe("0.10.2");
  expect(readdirSync(home(".pulumi-tpu/envs"))).toHaveLength(2);
});

test("a package that does not exist fails with the resolver's words", async () => {
  const text = await use({ version: "0.10.2", packages: ["six==999"] }).upFails();
  expect(text).toMatch(/The runtime cannot be resolved[^]*no version of six==999/);
});

describe("under a running job", () => {
  const alive = async () => (await project.ssh("kill -0 $(cat job)")).code === 0;

  test("an upgrade fails, names the job, and leaves it and the old version alone", async () => {
    const job = "import jax, os, time; jax.devices(); print(os.getpid(), flush=True); time.sleep(3600)";
    await project.ssh(`nohup python -c '${job}' >job 2>/dev/null </dev/null &`);
    await until(() => statSync(home("job")).size > 0);
    expect(await use({ version: "0.10.1" }).upFails()).toMatch(/tpu-busy: pid \d+ .*import jax/);
    expect([await inForce(), await alive()]).toEqual(["0.10.2", true]);
  });

  test('whenBusy "skip" goes on unproven, and the new version still does not take over', async () => {
    expect((await use({ version: "0.10.1" }, { verify: { whenBusy: "skip" } }).up()).text).toContain(
      "Nothing is proven",
    );
    expect(project.outputs().devices.proven).toBe(false);
    expect(await inForce()).toBe("0.10.2");
  });

  test("a revert succeeds on its earlier proof", async () => {
    await use({ version: "0.10.2" }).up();
    expect(project.outputs().devices).toMatchObject({ proven: true, versions: { jax: "0.10.2" } });
    expect(await alive()).toBe(true);
  });
});

test("through all of that the slice was kept, and the user's own resource ran once", () => {
  expect(project.nodes.map(({ id }) => id)).toEqual([node]);
  expect(statSync(join(project.dir, "ran")).size).toBe(1);
});
