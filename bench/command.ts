import { byTurns, inProject, seconds, sshLoop, type Row } from "./measure";

export const bare = (type: string) =>
  `const train = new tpu.TpuVm("train", { acceleratorType: "${type}", zone: "us-east5-a", runtime: false, quota: { enabled: false } });`;

export function command(): Promise<Row[]> {
  return inProject(bare("v5p-2048"), async (project) => {
    await project.engine.up("--skip-preview");
    const steps: number[] = [];
    const deploy = async () => {
      const command = `new tpu.SliceCommand("all", { access: train.access, script: "true ${steps.length}" });`;
      const { text } = await project.program(bare("v5p-2048") + command).engine.up("--skip-preview");
      const step = /Command all\S* created (?:replacement )?\(([\d.]+)s\)/.exec(text);
      if (!step) throw new Error(`The engine did not time the command:\n${text}`);
      steps.push(Number(step[1]));
    };
    const [deploys, baseline] = await byTurns(
      () => seconds(deploy),
      () => sshLoop(project, "true"),
    );
    const shared = { unit: "s", baseline, goal: "no slower", met: (a: number, b: number) => a <= b } as const;
    return [
      { ...shared, work: "A `SliceCommand` on 256 hosts: the step", ours: steps },
      { ...shared, work: "A `SliceCommand` on 256 hosts: the whole `pulumi up`", ours: deploys },
    ];
  });
}
