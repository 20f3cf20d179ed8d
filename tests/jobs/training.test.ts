import { execFileSync } from "node:child_process";
import { cpSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { transformSync } from "@swc/core";
import { libtpuPython } from "../../dist/sandbox/tools/libtpu";
import { groupsOf, rootOf } from "../support/compute";
import { processesOf } from "../support/jobs";
import { CLI, Project, REPO, succeeded, until } from "../support/project";

const EXAMPLE = join(REPO, "docs/examples/training");
const SLICE = 'acceleratorType: "v5litepod-16"';
const CASES = [
  { api: "tpu", slice: SLICE, hosts: 4, chips: 16, kind: "TPU v5 lite" },
  { api: "compute", slice: 'api: "compute", acceleratorType: "v5p-16"', hosts: 2, chips: 8, kind: "TPU v5" },
];
const [STEPS, EVERY] = [400, 20];

/** The same training on one CPU with no break, and with gradients by hand. It prints how far the checkpoint is from that. */
const UNDISTURBED = `
import sys, numpy as np
path, steps, hosts, chips = sys.argv[1], *map(int, sys.argv[2:])
first = np.random.default_rng(0)
w1, b1, w2 = (first.normal(0, *spread).astype("f4") for spread in ((2, (1, 64)), (2, 64), (0.1, (64, 1))))
for step in range(1, steps + 1):
    x = np.concatenate([np.random.default_rng([step, host]).uniform(-1, 1, (32 * chips // hosts, 1)) for host in range(hosts)]).astype("f4")
    hidden = np.tanh(x @ w1 + b1)
    error = 2 * (hidden @ w2 - np.sin(3 * x)) / len(x)
    back = error @ w2.T * (1 - hidden**2)
    w1, b1, w2 = w1 - 0.01 * x.T @ back, b1 - 0.01 * back.sum(0), w2 - 0.01 * hidden.T @ error
saved = np.load(path)
print(saved["step"], max(abs(saved[name] - value).max() for name, value in dict(w1=w1, b1=b1, w2=w2).items()))`;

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
    /** The job is frozen after a few checkpoints, so that it cannot finish before the preemption on any machine. */
    const trainALittle = async () => {
      await until(() => checkpoints().length >= 2, 600);
      for (const { pid } of processesOf(project).filter(({ command }) => /^\S*python\S* train.py/.test(command)))
        process.kill(Number(pid), "SIGSTOP");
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
    const verdict = execFileSync(await libtpuPython(), [
      "-c",
      UNDISTURBED,
      checkpoint,
      ...[STEPS, hosts, chips].map(String),
    ]);
    const [step, distance] = String(verdict).split(" ").map(Number);
    expect(step).toBe(STEPS);
    // Another order of the sums moves a weight by 2e-7, and one lost step by 8e-5.
    expect(distance).toBeLessThan(1e-5);

    await project.destroy();
    expect(project.cloud.inventory()).toEqual([]);
  },
  1_800_000,
);
