import { Option, type Command } from "commander";
import { checkWebhook, readBudget, readDeadline } from "../../catalog/watch-settings";
import { InputError, Problems, quote } from "../../catalog/problems";
import { sayThrough } from "../../remote/say";
import { exportStack } from "../../state/stack";
import { collect } from "../options";
import { EXIT } from "../output";
import { STACK_OPTION } from "../reach";
import { entriesIn } from "../stack-slices";
import type { Ending } from "./decide";
import { EventLog } from "./events";
import { timeLimit, unless } from "./limits";

interface Options {
  readonly stack?: string;
  readonly interval?: string;
  readonly deadline?: string;
  readonly budget?: string;
  readonly once?: boolean;
  readonly policyPack?: string[];
  readonly policyPackConfig?: string[];
  readonly include?: string[];
  readonly webhook?: string;
  readonly asWatcher?: string;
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
      "Polls the stack's slices. When one has died it runs `pulumi up` from a snapshot of what was deployed, so you " +
        "can go on editing. Exits with 0 when every service is done, and with 1 when one has failed for good or a " +
        "limit is reached. Only --budget stops a job or deletes a living slice.",
    )
    .option(...STACK_OPTION)
    .option("--interval <seconds>", `the time between polls (default: ${INTERVAL_SECONDS})`)
    .option("--deadline <time>", 'bring nothing back after this, such as 36h or "2027-01-15 08:00"')
    .option("--budget <dollars>", "stop the jobs and give the slices back once the run has cost this much")
    .option("--once", "poll once, bring back what is dead, and exit with 1 if that failed")
    .option("--policy-pack <path>", "as for `pulumi up`; may be repeated", collect)
    .option("--policy-pack-config <path>", "as for `pulumi up`; may be repeated", collect)
    .option(
      "--include <path>",
      "a file or folder that the program reads and git ignores, or one outside the project; may be repeated",
      collect,
    )
    .addOption(
      new Option("--webhook <url>", "post a message there when a job ends or nothing can be brought back").env(
        "PULUMI_TPU_WEBHOOK",
      ),
    )
    .option("--json", "print an object for each event")
    .addOption(new Option("--as-watcher <mark>").hideHelp())
    .action(async (options: Options) => {
      const code = await (options.asWatcher ? serve(options, options.asWatcher) : watch(options));
      // A call that hangs must not keep the process.
      process.stdout.write("", () => process.exit(code));
    });
}

async function watch(options: Options): Promise<number> {
  const { deadline, ...limits } = readOptions(options);
  const [log, signals] = [logFor(options), signalsFor(deadline, limits.budgetUsd !== undefined)];
  const { policyPack = [], policyPackConfig = [], include = [] } = options;
  const { Deployed, WatchedStack, Watcher, WorkingFolder, webhook } = await parts();
  const open = async () => {
    if (entriesIn(await exportStack(options.stack, false)).length === 0)
      throw new InputError(["The stack has no TPU VM to watch. Run `pulumi up` first."]);
    return WatchedStack.open(options.stack);
  };
  const halted = AbortSignal.any([signals.halted, timeLimit("Opening the stack", OPENING_SECONDS)]);
  const stack = await unless(halted, open()).catch((reason: Error | Ending) => {
    if (reason instanceof Error) throw reason;
    return void log.say(reason);
  });
  if (!stack) return signals.stop.aborted ? 0 : EXIT.finding;
  const folder = new WorkingFolder({ policyPacks: policyPack, policyPackConfigs: policyPackConfig }, include);
  const channels = options.webhook ? [webhook(options.webhook.trim())] : [];
  const settings = { ...limits, ...signals, channels, isUnattended: false };
  return new Watcher(stack, new Deployed(stack, folder), log, settings).run();
}

/** On a `TpuWatcher`, whose limits are in the state. */
async function serve(options: Options, mark: string): Promise<number> {
  const { Deployed, Duty, EXIT_FOR_RUNNER, Watcher, webhook } = await parts();
  const duty = await unless(timeLimit("Opening the stack", OPENING_SECONDS), Duty.begin(options.stack ?? "", mark));
  if (!duty) return EXIT_FOR_RUNNER.startAgain;
  const [{ stack, orders }, log] = [duty, logFor(options)];
  const { budgetUsd, deadlineAt } = orders;
  const signals = signalsFor(deadlineAt ? Date.parse(deadlineAt) : undefined, true, duty.outdated);
  const channels = [duty.alert, ...(options.webhook ? [webhook(options.webhook)] : [])];
  const settings = { ...readOptions(options), ...signals, budgetUsd, channels, isUnattended: true };
  const watcher = new Watcher(stack, new Deployed(stack, duty.copy), log, settings);
  duty.spentUsd = () => watcher.poller.spentUsd;
  log.listeners.push((event) => duty.hear(event));
  await watcher.run();
  // A shutdown must not pass for the end of the work.
  return signals.stop.aborted ? EXIT_FOR_RUNNER.startAgain : duty.end();
}

/** Loaded late, so that the other commands start quickly. */
async function parts() {
  const [copies, deployed, duty, messages, stack, watcher] = await Promise.all([
    import("./copies.js"),
    import("./deployed.js"),
    import("./duty.js"),
    import("./messages.js"),
    import("./stack.js"),
    import("./watcher.js"),
  ]);
  return { ...copies, ...deployed, ...duty, ...messages, ...stack, ...watcher };
}

function logFor({ json = false }: Options): EventLog {
  const log = new EventLog(json);
  sayThrough((text) => log.say({ event: "watching", text }));
  return log;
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
  if (options.webhook) checkWebhook(problems, "--webhook", options.webhook);
  return problems.settle({
    intervalSeconds,
    once,
    deadline: deadline === undefined ? undefined : readDeadline(problems, "--deadline", deadline),
    budgetUsd: budget === undefined ? undefined : readBudget(problems, budget),
  });
}

function signalsFor(deadline = Infinity, outlastsDeadline = false, outdated?: AbortSignal) {
  const [stop, cancel, halted] = [new AbortController(), new AbortController(), new AbortController()];
  const end = (ending: Ending, ...controllers: AbortController[]) => controllers.forEach((one) => one.abort(ending));
  const interrupted: Ending = { event: "interrupted", text: "The watch was stopped." };
  const passed: Ending = { event: "deadline", text: "The deadline has passed." };
  // A terminal's Ctrl-C reaches the engine by itself, and the engine takes a second one as an order to abort.
  process.on("SIGINT", () => end(interrupted, stop, halted));
  process.on("SIGTERM", () => end(interrupted, stop, halted, cancel));
  outdated?.addEventListener("abort", () =>
    end({ event: "interrupted", text: "A deploy has stored a new snapshot." }, stop, halted, cancel),
  );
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
