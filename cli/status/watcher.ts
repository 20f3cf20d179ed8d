import { describeSeconds, secondsSince } from "../../catalog/amounts";
import { ownCommand, pulumiCommand } from "../../catalog/commands";
import { Failure } from "../../catalog/faults/failure";
import { isSilent, readSign, type Sign } from "../../google/watchers";
import { watcherIn } from "../../state/watcher-record";
import type { Context, Note, SliceRow, WatcherRow } from "./report";

export async function readWatcher(context: Context, slices: readonly SliceRow[]): Promise<WatcherRow | undefined> {
  const { resources, google, notes } = context;
  const { name, urn = "", orders } = watcherIn(resources) ?? {};
  if (!name || !orders) return undefined;
  try {
    const sign = await google.ask(urn, orders.google.project ?? "", (client) => readSign(client, orders.name));
    const row = rowOf(name, sign);
    notes.push(...notesOn(row, sign, slices, context));
    return row;
  } catch (error) {
    const text = `The watcher "${name}" cannot be read: ${Failure.from(error).parts.evidence}`;
    notes.push({ text: `${text}\nFix: Get roles/storage.objectViewer on gs://${orders.name}.`, wrong: false });
    return { name, state: "unknown" };
  }
}

function rowOf(name: string, sign: Sign | undefined): WatcherRow {
  if (!sign) return { name, state: "starting" };
  return { name, state: isSilent(sign) ? "silent" : sign.state, lastSignAt: sign.at, lastEvent: sign.text };
}

export function notesOn(
  { name, state, lastSignAt = "" }: WatcherRow,
  sign: Sign | undefined,
  slices: readonly SliceRow[],
  { stack, isDeploying }: Pick<Context, "stack" | "isDeploying">,
): Note[] {
  const wake = `Fix: Run \`${pulumiCommand(stack, "up")}\`, which starts it again.`;
  const isAtWork = slices.some(({ services }) => services.some(({ state }) => ["running", "crashing"].includes(state)));
  const texts = {
    starting: sign || isDeploying ? undefined : `has never started.\n${wake}`,
    silent: `has given no sign for ${describeSeconds(secondsSince(lastSignAt))}, so nothing brings a slice back.\n${wake}`,
    failed: `has failed: ${sign?.text}\nFix: Read its log: ${ownCommand(stack, "logs", name)}`,
    off: isAtWork && !isDeploying ? `is off, though a job is running.\n${wake}` : undefined,
    watching: sign?.refusal && `cannot recover. ${sign.refusal}`,
    unknown: undefined,
  };
  return texts[state] ? [{ text: `The watcher "${name}" ${texts[state]}`, wrong: true }] : [];
}
