// The contract for a program that is kept running: what a `SliceService` and a `TpuJob` both take, and how it is read.
// Their runners share agent/supervision.
import * as pulumi from "@pulumi/pulumi";
import { TERMINATED } from "../../catalog/batch";
import { VM_SHUTDOWN_SECONDS } from "../../catalog/notice";
import { quote, type Problems } from "../../catalog/problems";
import { unixScript } from "../../catalog/text";
import { isPending } from "../../inputs/pending";
import { checkVariableNames } from "../../inputs/runtime";
import { tell } from "../common/tell";
import { planProgress, type Progress } from "./progress";
import { planReadiness, type Readiness, type ReadinessLimits } from "./readiness";

export interface VariableArgs {
  /**
   * Variables beside the runtime's. Secret ones stay out of logs, process lists, pods' specs and plain state.
   * `PULUMI_TPU_WORKER` holds the host's number among all slices, and `PULUMI_TPU_HOSTS` all hosts with commas between them.
   * @default none
   * @maxBytes 131000
   */
  readonly env?: Readonly<Record<string, pulumi.Input<string>>>;
}

export interface ProgramArgs extends VariableArgs {
  /**
   * The program and its arguments, which no shell reads. Text is run as a bash script.
   * @default none; with `image`, the image's own. A list is then passed to its entrypoint, as `docker run` does
   * @format words
   * @example ["python", "train.py"]
   * @needsValue
   */
  readonly command?: pulumi.Input<string> | readonly pulumi.Input<string>[];
  /**
   * What the deploy waits for. A program that has succeeded is ready.
   * @default in a runtime, that it has held the chips for ten seconds or run for a minute; without one, five seconds
   */
  readonly readiness?: Readiness;
  /**
   * The job has hung if it does not print some text in time. Each host's Python stack is then written to its log, and the
   * job is stopped, which counts as a crash.
   * @default none: a job that hangs bills until somebody sees it
   */
  readonly progress?: Progress;
  /**
   * How often it is started again after a crash, before it has failed. A preemption does not count.
   * @default no limit for a `SliceService`, and 0 for one that takes turns and for a `TpuJob`
   */
  readonly maxRestarts?: number;
  /**
   * Exit codes that mean "start me again", as after a last save. They count as no crash, unless they come at once, time
   * after time.
   * @default [143], with which SIGTERM ends a program
   * @example [143, 75]
   */
  readonly restartExitCodes?: readonly number[];
  /**
   * The job is stopped, and has failed, once it has run for so long in all. Waits for slices and between runs do not count.
   * @default no limit
   * @minimum 1
   * @example 86400
   */
  readonly timeLimitSeconds?: number;
  /**
   * Values whose change restarts it, or runs it again once it has ended, such as the `hash` of a `SliceFiles`.
   * @default none
   */
  readonly restartOn?: readonly pulumi.Input<unknown>[];
  /**
   * How long the program has to save its work between SIGTERM and SIGKILL. An hour at most, and a preemption gives it less.
   * @default 30
   * @maximum 3600
   */
  readonly stopSeconds?: number;
}

/** What the planner must know of the place that a program runs in. */
interface ProgramSite extends ReadinessLimits {
  /** Whether an image brings a command of its own. */
  readonly hasEntrypoint?: boolean;
  /** What to do with code that cannot be given as a script. */
  readonly forCode?: string;
  /** How long a program has in a preemption. Unset where there is none. */
  readonly noticeSeconds?: number;
  /** As the user gave it. */
  readonly stopSeconds?: number;
}

/** A script travels in one variable, and Linux allows a variable 128 KiB. */
const LONGEST_SCRIPT_BYTES = 100_000;

/** Checks a program, and gives its settings as the runners take them. One that is unset or means its default is undefined. */
export function planProgram(problems: Problems, args: ProgramArgs, site: ProgramSite) {
  const { command = [], readiness, restartExitCodes, restartOn = [] } = args;
  if (!Array.isArray(command)) checkScript(problems, command, "command", site.forCode);
  else if (!command[0] && !site.hasEntrypoint && !problems.hasRefused("command"))
    problems.add('command is missing; give one such as ["python", "train.py"].');
  if (!Array.isArray(restartOn)) problems.add("restartOn is not a list; write it like [code.hash].");
  checkVariableNames(problems, "env", args.env);
  const { stopSeconds = 0, noticeSeconds = Infinity } = site;
  if (stopSeconds > noticeSeconds) {
    const longer =
      noticeSeconds > VM_SHUTDOWN_SECONDS ? "" : " On Compute Engine and in a pool, preemptionNotice asks for longer.";
    problems.warn(
      `stopSeconds ${stopSeconds} does not hold in a preemption, where Google gives the program ${noticeSeconds} s at ` +
        `best. Save checkpoints as the job goes.${longer}`,
    );
  }
  return {
    progress: args.progress && planProgress(problems, args.progress),
    readiness: readiness && planReadiness(problems, readiness, site),
    restartExitCodes: restartExitCodes && readExitCodes(problems, restartExitCodes),
  };
}

/** Exit 0 is success, so it cannot also ask for a restart. */
function readExitCodes(problems: Problems, typed: readonly number[]): number[] | undefined {
  const read = typed.flatMap((code, at) => problems.count(`restartExitCodes[${at}]`, code ?? 1, 1, 255) ?? []);
  const codes = [...new Set(read)].sort((a, b) => a - b);
  return codes.join() === String(TERMINATED) ? undefined : codes;
}

/** Judges a script that is a plain value. */
export function checkScript(
  problems: Problems,
  script: unknown,
  argument = "script",
  instead = "copy it with SliceFiles",
): void {
  if (isPending(script)) return;
  if (typeof script !== "string" || !script.trim()) {
    return problems.add(
      `${argument} ${quote(script)} is not a script; give the text for bash, such as "python train.py".`,
    );
  }
  const bytes = Buffer.byteLength(script);
  if (bytes > LONGEST_SCRIPT_BYTES) {
    problems.add(`${argument} has ${bytes} bytes, past the limit of ${LONGEST_SCRIPT_BYTES}; ${instead}.`);
  }
  const [shebang] = /^#!.*/.exec(script.trimStart()) ?? [];
  if (shebang && !/\b(ba)?sh\b/.test(shebang)) {
    problems.add(`${argument} starts with ${quote(shebang)}, but bash runs it; ${instead} and call it there.`);
  }
}

/** A command as the runners take it: a list of words, or a script with Unix line ends. */
export function commandOf(command: ProgramArgs["command"]) {
  if (Array.isArray(command)) return { command: command.map((word) => pulumi.output(word).apply(String)) };
  return { script: command && pulumi.output(command).apply((text) => unixScript(String(text))) };
}

/** A program's arguments are in the process list, whatever starts it. */
export async function warnOfSecretWords(owner: pulumi.Resource, command: unknown): Promise<void> {
  if (!Array.isArray(command) || !(await pulumi.isSecret(pulumi.output(command)))) return;
  await tell.warn(
    "command has a secret among its words, which every user of the hosts can see with `ps`. Give it in env.",
    owner,
  );
}
