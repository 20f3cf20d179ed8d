import type { Command } from "commander";
import { InputError, Problems, quote } from "../../catalog/problems";
import { sayThrough } from "../../remote/say";
import { exportStack } from "../../state/stack";
import { collect } from "../options";
import { EXIT } from "../output";
import { STACK_OPTION } from "../reach";
import { entriesIn } from "../stack-slices";
import type { Ending } from "./decide";
import { EventLog } from "./events";
import { readBudget, readDeadline, timeLimit, unless } from "./limits";
import { Watcher } from "./watcher";

interface Options {
  readonly stack?: string;
  readonly interval?: string;
  readonly deadline?: string;
  readonly budget?: string;
  readonly once?: boolean;
  readonly policyPack?: string[];
  readonly policyPackConfig?: string[];
  readonly json?: boolean;
}

const INTERVAL_SECONDS = 30;
const OPENING_SECONDS = 600;
/** How long after the deadline the watch waits for a last poll, which says what still bills. */
const LAST_LOOK_SECONDS = 30;

export function watchCommand(program: Command): void {
  program
    .command("watch")
    .summary("bring dead slices back until the work is done")
    .description(
      "Polls the stack's slices. When one has died it runs `pulumi up`, if a preview shows no more than that slice and " +
        "its work coming back. Exits with 0 when every service is done, and with 1 when one has failed for good or a " +
        "limit is reached. Only --budget stops a job or deletes a living slice.",
    )
    .option(...STACK_OPTION)
    .option("--interval <seconds>", `the time between polls (default: ${INTERVAL_SECONDS})`)
    .option("--deadline <time>", 'bring nothing back after this, such as 36h or "2027-01-15 08:00"')
    .option("--budget <dollars>", "stop the jobs and give the slices back once the run has cost this much")
    .option("--once", "poll once, bring back what is dead, and exit with 1 if that failed")
    .option("--policy-pack <path>", "as for `pulumi up`; may be repeated", collect)
    .option("--policy-pack-config <path>", "as for `pulumi up`; may be repeated", collect)
    .option("--json", "print an object for each event")
    .action(async (options: Options) => {
      const code = await watch(options);
      // A call that hangs must not keep the process.
      process.stdout.write("", () => process.exit(code));
    });
}

async function watch(options: Options): Promise<number> {
  const { deadline, ...limits } = readOptions(options);
  const [log, signals] = [new EventLog(Boolean(options.json)), signalsFor(deadline, limits.budgetUsd !== undefined)];
  sayThrough((text) => log.say({ event: "watching", text }));
  const halted = AbortSignal.any([signals.halted, timeLimit("Opening the stack", OPENING_SECONDS)]);
  const stack = await unless(halted, open(options)).catch((reason: Error | Ending) => {
    if (reason instanceof Error) throw reason;
    return void log.say(reason);
  });
  if (!stack) return signals.stop.aborted ? 0 : EXIT.finding;
  return new Watcher(stack, log, { ...limits, ...signals }).run();
}

async function open({ stack, policyPack, policyPackConfig }: Options) {
  if (entriesIn(await exportStack(stack, false)).length === 0)
    throw new InputError(["The stack has no TPU VM to watch. Run `pulumi up` first."]);
  // Loaded late, so that the other commands start quickly.
  const { WatchedStack } = await import("./stack.js");
  return WatchedStack.open(stack, { policyPacks: policyPack, policyPackConfigs: policyPackConfig });
}

function readOptions({ interval = `${INTERVAL_SECONDS}`, deadline, budget, once = false, ...options }: Options) {
  const problems = new Problems();
  const intervalSeconds = Number(interval.replace(/ *s$/, ""));
  if (!(intervalSeconds > 0 && intervalSeconds <= 86_400))
    problems.add(`--interval ${quote(interval)} is not a number of seconds within a day; give one such as 30.`);
  if (once && budget !== undefined)
    problems.add(
      "--budget needs a watch that is there when the sum is reached, so it cannot go with --once; use autoRelease.afterSeconds.",
    );
  if (options.policyPackConfig && options.policyPackConfig.length !== options.policyPack?.length)
    problems.add("Give one --policy-pack-config for each --policy-pack, or none.");
  return problems.settle({
    intervalSeconds,
    once,
    deadline: deadline === undefined ? undefined : readDeadline(problems, deadline),
    budgetUsd: budget === undefined ? undefined : readBudget(problems, budget),
  });
}

function signalsFor(deadline = Infinity, outlastsDeadline = false) {
  const [stop, cancel, halted] = [new AbortController(), new AbortController(), new AbortController()];
  const end = (ending: Ending, ...controllers: AbortController[]) => controllers.forEach((one) => one.abort(ending));
  const interrupted: Ending = { event: "interrupted", text: "The watch was stopped." };
  const passed: Ending = { event: "deadline", text: "The deadline has passed." };
  // A terminal's Ctrl-C reaches the engine by itself, and the engine takes a second one as an order to abort.
  process.on("SIGINT", () => end(interrupted, stop, halted));
  process.on("SIGTERM", () => end(interrupted, stop, halted, cancel));
  const overdue = outlastsDeadline ? Infinity : Math.max(deadline, Date.now()) + LAST_LOOK_SECONDS * 1000;
  const checkTime = () => {
    if (Date.now() >= deadline) end(passed, cancel);
    if (Date.now() >= overdue) end(passed, halted);
  };
  // One timer would not do: it lasts 24 days at most, and stands still while a laptop sleeps.
  setInterval(checkTime, 1000).unref();
  checkTime();
  return { stop: stop.signal, cancel: cancel.signal, halted: halted.signal };
}
