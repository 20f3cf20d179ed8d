import { readUntaken } from "../../google/endings";
import { isRunning } from "../../google/slices/backend";
import type { DeviceReport } from "../../remote/report";
import { readReport } from "../../remote/request";
import { servicesIn } from "../../state/service-record";
import type { StateResource } from "../../state/stack";
import { readTags } from "../../state/tags";
import { billsOf, hourlyUsd, openBills, spentUsd, startOfRun } from "../spending";
import { observeAll, slicesOf, withBudgetRelease, withReleaseUnderWay } from "../stack-slices";
import type { LiveSlice, Recorded } from "../stack-slices";
import type { Context, SliceRow, Status } from "./report";
import { ServiceReader } from "./services";
import { notesOn, readHeartbeat } from "./slice-notes";

const isDead = ({ state }: LiveSlice) => ["gone", "preempted", "released"].includes(state);
/** Undefined for what is not known. */
const inCents = (usd: number) => (Number.isNaN(usd) ? undefined : Math.round(usd * 100) / 100);

export async function readSlices(context: Context): Promise<Pick<Status, "slices" | "services" | "spentUsd">> {
  const { resources, google, stack } = context;
  const found = await observeAll(resources, google);
  const tags = found.some(isDead) ? await readTags(stack).catch(() => ({})) : {};
  const live = await Promise.all(found.map((slice) => explained(withBudgetRelease(slice, tags), context)));
  const [checks, start] = [checksIn(resources), startOfRun(resources)];
  const spent = await Promise.all(
    live.map(async (slice) => spentUsd(slice, await billsOf(slice, google, tags), start)),
  );
  const heartbeats = await Promise.all(live.map(readHeartbeat));
  const rows = live.map((slice, at) => {
    const row = rowOf(slice, checks);
    context.notes.push(...notesOn(slice, { ...context, isProven: Boolean(row.provenAt), heartbeat: heartbeats[at] }));
    return { ...row, spentUsd: slice.record === slice.ready ? undefined : inCents(spent[at] ?? 0) };
  });

  const reader = new ServiceReader(context);
  const services = await Promise.all(
    servicesIn(resources).map(async (service) => {
      const slices = slicesOf(service, live);
      return { on: slices[0], row: await reader.read(service, slices) };
    }),
  );
  const servicesOn = (slice?: LiveSlice) => services.filter(({ on }) => on === slice).map(({ row }) => row);
  return {
    slices: rows.map((row, at) => ({ ...row, services: servicesOn(live[at]) })),
    services: servicesOn(),
    spentUsd: inCents(spent.reduce((sum, usd) => sum + usd, 0)),
  };
}

/** Adds what Google's status of a slice does not show: that it is about to come or to go, or why it has gone. */
async function explained(slice: LiveSlice, { google, isDeploying }: Context): Promise<LiveSlice> {
  const { state, status, record, ready } = slice;
  if (state !== "gone" || status) return withReleaseUnderWay(slice, google);
  // A deploy saves its claim before Google has anything.
  if (isDeploying) return { ...slice, state: "booting" };
  const { label, lease = 0, google: { project = "" } = {} } = (record?.outputs ?? {}) as Partial<Recorded>;
  if (!record || !label || (ready && !ready.pendingReplacement)) return slice;
  const read = google.ask(record.urn, project, (client) => readUntaken(client, project, label, lease));
  const release = await read.catch(() => undefined);
  return release ? { ...slice, state: "released", release } : slice;
}

function rowOf(slice: LiveSlice, checks: readonly Check[]): Omit<SliceRow, "services"> {
  const { name, state, zone, nodeName, status, component } = slice;
  const { since, expires, identity } = status ?? {};
  const hourlyCostUsd = hourlyUsd(slice);
  // Addresses are used again, so a check must also be younger than the machines.
  const isOfThese = ({ at, hosts }: Check) =>
    Date.parse(at) >= Date.parse(since ?? "") && status?.hosts.some(({ address }) => hosts.includes(address));
  return {
    name,
    state,
    zone,
    nodeName,
    acceleratorType: identity?.acceleratorType ?? (component.inputs?.acceleratorType as string | undefined),
    capacity: identity?.capacity,
    since: status?.death ? undefined : since,
    expires,
    hourlyCostUsd,
    costUsd: hourlyCostUsd && inCents(spentUsd(slice, openBills(slice), 0)),
    provenAt: status && isRunning(status.phase) ? checks.findLast(isOfThese)?.at : undefined,
    released: slice.release && { reason: slice.release.reason, at: slice.release.at },
  };
}

interface Check {
  readonly at: string;
  readonly hosts: readonly string[];
}

/** The device checks that proved their hosts, the oldest first. */
function checksIn(resources: readonly StateResource[]): Check[] {
  return resources
    .filter(({ urn }) => /tpu:index:\w+\$command:remote:Command::.*-check$/.test(urn))
    .flatMap(({ created = "", outputs }) => {
      const printed = typeof outputs?.stdout === "string" && outputs.stdout;
      const reports = printed ? [readReport<DeviceReport | DeviceReport[]>(printed)].flat() : [];
      return reports
        .filter(({ proven }) => proven)
        .map(({ hosts }) => ({ at: created, hosts: hosts.map(({ host }) => host) }));
    })
    .sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
}
