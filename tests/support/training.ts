// The training example, which `init` also writes.
import { execFileSync } from "node:child_process";
import { libtpuPython } from "../../dist/sandbox/tools/libtpu";
import { processesOf } from "./jobs";
import type { Project } from "./project";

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
