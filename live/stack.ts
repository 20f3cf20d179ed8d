// The run's own Pulumi project, backend and stack, in a temporary folder.
import { spawn, type ChildProcess } from "node:child_process";
import { randomBytes } from "node:crypto";
import { appendFileSync, mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { Failure } from "../catalog/faults/failure";
import { isOwnDeploy } from "../cli/watch/decide";
import type { DeviceReport } from "../remote/report";
import type { Update } from "../state/stack";
import type { Plan } from "./plan";
import type { Edits } from "./program";

/** Variables that lead to the user's own state, or that add flags to every command. */
const USERS_OWN = /^PULUMI_(ACCESS_TOKEN|CONFIG|OPTION_)/;
/** The engine takes a first SIGINT as a wish to finish what it has begun, and a second as an order to abort. */
const STOP_SIGNALS = ["SIGINT", "SIGINT", "SIGKILL"] as const;
const STOP_SECONDS = 5;
const SHOWN_LINES = 40;

/** What a preview would do to one resource. */
export interface Change {
  readonly op: string;
  readonly urn: string;
  readonly diffReasons?: readonly string[];
}

export class Stack {
  /** All that Pulumi has printed. */
  readonly log: string;
  hasDeployed = false;
  /** Whether a deploy has begun since the last destroy that ended well. */
  mayHoldResources = false;
  private readonly folder = realpathSync(mkdtempSync(join(tmpdir(), "pulumi-tpu-live-")));
  private readonly project = join(this.folder, "project");
  private readonly env: NodeJS.ProcessEnv;
  private running?: { readonly child: ChildProcess; readonly ended: Promise<unknown> };

  constructor(private readonly plan: Plan) {
    this.log = join(this.folder, "pulumi.log");
    const [backend, modules] = [join(this.project, "backend"), join(this.project, "node_modules")];
    for (const folder of [backend, modules]) mkdirSync(folder, { recursive: true });
    const root = dirname(require.resolve("pulumi-tpu/package.json"));
    symlinkSync(root, join(modules, "pulumi-tpu"));
    symlinkSync(join(root, "node_modules/@pulumi"), join(modules, "@pulumi"));
    const runtime = { name: "nodejs", options: { typescript: false } };
    writeFileSync(join(this.project, "Pulumi.yaml"), JSON.stringify({ name: "pulumi-tpu-live", runtime }));
    writeFileSync(join(this.project, "package.json"), "{}");
    writeFileSync(join(this.project, ".gitignore"), "backend/\n");
    this.env = {
      ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !USERS_OWN.test(name))),
      PULUMI_BACKEND_URL: plan.watcher ? `gs://${plan.watcher}/${plan.name}` : pathToFileURL(backend).href,
      // The engine would otherwise note this backend among the user's logins.
      PULUMI_CREDENTIALS_PATH: backend,
      PULUMI_CONFIG_PASSPHRASE: randomBytes(24).toString("hex"),
      PULUMI_STACK: plan.name,
      PULUMI_SKIP_UPDATE_CHECK: "true",
      GOOGLE_PROJECT: plan.project,
    };
  }

  async create(signal: AbortSignal): Promise<string> {
    // Selecting it would leave a file in the user's Pulumi home.
    await this.pulumi(signal, "stack", "init", this.plan.name, "--no-select");
    return (await this.pulumi(signal, "version")).trim();
  }

  write(edits: Edits): void {
    // A watcher has this package at the same relative path, and not at this machine's own.
    const path = "./node_modules/pulumi-tpu/dist/live/program";
    const [program, ...args] = [path, this.plan, edits].map((value) => JSON.stringify(value));
    writeFileSync(join(this.project, "index.js"), `module.exports = require(${program}).declare(${args.join()});\n`);
  }

  async up(signal: AbortSignal): Promise<DeviceReport> {
    signal.throwIfAborted();
    this.hasDeployed = this.mayHoldResources = true;
    await this.pulumi(signal, "up", "--yes", "--skip-preview");
    return JSON.parse(await this.pulumi(signal, "stack", "output", "devices", "--json", "--show-secrets"));
  }

  async preview(signal: AbortSignal): Promise<Change[]> {
    const { steps = [] }: { steps?: Change[] } = JSON.parse(await this.pulumi(signal, "preview", "--json"));
    return steps.filter(({ op }) => !["same", "read"].includes(op));
  }

  /** Whether the last deploy was a watcher's, and has succeeded. */
  async isBroughtBack(signal: AbortSignal): Promise<boolean> {
    const [last]: Update[] = JSON.parse(await this.pulumi(signal, "stack", "history", "--json", "--page-size", "1"));
    return last?.result === "succeeded" && isOwnDeploy(last);
  }

  async refresh(signal: AbortSignal): Promise<void> {
    await this.pulumi(signal, "refresh", "--yes", "--skip-preview");
  }

  async destroy(signal: AbortSignal): Promise<void> {
    await this.pulumi(signal, "destroy", "--yes", "--skip-preview");
    this.mayHoldResources = false;
  }

  /** Ends the command that is running, if one is, and lifts the lock that it may leave. */
  async stop(): Promise<void> {
    const { running } = this;
    if (!running?.child.pid) return;
    for (const signal of STOP_SIGNALS) {
      if (this.running !== running) break;
      try {
        process.kill(-running.child.pid, signal);
      } catch {
        // It has just ended by itself.
      }
      await Promise.race([running.ended, sleep(STOP_SECONDS * 1000)]);
    }
    if (this.mayHoldResources) await this.pulumi(AbortSignal.timeout(60_000), "cancel", "--yes").catch(() => undefined);
  }

  /** The state is of no use after the run, as its passphrase is never saved. */
  remove({ keepLog }: { keepLog: boolean }): void {
    rmSync(keepLog ? this.project : this.folder, { recursive: true, force: true, maxRetries: 3 });
  }

  /** Gives the command's stdout. `signal` only keeps it from starting: `stop` ends it. */
  private async pulumi(signal: AbortSignal, ...args: string[]): Promise<string> {
    signal.throwIfAborted();
    appendFileSync(this.log, `\n$ pulumi ${args.join(" ")}\n`);
    // In a group of its own, a second Ctrl-C at the terminal cannot abort the destroy.
    const child = spawn("pulumi", [...args, "--non-interactive", "--color=never"], {
      cwd: this.project,
      env: this.env,
      detached: true,
      stdio: ["ignore", "pipe", "pipe"],
    });
    let [stdout, both] = ["", ""];
    child.stdout.setEncoding("utf8").on("data", (text: string) => (stdout += text));
    for (const stream of [child.stdout, child.stderr.setEncoding("utf8")]) {
      stream.on("data", (text: string) => {
        both += text;
        appendFileSync(this.log, text);
      });
    }
    const ended = new Promise<number | null>((resolve) => {
      child.on("error", (error) => (both += error.message)).on("close", resolve);
    });
    this.running = { child, ended };
    const code = await ended;
    if (this.running?.child === child) this.running = undefined;
    if (code === 0) return stdout;
    throw new Failure({ kind: "unknown", evidence: `\`pulumi ${args[0]}\` failed:\n${diagnosticsIn(stdout, both)}` });
  }
}

/** The part of a command's output that says what went wrong. */
function diagnosticsIn(stdout: string, both: string): string {
  let text = /^Diagnostics:\n([^]*?)(^Outputs:|^Resources:|$(?![^]))/m.exec(both)?.[1] ?? both;
  try {
    // A preview's JSON also has every resource's inputs.
    const { diagnostics = [] }: { diagnostics?: { message: string }[] } = JSON.parse(stdout);
    text = diagnostics.map(({ message }) => message).join("\n");
  } catch {
    // It printed plain text.
  }
  const lines = text.split("\n").filter((line) => line.trim());
  return lines.slice(-SHOWN_LINES).join("\n");
}
