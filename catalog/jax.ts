import { checkAge, isBeyond, libtpuRequirement, warnOfPair, type FrameworkPins } from "./framework-pins";
import type { Generation } from "./generations";
import { JAX_RELEASES } from "./jax-releases";
import { list, quote, type Problems } from "./problems";
import type { Slice } from "./shapes";
import { asOf, compareVersions, findRelease, versionsOf } from "./versions";

export const DEFAULT_JAX = "0.10.2";
/** In TPU_LIBRARY_PATH, stands for that folder of the environment, which is not known until it is installed. */
export const SITE_PACKAGES = "{site-packages}";

// Sources: jax-ml/jax's setup.py and changelog, and the tags of jaxlib's wheels.
const OLDEST_PYTHON = [
  ["0.2.12", "3.6"],
  ["0.2.18", "3.7"],
  ["0.4.0", "3.8"],
  ["0.4.14", "3.9"],
  ["0.4.31", "3.10"],
  ["0.7.0", "3.11"],
  ["0.11.0", "3.12"],
] as const;
const NEWEST_PYTHON = [
  ["0.2.12", "3.9"],
  ["0.2.26", "3.10"],
  ["0.3.25", "3.11"],
  ["0.4.18", "3.12"],
  ["0.4.34", "3.13"],
  ["0.7.1", "3.14"],
  ["0.11.1", "3.15"],
] as const;
const COORDINATOR_PORT = [
  ["0", 8476],
  ["0.8.1", 8482],
] as const;
/** The first releases whose libtpu knows a generation. Sources: Google's pages for v6e and TPU7x. */
const OLDEST_FOR: Partial<Record<Generation, string>> = { v6e: "0.4.33", tpu7x: "0.7.0" };
// The second list has the builds of jaxlib that were deleted from the public index to save space.
const OLD_WHEELS = [
  { before: "0.5.3", url: "https://storage.googleapis.com/jax-releases/libtpu_releases.html" },
  { before: "0.4.18", url: "https://storage.googleapis.com/jax-releases/jax_releases.html" },
];
/** Older releases set no upper bounds, and break with today's NumPy and SciPy. Wheels can follow a tag by weeks. */
const DATED = { before: "0.4.30", days: 30 };
/** Older releases look for libtpu only if the image has /lib/libtpu.so, and then need `requests` (jax-ml/jax#13321). */
const FINDS_LIBTPU_SINCE = "0.3.0";
/** Releases with no `tpu` extra borrow the pair of the first one that Google's instructions named. */
const BORROWED = { from: "0.2.16", jaxlib: "0.1.68", libtpu: "0.1.dev20210615" };
/** Sources: JAX's changelog and issue tracker. */
const BAD_RELEASES: readonly { version: string; on: (slice?: Slice) => boolean; why: string; use: string }[] = [
  { version: "0.3.5", on: (slice) => (slice?.hosts ?? 1) > 1, why: "hangs on a slice of several hosts", use: "0.3.6" },
  { version: "0.4.14", on: () => true, why: "asks for a libtpu wheel that has no library in it", use: "0.4.16" },
  { version: "0.4.32", on: () => true, why: "was withdrawn for corrupting data on TPUs", use: "0.4.33" },
  { version: "0.4.36", on: (slice) => slice?.generation === "v6e", why: "has a compiler bug on v6e", use: "0.4.38" },
];

/** The port that `jax.distributed.initialize()` picks on a TPU. */
export function coordinatorPort(version: string): number {
  return asOf<number>(COORDINATOR_PORT, version) ?? COORDINATOR_PORT[0][1];
}

/** What one JAX release needs. `libtpu` is the user's own choice, if any. */
export function jaxPins(
  problems: Problems,
  typed: string,
  libtpu: string | undefined,
  slice: Slice | undefined,
): FrameworkPins | undefined {
  const argument = problems.nameOf("runtime.version");
  const release = findRelease(JAX_RELEASES, typed);
  if (!release && !isBeyond(problems, "JAX", JAX_RELEASES, typed)) {
    const versions = versionsOf(JAX_RELEASES);
    const below = versions.findLast((version) => compareVersions(version, typed) < 0);
    const above = versions.find((version) => compareVersions(version, typed) > 0);
    const near = list([below, above].filter(Boolean));
    return problems.add(`${argument} ${quote(typed)} is not a JAX release that runs on TPUs; use ${near}.`);
  }
  const [version, paired, date] = release ?? [typed];
  const before = (limit: string) => compareVersions(version, limit) < 0;
  const bad = BAD_RELEASES.find((known) => known.version === version && known.on(slice));
  if (bad) problems.add(`${argument} "${version}" is a bad-release: it ${bad.why}; use "${bad.use}".`);
  checkAge(problems, version, OLDEST_FOR, slice);
  const isOwnPair = libtpu && paired && !accepts(version, paired, libtpu);
  if (isOwnPair) warnOfPair(problems, `JAX ${version}`, paired, libtpu);
  const hasExtra = !release || paired !== undefined;
  const pin = libtpu ?? (hasExtra ? paired : BORROWED.libtpu);
  if (!hasExtra && !libtpu) {
    problems.warn(
      `JAX ${version} pins no libtpu, so it gets ${pin}, that of ${BORROWED.from}. The pair is unconfirmed: ` +
        "the device check will judge it, and runtime.libtpu chooses another.",
    );
  }
  const needsPath = before(FINDS_LIBTPU_SINCE);
  const jaxlib = hasExtra ? `jaxlib<=${version}` : `jaxlib==${BORROWED.jaxlib}`;
  return {
    version,
    libtpu: pin,
    requirements: [
      // The extra would insist on its own libtpu.
      ...(hasExtra && !isOwnPair ? [`jax[tpu]==${version}`] : [`jax==${version}`, jaxlib]),
      ...(pin ? [libtpuRequirement(pin)] : []),
      ...(needsPath || isOwnPair ? ["requests"] : []),
    ],
    findLinks: OLD_WHEELS.filter((wheels) => before(wheels.before)).map(({ url }) => url),
    asOf: date && before(DATED.before) ? daysAfter(date, DATED.days) : undefined,
    oldestPython: asOf<string>(OLDEST_PYTHON, version) ?? OLDEST_PYTHON[0][1],
    newestPython: release && asOf<string>(NEWEST_PYTHON, version),
    env: needsPath ? { TPU_LIBRARY_PATH: `${SITE_PACKAGES}/libtpu/libtpu.so` } : {},
  };
}

function daysAfter(date: string, days: number): string {
  return new Date(Date.parse(date) + days * 86_400_000).toISOString().slice(0, 10);
}

/** From 0.5.2 on, but for 0.7.2, JAX takes any patch of its libtpu. Other releases take one build. */
function accepts(version: string, paired: string, libtpu: string): boolean {
  const line = (pin: string) => pin.split(".").slice(0, 3).join(".");
  const anyPatch = compareVersions(version, "0.5.2") >= 0 && version !== "0.7.2";
  return anyPatch ? line(paired) === line(libtpu) : paired === libtpu;
}
