/** Orders dotted numbers, such as `0.9.0.1` and `0.10.2`. */
export function compareVersions(a: string, b: string): number {
  const numbersIn = (version: string) => version.split(".").map((part) => parseInt(part, 10) || 0);
  const [left, right] = [numbersIn(a), numbersIn(b)];
  for (let i = 0; i < Math.max(left.length, right.length); i++) {
    const difference = (left[i] ?? 0) - (right[i] ?? 0);
    if (difference !== 0) return difference;
  }
  return 0;
}

/** The value in force at a version, from rows of `[since, value]` in rising order. */
export function asOf<T>(rows: readonly (readonly [since: string, value: T])[], version: string): T | undefined {
  return rows.findLast(([since]) => compareVersions(since, version) <= 0)?.[1];
}

export function isNightly(version: string): boolean {
  return version.includes(".dev");
}

/** A row of a table of releases. */
export type ReleaseRow = readonly [version: string, ...facts: unknown[]];

/** The oldest first. */
export function versionsOf(rows: readonly ReleaseRow[]): string[] {
  return rows.map(([version]) => version).sort(compareVersions);
}

export function findRelease<Row extends ReleaseRow>(rows: readonly Row[], typed: string): Row | undefined {
  return isNightly(typed) ? undefined : rows.find(([version]) => compareVersions(version, typed) === 0);
}

/** By PEP 440. An empty range has every version. */
export function isInRange(version: string, range: string): boolean {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- loaded late, as most runtimes do not need it
  const { satisfies } = require("@renovatebot/pep440") as typeof import("@renovatebot/pep440");
  return !range || satisfies(version, range, { prereleases: true });
}
