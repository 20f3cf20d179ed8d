import { readFileSync } from "node:fs";
import { join } from "node:path";
import { privateIndex } from "../support/private-index";
import { Project, REPO, until } from "../support/project";

// One slice, taken through its life in order.
// These hosts fetch uv from the index, as real ones do.
process.env.PIP_NO_INDEX = "0";

let project: Project;
let index: Awaited<ReturnType<typeof privateIndex>>;
beforeAll(async () => {
  index = await privateIndex("hunter2-index");
  project = await Project.open(`
    const train = new tpu.TpuVm("train", {
      acceleratorType: "V5E-16 ",
      zone: "us-west4-a",
      capacity: "spot",
      runtime: {
        packages: ["in-house"],
        extraIndexUrls: ["${index.url}"],
        env: { TOKEN: pulumi.secret("hunter2-token"), ODD: "it's $(touch ~/ran) \\"so\\"" },
      },
    });
    exports.devices = train.devices;
    exports.lock = train.lock;`);
});
afterAll(() => Promise.all([index.close(), project.close()]));

const logs: string[] = [];

test("with a chip missing on worker 2, the deploy names worker 2 and says what bills", async () => {
  await project.faults("missing-chip:2");
  const text = await project.engine.upFails("--skip-preview", "--parallel", "1");
  logs.push(text);
  expect(text).toMatch(/failed on 1 of 4 hosts\.\s+worker 2 \(.*\): missing-chip: it has 3 of 4 chips/);
  expect(text).toContain('Slice "train-sandbox" in us-west4-a still exists (READY) and is billing.');
  expect(text).toContain("`pulumi up --replace '**::train-0' --stack sandbox`");
  expect(await project.cli("status")).toMatchObject({
    code: 1,
    text: expect.stringContaining("bills, but is not proven"),
  });
});

test("once the fault is lifted, a plain up proves all four hosts, also with --parallel 1", async () => {
  await project.faults();
  logs.push((await project.engine.up("--parallel", "1")).text);
  const { devices, lock } = project.outputs();
  expect(devices).toMatchObject({ proven: true, platform: "tpu", kind: "TPU v5 lite", global: 16, local: 4 });
  expect(devices.versions).toMatchObject({ jax: "0.10.2", libtpu: "0.0.42.1" });
  expect(devices.hosts.map(({ worker, local, global }: any) => [worker, local, global])).toEqual(
    [0, 1, 2, 3].map((worker) => [worker, 4, 16]),
  );
  expect(devices.hosts.map(({ position }: any) => position)).toEqual(["2,0,0", "0,0,0", "2,2,0", "0,2,0"]);
  expect(lock).toMatch(/^in-house==1\.0$[^]*^libtpu==0\.0\.42\.1$/m);
});

test("a second preview is empty and opens no SSH connection, also after a refresh", async () => {
  const logins = project.fleet.logins.length;
  await project.engine.preview("--expect-no-changes");
  await project.engine.refresh();
  await project.preview("--expect-no-changes");
  expect(project.fleet.logins).toHaveLength(logins);
});

test("new defaults in the catalogue change nothing", async () => {
  const program = readFileSync(join(project.dir, "index.js"), "utf8");
  const later = `
    require("${REPO}/dist/catalog/jax").DEFAULT_JAX = "0.11.2";
    require("${REPO}/dist/catalog/generations").GENERATIONS.v5e.vm.image = "v2-alpha-tpuv5-lite-next";
    require("${REPO}/dist/catalog/uv").UV.version = "99.0.0";
    const { version } = require("pulumi-tpu").resolveRuntime();
    if (version !== "0.11.2") throw new Error("The default is still " + version);`;
  await project.file("index.js", later + program).preview("--expect-no-changes");
  project.file("index.js", program);
});

test("`ssh host command` and a login shell have the runtime, also after a reboot", async () => {
  await project.faults("reboot");
  await until(() => project.nodes[0].state === "READY");
  const script = `python -c "import in_house, sys; print(sys.prefix)"; echo "$TOKEN $ODD"; [ $(ulimit -n) = $(ulimit -Hn) ] && ls ~`;
  const expected = /^\S+\.pulumi-tpu\/envs\/\w+\nhunter2-token it's \$\(touch ~\/ran\) "so"\n$/;
  expect(await project.ssh(script, 3)).toMatchObject({ code: 0, text: expect.stringMatching(expected) });
  const login = await project.ssh(`env -i HOME=$HOME bash -lc '${script}'`, 1);
  expect(login.stdout).toMatch(expected);
});

test("no key or secret shows in logs or plain state", () => {
  const everything = [project.stateText(), ...logs].join();
  expect(everything).toContain("ciphertext");
  expect(everything).not.toMatch(/PRIVATE KEY|hunter2/);
});

test("destroy works with the hosts gone, and leaves nothing", async () => {
  await project.faults("dead-host");
  await project.destroy();
  expect(project.cloud.inventory()).toEqual([]);
});
