import { spawn, type ChildProcess, type SpawnOptions } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { SandboxError } from "../say";
import { need, run } from "../tools/programs";

const START_SECONDS = 300;
const CONFINERS = ["setpriv", "nsenter", "bwrap"];

/** A program that writes to a log, and that the kernel ends if the sandbox dies. */
export class Daemon {
  readonly process: ChildProcess;
  /** Its exit code, as a shell would give it. */
  readonly exited: Promise<number>;
  private running = true;

  constructor(
    command: readonly string[],
    readonly log: string,
    options: SpawnOptions = {},
  ) {
    const output = openSync(log, "w");
    const setpriv = need("setpriv", "install the package util-linux");
    // In a group of its own, so that Ctrl-C lets the engine finish its steps first.
    this.process = spawn(setpriv, ["--pdeathsig", "KILL", ...command], {
      stdio: ["ignore", output, output],
      detached: true,
      env: {},
      ...options,
    });
    closeSync(output);
    this.exited = once(this.process, "exit").then(([code]) => {
      this.running = false;
      return code ?? 137;
    });
  }

  /** Waits until `ready` gives something without throwing. */
  async until<T>(ready: () => T | Promise<T>): Promise<T> {
    for (const deadline = Date.now() + START_SECONDS * 1000; this.running && Date.now() < deadline; await sleep(100)) {
      const result = await (async () => ready())().catch(() => undefined);
      if (result) return result;
    }
    throw new SandboxError(`Part of the simulated GKE did not start. ${this.log} ends with:\n${this.tail(2000)}`);
  }

  tail(characters: number): string {
    return readFileSync(this.log, "utf8").slice(-characters);
  }

  /** Sends SIGTERM to the program itself, past those that confine it. */
  terminate(): void {
    const inside = (pid: number): number => {
      if (!CONFINERS.includes(readFileSync(`/proc/${pid}/comm`, "utf8").trim())) return pid;
      const [child] = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ");
      return inside(Number(child || NaN));
    };
    try {
      if (this.running) process.kill(inside(this.process.pid ?? NaN), "SIGTERM");
    } catch {
      // It has only just started, or has just ended.
      this.process.kill("SIGKILL");
    }
  }

  async stop(): Promise<void> {
    this.process.kill("SIGKILL");
    await this.exited;
  }
}

/** A pod's files are many, and removing them in this process would hold up the simulated APIs. */
export async function removeFolder(dir: string): Promise<void> {
  await run("rm", ["-rf", dir]);
}
