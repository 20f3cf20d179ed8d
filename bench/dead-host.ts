import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { libtpuPython } from "../dist/sandbox/tools/libtpu";
import { until } from "../tests/support/project";
import { bare } from "./command";
import { bareNode, byTurns, inProject, seconds, type Row } from "./measure";

/** How long JAX waits for a host that never comes. It only waits, so it can run beside the other rows. */
export function jaxTimeout(): Promise<number> {
  return inProject("", async (project) => {
    await bareNode(project, "v4-16");
    while ((await project.ssh("true")).code !== 0);
    const python = await libtpuPython();
    return seconds(() => project.ssh(`${python} -c "import jax; jax.distributed.initialize()"`));
  });
}

export function deadHost(baseline: Promise<number>): Promise<Row[]> {
  const program = `${bare("v6e-256")} new tpu.SliceCommand("wait", { access: train.access, script: "touch ~/started; sleep 600" });`;
  return inProject(program, async (project) => {
    const [ours] = await byTurns(async () => {
      await project.faults();
      const failing = project.engine.upFails("--skip-preview");
      const marks = () => Array.from({ length: 64 }, (_, worker) => join(project.hostRoot(worker), "home/tpu/started"));
      await until(() => project.nodes[0]?.state === "READY" && marks().every((mark) => existsSync(mark)));
      for (const mark of marks()) rmSync(mark);
      // The harder case: a host that goes silent closes no connection.
      await project.faults("hung-host:41");
      return seconds(async () => {
        if (!/worker 41 .*host-down/.test(await failing)) throw new Error(await failing);
      });
    });
    return [
      {
        work: "Naming a dead host among 64",
        unit: "s",
        ours,
        baseline: [await baseline],
        goal: "under 15 s",
        met: (a) => a < 15,
      },
    ];
  });
}
