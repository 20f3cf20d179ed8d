// How a service is doing, as its hosts say it.
import { describeSeconds, secondsSince } from "../catalog/amounts";
import { ownCommand, replaceCommand } from "../catalog/commands";
import { JOB_FAULTS } from "../catalog/faults/jobs";
import { plural } from "../catalog/problems";

export type ServiceState = "starting" | "running" | "crashing" | "failed" | "done" | "stopped";

/** Times are in seconds since 1970. */
export interface ServiceHealth {
  readonly state: ServiceState;
  /** Starts that followed a crash. */
  readonly restarts: number;
  readonly since: number;
  readonly crash?: Crash;
  /** Set once it has run for so long. */
  readonly timeLimitSeconds?: number;
  /** The mark of this version of the job. Supervisors before format 3 publish none. */
  readonly run?: string;
}

export interface Crash {
  readonly at: number;
  readonly worker: number;
  readonly status: number;
}

/** Where in its guest attributes a service's first host publishes its health, and how often at the least. */
export interface PublishSettings {
  readonly namespace: string;
  readonly heartbeatSeconds: number;
}

export const PUBLISHING: PublishSettings = { namespace: "pulumi-tpu", heartbeatSeconds: 60 };

const STATES: readonly unknown[] = ["starting", "running", "crashing", "failed", "done", "stopped"];
/** In these states nothing runs that could send a heartbeat. */
const AT_REST: readonly unknown[] = ["failed", "done", "stopped"];

/** The latest of what some hosts have published, if it can be believed. Any process on a host may have written it. */
export function readPublished(values: readonly (string | undefined)[]): ServiceHealth | undefined {
  const areCounts = (...numbers: unknown[]) => numbers.every((one) => Number.isInteger(one) && Number(one) < 2 ** 40);
  const records = values.flatMap((value) => {
    try {
      const { state, restarts, since, at, crash, run, timeLimitSeconds } = JSON.parse(value ?? "");
      const last = crash && { at: crash.at, worker: crash.worker, status: crash.status };
      const isWhole = STATES.includes(state) && areCounts(restarts, since, at, ...Object.values(last ?? {}));
      const health = { state, restarts, since, ...(last && { crash: last }), ...(typeof run === "string" && { run }) };
      const timed = areCounts(timeLimitSeconds) && { timeLimitSeconds };
      return isWhole ? [{ at: at as number, health: { ...health, ...timed } }] : [];
    } catch {
      return [];
    }
  });
  const [latest] = records.sort((a, b) => b.at - a.at);
  const isFresh = latest && secondsSince(latest.at * 1000) < 3 * PUBLISHING.heartbeatSeconds;
  return isFresh || AT_REST.includes(latest?.health.state) ? latest?.health : undefined;
}

/** What to say of a service that is crashing or has failed. `name` is its component's. */
export function warningAbout(
  name: string,
  { state, restarts, crash, timeLimitSeconds }: ServiceHealth,
  stack?: string,
): string | undefined {
  if (timeLimitSeconds)
    return `The job "${name}" has failed, as it has run for its timeLimitSeconds of ${timeLimitSeconds}.\n${JOB_FAULTS["time-limit"]?.fix}`;
  if (state !== "crashing" && state !== "failed") return undefined;
  const how = `${state === "failed" ? "has failed" : "is crashing"}, after ${plural(restarts, "restart")}`;
  const ago = crash && describeSeconds(secondsSince(crash.at * 1000));
  return [
    `The job "${name}" ${how}.`,
    ...(crash ? [`Worker ${crash.worker} exited with status ${crash.status}, ${ago} ago.`] : []),
    `Read its log: ${ownCommand(stack, "logs", name)}`,
    ...(state === "failed" ? [`Start it again: ${replaceCommand(stack, `${name}-service`)}`] : []),
  ].join("\n");
}

export function stoppedWarning(name: string, stack?: string): string {
  return `The job "${name}" has been stopped.\nStart it again: ${replaceCommand(stack, `${name}-service`)}`;
}
