// The way below the engine. The driver runs a program on the real SDK and calls its providers as the engine would, all
// in one process. docs/testing.md says what it leaves to the engine.
import { fork, type ChildProcess } from "node:child_process";
import { appendFileSync, existsSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import type { Result } from "../commands";
import type { Running } from "../deploys";
import type { Project } from "../project";

const flag = { type: "boolean" } as const;
/** Any other flag is an error, and needs the engine. */
const FLAGS = {
  yes: flag,
  json: flag,
  refresh: flag,
  "skip-preview": flag,
  "expect-no-changes": flag,
  stack: { type: "string", default: "sandbox" },
  replace: { type: "string", multiple: true, default: [] as string[] },
} as const;

interface Outcome {
  readonly changes: [urn: string, operation: string][];
  readonly hasSucceeded: boolean;
}

const idle: ChildProcess[] = [];

export function stopDrivers(): void {
  for (const child of idle.splice(0)) child.kill();
}

function runIn(child: ChildProcess, request: object, say: (line: string) => void): Promise<Outcome> {
  return new Promise((resolve) => {
    const end = (outcome: Outcome, canGoOn: boolean) => {
      child.removeAllListeners("message").removeAllListeners("exit");
      if (canGoOn) idle.push(child);
      resolve(outcome);
    };
    child.on("message", ({ line, result, isBusy }: any) => (result ? end(result, !isBusy) : say(line)));
    child.on("exit", () => end({ changes: [], hasSucceeded: false }, false)).send(request);
  });
}

export function drive({ dir, sandbox, cloud }: Project, args: string[]): Running {
  const { values: flags, positionals } = parseArgs({ args, options: FLAGS, allowPositionals: true });
  const [command, { stack, refresh, replace }, { env }] = [positionals[0], flags, sandbox];
  if (existsSync(join(dir, `Pulumi.${stack}.yaml`)))
    throw new Error("A stack file needs the engine. Use project.engine.");
  const stateFile = join(cloud.dir, "backend/.pulumi/stacks/test", `${stack}.json`);
  const action = command === "preview" ? "up" : command;
  const request = { action, cwd: dir, env, project: "test", stack, stateFile, refresh, replace };
  const lines: string[] = [];
  let child: ChildProcess;

  function run(isPreview: boolean): Promise<Outcome> {
    // The test runner counts runs from this file, in which the sandbox's `pulumi` notes those of the engine.
    if (env.SANDBOX_RUN_LOG) appendFileSync(env.SANDBOX_RUN_LOG, "below\n");
    child =
      idle.pop() ?? fork(join(__dirname, "main.js"), { env, execArgv: [], stdio: ["ignore", "ignore", 2, "ipc"] });
    return runIn(child, { ...request, isPreview }, (line) => lines.push(line));
  }

  async function runAll(): Promise<Result> {
    let outcome = flags["skip-preview"] ? undefined : await run(true);
    if (!outcome || (outcome.hasSucceeded && command !== "preview")) outcome = await run(false);
    const steps = outcome.changes.map(([urn, op]) => ({ urn, op }));
    const listed = steps.map(({ urn, op }) => `${urn.replace(/.*?::.*?::(.*\$)?/, "").replace("::", " ")} ${op}`);
    const text = flags.json ? JSON.stringify({ steps, diagnostics: lines }) : [...lines, ...listed].join("\n");
    const isUnexpected = flags["expect-no-changes"] && steps.length > 0;
    return { code: outcome.hasSucceeded && !isUnexpected ? 0 : 1, stdout: text, text };
  }

  const ended = runAll();
  return { ended, printed: () => lines.join("\n"), kill: async () => void (child.kill("SIGKILL"), await ended) };
}
