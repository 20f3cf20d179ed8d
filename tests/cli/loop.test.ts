// The daily loop on a slice of two hosts: `run --sync`, `forward`, `cp`, `stop` and `restart`. Each test goes on from the last.
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { vm } from "../support/google";
import { makeBucket, homeFile, processesOf } from "../support/jobs";
import { CLI, Project, succeeded, until } from "../support/project";
import { endWatches, startWatch } from "../support/watch";

const JOB = `
  trap 'sleep 1; echo saved >> ~/runs/$PULUMI_TPU_WORKER; exit 0' TERM
  echo started >> ~/runs/$PULUMI_TPU_WORKER; echo at work
  until [ -e ~/runs/end ]; do sleep 0.2 & wait $! || true; done`;

const program = (slices = 1) => `
  const { access } = ${vm("train", `acceleratorType: "v5p-16", zone: "us-east5-a", capacity: "spot", slices: ${slices}`)};
  const runs = new tpu.SliceMount("runs", { access, bucket: "runs", path: "~/runs" });
  new tpu.SliceFiles("code", { access, source: "src" });
  new tpu.SliceService("train", { access: runs.access, logDirectory: runs.path, readiness: { seconds: 1 }, command: ${JSON.stringify(JOB)} });`;

let project: Project;
let bucket: string;
const story = () => readFileSync(join(bucket, "1"), "utf8").trim().split("\n").join(" ");
const start = (...args: string[]) => project.start(process.execPath, CLI, ...args);
const job = async () => {
  const { code, stdout } = await sleep(500).then(() => project.cli("status", "--json"));
  return { code, ...JSON.parse(stdout).slices[0].services[0] };
};

beforeAll(async () => {
  project = await Project.open(program());
  bucket = await makeBucket(project, "runs");
  await project.file("src/main.sh", "echo one").file("src/old", "").up("--skip-preview");
});
afterAll(async () => {
  await endWatches();
  await project.close();
});

test("`run --sync` runs the folder as it is now on all hosts, and leaves the service's files alone", async () => {
  const run = async () => succeeded(await project.cli("run", "--sync", "src", "sh", "main.sh"));
  expect((await run()).stdout.split("\n").sort()).toEqual(["", "[0] one", "[1] one"]);
  rmSync(join(project.dir, "src/old"));
  project.file("src/main.sh", "echo two $(ls -A)").file("src/.env", "TOKEN=1");
  const { stdout, text } = await run();
  expect([stdout, text]).toEqual([
    expect.stringContaining("[1] two main.sh\n"),
    expect.stringContaining('not copied: ".env"'),
  ]);
  expect(homeFile(project, "code/main.sh", 1)).toBe("echo one");
  expect(await project.cli("run", "--sync", "nowhere", "true")).toMatchObject({ code: 2 });
  rmSync(join(project.dir, "src/.env"));
});

test("Ctrl-C ends the command on every host, also what has left its session and ignores the signal", async () => {
  const sleepers = () => processesOf(project).filter(({ command }) => command.startsWith("sleep 86398")).length;
  for (const signal of ["SIGINT", "SIGKILL"] as const) {
    const { child, ended } = start("run", "bash", "-c", "trap '' INT; setsid sleep 86398 & wait");
    await until(() => sleepers() === 2);
    child.kill(signal);
    const { code } = await ended;
    if (signal === "SIGINT") expect([code, sleepers()]).toEqual([130, 0]);
    await until(() => sleepers() === 0);
  }
});

test("on one host the command gets the input, so a debugger works", async () => {
  project.file("src/bug.py", "answer = 6 * 7\nbreakpoint()\nprint('after')\n");
  const run = `${process.execPath} ${CLI} run --workers 1`;
  const piped = (script: string) => project.start("bash", "-c", script).ended.then(succeeded);
  expect((await piped(`printf 'p answer\\nc\\n' | ${run} --sync src python3 bug.py`)).stdout).toMatch(/42[^]*after/);
  expect((await piped(`head -c 3000000 /dev/zero | ${run} wc -c`)).stdout).toBe("[1] 3000000\n");
  expect((await piped(`echo mine | { ${run} --no-input cat; cat; }`)).stdout).toBe("mine\n");
  rmSync(join(project.dir, "src/bug.py"));
});

test("`forward` brings a host's port to the loopback", async () => {
  const address = project.nodes[0].networkEndpoints[1].ipAddress;
  const server = start("run", "--workers", "1", "python3", "-m", "http.server", "--bind", address, "28888");
  const forward = start("forward", "28888", "--worker", "1", "--local-port", "0");
  const [said] = await new Promise<[Buffer]>((resolve) =>
    forward.child.stdout!.once("data", (data) => resolve([data])),
  );
  const [url] = /http:\/\/127\.0\.0\.1:\d+/.exec(String(said))!;
  const read = () => fetch(`${url}/code/main.sh`).then((answer) => answer.text());
  await until(() =>
    sleep(300)
      .then(read)
      .catch(() => false),
  );
  expect(await read()).toBe("echo one");
  for (const { child, ended } of [server, forward]) await (child.kill(), ended);
});

test("`cp` gathers a path from all hosts, and passes over one that lacks it", async () => {
  succeeded(
    await project.cli("run", "bash", "-c", "echo $PULUMI_TPU_WORKER > id; [ $PULUMI_TPU_WORKER = 0 ] || touch only"),
  );
  succeeded(await project.cli("cp", "all:id", "ids"));
  expect([0, 1].map((at) => readFileSync(join(project.dir, `ids/worker-${at}/id`), "utf8"))).toEqual(["0\n", "1\n"]);
  expect(succeeded(await project.cli("cp", "all:only", "ids")).text).toContain('Worker 0 has no "only"');
  expect(existsSync(join(project.dir, "ids/worker-1/only"))).toBe(true);
});

test("a stop gives the job its time, and outlasts a reboot and a deploy", async () => {
  await until(async () => (await job()).lastOutputAt);
  expect(succeeded(await project.cli("stop")).stdout).toContain('The job "train" is stopped');
  expect(story()).toBe("started saved");
  await project.faults("reboot");
  expect((await project.up("--skip-preview")).text).toContain("has been stopped on request");
  await until(async () => (await job()).onRequest);
  expect([await job(), story()]).toMatchObject([{ code: 0, state: "stopped" }, "started saved"]);
});

test("`watch` brings no slice back for it, it stays stopped on a new one, and ssh follows that", async () => {
  const file = join(project.dir, "ssh/config");
  succeeded(await project.cli("ssh-config", "--file", file));
  await project.faults("preempt");
  expect((await project.cli("watch", "--once")).text).toContain("no slice is brought back for it");
  expect(project.nodes.filter(({ state }) => state === "READY")).toEqual([]);
  expect((await project.up("--skip-preview")).text).toContain("has been stopped on request");
  expect(story()).toBe("started saved");
  const { text } = await project.start("ssh", "-F", file, "-oBatchMode=yes", "train-1", "echo $PULUMI_TPU_ROOT").ended;
  expect(text).toBe(`${project.hostRoot(1)}\n`);
});

test("`restart` starts a job that is stopped or done, and a new slice then goes on with it", async () => {
  project.file("end", "");
  succeeded(await project.cli("cp", "end", "0:runs/"));
  succeeded(await project.cli("restart"));
  await until(async () => (await job()).state === "done");
  await project.up("--skip-preview");
  succeeded(await project.cli("watch", "--once"));
  rmSync(join(bucket, "end"));
  succeeded(await project.cli("restart", "train"));
  await until(() => story() === "started saved started started");
  await project.faults("preempt");
  await startWatch(project).next("recovered");
  expect(story()).toBe("started saved started started started");
  await endWatches();
});

test("`logs` and `cp` read the bucket while the slice is parked", async () => {
  await project.program(program(0)).up("--skip-preview");
  expect(succeeded(await project.cli("logs", "--workers", "1")).stdout).toContain("[1] at work");
  succeeded(await project.cli("cp", ":runs/1", "story"));
  expect(readFileSync(join(project.dir, "story"), "utf8")).toMatch(/saved\n$/);
});
