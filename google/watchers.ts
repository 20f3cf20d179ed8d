// What a `TpuWatcher` shows of itself: a sign of life in its bucket, and a log in Cloud Logging.
import { secondsSince } from "../catalog/amounts";
import type { Google } from "./client";
import { entriesIn, logNameOf, writeEntry } from "./logging";
import { textOfObject, writeObject } from "./storage";

/** agent/watcher/signs.py writes one too, for as long as `watch` has not started. */
export interface Sign {
  /** In ISO 8601. */
  readonly at: string;
  /** That of the orders which it follows. Unset if it has not been able to read any. */
  readonly mark?: string;
  readonly state: "starting" | "watching" | "off" | "failed";
  /** Its last event, or why it has failed. */
  readonly text: string;
  /** Set if it has failed in a way that no waiting mends. A new role takes minutes to hold. */
  readonly isFinal?: boolean;
  /** Set for as long as it could not recover. */
  readonly refusal?: string;
  readonly spentUsd?: number;
}

const SIGN = "sign.json";
export const SIGN_SECONDS = 60;
/** A watcher that has given no sign for so long is taken to be dead. */
const SILENT_SECONDS = 600;

export async function readSign(google: Google, name: string): Promise<Sign | undefined> {
  return JSON.parse((await textOfObject(google, name, SIGN)) ?? "null") ?? undefined;
}

export async function writeSign(google: Google, name: string, sign: Omit<Sign, "at">): Promise<void> {
  await writeObject(google, name, SIGN, Buffer.from(JSON.stringify({ ...sign, at: new Date().toISOString() })));
}

/** `isAlert` makes it an entry that Cloud Monitoring sends on. */
export function writeLine(google: Google, name: string, payload: { message: string }, isAlert = false): Promise<void> {
  return writeEntry(google, { [isAlert ? "alert" : "watcher"]: name }, payload);
}

export const alertFilter = (project: string, name: string) =>
  `logName="${logNameOf(project)}" AND labels.alert="${name}"`;

/** The last lines of its log, the oldest first. `after` is the time of a line that the caller has. */
export async function readLines(google: Google, name: string, most: number, after?: string) {
  const terms = [`labels.watcher="${name}"`, ...(after ? [`timestamp>"${after}"`] : [])];
  const entries = await entriesIn(google, google.settings.project ?? "", terms, most);
  return entries.reverse().map(({ timestamp, jsonPayload }) => ({ at: timestamp, text: String(jsonPayload?.message) }));
}

/** Whether a watcher that should be giving signs has stopped. */
export const isSilent = ({ state, at }: Sign) => state !== "off" && secondsSince(at) > SILENT_SECONDS;
