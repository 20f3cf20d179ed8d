import { execFileSync } from "node:child_process";
import { closeSync, openSync, writeSync } from "node:fs";
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { processesOf } from "../tests/support/jobs";
import { CLI, succeeded, type Project } from "../tests/support/project";
import { byTurns, inProject, megabytesOf, seconds, type Row } from "./measure";

const slice = (type: string) => `
  const { access } = new tpu.TpuVm("train", { acceleratorType: "${type}", zone: "us-east5-a", runtime: false, quota: { enabled: false } });`;

/** Only worker 0 runs the job, as 256 supervisors would take this machine's cores. `status` asks only that host anyway. */
const withJob = (type: string) => `${slice(type)}
  new tpu.SliceService("job", { access, workers: [0], command: ["sleep", "86399"] });`;

export function status(): Promise<Row[]> {
  const time = (project: Project) => () => seconds(async () => succeeded(await project.cli("status")));
  return inProject(withJob("v5p-2048"), (many) =>
    inProject(withJob("v5p-32"), async (few) => {
      await Promise.all([many.engine.up("--skip-preview"), few.engine.up("--skip-preview")]);
      const [ours, baseline] = await byTurns(time(many), time(few));
      const work = "`status` on 256 hosts, against 4";
      return [{ work, unit: "s", ours, baseline, goal: "within 2x", met: (a, b) => a <= 2 * b }];
    }),
  );
}

/** The most memory that the command and the hosts' agents held at once, while a file went to worker 1 and back. */
async function roundTrip(project: Project, mebibytes: number): Promise<number> {
  const file = openSync(join(project.dir, "sent"), "w");
  for (let count = 0; count < mebibytes; count++) writeSync(file, randomBytes(2 ** 20));
  closeSync(file);
  let most = 0;
  for (const paths of [
    ["sent", "1:file"],
    ["1:file", "back"],
  ]) {
    const { child, ended } = project.start(process.execPath, CLI, "cp", ...paths);
    const sampler = setInterval(() => {
      const agents = processesOf(project).filter(({ command }) => /^python3 .*pulumi-tpu-agent/.test(command));
      const pids = [child.pid!, ...agents.map(({ pid }) => Number(pid))];
      most = Math.max(
        most,
        pids.reduce((sum, pid) => sum + megabytesOf(pid, false), 0),
      );
    }, 200);
    console.error(succeeded(await ended.finally(() => clearInterval(sampler))).stdout.trim());
  }
  execFileSync("cmp", ["sent", "back"], { cwd: project.dir });
  return most;
}

export function copy(): Promise<Row[]> {
  return inProject(slice("v5p-16"), async (project) => {
    await project.engine.up("--skip-preview");
    const [ours, baseline] = await byTurns(
      () => roundTrip(project, 1024),
      () => roundTrip(project, 128),
    );
    const work = "`cp` of 1 GiB to a host and back, against 128 MiB: memory";
    return [{ work, unit: "MB", ours, baseline, goal: "flat (1.5x)", met: (a, b) => a <= 1.5 * b }];
  });
}
