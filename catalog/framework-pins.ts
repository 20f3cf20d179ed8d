// What JAX and torch_xla have in common.
import type { Generation } from "./generations";
import { quote, type Problems } from "./problems";
import type { Slice } from "./shapes";
import { compareVersions, isNightly, versionsOf, type ReleaseRow } from "./versions";

/** What one release of a framework needs. */
export interface FrameworkPins {
  readonly version: string;
  readonly libtpu?: string;
  readonly requirements: readonly string[];
  readonly findLinks: readonly string[];
  readonly asOf?: string;
  readonly env: Readonly<Record<string, string>>;
  readonly oldestPython: string;
  readonly newestPython?: string;
}

export type Framework = "jax" | "torch_xla";

/** Whether a version that the catalogue lacks is a nightly build or a later release, which only gets a warning. */
export function isBeyond(problems: Problems, framework: string, rows: readonly ReleaseRow[], version: string): boolean {
  const newest = versionsOf(rows).at(-1) ?? "";
  if (!isNightly(version) && compareVersions(version, newest) < 0) return false;
  problems.warn(
    `${framework} ${version} is ${isNightly(version) ? "a nightly build" : `newer than this package knows (${newest})`}. ` +
      "The lock will pin the libtpu that it asks for, and the device check will judge the pair.",
  );
  return true;
}

export function checkAge(problems: Problems, version: string, since: { [G in Generation]?: string }, slice?: Slice) {
  const [argument, oldest] = [problems.nameOf("runtime.version"), slice && since[slice.generation]];
  if (slice && oldest && compareVersions(version, oldest) < 0)
    problems.add(`${argument} "${version}" is too old for ${slice.generation}; use "${oldest}" or later.`);
}

/** Projects such as vLLM ship a libtpu that the framework does not ask for, so only the proof can judge the pair. */
export function warnOfPair(problems: Problems, framework: string, paired: string, libtpu: string): void {
  problems.warn(
    `${problems.nameOf("runtime.libtpu")} ${quote(libtpu)} is not the "${paired}" that ${framework} asks for. ` +
      "The device check will judge the pair.",
  );
}

export function libtpuRequirement(version: string): string {
  return `${version.startsWith("0.1.dev") ? "libtpu-nightly" : "libtpu"}==${version}`;
}
