import { isLibtpuSimulated, STAND_IN_INDEX } from "../dist/sandbox/tools/simulated-libtpu";
import type { Project } from "../tests/support/project";
import { bareNode, byTurns, inProject, seconds, sshLoop, type Row } from "./measure";

/** Where the package index refuses libtpu, pip gets the same empty wheel that uv does. */
const LIBTPU = isLibtpuSimulated() ? `'${STAND_IN_INDEX}'/libtpu/libtpu-0.0.42.1-*.whl` : "";
const RECIPE = `python3.11 -m venv venv && venv/bin/pip install -q "jax[tpu]==0.10.2" ${LIBTPU} && venv/bin/python -c "import jax; print(jax.device_count())"`;
const slice = (version: string) =>
  `new tpu.TpuVm("train", { acceleratorType: "v5e-16", zone: "us-west4-a", runtime: { version: "${version}" } });`;

async function recipe(project: Project): Promise<number> {
  await project.faults("cold-cache");
  await bareNode(project, "v5litepod-16");
  return sshLoop(project, RECIPE);
}

export async function install(): Promise<Row[]> {
  const [rollbacks, billed]: [number[], number[]] = [[], []];
  const [ours, baseline] = await byTurns(
    () =>
      inProject(slice("0.10.2"), async (project) => {
        await project.faults("cold-cache");
        const first = await seconds(() => project.engine.up("--skip-preview"));
        billed.push((Date.now() - project.cloud.bill[0].from) / 1000);
        await project.faults();
        await project.program(slice("0.10.1")).engine.up("--skip-preview");
        rollbacks.push(await seconds(() => project.program(slice("0.10.2")).engine.up("--skip-preview")));
        return first;
      }),
    () => inProject("", recipe),
  );
  return [
    {
      work: "`pulumi up` to proven JAX, 4 hosts, empty caches",
      unit: "s",
      ours,
      baseline,
      goal: "2x faster",
      met: (a, b) => a * 2 <= b,
    },
    {
      work: "The billed part of that, from a ready node on",
      unit: "s",
      ours: billed,
      baseline,
      goal: "2x faster",
      met: (a, b) => a * 2 <= b,
    },
    {
      work: "Rollback to an installed version",
      unit: "s",
      ours: rollbacks,
      baseline,
      goal: "5x faster",
      met: (a, b) => a * 5 <= b,
    },
  ];
}
