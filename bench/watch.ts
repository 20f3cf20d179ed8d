import { setTimeout as sleep } from "node:timers/promises";
import { WATCHER_MACHINES } from "../dist/catalog/watcher";
import { vm } from "../tests/support/google";
import { copiesOf, IDLE } from "../tests/support/jobs";
import { CLI, until, type Project } from "../tests/support/project";
import { followWatcher, vmOf, watchedProject } from "../tests/support/watcher";
import { byTurns, inProject, median, megabytesOf, seconds, type Row } from "./measure";

const withJob = (args: string) => `
  const { access } = ${vm("train", `capacity: "spot", ${args}`)};
  new tpu.SliceService("job", { access, command: ${IDLE}, readiness: { seconds: 1 } });`;

/** Runs a watch for as long as `work` takes, from when it has proven its snapshot. */
async function watching<T>(project: Project, interval: string, work: (pid: number, seen: () => string) => Promise<T>) {
  const { child, ended } = project.start(process.execPath, CLI, "watch", "--json", "--interval", interval);
  let printed = "";
  child.stdout!.on("data", (data) => (printed += data));
  try {
    await until(() => printed.includes('"proven"'));
    return await work(child.pid!, () => printed);
  } finally {
    child.kill();
    await ended;
  }
}

export function recovery(): Promise<Row[]> {
  return inProject(withJob("runtime: {}"), async (project) => {
    await project.engine.up("--skip-preview");
    const untilRunning = () => seconds(() => until(() => copiesOf(project).length > 0));
    const [ours, baseline] = await byTurns(
      () =>
        watching(project, "1", async (_, printed) => {
          await project.faults("preempt");
          const time = await untilRunning();
          await until(() => printed().includes('"recovered"'));
          return time;
        }),
      async () => {
        await project.faults("preempt");
        return (await Promise.all([untilRunning(), project.engine.up("--skip-preview")]))[0];
      },
    );
    const work = "From a preemption to the job running again under `watch`, against an `up` at once";
    return [{ work, unit: "s", ours, baseline, goal: "within 2x", met: (a, b) => a <= 2 * b }];
  });
}

export function polls(): Promise<Row[]> {
  return inProject(withJob(""), async (project) => {
    await project.engine.up("--skip-preview");
    const { calls } = project.cloud.api;
    const measure = () =>
      watching(project, "0.001", async (pid) => {
        const samples: number[][] = Array.from({ length: 11 }, () => []);
        for (let count = 0; count < 11_000; await sleep(50)) {
          samples[Math.floor(count / 1000)].push(megabytesOf(pid, false));
          // Each poll reads the job's health once.
          count += calls.splice(0).filter(({ path }) => path.endsWith(":getGuestAttributes")).length;
        }
        return [median(samples[10]), median(samples[1])];
      });
    const [runs] = await byTurns(measure);
    const [ours, baseline] = [0, 1].map((at) => runs.map((run) => run[at]));
    const work = "`watch` after 10,000 polls, against 1,000: memory";
    return [{ work, unit: "MB", ours, baseline, goal: "flat (1.2x)", met: (a, b) => a <= 1.2 * b }];
  });
}

/** From a watcher's first boot, with its install, until it has brought a slice with JAX back. */
async function peakOfWatcher(): Promise<number> {
  const project = await watchedProject(`${withJob("runtime: {}")}\nnew tpu.TpuWatcher("watch");`);
  const next = followWatcher(project);
  let MB = 0;
  const sampler = setInterval(() => (MB = Math.max(MB, megabytesOf(vmOf(project)?.daemon.process.pid ?? 0))), 100);
  try {
    await project.engine.up("--skip-preview");
    await next("proven");
    await project.faults("preempt");
    await next("recovered");
    return MB;
  } finally {
    clearInterval(sampler);
    await project.close();
  }
}

export async function watcher(): Promise<Row[]> {
  const [ours] = await byTurns(peakOfWatcher);
  const baseline = [WATCHER_MACHINES["e2-medium"].gb * 1024];
  const work = "A `TpuWatcher` at its peak, against its machine: memory";
  return [{ work, unit: "MB", ours, baseline, goal: "fits twice", met: (a, b) => 2 * a <= b }];
}
