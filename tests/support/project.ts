import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { readFault } from "../../dist/sandbox/cloud/faults";
import { hostIds } from "../../dist/sandbox/cloud/tpu/life";
import { fleetOf } from "../../dist/sandbox/hosts/fleet";
import { Sandbox } from "../../dist/sandbox/sandbox";
import { cached } from "../../dist/sandbox/tools/cache";
import { start, succeeded, until, type Result } from "./commands";
import { Deploys, Engine } from "./deploys";
import { drive } from "./driver";
import { install, REPO } from "./releases";
import { vaultSettings } from "./vault";
import { compileJax, localUv } from "./warm-hosts";

export { REPO, start, succeeded, until, type Result };
export const CLI = join(REPO, "dist/cli/main.js");

/** A user's project in a temporary folder, with this package installed. */
export function projectFolder(): string {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), "pulumi-tpu-test-")));
  mkdirSync(join(dir, "node_modules"));
  symlinkSync(REPO, join(dir, "node_modules/pulumi-tpu"));
  symlinkSync(join(REPO, "node_modules/@pulumi"), join(dir, "node_modules/@pulumi"));
  writeFileSync(join(dir, "package.json"), "{}");
  writeFileSync(join(dir, "Pulumi.yaml"), "name: test\nruntime: { name: nodejs, options: { typescript: false } }\n");
  return dir;
}

/** The variables that have Node start with tests/support/quick-start.js. */
export async function quickStart(): Promise<NodeJS.ProcessEnv> {
  const folder = await cached(`compiled-${process.version}`, "making a cache for compiled code", async () => undefined);
  return {
    NODE_OPTIONS: `--require "${join(__dirname, "quick-start.js")}"`,
    // Node keeps compiled code here from version 22 on. Node 20 ignores the variable.
    NODE_COMPILE_CACHE: folder,
    // These processes reach nothing beyond loopback, and each would read the certificates.
    NODE_EXTRA_CA_CERTS: undefined,
  };
}

/** Spares the engine and the hosts work that no test is about. TEST_PLAIN=1 leaves it as users have it. */
async function speedUp(sandbox: Sandbox): Promise<void> {
  Object.assign(sandbox.env, await quickStart(), await vaultSettings(), { GOGC: "400" });
  // A Python program would compile the Pulumi SDK at every run.
  delete sandbox.env.PYTHONDONTWRITEBYTECODE;
  await compileJax();
  // Hosts and pods get these from the process that runs the sandbox.
  if (!process.env.PIP_NO_INDEX) Object.assign(process.env, await localUv());
}

/**
 * A JavaScript program and a sandbox of its own. Its `up`, `preview` and the rest run below the engine, and those of
 * `engine` through the real CLI. Both keep one state, so a test may go from one to the other.
 */
export class Project extends Deploys {
  readonly engine = new Engine(this);

  private constructor(
    readonly dir: string,
    public sandbox: Sandbox,
  ) {
    super();
  }

  /** With TEST_ENGINE=always nothing runs below the engine, which shows whether a test passes on both. */
  begin(...args: string[]) {
    return process.env.TEST_ENGINE === "always" ? this.engine.begin(...args) : drive(this, args);
  }

  /** With TEST_RELEASE set to a commit, programs run on that release, which shows that a test catches its fault. */
  static async open(program = "", release = process.env.TEST_RELEASE, { inBucket = false } = {}): Promise<Project> {
    const dir = projectFolder();
    await install(dir, release);
    const sandbox = await Sandbox.open(dir, { inBucket });
    if (!process.env.TEST_PLAIN) await speedUp(sandbox);
    return new Project(dir, sandbox).program(program);
  }

  /** Ends the sandbox's run and starts another, as a user's next command would. */
  async reopen(): Promise<void> {
    const inBucket = this.sandbox.env.PULUMI_BACKEND_URL.startsWith("gs:");
    await this.sandbox.close();
    this.sandbox = await Sandbox.open(this.dir, { inBucket });
    if (!process.env.TEST_PLAIN) await speedUp(this.sandbox);
  }

  async close(): Promise<void> {
    await this.sandbox.close({ discard: true });
    rmSync(this.dir, { recursive: true, force: true });
  }

  /** Replaces the program. `tpu` and `pulumi` are in scope. */
  program(body: string): this {
    return this.file(
      "index.js",
      `const pulumi = require("@pulumi/pulumi");\nconst tpu = require("pulumi-tpu");\n${body}\n`,
    );
  }

  file(name: string, contents: string | Buffer): this {
    mkdirSync(dirname(join(this.dir, name)), { recursive: true });
    writeFileSync(join(this.dir, name), contents);
    return this;
  }

  get cloud() {
    return this.sandbox.cloud;
  }

  get fleet() {
    return fleetOf(this.cloud);
  }

  /** The TPU nodes that exist, as the API has them. */
  get nodes(): any[] {
    return Object.values(this.cloud.table("nodes"));
  }

  /** The folder that is a host's root. */
  hostRoot(worker = 0, node = this.nodes[0]): string {
    return this.fleet.rootOf(hostIds(node)[worker]);
  }

  /** Switches these faults on, as `--fault` spells them, and all others off. */
  faults(...faults: string[]): Promise<void> {
    return this.sandbox.setFaults(faults.map(readFault));
  }

  start(...command: string[]) {
    return start(command, this.dir, this.sandbox.env);
  }

  /** Runs `pulumi`, whether it succeeds or not. */
  pulumi(...args: string[]): Promise<Result> {
    return this.start("pulumi", ...args, "--non-interactive", "--color=never").ended;
  }

  /** Runs `pulumi-tpu`, whether it succeeds or not. */
  cli(...args: string[]): Promise<Result> {
    return this.start(process.execPath, "node_modules/pulumi-tpu/dist/cli/main.js", ...args).ended;
  }

  /** The URN of the one resource with this name. */
  urn(name: string, stack?: string): string {
    return this.resources(stack).findLast(({ urn }) => urn.endsWith(`::${name}`)).urn;
  }

  /** The state file, as it is stored. Only the engine encrypts its secrets. */
  stateText(stack = "sandbox"): string {
    const stacks = join(this.cloud.dir, "backend/.pulumi/stacks");
    return readFileSync(join(stacks, readdirSync(stacks)[0], `${stack}.json`), "utf8");
  }

  /** An engine that is killed as it saves can leave an empty file of attributes, past which Pulumi reads nothing. */
  mendBackend(): void {
    const backend = join(this.cloud.dir, "backend");
    const files = existsSync(backend) ? readdirSync(backend, { recursive: true, encoding: "utf8" }) : [];
    for (const path of files.filter((file) => file.endsWith(".attrs")).map((file) => join(backend, file)))
      if (statSync(path, { throwIfNoEntry: false })?.size === 0) rmSync(path, { force: true });
  }

  resources(stack?: string): any[] {
    return JSON.parse(this.stateText(stack)).checkpoint.latest.resources ?? [];
  }

  /** The stack's outputs. Secret ones stay encrypted. */
  outputs(stack?: string): any {
    return this.resources(stack).find(({ type }) => type === "pulumi:pulumi:Stack").outputs;
  }

  /** Runs a command on a host as `ssh host command` does, with a key that `gcloud` might have added. */
  async ssh(command: string, worker = 0, node = this.nodes[0]): Promise<Result> {
    const key = join(this.dir, "own-key");
    if (!readdirSync(this.dir).includes("own-key"))
      await this.start("ssh-keygen", "-t", "ed25519", "-N", "", "-f", key).ended;
    const [user] = node.metadata["ssh-keys"].split(":");
    const line = `${user}:${readFileSync(`${key}.pub`, "utf8").trim()}`;
    if (!node.metadata["ssh-keys"].includes(line)) node.metadata["ssh-keys"] += `\n${line}`;
    const options = [
      "-F",
      "none",
      "-o",
      "StrictHostKeyChecking=no",
      "-o",
      "UserKnownHostsFile=/dev/null",
      "-o",
      "LogLevel=ERROR",
    ];
    const target = `${user}@${node.networkEndpoints[worker].accessConfig.externalIp}`;
    return this.start(
      "ssh",
      ...options,
      "-o",
      "BatchMode=yes",
      "-i",
      key,
      "-p",
      String(this.fleet.port),
      target,
      command,
    ).ended;
  }
}
