// What to say of a job's health. `name` is always its component's.
import { describeBytes, describeSeconds, secondsSince } from "../catalog/amounts";
import { IN_GENERAL, ownCommand } from "../catalog/commands";
import { FAULTS } from "../catalog/faults";
import { plural } from "../catalog/problems";
import type { Crash, Examined, ServiceHealth, Vitals } from "./health";

/** Gives the command that replaces a worker's slice, if the stack owns that. */
type Replacer = (worker: number) => string | undefined;

const ago = (time: number) => describeSeconds(secondsSince(time * 1000));

export function startAgain(name: string, stack?: string): string {
  return `Start it again: ${ownCommand(stack, "restart", name)}`;
}

/** For a service that is crashing or has failed. */
export function warningAbout(name: string, health: ServiceHealth, stack?: string, replace?: Replacer) {
  const { state, restarts, crash, timeLimitSeconds, examined } = health;
  if (timeLimitSeconds)
    return `The job "${name}" has failed, as it has run for its timeLimitSeconds of ${timeLimitSeconds}.\n${FAULTS["time-limit"]?.fix}`;
  if (state !== "crashing" && state !== "failed") return undefined;
  const how = `${state === "failed" ? "has failed" : "is crashing"}, after ${plural(restarts, "restart")}`;
  return [
    `The job "${name}" ${how}.`,
    ...(crash ? [describeCrash(crash)] : []),
    ...(examined ? [describeExamined(examined, replace)] : []),
    `Read its log: ${ownCommand(stack, "logs", name)}`,
    ...(state === "failed" ? [startAgain(name, stack)] : []),
  ].join("\n");
}

function describeCrash({ at, worker, status, reason }: Crash): string {
  if (!reason) return `Worker ${worker} exited with status ${status}, ${ago(at)} ago.`;
  const odd = worker === undefined ? "" : `, and worker ${worker} stood elsewhere than the rest`;
  return `It hung ${ago(at)} ago${odd}. Each host's log has its stack.`;
}

/** The faults that only another slice mends. */
export function isOfMachine(kind = ""): boolean {
  return FAULTS[kind]?.fix.includes(IN_GENERAL.replace) ?? false;
}

function describeExamined({ worker, fault }: Examined, replace?: Replacer): string {
  if (!fault)
    return `It keeps crashing on worker ${worker}, which has since passed the device check, so the fault is likely the program's.`;
  const { cause = "", fix = "" } = FAULTS[fault] ?? {};
  const whose = isOfMachine(fault) ? "the machine is faulty" : "the fault is the host's and not the program's";
  const advice = fix && `\nFix: ${fix.replace(IN_GENERAL.replace, replace?.(worker) ?? IN_GENERAL.replace)}`;
  return `Worker ${worker} fails the device check (${fault}), so ${whose}. ${cause}${advice}`;
}

export function stoppedWarning(name: string, { onRequest }: Pick<ServiceHealth, "onRequest">, stack?: string): string {
  return `The job "${name}" has been stopped${onRequest ? " on request, and stays so" : ""}.\n${startAgain(name, stack)}`;
}

/** For a job that runs and may soon be of no use. A helper may be silent by right. */
export function cautionsAbout(name: string, vitals: Vitals = {}, stack?: string, isHelper = false) {
  const { isSilent, lastOutputAt = 0, usualPauseSeconds = 0, lowDisk } = vitals;
  const silence =
    `The job "${name}" has printed nothing for ${ago(lastOutputAt)}, and usually pauses for ` +
    `${describeSeconds(usualPauseSeconds)} at most. It may have hung. With the argument progress, a hung job starts again.\n` +
    `See whether its chips are busy: ${ownCommand(stack, "status", "--chips")}`;
  const disk =
    lowDisk &&
    `The disk of worker ${lowDisk.worker} of the job "${name}" is filling: ${describeBytes(lowDisk.freeBytes)} are left. ` +
      "Write large files to a bucket.";
  const all = Object.entries({ silence: isSilent && !isHelper && silence, disk });
  return all.flatMap(([about, text]) => (text ? { about, text } : []));
}
