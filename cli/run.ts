import { once } from "node:events";
import { fstatSync } from "node:fs";
import type { Command } from "commander";
import { Failure } from "../catalog/faults/failure";
import { Problems } from "../catalog/problems";
import { nameWorkers, readWorkers } from "../catalog/workers";
import { contentsOf } from "../remote/copy";
import { loadSsh, LoginError } from "../remote/dial";
import { warningAbout } from "../remote/health-words";
import { isCutOff, NO_TIME_LIMIT, runAgent } from "../remote/run-agent";
import { StepFailure } from "../remote/step-failure";
import { servicesIn } from "../state/service-record";
import type { HealthReport } from "../remote/steps";
import { softGroupIn } from "../state/targets";
import { harmless, printLines } from "./host-text";
import { EXIT, paint } from "./output";
import { explainLoss, SLICE_OPTION, sliceFor, STACK_OPTION, type SliceOptions } from "./reach";
import { INTERRUPTED, RunInput } from "./run-input";
import { planSync } from "./run-sync";
import { openStack } from "./stack-google";

interface Options extends SliceOptions {
  readonly group?: string;
  readonly softSlices?: string;
  readonly workers?: string;
  readonly runtime?: string;
  readonly directory?: string;
  readonly sync?: string;
  readonly input: boolean;
  readonly timeout?: string;
  readonly raw?: boolean;
  readonly json?: boolean;
}

/** Some lines from one host, in base64. A host also asks for input so, as the stream "input". */
type Piece = [worker: number, stream: "stdout" | "stderr", bytes: string];

export function runCommand(program: Command): void {
  program
    .command("run")
    .summary("run a command on the hosts of a slice")
    .description(
      "Runs a command on every host at once, inside the runtime. No shell reads its arguments. " +
        "On one host it gets this command's input. Ctrl-C ends it on every host.",
    )
    .usage("[options] -- COMMAND")
    .argument("<command...>", "the command and its arguments")
    .option(...STACK_OPTION)
    .option(...SLICE_OPTION)
    .option("--group <number>", "only this group of a SoftSlices, as a slice of its own")
    .option("--soft-slices <name>", "the SoftSlices that --group means, if the slice has several")
    .option("--workers <list>", "only these hosts, such as 0,2-5")
    .option("--runtime <name>", "a TpuRuntime to run in (default: that of a login)")
    .option("--sync <folder>", "first copy what has changed in this folder to a scratch place, and run there")
    .option("--directory <path>", "the working directory (default: the home folder, or the copy)")
    .option("--no-input", "on one host, leave the input unread, as in a shell's loop")
    .option("--timeout <seconds>", "end the command after this long (default: never)")
    .option("--raw", "pass one host's output on byte for byte (default: if it goes to a file)")
    .option("--json", "print each host's exit code and output at the end, as JSON")
    .passThroughOptions()
    .action(run);
}

async function run(command: string[], options: Options): Promise<void> {
  // Pulumi takes longer to read the stack than this process does to get ready.
  const getReady = async () => (loadSsh(), options.sync === undefined ? undefined : planSync(options.sync));
  const [resources, sync] = await Promise.all([openStack(options.stack), getReady()]);
  const slice = await sliceFor(resources, options);
  const problems = new Problems();
  const group = options.group === undefined ? undefined : problems.count("--group", options.group, 0);
  if (options.softSlices && !options.group) problems.add("--soft-slices needs --group.");
  const login = group === undefined ? slice.login : softGroupIn(resources, slice, group, options.softSlices);
  const workers = readWorkers(problems, "--workers", options.workers, login.hosts.length);
  const isOneHost = (workers ?? login.hosts).length === 1;
  if (options.raw && !isOneHost) problems.add("--raw takes the output of one host; add --workers 0.");
  if (options.raw && options.json) problems.add("--raw and --json do not go together; give one.");
  const timeoutSeconds = problems.settle(problems.count("--timeout", options.timeout ?? NO_TIME_LIMIT, 1));
  const hasInput = isOneHost && options.input;
  const prompts = hasInput && !options.json && process.stdin.isTTY && process.stdout.isTTY;
  const { runtime, directory = sync?.destination } = options;
  const args = { command, workers, runtime, directory, sync: sync && { ...sync, workers }, input: hasInput, prompts };

  const pieces: Piece[] = [];
  // Whoever reads us, such as `head`, may have seen enough.
  process.stdout.on("error", () => process.exit(EXIT.finding));
  const isRaw = isOneHost && !process.stdout.isTTY && (options.raw || fstatSync(process.stdout.fd).isFile());
  const show = options.json
    ? (piece: Piece) => void pieces.push(piece)
    : prompts
      ? printAsItComes
      : printerFor(login.hosts.length, isRaw);
  const input = new RunInput();
  let jobs: readonly string[] = [];
  const warn = ({ services = {}, beside = jobs }: Partial<HealthReport> & { beside?: readonly string[] }) => {
    jobs = beside;
    for (const [own, health] of Object.entries(services)) {
      const name = servicesIn(resources).find(({ placed }) => placed?.name === own)?.name;
      const warning = name && warningAbout(name, health, options.stack);
      if (warning) console.error(`${paint("yellow", "warning:", process.stderr)} ${harmless(warning)}`);
    }
  };
  const onMessage = (message: object) => {
    if (Array.isArray(message)) return message[1] === "input" ? input.sendNext() : show(message as Piece);
    if ("wanted" in message) return contentsOf(options.sync ?? "", sync?.entries ?? {}, message.wanted as string[]);
    warn(message);
    return "beside" in message ? input.begin() : undefined;
  };
  const codes = await runAgent(
    login,
    { step: "run", title: "The command", args, timeoutSeconds },
    {
      onMessage,
      onLog: (line) => void (line.startsWith("still running") || console.error(harmless(line))),
    },
  )
    .finally(() => input.end())
    .catch(explainLoss(resources, { ...options, slice: slice.name }))
    .catch((error: unknown): Record<string, number> => {
      const evidence = "The connection to worker 0 was lost, which ends the command on every host.";
      if (isCutOff(error) && !(error instanceof LoginError)) throw new Failure({ kind: "host-down", evidence });
      if (!(error instanceof StepFailure)) throw error;
      console.error(harmless(error.message));
      process.exitCode = EXIT.finding;
      return {};
    });

  const results = Object.entries(codes).map(([worker, exitCode]) => ({ worker: Number(worker), exitCode }));
  if (options.json) console.log(JSON.stringify(withOutput(results, pieces), null, 2));
  if (input.isInterrupted) {
    console.error("The command has been ended on every host.");
    return void (process.exitCode = INTERRUPTED);
  }
  const failures = new Set(Object.values(codes).filter(Boolean));
  for (const status of failures) {
    const failed = results.filter(({ exitCode }) => exitCode === status).map(({ worker }) => worker);
    console.error(paint("red", `${nameWorkers(failed)} exited with status ${status}`, process.stderr));
  }
  if (failures.size > 0 && jobs[0]) {
    const name = servicesIn(resources).find(({ placed }) => placed?.name === jobs[0])?.name ?? harmless(jobs[0]);
    console.error(
      `The job "${name}" is running, so no command can have the chips or join its coordinator. ` +
        "If that service needs neither, give it background: true.",
    );
  }
  if (failures.has(127) && /\s/.test(command[0] ?? ""))
    console.error("For a shell's syntax, write: -- bash -c 'SCRIPT'");
  if (failures.size > 0) process.exitCode = EXIT.finding;
}

/** For a debugger, whose prompt ends no line. */
function printAsItComes([, name, encoded]: Piece): void {
  process[name].write(harmless(Buffer.from(encoded, "base64").toString().replace(/\r\n?/g, "\n")));
}

function printerFor(hosts: number, isRaw: boolean): (piece: Piece) => Promise<void> {
  let hasWarned = false;
  return async ([worker, name, encoded]) => {
    const [stream, bytes] = [process[name], Buffer.from(encoded, "base64")];
    if (isRaw && name === "stdout") return void (stream.write(bytes) || (await once(stream, "drain")));
    if (name === "stdout" && bytes.includes(0) && !hasWarned) {
      hasWarned = true;
      console.error("warning: The output is not text, and is spoilt here. Use `pulumi-tpu cp`, or --workers 0 --raw.");
      if (fstatSync(stream.fd).isFile()) process.exitCode = EXIT.finding;
    }
    await printLines(stream, worker, hosts, bytes.toString());
  };
}

function withOutput(results: readonly { worker: number }[], pieces: readonly Piece[]): object[] {
  const outputs = new Map(results.map((result) => [result.worker, { ...result, stdout: "", stderr: "" }]));
  for (const [worker, stream, encoded] of pieces) {
    const output = outputs.get(worker);
    if (output) output[stream] += Buffer.from(encoded, "base64").toString();
  }
  return [...outputs.values()];
}
