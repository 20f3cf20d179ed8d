import { randomBytes } from "node:crypto";
import {
  chmodSync,
  existsSync,
  readFileSync,
  readlinkSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { homeFile, homePath, isAlive, serviceLog } from "../support/jobs";
import { Project, until } from "../support/project";

const ODD = `it's "$(touch ~/ran)" %h $HOME\\`;
const WEIGHTS = randomBytes(5_000_000);
// It serves until a file in the home folder tells it how to end.
const SERVER = `#!/usr/bin/env python3
import http.server, json, os, pathlib, signal, sys, threading, time
def stop(*_):
    print("saved")
    os._exit(0)
signal.signal(signal.SIGTERM, stop)
order = pathlib.Path.home() / "exit"
if not order.exists():
    address = os.environ["PULUMI_TPU_HOSTS"].split(",")[int(os.environ["PULUMI_TPU_WORKER"])]
    server = http.server.HTTPServer((address, 8000), http.server.SimpleHTTPRequestHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print("started", json.dumps([os.getpid(), sys.argv[1], open("version").read()]))
while not (order.exists() and order.read_text()):
    time.sleep(0.1)
print("token", os.environ["TOKEN"])
code = int(order.read_text())
order.unlink()
sys.exit(code)
`;
const program = (service?: string) => `
  const { access } = new tpu.TpuVm("train", {
    acceleratorType: "v4-16", zone: "us-central2-b", runtime: false, quota: { enabled: false },
  });
  const code = new tpu.SliceFiles("code", { access, source: "src", destination: "~/my code" });
  const job = {
    access, directory: code.path, command: ["./serve.py", ${JSON.stringify(ODD)}],
    env: { TOKEN: pulumi.secret("hunter2") }, readiness: { port: 8000, path: "/version" },
  };
  ${service === undefined ? "" : `new tpu.SliceService("api", { ...job, ${service} });`}`;

// One service, taken through its life in order.
let project: Project;
beforeAll(async () => {
  project = await Project.open(program(""));
  const files = { "serve.py": SERVER, version: "one", "old/gone.txt": "", ".gitignore": "*.ckpt\r\n", "big.ckpt": "x" };
  for (const [name, text] of Object.entries(files)) project.file(`src/${name}`, text);
  project.file("src/weights", WEIGHTS);
  chmodSync(join(project.dir, "src/serve.py"), 0o750);
  symlinkSync("version", join(project.dir, "src/link"));
});
afterAll(() => project.close());

const WORKERS = [0, 1];
const starts = (worker: number) =>
  [...serviceLog(project, "api", worker).matchAll(/^started (.*)\n/gm)].map(([, json]) => JSON.parse(json));
const pids = () => WORKERS.map((worker) => starts(worker).at(-1)[0]);
const end = (worker: number, code: number) => writeFileSync(homePath(project, "exit", worker), String(code));
const filesSent = () => project.resources().find(({ type }) => type.endsWith(":Copy")).outputs.filesSent;
const restarted = (old: number[]) => until(() => pids().every((pid, worker) => pid !== old[worker] && isAlive(pid)));

test("files arrive with their modes and links, and the service gets its argument as text", async () => {
  await project.engine.up();
  expect(WORKERS.map(starts)).toEqual(WORKERS.map(() => [[expect.any(Number), ODD, "one"]]));
  expect(statSync(homePath(project, "my code/serve.py", 1)).mode & 0o777).toBe(0o750);
  expect(readlinkSync(homePath(project, "my code/link", 1))).toBe("version");
  expect(["my code/big.ckpt", "ran"].filter((path) => existsSync(homePath(project, path, 1)))).toEqual([]);
  expect(readFileSync(homePath(project, "my code/weights", 1)).equals(WEIGHTS)).toBe(true);
  expect(filesSent()).toBe(5);
  expect(project.stateText()).not.toMatch(/hunter2|serve_forever|PRIVATE KEY/);
  await project.preview("--expect-no-changes");
});

test("an edit sends only that file, keeps what the job wrote, and does not touch the service", async () => {
  const before = pids();
  writeFileSync(homePath(project, "my code/result.txt", 1), "mine");
  rmSync(join(project.dir, "src/old"), { recursive: true });
  await project.file("src/version", "two").up();
  expect(filesSent()).toBe(1);
  expect(["version", "result.txt"].map((name) => homeFile(project, `my code/${name}`, 1))).toEqual(["two", "mine"]);
  expect(existsSync(homePath(project, "my code/old", 1))).toBe(false);
  expect(pids().filter(isAlive)).toEqual(before);
});

test("after a crash on one host it starts again on all, and so it does after a reboot", async () => {
  let before = pids();
  end(1, 3);
  await restarted(before);
  expect(serviceLog(project, "api", 0)).toMatch(/saved\n.*stopped, as another host has/);
  before = pids();
  await project.faults("reboot");
  await restarted(before);
  await until(() => project.nodes[0].state === "READY");
});

test("a start that crashes names the host, with its log and without its secret", async () => {
  const crash = '["sh", "-c", "echo no $TOKEN; [ $PULUMI_TPU_WORKER = 0 ] || exit 4; exec ./serve.py x"]';
  const text = await project.program(program(`command: ${crash}`)).upFails();
  expect(text).toMatch(/worker 1 \(.*\): service-crash: it exited with status 4\s+\| no \[secret\]/);
  expect(text).not.toContain("hunter2");
});

test("with restartOn, new code restarts it", async () => {
  await project.program(program("restartOn: [code.hash]")).up();
  await project.file("src/version", "three").up();
  expect(
    WORKERS.map((worker) =>
      starts(worker)
        .slice(-2)
        .map(([, , version]) => version),
    ),
  ).toEqual([
    ["two", "three"],
    ["two", "three"],
  ]);
});

test("removing it from the program stops it, with time to save its work", async () => {
  const before = pids();
  await project.program(program()).up();
  expect(before.filter(isAlive)).toEqual([]);
  expect(serviceLog(project, "api", 1)).toMatch(/saved\n.*stopped.*\n$/);
  expect(existsSync(join(project.hostRoot(1), "etc/systemd/system/pulumi-tpu-api.service"))).toBe(false);
});

test("a container's exit 0 is final, also after a reboot, and hosts that are down do not hold up a destroy", async () => {
  await project
    .program(
      program(
        `image: "team/job:1", command: 'echo "ran $(basename $SIMULATED_CONTAINER)" >> ../runs', readiness: undefined`,
      ),
    )
    .up();
  await until(() => WORKERS.every((worker) => serviceLog(project, "api", worker).endsWith("finished\n")));
  await project.faults("reboot");
  await until(() => project.nodes[0].state === "READY");
  for (const worker of WORKERS) {
    await until(async () => (await project.ssh("systemctl is-active pulumi-tpu-api", worker)).code === 3);
    expect(homeFile(project, "runs", worker)).toBe("ran pulumi-tpu-api\n");
  }
  await project.faults("dead-host");
  expect((await project.destroy()).text).toContain('The service "api" is still on workers 0-1');
  expect(project.cloud.inventory()).toEqual([]);
});
