// Starting a command, and waiting for what it does.
import { spawn, type ChildProcess } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";

export interface Result {
  code: number | null;
  stdout: string;
  /** Both streams. */
  text: string;
}

export function start(
  command: string[],
  cwd: string,
  env = process.env,
): { child: ChildProcess; ended: Promise<Result> } {
  const child = spawn(command[0], command.slice(1), { cwd, env, detached: true, stdio: ["ignore", "pipe", "pipe"] });
  const result: Result = { code: null, stdout: "", text: "" };
  child.stdout.setEncoding("utf8").on("data", (data) => (result.stdout += data));
  for (const stream of [child.stdout, child.stderr])
    stream.setEncoding("utf8").on("data", (data) => (result.text += data));
  const ended = new Promise<Result>((resolve, reject) => {
    child.on("error", reject).on("close", (code) => resolve({ ...result, code }));
  });
  return { child, ended };
}

/** Fails with the command's output, which says more than its exit code. Its first error leads, as logs get cut short. */
export function succeeded(result: Result): Result {
  const [error = ""] = /error: .*/.exec(result.text) ?? [];
  if (result.code !== 0) throw new Error(`The command failed: ${error}\n${result.text}`);
  return result;
}

export async function until(condition: () => unknown, seconds = 240): Promise<void> {
  for (const deadline = Date.now() + seconds * 1000; !(await condition()); await sleep(25)) {
    if (Date.now() > deadline) throw new Error(`Gave up waiting for ${condition}`);
  }
}
