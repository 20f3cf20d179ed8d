import { secondsSince } from "../../catalog/amounts";
import { pulumiCommand } from "../../catalog/commands";
import { isRunning } from "../../google/slices/backend";
import type { DeviceReport } from "../../remote/report";
import { readReport } from "../../remote/request";
import { servicesIn } from "../../state/service-record";
import type { StateResource } from "../../state/stack";
import { observeAll, priceOf, slicesOf, troubleOf, withReleaseUnderWay, type LiveSlice } from "../stack-slices";
import type { Context, SliceRow, Status } from "./report";
import { ServiceReader } from "./services";

export async function readSlices(context: Context): Promise<Pick<Status, "slices" | "services">> {
  const { resources, google, isDeploying } = context;
  const found = await Promise.all((await observeAll(resources, google)).map((one) => withReleaseUnderWay(one, google)));
  // A deploy saves its claim before Google has anything.
  const live = found.map((slice): LiveSlice => {
    const isComing = isDeploying && slice.state === "gone" && !slice.status;
    return isComing ? { ...slice, state: "booting" } : slice;
  });
  const checks = checksIn(resources);
  const rows = live.map((slice) => rowOf(slice, checks, context));

  const reader = new ServiceReader(context);
  const services = await Promise.all(
    servicesIn(resources).map(async (service) => {
      const slices = slicesOf(service, live);
      return { on: slices[0], row: await reader.read(service, slices) };
    }),
  );
  const servicesOn = (slice?: LiveSlice) => services.filter(({ on }) => on === slice).map(({ row }) => row);
  return { slices: rows.map((row, at) => ({ ...row, services: servicesOn(live[at]) })), services: servicesOn() };
}

function rowOf(slice: LiveSlice, checks: readonly Check[], context: Context): Omit<SliceRow, "services"> {
  const { name, state, zone, nodeName, status, component } = slice;
  const { since, expires, identity } = status ?? {};
  const hourlyCostUsd = status && isRunning(status.phase) ? priceOf(slice) : undefined;
  const hours = since ? secondsSince(since) / 3600 : 0;
  // Addresses are used again, so a check must also be younger than the machines.
  const isOfThese = ({ at, hosts }: Check) =>
    Date.parse(at) >= Date.parse(since ?? "") && status?.hosts.some(({ address }) => hosts.includes(address));
  const provenAt = status && isRunning(status.phase) ? checks.findLast(isOfThese)?.at : undefined;
  noteTrouble(slice, provenAt !== undefined, context);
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
    costUsd: hourlyCostUsd && Math.round(hourlyCostUsd * hours * 100) / 100,
    provenAt,
    released: slice.release && { reason: slice.release.reason, at: slice.release.at },
  };
}

function noteTrouble(slice: LiveSlice, isProven: boolean, { stack, notes, isDeploying }: Context): void {
  const { state, name, component, extras = [] } = slice;
  const trouble = state === "booting" ? undefined : troubleOf(slice, stack);
  const isIntended = ["parked", "queued", "releasing", "released"].includes(state);
  if (slice.unread && state !== "unknown") notes.push({ text: slice.unread.message, wrong: false });
  if (trouble) notes.push({ text: trouble.message, wrong: !isIntended });
  if (extras.length > 0) {
    const fix = `Unless a deploy is running, run \`${pulumiCommand(stack, "up")}\`, which keeps one.`;
    notes.push({
      text: `The slice "${name}" is also asked for in ${extras.join(", ")}, where it can bill too.\n${fix}`,
      wrong: !isDeploying,
    });
  }
  const { runtime, verify } = (component.inputs ?? {}) as { runtime?: unknown; verify?: { enabled?: boolean } };
  const isMeantToBe = component.type === "tpu:index:TpuVm" && runtime !== false && verify?.enabled !== false;
  if (state !== "ready" || !isMeantToBe || isProven || isDeploying) return;
  const fix = `Fix: Run \`${pulumiCommand(stack, "up")}\`, which proves it or says why it cannot.`;
  notes.push({ text: `The slice "${name}" bills, but is not proven.\n${fix}`, wrong: true });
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
