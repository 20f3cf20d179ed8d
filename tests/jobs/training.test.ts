import { cpSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { transformSync } from "@swc/core";
import { groupsOf, rootOf } from "../support/compute";
import { CLI, Project, REPO, succeeded, until } from "../support/project";
import { judgeCheckpoint, signalTraining } from "../support/training";

const EXAMPLE = join(REPO, "docs/examples/training");
const SLICE = 'acceleratorType: "v5litepod-16"';
const CASES = [
  { api: "tpu", slice: SLICE, hosts: 4, chips: 16, kind: "TPU v5 lite" },
  { api: "compute", slice: 'api: "compute", acceleratorType: "v5p-16"', hosts: 2, chips: 8, kind: "TPU v5" },
];
const [STEPS, EVERY] = [400, 20];

let project: Project;
let watch: ReturnType<Project["start"]> | undefined;
beforeEach(async () => {
  project = await Project.open();
  cpSync(join(EXAMPLE, "src"), join(project.dir, "src"), { recursive: true });
  const config = [`steps=${STEPS}`, `stepsPerCheckpoint=${EVERY}`].flatMap((setting) => ["--plaintext", setting]);
  succeeded(await project.pulumi("config", "set-all", ...config));
});
afterEach(async () => {
  await (watch?.child.kill(), watch?.ended);
  await project.close();
});

test.each(CASES)(
  "left alone under `watch` on the API $api, the example outlives three preemptions and a stock-out in two zones, and gives its slice back",
  async ({ api, slice, hosts, chips, kind }) => {
    const source = readFileSync(join(EXAMPLE, "index.ts"), "utf8").replace(SLICE, slice);
    const jsc = { target: "es2022", parser: { syntax: "typescript" } } as const;
    project.file("index.js", transformSync(source, { module: { type: "commonjs" }, jsc }).code);
    const log = () => {
      const isUp = project.cloud.bill.some(({ to }) => !to);
      const path =
        isUp &&
        join(api === "compute" ? rootOf(project) : project.hostRoot(), "home/tpu/.pulumi-tpu/services/train/log");
      return path && existsSync(path) ? readFileSync(path, "utf8") : "";
    };
    const checkpoints = () => [...log().matchAll(/^step (\d+) loss .*\n/gm)].map(([, step]) => Number(step));
    const zone = () => /us-east5-./.exec(project.nodes[0]?.name ?? groupsOf(project)[0].zone)![0];
    let saved = 0;
    const trainALittle = async () => {
      await until(() => checkpoints().length >= 2, 600);
      signalTraining(project, "SIGSTOP");
      const [, resumed, devices] = /starting at step (\d+) on (.*)/.exec(log())!;
      expect([Number(resumed) >= saved, devices]).toEqual([true, `${chips} x ${kind}`]);
      saved = checkpoints().at(-1)!;
    };

    await Promise.all([project.engine.up("--skip-preview"), trainALittle()]);
    let printed = "";
    watch = project.start(process.execPath, CLI, "watch", "--interval", "1");
    watch.child.stdout!.on("data", (data) => (printed += data));
    const said = (words: string, times: number) =>
      until(() => printed.split(words).length > times || watch!.child.exitCode !== null, 600);
    await said('"train" is running', 1);

    const zones = [zone()];
    await project.faults("preempt");
    await Promise.all([said("Brought back", 1), trainALittle()]);
    zones.push(zone());
    await project.faults("preempt", "stock-out=us-east5-a", "stock-out=us-east5-b");
    await Promise.all([said("Brought back", 2), trainALittle()]);
    zones.push(zone());
    await project.faults("preempt");
    const { code, text } = await watch.ended;
    expect([code, text]).toEqual([0, expect.stringContaining("Every job is done")]);
    zones.push(/us-east5-./.exec(project.cloud.bill.at(-1)!.resource)![0]);
    expect(zones.join(" ").replaceAll("us-east5-", "")).toBe("a a c a");

    await until(() => project.nodes.length + groupsOf(project).length === 0);
    expect(project.cloud.bill.filter(({ to }) => !to)).toEqual([]);
    expect(
      project.cloud
        .inventory()
        .filter((path) => !/\/(firewalls|instanceTemplates|resourcePolicies)\/|checkpoints/.test(path)),
    ).toEqual([]);
    const [bucket] = readdirSync(join(project.cloud.dir, "buckets"));
    const checkpoint = join(project.cloud.dir, "buckets", bucket, "latest.npz");
    const { step, distance } = await judgeCheckpoint(checkpoint, STEPS, hosts, chips);
    expect(step).toBe(STEPS);
    // Another order of the sums moves a weight by 2e-7, and one lost step by 8e-5.
    expect(distance).toBeLessThan(1e-5);

    await project.destroy();
    expect(project.cloud.inventory()).toEqual([bucket]);
  },
  1_800_000,
);
