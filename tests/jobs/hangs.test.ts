// Jobs that are alive and of no use: real JAX that hangs in a collective, and a job that keeps crashing on one host.
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { bucketFolder, homePath, serviceLog } from "../support/jobs";
import { Project, REPO, until } from "../support/project";
import { judgeCheckpoint } from "../support/training";
import { endWatches, startWatch } from "../support/watch";

const STEPS = 30;
/** In its first run, worker 2 falls asleep before its tenth step. A compile takes longer than a step may, until it is let go. */
const SLEEPY = `
import os, sys, time, train
runs, update, steps = sys.argv[2], train.update, []
is_first = not os.path.exists(runs + "/latest.npz")
def load_data():
    time.sleep(86399)
def slowly(*args):
    steps.append(1)
    while not os.path.exists(runs + "/compiled"):
        time.sleep(0.2)
    if is_first and len(steps) == 10 and os.environ["PULUMI_TPU_WORKER"] == "2":
        load_data()
    return update(*args)
train.update = slowly
train.main()`;

const SLICE = `
  const { access } = new tpu.TpuVm("train", { acceleratorType: "v5e-16", zone: "us-west4-a", quota: { enabled: false } });
  const code = new tpu.SliceFiles("code", { access, source: "src" });
  const runs = new tpu.SliceMount("runs", { access, bucket: "runs" });`;
const training = (everySeconds: number) => `${SLICE}
  new tpu.SliceService("train", {
    access, directory: code.path, maxRestarts: 1, readiness: { log: "starting at" }, progress: { log: "loss", everySeconds: ${everySeconds} },
    command: ["python", "sleepy.py", "--checkpoints", runs.path, "--steps", "${STEPS}", "--steps-per-checkpoint", "4"],
  });`;

let project: Project;
let bucket: string;
const status = async (...flags: string[]) => JSON.parse((await project.cli("status", "--json", ...flags)).stdout);
const service = async () => (await sleep(500).then(() => status())).slices[0].services[0];

beforeAll(async () => {
  project = await Project.open(training(1));
  bucket = bucketFolder(project, "runs");
  project.file("src/train.py", readFileSync(join(REPO, "docs/examples/training/src/train.py")));
  await project.file("src/sleepy.py", SLEEPY).up("--skip-preview");
});
afterAll(async () => {
  await endWatches();
  await project.close();
});

test("a slow first compile is left alone", async () => {
  await sleep(6000);
  expect(serviceLog(project, "train").match(/\] (running|crashed)/g)).toEqual(["] running"]);
});

test("`status` shows each host's chips, from libtpu", async () => {
  const { chips } = await status("--chips");
  expect(chips).toMatchObject(
    [0, 1, 2, 3].map((worker) => ({ name: "train", worker, totalBytes: Array(4).fill(2 ** 34) })),
  );
  expect(chips[2].dutyPercent.every((percent: number) => percent < 30)).toBe(true);
});

test("a job that hangs because one host sleeps has that host named, starts again, and finishes with the right result", async () => {
  // A new limit restarts nothing. This one leaves a busy machine the time for four steps.
  await project.program(training(20)).up("--skip-preview");
  writeFileSync(join(bucket, "compiled"), "");
  await until(() => serviceLog(project, "train").includes("crashed: it has hung"));
  expect(serviceLog(project, "train")).toContain('"loss" for 20 s, and worker 2 stood elsewhere than the rest');
  expect(serviceLog(project, "train", 2)).toMatch(/sleepy.py", line \d+ in load_data/);
  expect(serviceLog(project, "train", 1)).toMatch(/train.py", line \d+ in main/);
  await until(async () => (await service()).state === "done");
  expect(await service()).toMatchObject({ restarts: 1, lastCrash: { reason: "hung", worker: 2 } });
  const { step, distance } = await judgeCheckpoint(join(bucket, "latest.npz"), STEPS, 4, 16);
  expect([step, distance < 1e-5]).toEqual([STEPS, true]);
});

describe("a job that keeps crashing on one host", () => {
  const crashing = (version: number) => `${SLICE}
    new tpu.SliceService("train", {
      access, readiness: { seconds: 1 }, maxRestarts: 2, stopSeconds: 1,
      command: "until [ -e crash ]; do sleep 0.1; done; exit ${version}",
    });`;
  const crashUntilExamined = async (version: number) => {
    rmSync(homePath(project, "crash", 3), { force: true });
    await project.program(crashing(version)).up("--skip-preview");
    writeFileSync(homePath(project, "crash", 3), "");
  };

  test("is the program's fault if the hosts pass the device check", async () => {
    await crashUntilExamined(1);
    await until(async () => /program's/.test(JSON.stringify((await sleep(1000).then(() => status())).notes)));
    expect((await project.cli("status")).stdout).toMatch(/keeps crashing on worker 3, which has since passed/);
  });

  test("is the machine's if they do not, and `status` and `watch` say how to replace it", async () => {
    await crashUntilExamined(2);
    await project.faults("missing-chip:3");
    await until(async () => /faulty/.test(JSON.stringify((await sleep(1000).then(() => status())).notes)));
    const { text } = await startWatch(project).next("faulty");
    expect(text).toMatch(/Worker 3 fails the device check \(missing-chip\)[^]*--replace '\*\*::train-0'/);
  });
});
