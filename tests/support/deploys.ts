import { succeeded, type Result } from "./commands";
import type { Project } from "./project";

export interface Running {
  readonly ended: Promise<Result>;
  /** What it has printed so far. */
  printed(): string;
  /** Ends it and all its providers at once, as a power cut would. */
  kill(): Promise<void>;
}

/** Pulumi's commands that run a deployment. As for a user, `up` previews first unless it gets `--skip-preview`. */
export abstract class Deploys {
  /** Starts a command, given as the words after `pulumi`. */
  abstract begin(...args: string[]): Running;

  private async succeeds(...args: string[]): Promise<Result> {
    return succeeded(await this.begin(...args).ended);
  }

  private async fails(...args: string[]): Promise<string> {
    const { code, text } = await this.begin(...args).ended;
    if (code === 0) throw new Error(`\`pulumi ${args[0]}\` should have failed:\n${text}`);
    return text;
  }

  up(...args: string[]): Promise<Result> {
    return this.succeeds("up", "--yes", ...args);
  }

  /** Expects `up` to fail, and gives what it printed. */
  upFails(...args: string[]): Promise<string> {
    return this.fails("up", "--yes", ...args);
  }

  preview(...args: string[]): Promise<Result> {
    return this.succeeds("preview", ...args);
  }

  /** Expects the preview to fail, and gives what it printed. */
  previewFails(...args: string[]): Promise<string> {
    return this.fails("preview", ...args);
  }

  refresh(...args: string[]): Promise<Result> {
    return this.succeeds("refresh", "--yes", "--skip-preview", ...args);
  }

  /** The preview of a destroy calls no provider, so it is skipped. */
  destroy(...args: string[]): Promise<Result> {
    return this.succeeds("destroy", "--yes", "--skip-preview", ...args);
  }

  /** What a preview would do: the operation by resource name, leaving out those that stay the same. */
  async plan(): Promise<{ steps: Record<string, string>; text: string }> {
    const { stdout } = await this.preview("--json");
    const steps = JSON.parse(stdout).steps.filter((step: any) => !/^(same|.+-replace.+)$/.test(step.op));
    return {
      steps: Object.fromEntries(steps.map((step: any) => [step.urn.split("::").at(-1), step.op])),
      text: stdout,
    };
  }
}

/** The real CLI. Its `interrupt` is one Ctrl-C. */
export class Engine extends Deploys {
  constructor(private readonly project: Project) {
    super();
  }

  begin(...args: string[]): Running & { interrupt(): void } {
    const { child, ended } = this.project.start("pulumi", ...args, "--non-interactive", "--color=never");
    let printed = "";
    child.stdout?.on("data", (text) => (printed += text));
    const kill = async () => {
      process.kill(-child.pid!, "SIGKILL");
      await ended;
      this.project.mendBackend();
      // A killed engine leaves its lock.
      await this.project.pulumi("cancel", "--yes");
    };
    return { ended, printed: () => printed, kill, interrupt: () => void process.kill(-child.pid!, "SIGINT") };
  }
}
