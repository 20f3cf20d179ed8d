import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { Cloud, type Fault } from "./cloud/cloud";
import { actsOnce } from "./cloud/faults";
import { SERVICES } from "./cloud/services";
import { stateBucketOf, stateFolderOf } from "./cloud/state-bucket";
import { engineEnvironment } from "./engine/environment";
import { offerUv } from "./engine/uv";
import { prepareLanguage } from "./engine/languages";
import { findProjectFile } from "./engine/project-file";
import { SandboxError } from "./say";
import { prepareTools } from "./tools";
import { CACHE, tryLock } from "./tools/cache";

/** A local Google Cloud for one project, with a Pulumi backend of its own. What is deployed in it lasts between runs. */
export class Sandbox {
  private constructor(
    readonly cloud: Cloud,
    /** The whole environment for a command in the sandbox. */
    readonly env: Record<string, string>,
    private readonly unlock: () => void,
  ) {}

  /** Where the sandbox of the project in or above `cwd` is kept. */
  static dirFor(cwd: string): string {
    const project = realpathSync(dirname(findProjectFile(cwd) ?? join(cwd, "Pulumi.yaml")));
    return join(CACHE, "sandboxes", createHash("sha256").update(project).digest("hex").slice(0, 8));
  }

  /** The state is the same whether the engine finds it in a bucket, as a watcher needs, or in a folder. */
  static async open(cwd: string, { fresh = false, inBucket = true } = {}): Promise<Sandbox> {
    const cli = await prepareTools();
    await prepareLanguage(cwd, cli);
    const dir = Sandbox.dirFor(cwd);
    mkdirSync(dirname(dir), { recursive: true });
    const unlock = tryLock(`${dir}.lock`);
    if (!unlock)
      throw new SandboxError("This project's sandbox is already running. Wait for it, or work in its shell.");
    if (fresh) rmSync(dir, { recursive: true, force: true });
    mkdirSync(dir, { recursive: true, mode: 0o700 });
    const cloud = new Cloud(dir);
    await cloud.start(SERVICES);
    const backend = inBucket ? `gs://${stateBucketOf(cloud)}` : `file://${stateFolderOf(cloud).path}`;
    const env = {
      ...engineEnvironment(dir, cwd, cli, backend),
      GOOGLE_PROJECT: Cloud.PROJECT,
      GOOGLE_OAUTH_ACCESS_TOKEN: cloud.token,
      PULUMI_TPU_SANDBOX_URL: cloud.api.url,
      PULUMI_TPU_SANDBOX_TOKEN: cloud.token,
      ...cloud.env,
    };
    await offerUv(join(dir, "bin"));
    const sandbox = new Sandbox(cloud, env, unlock);
    cloud.api.on("PUT /sandbox/faults", ({ body }) => sandbox.setFaults(body));
    return sandbox;
  }

  /** Switches these faults on and all others off. */
  async setFaults(faults: readonly Fault[]): Promise<void> {
    await this.cloud.setFaults(faults);
    if (faults.some(actsOnce)) await this.cloud.setFaults(faults.filter((fault) => !actsOnce(fault)));
  }

  /** Stops everything. The files go too, unless something is still deployed and `discard` is not set. */
  async close({ discard = false } = {}): Promise<void> {
    await this.cloud.stop();
    if (discard || (this.cloud.inventory().length === 0 && !this.hasState())) {
      rmSync(this.cloud.dir, { recursive: true, force: true, maxRetries: 5 });
    }
    this.unlock();
  }

  private hasState(): boolean {
    const files = (folder: string) => {
      const dir = join(this.cloud.dir, folder);
      return existsSync(dir) ? readdirSync(dir, { recursive: true }).map((name) => join(dir, String(name))) : [];
    };
    const stacks = files("backend/.pulumi/stacks").filter((path) => path.endsWith(".json"));
    const deployed = stacks.some(
      (path) => JSON.parse(readFileSync(path, "utf8")).checkpoint?.latest?.resources?.length,
    );
    return deployed || files("projects").some((path) => /\/(selected|configured)$/.test(path));
  }
}
