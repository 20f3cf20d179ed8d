import { join } from "node:path";
import { wheelsOf2021 } from "../support/old-wheels";
import { Project } from "../support/project";

// One v3-8, taken through the story in order.
let project: Project;
let findLinks: string[];
beforeAll(async () => {
  project = await Project.open();
  findLinks = [await wheelsOf2021(join(project.dir, "wheels"))];
});
afterAll(() => project.close());

function use(runtime: object, more = ""): Project {
  const args = { acceleratorType: "v3-8", zone: "europe-west4-a", runtime: { findLinks, ...runtime } };
  return project.program(`
    const gptj = new tpu.TpuVm("gptj", ${JSON.stringify(args)});
    exports.devices = gptj.devices;
    exports.lock = gptj.lock;
    ${more}`);
}

const COUNT = `python -c "import jax; print(jax.devices()[0].platform, jax.device_count())"`;

describe("Silent CPU", () => {
  test("a CUDA jaxlib is refused at preview", async () => {
    const text = await use({ version: "0.2.16", packages: ["jaxlib==0.1.68+cuda111"] }).previewFails();
    expect(text).toContain('"jaxlib==0.1.68+cuda111", which is built for GPUs');
  });

  test("with TPU_LIBRARY_PATH naming no file, JAX 0.2.16 falls back to CPU and the deploy fails", async () => {
    const text = await use({ version: "0.2.16", env: { TPU_LIBRARY_PATH: "/lib/libtpu.so" } }).upFails();
    expect(text).toMatch(/worker 0 .*: cpu-fallback: jax fell back to CPU/);
  });

  test("left to the runtime, it gets its libtpu, an old Python and packages of its day, and sees 8 devices", async () => {
    await use({ version: "0.2.16" }).up();
    const { devices, lock } = project.outputs();
    expect(devices).toMatchObject({ proven: true, platform: "tpu", kind: "TPU v3", local: 8, global: 8 });
    expect(devices.versions).toEqual({
      python: expect.stringMatching(/^3\.9\./),
      jax: "0.2.16",
      jaxlib: "0.1.68",
      libtpu: "0.1.dev20210615",
    });
    expect(lock).toMatch(/^numpy==1\.21\./m);
  });

  test("every later shell has the variable, without which the story repeats and `explain` names it", async () => {
    const { stdout } = await project.ssh(`echo "\${TPU_LIBRARY_PATH#$VIRTUAL_ENV}"; ${COUNT}`);
    expect(stdout).toBe("/lib/python3.9/site-packages/libtpu/libtpu.so\ntpu 8\n");
    // The code that runs is 0.4.13's, which warns that this libtpu is too old for it. JAX 0.2.16 would not.
    const quiet = "PYTHONWARNINGS='ignore:cloud_tpu_init failed'";
    const { text } = await project.ssh(`unset TPU_LIBRARY_PATH; ${quiet} ${COUNT}`);
    expect(text).toContain("cpu 1");
    const explained = await project.file("log", text).cli("explain", "log", "--json");
    expect([explained.code, JSON.parse(explained.stdout)[0].kind]).toEqual([1, "cpu-fallback"]);
  });
});

describe("JAX 0.2.12 and torch_xla on that slice", () => {
  let text: string;
  beforeAll(async () => {
    const second = `
      const torch = new tpu.TpuRuntime("torch", { access: gptj.access, runtime: { framework: "torch_xla" } });
      const plain = new tpu.DeviceCheck("plain", { access: torch.access, framework: "torch", expect: { platform: "cpu", local: 1 } });
      exports.torch = { devices: torch.devices, activate: torch.activate, plain: plain.devices };`;
    ({ text } = await use({ version: "0.2.12" }, second).up());
  });

  test("0.2.12 borrows a libtpu, says that the pair is unconfirmed, and is proven", () => {
    expect(text).toMatch(/JAX 0\.2\.12 pins no libtpu.*unconfirmed/);
    expect(project.outputs().devices).toMatchObject({ proven: true, global: 8, versions: { jax: "0.2.12" } });
  });

  test("the real torch_xla adds up over 8 devices with its own pins, and the real torch on the CPU", () => {
    const { devices, plain } = project.outputs().torch;
    expect(devices).toMatchObject({ proven: true, platform: "tpu", kind: "TPU v3", local: 8, global: 8 });
    expect(devices.versions).toMatchObject({ torch_xla: "2.9.0", torch: "2.9.0", libtpu: "0.0.21" });
    expect(plain).toMatchObject({ proven: true, platform: "cpu", local: 1 });
  });

  test("only the TpuVm's own runtime is in force at login, and neither gets the other's variables", async () => {
    const show = 'echo "${PJRT_DEVICE-none} $(basename "${TPU_LIBRARY_PATH-none}")"';
    const { text } = await project.ssh(`${show}; ${project.outputs().torch.activate}; ${show}`);
    expect(text).toBe("none libtpu.so\nTPU none\n");
  });

  test("a Python with torch_xla has no network but loopback", async () => {
    const interfaces = `python -c "import socket; print(socket.if_nameindex()[0][1], open('/proc/net/route').read().count(chr(10)) < 2)"`;
    expect((await project.ssh(`${project.outputs().torch.activate}; ${interfaces}`)).text).toBe("lo True\n");
  });
});
