// Measures each kind of work against its baseline on sandbox hosts. Arguments choose among the benchmarks.
import { copy, status } from "./cli";
import { command } from "./command";
import { deadHost, jaxTimeout } from "./dead-host";
import { explain } from "./explain";
import { install } from "./install";
import { median, RUNS, type Row } from "./measure";
import { hosts, preview, python, scale } from "./preview";
import { sync } from "./sync";
import { polls, recovery, watcher } from "./watch";

let timeout: Promise<number>;
const BENCHMARKS: Record<string, () => Promise<Row[]>> = {
  install,
  command,
  preview,
  python,
  hosts,
  scale,
  status,
  copy,
  sync,
  recovery,
  polls,
  watcher,
  explain,
  "dead-host": () => deadHost(timeout),
};

function spread(values: readonly number[], unit: string): string {
  const shown = (value: number) => value.toFixed(unit === "s" ? 1 : 0);
  const range = values.length > 1 ? ` (${shown(Math.min(...values))} to ${shown(Math.max(...values))})` : "";
  return `${shown(median(values))} ${unit}${range}`;
}

function line({ work, unit, ours, baseline, goal, met }: Row): string {
  const [a, b] = [median(ours), median(baseline)];
  return `| ${work} | ${spread(ours, unit)} | ${spread(baseline, unit)} | ${(a / b).toFixed(2)} | ${goal} | ${met(a, b) ? "yes" : "no"} |`;
}

async function main(names: string[]): Promise<void> {
  const unknown = names.find((name) => !(name in BENCHMARKS));
  if (unknown) throw new Error(`"${unknown}" is not a benchmark; use ${Object.keys(BENCHMARKS).join(", ")}.`);
  if (names.includes("dead-host")) timeout = jaxTimeout();
  console.log(`Median and range of ${RUNS} runs, on simulated hosts that share this machine.\n`);
  console.log("| Work | Ours | Baseline | Ratio | Goal | Met |\n| --- | --- | --- | --- | --- | --- |");
  for (const name of names) for (const row of await BENCHMARKS[name]()) console.log(line(row));
}

void main(process.argv.length > 2 ? process.argv.slice(2) : Object.keys(BENCHMARKS));
