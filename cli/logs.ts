import type { Command } from "commander";
import { Failure } from "../catalog/faults/failure";
import { Problems } from "../catalog/problems";
import { nameWorkers, readWorkers } from "../catalog/workers";
import { openKeptLog } from "../google/kept-logs";
import { NO_TIME_LIMIT, runAgent } from "../remote/run-agent";
import { servicesIn, type PlacedService, type StackService } from "../state/service-record";
import { watcherIn } from "../state/watcher-record";
import { harmless, logPrinter } from "./host-text";
import { showJobLog } from "./job-logs";
import { EXIT } from "./output";
import { explainLoss, serviceFor, SLICE_OPTION, STACK_OPTION, whyUnplaced, type SliceOptions } from "./reach";
import { isHostless } from "./slice-trouble";
import { chooseJob } from "./stack-clusters";
import { openStack, StackGoogle } from "./stack-google";
import { showWatcherLog } from "./watcher-log";

interface Options extends SliceOptions {
  readonly follow?: boolean;
  readonly workers?: string;
  readonly tail?: string;
  readonly json?: boolean;
}

const USUAL_TAIL = 50;

export function logsCommand(program: Command): void {
  program
    .command("logs")
    .summary("show a service's or a job's log, from one host or all")
    .description(
      "Shows the end of the log, each line behind its host's number, and reads the copy in its logDirectory when the hosts are gone.",
    )
    .argument("[service]", "the SliceService or TpuJob, if the stack has several, or the TpuWatcher")
    .option("-f, --follow", "go on showing new lines, until Ctrl-C")
    .option("--workers <list>", "only these hosts, such as 0 or 0,2-5")
    .option("--tail <lines>", `how many lines of each host, or "all" (default: ${USUAL_TAIL})`)
    .option(...STACK_OPTION)
    .option(...SLICE_OPTION)
    .option("--json", "print JSON; with --follow, an object for each line")
    .action(async (name: string | undefined, options: Options) => {
      const resources = await openStack(options.stack);
      const watcher = watcherIn(resources);
      // A service of the same name comes first. The watcher also goes by the name of its VM.
      const isService = servicesIn(resources).some((service) => service.name === name);
      if (watcher && !isService && [watcher.name, watcher.orders.name].includes(name ?? "")) {
        const problems = new Problems();
        const tail = problems.settle(readTail(problems, options));
        return showWatcherLog(new StackGoogle(resources, options.stack), watcher, { ...options, tail });
      }
      const job = chooseJob(resources, name);
      if (job) return showJobLog(resources, job, { ...options, tail: options.tail ?? String(USUAL_TAIL) });
      const { service, where } = serviceFor(resources, name, options);
      const { placed, keptLog } = service;
      const kept = keptLog && `A copy of the log is kept in ${keptLog}`;
      try {
        if (!placed) throw await whyUnplaced(resources, service, where);
        if (kept && options.follow) console.error(kept);
        await show(service, placed, options).catch(explainLoss(resources, where));
        if (kept && !options.json) console.error(kept);
      } catch (error) {
        if (isHostless(error) && keptLog?.startsWith("gs://")) {
          console.error(harmless(`${error.parts.evidence} This is the copy in ${keptLog}`));
          return showKept(new StackGoogle(resources, options.stack), service, keptLog, options);
        }
        const remains = kept || (placed && "To keep a log that outlives the hosts, give the service a logDirectory.");
        // A new slice would not have the log.
        throw error instanceof Failure ? error.with({ remains, ...(isHostless(error) && { fix: undefined }) }) : error;
      }
    });
}

function plan({ name, login, workers: running }: PlacedService, options: Options) {
  const problems = new Problems();
  const chosen = readWorkers(problems, "--workers", options.workers, login.hosts.length);
  if (running && chosen?.some((worker) => !running.includes(worker)))
    problems.add(
      `--workers "${options.workers}" has a host that the service is not on; it is on ${nameWorkers(running)}.`,
    );
  const tail = readTail(problems, options);
  return problems.settle({ name, workers: chosen ?? running, tail, follow: options.follow === true });
}

function readTail(problems: Problems, { tail }: Options): number {
  return tail === "all" ? Number.MAX_SAFE_INTEGER : (problems.count("--tail", tail ?? USUAL_TAIL, 0) ?? 0);
}

async function showKept(google: StackGoogle, { name, urn }: StackService, keptLog: string, options: Options) {
  const log = await google.ask(urn, "", (client) => openKeptLog(client, keptLog));
  if (log.workers.length === 0) throw new Failure({ kind: "gone", evidence: `There is no log in ${keptLog}` });
  const [problems, hosts] = [new Problems(), Math.max(...log.workers) + 1];
  const workers = readWorkers(problems, "--workers", options.workers, hosts) ?? log.workers;
  const tail = problems.settle(readTail(problems, options));
  const { lines, emit } = logPrinter(hosts, options);
  for (const worker of workers) for (const text of await log.tail(worker, tail)) await emit(worker, text);
  if (options.json && !options.follow)
    console.log(JSON.stringify({ service: name, keptLog, unreached: [], lines }, null, 2));
}

async function show({ name, keptLog }: StackService, placed: PlacedService, options: Options): Promise<void> {
  const args = plan(placed, options);
  const { lines, emit } = logPrinter(placed.login.hosts.length, options);
  const onMessage = (message: object) => (Array.isArray(message) ? emit(...(message as [number, string])) : undefined);
  const onLog = (line: string) => void (line.startsWith("warning: ") && console.error(harmless(line)));
  const request = { step: "logs", title: "Reading the log", args, timeoutSeconds: NO_TIME_LIMIT } as const;
  const { unreached } = await runAgent(placed.login, request, { onMessage, onLog });
  if (options.json) console.log(JSON.stringify({ service: name, keptLog, unreached, lines }, null, 2));
  if (unreached.length > 0) process.exitCode = EXIT.finding;
}
