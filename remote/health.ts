// How a service is doing, as its hosts say it.
import { secondsSince } from "../catalog/amounts";

export type ServiceState = "queued" | "starting" | "running" | "crashing" | "failed" | "done" | "stopped";

/** Times are in seconds since 1970. */
export interface ServiceHealth {
  readonly state: ServiceState;
  /** Starts that followed a crash. */
  readonly restarts: number;
  readonly since: number;
  readonly crash?: Crash;
  /** Set once it has run for so long. */
  readonly timeLimitSeconds?: number;
  /** Set if it is stopped because the user has asked for that. */
  readonly onRequest?: boolean;
  readonly vitals?: Vitals;
  readonly examined?: Examined;
  /** The mark of this version of the job. Supervisors before format 3 publish none. */
  readonly run?: string;
}

export interface Crash {
  readonly at: number;
  /** For a hang, the one whose stack differed from all the others', if there was one. */
  readonly worker?: number;
  readonly status: number;
  readonly reason?: "hung";
}

/** Of a run that is under way, over all its hosts. */
export interface Vitals {
  readonly lastOutputAt?: number;
  /** The longest that it has paused more than once. */
  readonly usualPauseSeconds?: number;
  /** Set while it has been silent for much longer than that. */
  readonly isSilent?: boolean;
  readonly lowDisk?: LowDisk;
}

export interface LowDisk {
  readonly worker: number;
  readonly freeBytes: number;
}

/** What a check of the hosts has found, after crashes that were all on one. With no `fault`, that host is proven. */
export interface Examined {
  readonly worker: number;
  readonly fault?: string;
}

/** One host's. The duty cycle is for each chip, and the memory for each device, of which a chip may have two. */
export interface ChipUsage {
  readonly dutyPercent: readonly number[];
  readonly usedBytes: readonly number[];
  readonly totalBytes: readonly number[];
}

/** Where in its guest attributes a service's first host publishes its health, and how often at the least. */
export interface PublishSettings {
  readonly namespace: string;
  readonly heartbeatSeconds: number;
}

export const PUBLISHING: PublishSettings = { namespace: "pulumi-tpu", heartbeatSeconds: 60 };

/** In these states no heartbeat is sent. */
const AT_REST: readonly unknown[] = ["queued", "failed", "done", "stopped"];

function publishedShape() {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- loaded late, as most commands never need it
  const { z } = require("zod") as typeof import("zod");
  const count = z.int().max(2 ** 40);
  const lowDisk = z.object({ worker: count, freeBytes: count });
  const vitals = z.object({ lastOutputAt: count, usualPauseSeconds: count, isSilent: z.boolean(), lowDisk });
  return z.object({
    state: z.enum(["queued", "starting", "running", "crashing", "failed", "done", "stopped"]),
    restarts: count,
    since: count,
    at: count,
    crash: z
      .object({ at: count, worker: count.optional(), status: count, reason: z.literal("hung").optional() })
      .optional(),
    timeLimitSeconds: count.optional(),
    onRequest: z.boolean().optional(),
    vitals: vitals.partial().optional(),
    examined: z
      .object({
        worker: count,
        fault: z
          .string()
          .regex(/^[a-z-]+$/)
          .optional(),
      })
      .optional(),
    run: z.string().optional(),
  });
}

let shape: ReturnType<typeof publishedShape> | undefined;

/** The latest of what some hosts have published, if it can be believed. Any process on a host may have written it. */
export function readPublished(values: readonly (string | undefined)[]): ServiceHealth | undefined {
  const records = values.flatMap((value) => {
    try {
      const { at, ...health } = (shape ??= publishedShape()).parse(JSON.parse(value ?? ""));
      return [{ at, health }];
    } catch {
      return [];
    }
  });
  const [latest] = records.sort((a, b) => b.at - a.at);
  const isFresh = latest && secondsSince(latest.at * 1000) < 3 * PUBLISHING.heartbeatSeconds;
  return isFresh || AT_REST.includes(latest?.health.state) ? latest?.health : undefined;
}
