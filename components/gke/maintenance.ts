// When GKE may upgrade a cluster by itself. An upgrade makes every node of a slice again, which ends its job.
import { MAINTENANCE_LIMITS } from "../../catalog/gke";
import { quote, type Problems } from "../../catalog/problems";
import { withDefaults } from "../../inputs/declaration";

export type Weekday = "monday" | "tuesday" | "wednesday" | "thursday" | "friday" | "saturday" | "sunday";

/**
 * The hours of the week in which GKE may upgrade, in UTC.
 * @example { days: ["saturday"], start: "02:00", hours: 8 }
 */
export interface MaintenanceWindow {
  /**
   * The days on which it starts.
   * @default every day
   */
  readonly days?: readonly Weekday[];
  /** The time of day, such as `"02:00"`. */
  readonly start: string;
  /**
   * @default 4
   * @minimum 4
   * @maximum 24
   */
  readonly hours?: number;
}

export type ExclusionScope = "no-upgrades" | "no-minor-upgrades" | "no-minor-or-node-upgrades";

/**
 * A period in which GKE holds back upgrades, even inside the window.
 * @example { name: "long-run", start: "2027-03-01", end: "2027-04-15" }
 */
export interface MaintenanceExclusion {
  readonly name: string;
  /** A date, which means its first moment in UTC, or a time with its zone, such as `"2027-03-01T09:00:00+01:00"`. */
  readonly start: string;
  /** Written like `start`. GKE refuses one after the end of support of the cluster's minor version. */
  readonly end: string;
  /**
   * What is held back. `"no-minor-upgrades"` still lets patches make the nodes again, and `"no-upgrades"` also holds
   * back the control plane's patches, for 90 days at most.
   * @default "no-minor-or-node-upgrades"
   */
  readonly scope?: ExclusionScope;
}

/** @example { window: { days: ["saturday"], start: "02:00", hours: 8 } } */
export interface Maintenance {
  /** @default any time */
  readonly window?: MaintenanceWindow;
  /** @default none */
  readonly exclusions?: readonly MaintenanceExclusion[];
  /**
   * Hold back all upgrades but the control plane's patches, until the support of the cluster's minor version ends.
   * @default true, unless there is a `window` or a release before 0.3.0 made the cluster
   */
  readonly holdUpgrades?: boolean;
}

/** In milliseconds. */
interface Period {
  readonly start: number;
  readonly end: number;
}

/** The first period of a window, and the days on which it comes again. */
interface Window extends Period {
  readonly days: readonly Weekday[];
}

interface Exclusion extends Period {
  readonly name: string;
  readonly scope: ExclusionScope;
}

const HOUR = 3_600_000;
const DAY = 24 * HOUR;
const WEEK: readonly Weekday[] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
/** GKE wants a date for a window's first period. Any past one will do, and a fixed one never shows as a change. */
const A_MONDAY = Date.UTC(2024, 0, 1);
/** Google's provider takes no exclusions without a window. */
const ANY_TIME: MaintenanceWindow = { start: "00:00", hours: 24 };

/** Source: the blueprints gke-tpu-v6e and gke-tpu-7x of Google's Cluster Toolkit, which also start it in the past. */
const HOLD = {
  exclusionName: "pulumi-tpu-until-end-of-support",
  startTime: "2025-12-01T00:00:00Z",
  exclusionOptions: { scope: "NO_MINOR_OR_NODE_UPGRADES", endTimeBehavior: "UNTIL_END_OF_SUPPORT" },
};

export interface MaintenancePolicy {
  recurringWindow: ReturnType<typeof scheduleOf>;
  maintenanceExclusions?: { exclusionName: string; startTime: string }[];
}

/** The policy with the exclusion that holds upgrades back, if that is asked for or is the default. */
export function withHold(
  policy: MaintenancePolicy | undefined,
  typed: Maintenance = {},
  isDefault: boolean,
): MaintenancePolicy | undefined {
  const others = policy?.maintenanceExclusions ?? [];
  const hasRoom = others.length < MAINTENANCE_LIMITS.exclusions;
  if (!(typed.holdUpgrades ?? (isDefault && !typed.window && hasRoom))) return policy;
  return {
    recurringWindow: policy?.recurringWindow ?? scheduleOf({ days: WEEK, start: A_MONDAY, end: A_MONDAY + DAY }),
    maintenanceExclusions: [...others, HOLD].toSorted((a, b) => (a.exclusionName < b.exclusionName ? -1 : 1)),
  };
}

export function planMaintenance(
  problems: Problems,
  { window: typed, exclusions: listed = [] }: Maintenance = {},
): MaintenancePolicy | undefined {
  if (!typed && listed.length === 0) return undefined;
  const window = readWindow(problems, typed ?? ANY_TIME);
  const exclusions = listed.flatMap((each, index) => readExclusion(problems, each, index) ?? []);
  checkTogether(problems, window, exclusions);
  if (!window) return undefined;
  const maintenanceExclusions = exclusions
    .toSorted((a, b) => (a.name < b.name ? -1 : 1))
    .map(({ name, scope, ...period }) => ({
      exclusionName: name,
      ...timesOf(period),
      exclusionOptions: { scope: scope.toUpperCase().replaceAll("-", "_") },
    }));
  return { recurringWindow: scheduleOf(window), ...(listed.length > 0 && { maintenanceExclusions }) };
}

function scheduleOf(window: Window) {
  const byDay = window.days.map((day) => day.slice(0, 2).toUpperCase()).join();
  const recurrence = window.days.length === WEEK.length ? "FREQ=DAILY" : `FREQ=WEEKLY;BYDAY=${byDay}`;
  return { ...timesOf(window), recurrence };
}

/** As GKE gives them back. Any other spelling would be a change at every preview. */
function timesOf({ start, end }: Period) {
  const spell = (time: number) => new Date(time).toISOString().replace(/\.\d+/, "");
  return { startTime: spell(start), endTime: spell(end) };
}

function readWindow(problems: Problems, typed: MaintenanceWindow): Window | undefined {
  const { days: named = WEEK, start: time, hours } = withDefaults("MaintenanceWindow", typed);
  const days = WEEK.filter((day) => named.includes(day));
  const [, hour, minute] = /^([01]?\d|2[0-3]):([0-5]\d)$/.exec(time.trim()) ?? [];
  if (days.length === 0) problems.add("maintenance.window.days is empty; name a day, or leave it out for every day.");
  if (!hour) problems.add(`maintenance.window.start ${quote(time)} is not a time of day; give one such as "02:00".`);
  if (!hour || !days[0]) return undefined;
  const start = A_MONDAY + WEEK.indexOf(days[0]) * DAY + (Number(hour) + Number(minute) / 60) * HOUR;
  return { days, start: Math.round(start), end: Math.round(start) + hours * HOUR };
}

function readExclusion(problems: Problems, typed: MaintenanceExclusion, index: number): Exclusion | undefined {
  const prefix = `maintenance.exclusions[${index}]`;
  const { name, scope } = withDefaults("MaintenanceExclusion", typed);
  const [start, end] = (["start", "end"] as const).map((key) => readTime(problems, `${prefix}.${key}`, typed[key]));
  if (start === undefined || end === undefined) return undefined;
  if (end <= start) {
    return problems.add(`${prefix}.end ${quote(typed.end)} is not after its start; give a later one.`);
  }
  const { noUpgradesDays } = MAINTENANCE_LIMITS;
  if (scope === "no-upgrades" && end - start > noUpgradesDays * DAY) {
    return problems.add(
      `${prefix}.end ${quote(typed.end)} is more than ${noUpgradesDays} days after its start, too long for ` +
        '"no-upgrades"; end it sooner, or use the scope "no-minor-or-node-upgrades".',
    );
  }
  return { name: name.trim(), scope, start, end };
}

function readTime(problems: Problems, argument: string, typed: string): number | undefined {
  const [, date = "", time = "T00:00Z"] =
    /^(\d{4}-\d\d-\d\d)(T\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d))?$/.exec(typed.trim()) ?? [];
  const parsed = date ? Date.parse(date + time) : NaN;
  // JavaScript takes 30 February for a day in March.
  if (!Number.isNaN(parsed) && new Date(date).toISOString().startsWith(date)) return parsed;
  return problems.add(
    `${argument} ${quote(typed)} is not a date, or a time with its zone; write "2027-03-01" or "2027-03-01T09:00:00Z".`,
  );
}

function checkTogether(problems: Problems, window: Window | undefined, exclusions: readonly Exclusion[]): void {
  const limits = MAINTENANCE_LIMITS;
  const total = exclusions.filter(({ scope }) => scope === "no-upgrades");
  const twice = exclusions.find(({ name }, index) => exclusions.findIndex((other) => other.name === name) < index);
  const say = (what: string) => problems.add(`maintenance.exclusions ${what}.`);
  if (twice) say(`has two named "${twice.name}"; give each its own name`);
  if (exclusions.length > limits.exclusions) {
    say(`has ${exclusions.length} entries, and GKE takes ${limits.exclusions}; remove those that have ended`);
  }
  if (total.length > limits.noUpgrades) {
    say(`has ${total.length} with the scope "no-upgrades", and GKE takes ${limits.noUpgrades}; use another scope`);
  }
  const short = window && total.find(({ start, end }) => leastOpenHours(window, total, start, end) < limits.openHours);
  if (short) {
    say(
      `leaves GKE less than the ${limits.openHours} hours that it needs in any ${limits.openDays} days, around ` +
        `"${short.name}"; widen the window, shorten that exclusion, or use the scope "no-minor-or-node-upgrades"`,
    );
  }
}

/** The fewest hours left for maintenance in any run of days that overlaps `from` to `to`. */
function leastOpenHours(window: Window, closed: readonly Period[], from: number, to: number): number {
  const span = MAINTENANCE_LIMITS.openDays * DAY;
  const open = openPeriods(window, closed, from - span, to + span);
  const within = (first: number) =>
    open.reduce((sum, { start, end }) => sum + Math.max(0, Math.min(end, first + span) - Math.max(start, first)), 0);
  // The worst run starts as an open period ends.
  const firsts = [from, ...open.map(({ end }) => end).filter((end) => end > from - span && end < to)];
  return Math.min(...firsts.map(within)) / HOUR;
}

/** The window's periods less what is closed. GKE counts only those that are long enough. */
function openPeriods(window: Window, closed: readonly Period[], from: number, to: number): Period[] {
  const [offset, length] = [window.start % DAY, window.end - window.start];
  const days = Array.from(
    { length: Math.ceil((to - from) / DAY) + 2 },
    (_, index) => (Math.floor(from / DAY) + index - 1) * DAY,
  );
  const periods = days
    .filter((day) => window.days.some((name) => WEEK.indexOf(name) === (new Date(day).getUTCDay() + 6) % 7))
    .map((day) => ({ start: day + offset, end: day + offset + length }));
  const without = (open: Period[], gap: Period) =>
    open
      .flatMap(({ start, end }) => [
        { start, end: Math.min(end, gap.start) },
        { start: Math.max(start, gap.end), end },
      ])
      .filter(({ start, end }) => end - start >= MAINTENANCE_LIMITS.shortestHours * HOUR);
  return closed.reduce(without, periods);
}
