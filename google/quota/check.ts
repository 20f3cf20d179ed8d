import { plural } from "../../catalog/problems";
import {
  ADDRESSES_METRIC,
  amountOf,
  meterName,
  SERVICES,
  type Meter,
  type Need,
  type Platform,
  type Raise,
} from "../../catalog/quota";
import { toRegion } from "../../catalog/zones";
import {} from "../../remote/say";
import { addressGauge, chipGauges, verdictOf, worst, type Declared, type Gauge, type Verdict } from "./gauges";
import type { QuotaSource } from "./source";
import { survey } from "./survey";
import type { QuotaUsage } from "./usage";

/** The outcome of a check. `reason` tells what is short, or what could not be read. */
export interface QuotaResult {
  readonly verdict: Verdict;
  readonly reason?: string;
}

const MOST_LISTED = 8;

/** Whether some needs fit, counting all that their stack declares in the project. */
export async function checkQuota(
  source: QuotaSource,
  raises: readonly Raise[],
  declared: Declared,
): Promise<QuotaResult> {
  const results = await Promise.all(
    raises.map(async ({ need, chips, addresses }) => {
      const [forChips, forAddresses] = await Promise.all([
        chips ? chipGauges(source, need, declared) : [],
        addresses && need.externalIps ? addressGauge(source, toRegion(need.location), declared) : [],
      ]);
      return { need, gauges: [forChips, forAddresses].flat() };
    }),
  );
  const gauges = results.flatMap((result) => result.gauges);
  const verdict = worst(gauges.map(verdictOf));
  if (verdict === "enough") return { verdict };
  const having = (all: readonly Gauge[]) => all.filter((gauge) => verdictOf(gauge) === verdict);
  if (verdict === "unknown") return { verdict, reason: [...new Set(having(gauges).map(({ why }) => why))].join(" ") };
  const shortages = results.filter((result) => having(result.gauges).length > 0);
  const reports = await Promise.all(
    shortages.map(({ need, gauges }) => report(source, need, having(gauges), declared)),
  );
  return { verdict, reason: [...new Set(reports)].join("\n") };
}

async function report(source: QuotaSource, need: Need, short: readonly Gauge[], declared: Declared): Promise<string> {
  const lines: string[] = [];
  const chips = short.filter((gauge) => gauge.meter);
  const [first] = chips;
  if (first?.meter) {
    const { name, title, unit } = SERVICES[need.platform];
    lines.push(
      `Not enough ${title} quota for ${need.capacity} ${need.slice.generation} in project ${source.project}.`,
      `  service  ${name}`,
      `  metric   ${describeMeter(first.meter)}`,
      ...chips.map((gauge) => `  place    ${figures(gauge, (count) => plural(count, unit))}`),
      ...holders(chips.at(-1)?.others ?? [], unit),
      ...(await hints(source, need, first)).map((hint) => `  ${hint}`),
      `  Ask for more at ${consoleUrl(source, name, first.meter.metric)}`,
    );
  }
  for (const gauge of short.filter(({ meter }) => !meter)) {
    lines.push(
      `Not enough external addresses in project ${source.project}; each host takes one.`,
      `  service  ${SERVICES.gke.name}`,
      `  metric   ${ADDRESSES_METRIC}`,
      `  place    ${figures(gauge, String)}`,
      `  Use internal addresses, or ask for more at ${consoleUrl(source, SERVICES.gke.name)}`,
    );
  }
  // The rest of the stack stays where it is, so this need is taken back out of the total.
  const rest = { ...declared, needs: [...declared.needs, { ...need, slices: -need.slices }] };
  const zones = (await survey(source, need, rest))
    .filter(({ verdict }) => verdict === "enough")
    .map(({ zone }) => zone);
  const fit =
    zones.length > 0
      ? `Zones that would fit: ${some(nearestFirst(zones, need.location)).join(", ")}.`
      : "No other zone is known to fit.";
  return [...lines, `  ${fit}`].join("\n");
}

function describeMeter(meter: Meter): string {
  return meter.metric && meter.title ? `${meterName(meter)}, "${meter.title}" in the console` : meterName(meter);
}

function figures({ place, need, limit, usage }: Gauge, count: (amount: number) => string): string {
  const used = usage.least < usage.most ? `at least ${usage.least}` : usage.least;
  return `${place}: the stack needs ${count(need)}, the limit is ${limit}, other usage is ${used}`;
}

function holders(others: readonly QuotaUsage[], unit: string): string[] {
  const amounts = new Map<string, number>();
  const isDead = ({ state }: QuotaUsage) => ["SUSPENDED", "FAILED", "PREEMPTED", "TERMINATED"].includes(state);
  for (const usage of [...others.filter(isDead), ...others.filter((other) => !isDead(other))]) {
    const advice = isDead(usage) ? "; delete it to free them" : "";
    const key = `${usage.kind} ${usage.name} in ${usage.location} (${usage.state}): #${advice}`;
    amounts.set(key, (amounts.get(key) ?? 0) + amountOf(usage));
  }
  const lines = [...amounts].map(([key, amount]) => key.replace("#", plural(amount, unit)));
  return some(lines).map((line) => `  used by  ${line}`);
}

function some(items: readonly string[]): readonly string[] {
  return items.length > MOST_LISTED
    ? [...items.slice(0, MOST_LISTED), `and ${items.length - MOST_LISTED} more`]
    : items;
}

/** The two mistakes that people make when they ask Google for quota. */
async function hints(source: QuotaSource, need: Need, { meter, limit = 0, need: total }: Gauge): Promise<string[]> {
  if (total <= limit) return [];
  const found: string[] = [];
  if (meter?.metric?.includes("-serving")) {
    found.push("A v5e slice of 1 to 8 chips draws on this serving quota; one of 16 or more draws on another.");
  }
  const platform: Platform = need.platform === "gke" ? "tpu-vm" : "gke";
  const moved = { ...need, platform, slices: (need.slices * total) / amountOf(need) };
  const elsewhere = await chipGauges(source, moved, { needs: [moved] });
  const other = elsewhere[0]?.meter;
  if (other && elsewhere.every((gauge) => (gauge.limit ?? 0) >= gauge.need)) {
    found.push(
      `The project has ${SERVICES[platform].title} quota for this (${meterName(other)}), but that is the wrong pool: ` +
        `${SERVICES[need.platform].users} use only ${SERVICES[need.platform].title} quota.`,
    );
  }
  return found;
}

/** The same region first, then the same part of the world. */
function nearestFirst(zones: readonly string[], location: string): string[] {
  const starts = [`${toRegion(location)}-`, `${location.split("-")[0]}-`];
  const nearness = (zone: string) => starts.filter((start) => zone.startsWith(start)).length;
  return zones.toSorted((a, b) => nearness(b) - nearness(a));
}

function consoleUrl({ project }: QuotaSource, service: string, metric?: string): string {
  const query = new URLSearchParams({ project, service, ...(metric && { metric }) });
  return `https://console.cloud.google.com/iam-admin/quotas?${query.toString()}`;
}
