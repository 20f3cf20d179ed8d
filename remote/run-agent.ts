// Running one of the agent's steps from this process. In a deploy, a remote Command does the same with the same input.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { Readable, type Writable } from "node:stream";
import { Failure } from "../catalog/faults/failure";
import { AGENT_COMMAND, agentPlaces, bundleFor } from "./bundle";
import { dial, exitOf, LoginError, openChannel } from "./dial";
import { agentInput, type Login, type StepRequest } from "./request";
import { StepFailure } from "./step-failure";
import type { StepName, Steps } from "./steps";

/** The `timeoutSeconds` of a step that has no limit. */
export const NO_TIME_LIMIT = 365 * 86_400;

/** Files travel in pieces of this size at most. */
export const PIECE_BYTES = 2 ** 20;
const MOST_PIECES = 1000;

/** This machine, as a slice of one host with these variables. */
export interface ThisMachine {
  readonly here: Readonly<Record<string, string>>;
}

/** For a step that prints, or takes input, while it runs. */
export interface Listener {
  /** Hears each line of JSON that the step prints, its report last. It may give lines to send back. */
  onMessage?(message: object): Promise<void> | Iterable<string> | AsyncIterable<string> | void;
  /** Hears each line of progress. */
  onLog?(line: string): void;
}

interface AgentProcess {
  readonly stdin: Writable;
  readonly stdout: Readable;
  readonly stderr: Readable;
  readonly exited: Promise<number | undefined>;
  stop(): void;
}

/** Gives a step's report. It throws a `StepFailure` if the agent has failed, and `isCutOff` tells the other errors. */
export function runAgent<Step extends StepName>(
  target: Login | ThisMachine,
  request: StepRequest<Step>,
  listener: Listener = {},
): Promise<Steps[Step]["report"]> {
  if ("here" in target) {
    const child = spawn("sh", ["-c", AGENT_COMMAND]);
    const { stdin, stdout, stderr } = child;
    const login = { hosts: [{ address: "localhost", env: target.here }], user: "" };
    return follow({ stdin, stdout, stderr, exited: exitOf(child), stop: () => child.kill() }, login, request, listener);
  }
  return dial(target, async (client) => {
    const channel = await openChannel(client, AGENT_COMMAND);
    const streams = { stdin: channel, stdout: channel, stderr: channel.stderr };
    return follow({ ...streams, exited: exitOf(channel), stop: () => channel.close() }, target, request, listener);
  });
}

async function follow<Report>(agent: AgentProcess, login: Login, request: StepRequest, listener: Listener) {
  const log: string[] = [];
  const logLines = createInterface(agent.stderr).on("line", (line) => {
    if (!line.startsWith("still ")) log.push(line);
    listener.onLog?.(line);
  });
  const logged = new Promise((resolve) => logLines.on("close", resolve));
  agent.stdin.on("error", () => undefined).write(agentInput(bundleFor("hosts"), login, request));

  let report: unknown;
  let failure: Failure | undefined;
  for await (const line of createInterface(agent.stdout)) {
    failure ??= StepFailure.in(line);
    const message = !failure && parse(line);
    if (!message) continue;
    report = message;
    const answer = await listener.onMessage?.(message);
    if (!answer) continue;
    // A step that fails stops reading, so nothing waits for the lines to be taken.
    const source = Readable.from(answer, { highWaterMark: 1 });
    source.on("error", (error) => ((failure ??= Failure.from(error)), agent.stop())).pipe(agent.stdin, { end: false });
  }
  await logged;
  const code = await agent.exited;
  if (failure) throw failure;
  if (code === 0) return report as Report;
  if (code) throw StepFailure.unreported(request.title, "unknown", `the agent exited with status ${code}`, log);
  throw new Failure({ kind: "host-down", evidence: `${request.title} failed: the connection to worker 0 was lost.` });
}

/** Whether worker 0 could not be reached or was lost. If it reports that another host is down, it was reached. */
export function isCutOff(error: unknown): boolean {
  return error instanceof LoginError || (!(error instanceof StepFailure) && Failure.from(error).kind === "host-down");
}

/** Lines for a step that takes pieces: one for each batch, and an empty batch last. Worker 0 holds one at a time. */
export function* inBatches<T>(pieces: Iterable<T>, sizeOf: (piece: T) => number): Generator<string> {
  let [batch, size] = [[] as T[], 0];
  for (const piece of pieces) {
    size += sizeOf(piece);
    if (batch.push(piece) < MOST_PIECES && size < PIECE_BYTES) continue;
    yield `${JSON.stringify(batch)}\n`;
    [batch, size] = [[], 0];
  }
  yield batch.length > 0 ? `${JSON.stringify(batch)}\n[]\n` : "[]\n";
}

/** A user's .bashrc may print too. */
function parse(line: string): object | undefined {
  try {
    return /^[[{]/.test(line) ? (JSON.parse(line) as object) : undefined;
  } catch {
    return undefined;
  }
}

/** Puts the agent on worker 0 for a remote Command, whose own input is kept in state and so only names it. */
export async function deliverAgent(login: Login, title: string): Promise<void> {
  const request = { step: "deliver", title, args: { places: agentPlaces() }, timeoutSeconds: 60 } as const;
  await runAgent({ ...login, hosts: login.hosts.slice(0, 1) }, request);
}
