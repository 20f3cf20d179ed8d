// `logs` for a `TpuWatcher`, whose events are in Cloud Logging also while it is off.
import { setTimeout as sleep } from "node:timers/promises";
import { readLines } from "../google/watchers";
import type { StackWatcher } from "../state/watcher-record";
import { harmless } from "./host-text";
import { paint } from "./output";
import type { StackGoogle } from "./stack-google";

/** A project may read its log 60 times a minute in all. */
const FOLLOW_SECONDS = 10;

export async function showWatcherLog(
  google: StackGoogle,
  { name, urn, orders }: StackWatcher,
  { tail, follow, json }: { readonly tail: number; readonly follow?: boolean; readonly json?: boolean },
): Promise<void> {
  const read = (most: number, after?: string) =>
    google.ask(urn, orders.google.project ?? "", (client) => readLines(client, orders.name, most, after));
  let after = new Date().toISOString();
  let lines = await read(tail);
  if (json && !follow) return console.log(JSON.stringify({ watcher: name, lines }, null, 2));
  for (;;) {
    for (const { at, text } of lines) {
      const time = paint("dim", at.replace(/\.\d+/, ""));
      console.log(json ? JSON.stringify({ at, text }) : `${time} ${harmless(text).replace(/\s+/g, " ")}`);
    }
    if (!follow) return;
    after = lines.at(-1)?.at ?? after;
    await sleep(FOLLOW_SECONDS * 1000);
    lines = await read(Infinity, after);
  }
}
