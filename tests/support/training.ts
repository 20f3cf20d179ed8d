// The training example, which `init` also writes.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { transformSync } from "@swc/core";
import { libtpuPython } from "../../dist/sandbox/tools/libtpu";
import { rootOf } from "./compute";
import { processesOf } from "./jobs";
import { REPO, succeeded, until, type Project } from "./project";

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

/** A checkpoint's step, and how far its weights are from those of a run that nothing has disturbed. */
export async function judgeCheckpoint(path: string, steps: number, hosts: number, chips: number) {
  const verdict = execFileSync(await libtpuPython(), ["-c", UNDISTURBED, path, ...[steps, hosts, chips].map(String)]);
  const [step, distance] = String(verdict).split(" ").map(Number);
  return { step, distance };
}

/** A job that is frozen cannot finish too early on any machine, and leaves the cores to other tests. */
export function signalTraining(project: Project, signal: "SIGSTOP" | "SIGCONT"): number[] {
  const running = processesOf(project).filter(({ command }) => /^\S*python\S* train.py/.test(command));
  return running.map(({ pid }) => (process.kill(Number(pid), signal), Number(pid)));
}

const EXAMPLE = join(REPO, "docs/examples/training");
const [STEPS, EVERY] = [400, 20];

/** A short run of the example, which a test interrupts. */
export class Training {
  private saved = 0;

  private constructor(
    private readonly project: Project,
    private readonly slice: { hosts: number; chips: number; kind: string },
  ) {}

  /** Writes the example into the project, with an edit of its program. */
  static async begin(project: Project, slice: Training["slice"], edit: (source: string) => string): Promise<Training> {
    cpSync(join(EXAMPLE, "src"), join(project.dir, "src"), { recursive: true });
    const source = edit(readFileSync(join(EXAMPLE, "index.ts"), "utf8"));
    const jsc = { target: "es2022", parser: { syntax: "typescript" } } as const;
    project.file("index.js", transformSync(source, { module: { type: "commonjs" }, jsc }).code);
    const config = [`steps=${STEPS}`, `stepsPerCheckpoint=${EVERY}`].flatMap((setting) => ["--plaintext", setting]);
    succeeded(await project.pulumi("config", "set-all", ...config));
    return new Training(project, slice);
  }

  /** Waits until a new slice has resumed the run and saved two checkpoints, and freezes the job there. */
  async goOnALittle(): Promise<void> {
    const checkpoints = () => [...this.log().matchAll(/^step (\d+) loss .*\n/gm)].map(([, step]) => Number(step));
    await until(() => checkpoints().length >= 2, 900);
    signalTraining(this.project, "SIGSTOP");
    const [, resumed, devices] = /starting at step (\d+) on (.*)/.exec(this.log())!;
    expect([Number(resumed) >= this.saved, devices]).toEqual([true, `${this.slice.chips} x ${this.slice.kind}`]);
    this.saved = checkpoints().at(-1)!;
  }

  /** The letter of each zone that has billed, in order. A slice may have several lines in a row, with no break between them. */
  zones(): string {
    const { bill } = this.project.cloud;
    const firsts = bill.filter(({ from }, at) => !(from - (bill[at - 1]?.to ?? -Infinity) < 50));
    return firsts.map(({ resource }) => /us-east5-(.)/.exec(resource)![1]).join(" ");
  }

  /** Gives the name of the checkpoints' bucket. */
  async expectRightResult(): Promise<string> {
    const buckets = join(this.project.cloud.dir, "buckets");
    const bucket = readdirSync(buckets).find((name) => name.startsWith("checkpoints"))!;
    const { step, distance } = await judgeCheckpoint(
      join(buckets, bucket, "latest.npz"),
      STEPS,
      this.slice.hosts,
      this.slice.chips,
    );
    expect(step).toBe(STEPS);
    // Another order of the sums moves a weight by 2e-7, and one lost step by 8e-5.
    expect(distance).toBeLessThan(1e-5);
    return bucket;
  }

  private log(): string {
    const { project } = this;
    if (project.cloud.bill.every(({ to }) => to)) return "";
    const path = join(
      project.nodes[0] ? project.hostRoot() : rootOf(project),
      "home/tpu/.pulumi-tpu/services/train/log",
    );
    return existsSync(path) ? readFileSync(path, "utf8") : "";
  }
}
