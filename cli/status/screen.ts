import { describeSeconds, secondsSince } from "../../catalog/amounts";
import { pulumiCommand } from "../../catalog/commands";
import { dollars } from "../../catalog/prices";
import { harmless } from "../host-text";
import { paint, table, wrap } from "../output";
import { chipCells } from "./chips";
import type { QueueRow, ServiceRow, SliceRow, Status } from "./report";

const COLOURS: Readonly<Record<string, "green" | "red">> = {
  ...Object.fromEntries(["ready", "running", "admitted", "done", "watching"].map((state) => [state, "green"])),
  ...Object.fromEntries(
    ["unhealthy", "preempted", "gone", "crashing", "failed", "silent"].map((state) => [state, "red"]),
  ),
};

const age = (time?: string) => (time ? describeSeconds(secondsSince(time)) : "-");
const ago = (time?: string) => (time ? `${age(time).split(" ").slice(0, 2).join(" ")} ago` : "-");

export function describeStatus(
  { slices, services, pools, queues, ray, jobs, watcher, chips = [], spentUsd, notes }: Status,
  stack = "",
): string {
  const work = [
    ...slices.flatMap((slice) => slice.services.map((service) => serviceCells(service, slice.name))),
    ...services.map((service) => serviceCells(service, "-")),
  ];
  const tables = [
    section(["SLICE", "STATE", "TYPE", "ZONE", "AGE", "COST", "PROVEN"], slices.map(sliceCells)),
    section(["SERVICE", "STATE", "SLICE", "RESTARTS", "LAST CRASH", "LAST OUTPUT"], work),
    section(
      ["POOL", "STATE", "MACHINES", "CLUSTER", "SLICES UP", "AN HOUR"],
      pools.map(({ name, state, machineType = "-", cluster, slicesUp = "-", hourlyCostUsd }) => {
        return [
          name,
          state,
          machineType,
          cluster,
          String(slicesUp),
          hourlyCostUsd === undefined ? "-" : dollars(hourlyCostUsd),
        ];
      }),
    ),
    section(["QUEUE", "STATE", "FLAVOR", "CHIPS IN USE", "BORROWED"], queues.flatMap(queueCells)),
    section(
      ["IN A QUEUE", "STATE", "QUEUE", "CHIPS", "STACK"],
      queues.flatMap(({ name: queue, jobs = [] }) =>
        jobs.map(({ name, state, chips, stack = "-" }) => [name, state, queue, String(chips), harmless(stack)]),
      ),
    ),
    section(
      ["JOB", "STATE", "HOSTS", "RESTARTS", "LAST OUTPUT"],
      jobs.map(({ name, state, hosts = "-", restarts = "-", lastOutputAt }) => {
        return [name, state, String(hosts), String(restarts), ago(lastOutputAt)];
      }),
    ),
    section(
      ["RAY", "STATE", "WORKERS"],
      ray.map(({ name, state, readyWorkers, wantedWorkers }) => {
        return [name, state, readyWorkers === undefined ? "-" : `${readyWorkers} of ${wantedWorkers} ready`];
      }),
    ),
    section(["WATCHER", "STATE", "LAST SIGN"], watcher ? [[watcher.name, watcher.state, ago(watcher.lastSignAt)]] : []),
    section(["CHIPS OF", "WORKER", "DUTY CYCLE", "MEMORY"], chips.map(chipCells)),
  ].flat();
  if (tables.length === 0 && notes.length === 0)
    return `The stack "${stack}" has no TPUs. \`${pulumiCommand(stack, "up")}\` deploys what its program asks for.`;
  const hourly = [...slices, ...pools].reduce((sum, { hourlyCostUsd = 0 }) => sum + hourlyCostUsd, 0);
  const isIdle = slices.some(({ services }) => services.length > 0 && services.every(({ state }) => state === "done"));
  const closing = [
    ...(hourly > 0
      ? [`The slices bill about ${dollars(hourly)} an hour${isIdle ? ", also after a job is done" : ""}.`]
      : []),
    ...(spentUsd ? [`The slices have cost about ${dollars(spentUsd)} in this run.`] : []),
  ];
  const paragraphs = [...tables, ...notes.map(({ text }) => wrap(harmless(text))), closing.join("\n")];
  return paragraphs.filter(Boolean).join("\n\n");
}

function sliceCells({ name, state, acceleratorType = "-", zone, since, costUsd, provenAt }: SliceRow): string[] {
  const cost = costUsd === undefined ? "-" : dollars(costUsd);
  return [name, state, acceleratorType, zone, age(since), cost, ago(provenAt)];
}

function queueCells({ name, state, quotas }: QueueRow): string[][] {
  const rows = quotas?.map(({ flavor, used, quota, borrowed }) => [flavor, `${used} of ${quota}`, String(borrowed)]);
  return (rows ?? [["-", "-", "-"]]).map((cells) => [name, state, ...cells]);
}

function serviceCells({ name, state, restarts, lastCrash, lastOutputAt }: ServiceRow, slice: string): string[] {
  const { at, worker, status, reason = `status ${status}` } = lastCrash ?? {};
  const crash = at ? [ago(at), ...(worker === undefined ? [] : [`worker ${worker}`]), reason].join(", ") : "-";
  return [name, state, slice, state === "unknown" ? "-" : String(restarts), crash, ago(lastOutputAt)];
}

/** A table with its states in colour, or nothing if it has no rows. */
function section(heads: readonly string[], rows: readonly string[][]): string[] {
  const painted = (state: string) => (heads[1] === "STATE" ? paint(COLOURS[state] ?? "yellow", state) : state);
  const coloured = rows.map(([name = "", state = "", ...rest]) => [name, painted(state), ...rest]);
  return rows.length > 0 ? [table([heads.map((head) => paint("dim", head)), ...coloured])] : [];
}
