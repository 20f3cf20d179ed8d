import type * as pulumi from "@pulumi/pulumi";
import { quote, type Problems } from "../../catalog/problems";
import { readWorkers } from "../../catalog/workers";
import { withDefaults } from "../../inputs/declaration";
import type { ReadinessArgs } from "../../remote/steps";
import type { GivenFields } from "../common/given";

/**
 * What a deploy waits for: `port`, `log`, `seconds`, or several of them.
 * @example { log: "step 1" }, { seconds: 120 } or { port: 8000, path: "/health" }
 */
export interface Readiness {
  /**
   * The port of an HTTP check that each host makes of itself. A status from 200 to 399 is ready.
   * @minimum 1
   * @maximum 65535
   */
  readonly port?: number;
  /** @default "/" */
  readonly path?: string;
  /**
   * The address to ask, such as `127.0.0.1` for a server that listens nowhere else.
   * @default the host's internal address
   */
  readonly address?: pulumi.Input<string>;
  /**
   * The hosts that are checked, such as `[0]`.
   * @default all that the program runs on
   * @format workers
   */
  readonly workers?: readonly number[] | string;
  /**
   * Plain text, which the program must print on any one of its hosts.
   * @format verbatim
   * @maxBytes 1000
   */
  readonly log?: string;
  /**
   * How long the program must have run without a crash.
   * @minimum 1
   */
  readonly seconds?: number;
}

export interface ReadinessLimits {
  /** The number of hosts, where it is known, and those that the program runs on, where that is not all of them. */
  readonly hosts?: number;
  readonly running?: readonly number[];
  /** How long the deploy waits, and the argument that says so. */
  readonly timeout: { readonly argument: string; readonly seconds: number };
}

export function planReadiness(
  problems: Problems,
  readiness: Readiness,
  { running, hosts, timeout }: ReadinessLimits,
): GivenFields<ReadinessArgs> {
  const { port, path, address, log, seconds } = withDefaults("Readiness", readiness);
  if (port === undefined && (readiness.path ?? address) !== undefined) {
    problems.add("readiness.path and readiness.address are for an HTTP check; add readiness.port.");
  } else if ((port ?? log ?? seconds) === undefined) {
    problems.add('readiness has nothing to wait for; give readiness.port, log or seconds, as in { log: "step 1" }.');
  }
  if (!/^[!-~]*$/.test(path) || path.includes("://")) {
    problems.add(`readiness.path ${quote(path)} is not a URL's path; write it like "/health".`);
  }
  checkPrinted(problems, "readiness.log", log);
  if (seconds !== undefined && seconds >= timeout.seconds) {
    problems.add(`readiness.seconds ${seconds} cannot pass within ${timeout.argument} ${timeout.seconds}; raise that.`);
  }
  const workers = readWorkers(problems, "readiness.workers", readiness.workers, hosts);
  if (running && workers?.some((worker) => !running.includes(worker))) {
    problems.add(
      `readiness.workers ${quote(readiness.workers)} has a host that the service does not run on; keep within workers.`,
    );
  }
  return { port, path: port === undefined ? undefined : path.replace(/^\/?/, "/"), address, workers, log, seconds };
}

export function checkPrinted(problems: Problems, argument: string, text: string | undefined): void {
  if (text !== undefined && (!text.trim() || /[\r\n]/.test(text)))
    problems.add(
      `${argument} ${quote(text)} is not part of a line; give text that the program prints, such as "step 1".`,
    );
}
