// `status --chips`: how busy and how full each host's chips are, and which host differs.
import { describeBytes } from "../../catalog/amounts";
import { Failure } from "../../catalog/faults/failure";
import { nameWorkers } from "../../catalog/workers";
import type { ChipUsage } from "../../remote/health";
import { runAgent } from "../../remote/run-agent";
import { joinedSlicesIn } from "../../state/targets";
import type { ChipsRow, Context, Note, SliceRow } from "./report";

/** By how much a host must differ from the median, in percent of all that there is. */
const DUTY_GAP = 30;
const MEMORY_GAP = 20;

const sum = (values: readonly number[] = []) => values.reduce((total, value) => total + value, 0);
const dutyOf = ({ dutyPercent }: ChipsRow) => sum(dutyPercent) / (dutyPercent?.length || 1);
const memoryOf = ({ usedBytes, totalBytes }: ChipsRow) => (100 * sum(usedBytes)) / (sum(totalBytes) || 1);

/** Adds one slice's or one job's hosts to what `status` shows. */
export function addChips(
  { chips, notes }: Pick<Context, "chips" | "notes">,
  name: string,
  byWorker: Readonly<Record<string, ChipUsage | null>>,
): void {
  const rows = Object.entries(byWorker).map(([worker, usage]) => ({ name, worker: Number(worker), ...usage }));
  chips?.push(...rows);
  notes.push(...(chips ? oddHosts(name, rows) : []));
}

/** Of two hosts that differ, the less busy one is named. */
function oddHosts(name: string, rows: readonly ChipsRow[]): Note[] {
  if (rows.every(({ totalBytes }) => !totalBytes))
    return [{ text: `No framework has the chips of "${name}", so libtpu says nothing of them.`, wrong: false }];
  const measures = [
    ["are busy for", "of the time", dutyOf, DUTY_GAP],
    ["use", "of their memory", memoryOf, MEMORY_GAP],
  ] as const;
  return measures.flatMap(([verb, what, measure, gap]) => {
    const usual = rows.map(measure).sort((a, b) => a - b)[rows.length >> 1] ?? 0;
    const odd = rows.filter((row) => Math.abs(measure(row) - usual) > gap);
    const [workers, theirs] = [odd.map(({ worker }) => worker), sum(odd.map(measure)) / odd.length];
    const text = `The chips of ${nameWorkers(workers)} of "${name}" ${verb} ${theirs.toFixed()}% ${what}, and most others ${usual.toFixed()}%.`;
    return odd.length > 0 ? { text, wrong: false } : [];
  });
}

/** It logs in, as libtpu answers only on its own host. */
export async function readChips(context: Context, slices: readonly SliceRow[]): Promise<void> {
  const ready = slices.filter(({ state }) => state === "ready").map(({ name }) => name);
  const reachable = ready.length > 0 ? joinedSlicesIn(await context.google.withSecrets()) : [];
  const request = { step: "chips", title: "Reading the chips", args: {}, timeoutSeconds: 60 } as const;
  for (const { name, login } of reachable.filter(({ name }) => ready.includes(name))) {
    try {
      const found = await runAgent(login, request);
      const lost = [...login.hosts.keys()].filter((worker) => !(worker in found));
      if (lost.length > 0)
        context.notes.push({ text: `"${name}" cannot be asked on ${nameWorkers(lost)}.`, wrong: true });
      addChips(context, name, found);
    } catch (error) {
      context.notes.push({
        text: Failure.from(error).with({ subject: `The chips of "${name}" cannot be read:` }).message,
        wrong: true,
      });
    }
  }
}

export function chipCells({ name, worker, dutyPercent, usedBytes, totalBytes: [total = 0] = [] }: ChipsRow): string[] {
  const memory =
    usedBytes && `${usedBytes.map((bytes) => (bytes / 2 ** 30).toFixed(1)).join(" ")} of ${describeBytes(total)}`;
  return [name, String(worker), dutyPercent?.map((percent) => `${percent}%`).join(" ") ?? "-", memory ?? "-"];
}
