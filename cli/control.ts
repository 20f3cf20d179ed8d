// `stop` and `restart`, for a SliceService and for a TpuJob.
import type { Command } from "commander";
import { ownCommand, pulumiCommand } from "../catalog/commands";
import { FAULTS } from "../catalog/faults";
import { Failure } from "../catalog/faults/failure";
import { restartJob, stopJob, type DeployedJob } from "../google/job-control";
import { ENDED } from "../google/objects";
import { readJob } from "../google/jobs";
import { startAgain } from "../remote/health-words";
import { runAgent } from "../remote/run-agent";
import type { ControlArgs } from "../remote/steps";
import { askBackend, nameOf, type StateResource } from "../state/stack";
import { endingKey } from "../state/tags";
import { harmless } from "./host-text";
import { print } from "./output";
import { explainLoss, serviceFor, SLICE_OPTION, STACK_OPTION, whyUnplaced, type SliceOptions } from "./reach";
import { chooseJob, inCluster } from "./stack-clusters";
import { openStack, StackGoogle } from "./stack-google";

interface Options extends SliceOptions {
  readonly json?: boolean;
}

type Wanted = ControlArgs["wanted"];

interface Outcome {
  readonly name: string;
  /** Its state before the command. */
  readonly before: string;
  /** What goes on billing after a stop. */
  readonly bill: string;
}

const COMMANDS = {
  stop: {
    wanted: "stopped",
    summary: "stop a job in good order, until it is started again",
    description:
      "Sends the program SIGTERM on every host and waits for its end, for its stopSeconds at most. The job stays stopped " +
      "through reboots, deploys and new slices, until you restart it or change it.",
  },
  restart: {
    wanted: "started",
    summary: "start a job again, also one that is stopped, is done or has failed",
    description:
      "Stops the job in good order if it is running, and starts it as it was deployed, with all its restarts before it.",
  },
} as const;

export function controlCommands(program: Command): void {
  for (const [verb, { wanted, summary, description }] of Object.entries(COMMANDS)) {
    program
      .command(verb)
      .summary(summary)
      .description(description)
      .argument("[service]", "the SliceService or TpuJob, if the stack has several")
      .option(...STACK_OPTION)
      .option(...SLICE_OPTION)
      .option("--json", "print the job's name, and its state before and after, as JSON")
      .action((name: string | undefined, options: Options) => control(name, wanted, options));
  }
}

async function control(given: string | undefined, wanted: Wanted, options: Options): Promise<void> {
  const resources = await openStack(options.stack);
  const job = chooseJob(resources, given);
  const { name, before, bill } = await (job
    ? controlJob(resources, job, wanted, options)
    : controlService(resources, given, wanted, options));
  const state = wanted === "started" ? "starting" : hasEnded(before) ? before : "stopped";
  const said =
    wanted === "started"
      ? `is starting.\nIts log: ${ownCommand(options.stack, "logs", name, "-f")}`
      : `${hasEnded(before) ? `has ended already, and is ${before}` : "is stopped"}. ${bill}\n${startAgain(name, options.stack)}`;
  print({ name, before, state }, options, () => `The job "${name}" ${said}`);
}

const hasEnded = (state: string) => state === "done" || state === "failed";

function announce(name: string): void {
  console.error(`Waiting for the job "${name}" to save its work and end, if it is running.`);
}

async function controlService(
  resources: readonly StateResource[],
  given: string | undefined,
  wanted: Wanted,
  options: Options,
): Promise<Outcome> {
  const { service, where } = serviceFor(resources, given, options);
  const { name, urn, placed, ending } = service;
  if (!placed) throw await whyUnplaced(resources, service, where);
  const args = { name: placed.name, workers: placed.workers, wanted, run: ending?.run, log: ending?.log };
  const title = wanted === "stopped" ? "The stop" : "The restart";
  announce(name);
  const running = runAgent(placed.login, { step: "control", title, args, timeoutSeconds: 300 });
  const { before, unlogged } = await running.catch(explainLoss(resources, where));
  if (unlogged)
    console.error(harmless(`warning: A new slice will not know of this, as the hosts cannot log: ${unlogged}.`));
  // A watch may have noted that the job had ended.
  if (wanted === "started" && hasEnded(before))
    await askBackend(options.stack, "tag", "rm", endingKey(urn)).catch(() => undefined);
  return { name, before, bill: "Its slice goes on billing, and only idleSeconds or afterSeconds gives that back." };
}

async function controlJob(resources: readonly StateResource[], urn: string, wanted: Wanted, { stack }: Options) {
  const name = nameOf(urn);
  const saved = await inCluster({ resources, google: new StackGoogle(resources, stack) }, urn, "JobSet");
  const live = saved && (await readJob(saved.cluster, saved.namespace, saved.name));
  const watcher = resources.find((one) => one.parent === urn && one.urn.endsWith("-watch"))?.inputs;
  const job = { jobSet: saved?.inputs, watcher } as unknown as DeployedJob;
  if (!saved || !live || !watcher || job.jobSet.metadata.annotations?.[ENDED]) {
    const fix = `To run it, run \`${pulumiCommand(stack, "up", "--refresh", "--replace", `**:JobSet::${name}`)}\`.`;
    throw new Failure({
      kind: "gone",
      evidence: `The job "${name}" has been deleted, or was never made in full.`,
      fix,
    });
  }
  if (wanted === "started" && live.fault === "time-limit")
    throw new Failure({
      kind: "time-limit",
      evidence: `The job "${name}" has used up its time.`,
      fix: FAULTS["time-limit"]?.fix,
    });
  announce(name);
  if (wanted === "started") await restartJob(saved.cluster, job);
  else if (!hasEnded(live.state)) await stopJob(saved.cluster, job);
  return { name, before: live.state, bill: "Its nodes bill until GKE removes them, if their pool scales." };
}
