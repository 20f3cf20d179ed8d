import type { Command } from "commander";
import { InputError, Problems, quote } from "../../catalog/problems";
import { exportStack } from "../../state/stack";
import { collect } from "../options";
import { STACK_OPTION } from "../reach";
import { entriesIn } from "../stack-slices";
import type { Ending } from "./decide";
import { EventLog } from "./events";
import { readBudget, readDeadline } from "./limits";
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

export function watchCommand(program: Command): void {
  program
    .command("watch")
    .summary("bring dead slices back until the work is done")
    .description(
      "Polls the stack's slices. When one has died it runs `pulumi up`, if a preview shows no more than that slice and " +
        "its work coming back. Exits with 0 when every service is done, and with 1 when one has failed for good or a " +
        "limit is reached. It never stops a job or deletes a living slice.",
    )
    .option(...STACK_OPTION)
    .option("--interval <seconds>", `the time between polls (default: ${INTERVAL_SECONDS})`)
    .option("--deadline <time>", 'bring nothing back after this, such as 36h or "2027-01-15 08:00"')
    .option("--budget <dollars>", "bring nothing back once the slices have cost this much under this watch")
    .option("--once", "poll once, bring back what is dead, and exit with 1 if that failed")
    .option("--policy-pack <path>", "as for `pulumi up`; may be repeated", collect)
    .option("--policy-pack-config <path>", "as for `pulumi up`; may be repeated", collect)
    .option("--json", "print an object for each event")
    .action(async (options: Options) => void (process.exitCode = await watch(options)));
}

async function watch(options: Options): Promise<number> {
  const { deadline, ...limits } = readOptions(options);
  if (entriesIn(await exportStack(options.stack, false)).length === 0)
    throw new InputError(["The stack has no TPU VM to watch. Run `pulumi up` first."]);
  // Loaded late, so that the other commands start quickly.
  const { WatchedStack } = await import("./stack.js");
  const policies = { policyPacks: options.policyPack, policyPackConfigs: options.policyPackConfig };
  const stack = await WatchedStack.open(options.stack, policies);
  return new Watcher(stack, new EventLog(Boolean(options.json)), { ...limits, ...signalsFor(deadline) }).run();
}

function readOptions({ interval = `${INTERVAL_SECONDS}`, deadline, budget, once = false, ...options }: Options) {
  const problems = new Problems();
  const intervalSeconds = Number(interval.replace(/ *s$/, ""));
  if (!(intervalSeconds > 0 && intervalSeconds <= 86_400))
    problems.add(`--interval ${quote(interval)} is not a number of seconds within a day; give one such as 30.`);
  if (once && budget !== undefined)
    problems.add("--budget counts what one watch has seen, so it cannot go with --once; use --deadline.");
  if (options.policyPackConfig && options.policyPackConfig.length !== options.policyPack?.length)
    problems.add("Give one --policy-pack-config for each --policy-pack, or none.");
  return problems.settle({
    intervalSeconds,
    once,
    deadline: deadline === undefined ? undefined : readDeadline(problems, deadline),
    budgetUsd: budget === undefined ? undefined : readBudget(problems, budget),
  });
}

function signalsFor(deadline = Infinity) {
  const [stop, cancel] = [new AbortController(), new AbortController()];
  const end = (ending: Ending, ...controllers: AbortController[]) => controllers.forEach((one) => one.abort(ending));
  const interrupted: Ending = { event: "interrupted", text: "The watch was stopped." };
  // A terminal's Ctrl-C reaches the engine by itself, and the engine takes a second one as an order to abort.
  process.on("SIGINT", () => end(interrupted, stop));
  process.on("SIGTERM", () => end(interrupted, stop, cancel));
  // One timer would not do: it lasts 24 days at most, and stands still while a laptop sleeps.
  const checkTime = () =>
    Date.now() >= deadline && end({ event: "deadline", text: "The deadline has passed." }, stop, cancel);
  setInterval(checkTime, 1000).unref();
  checkTime();
  return { stop: stop.signal, cancel: cancel.signal };
}
