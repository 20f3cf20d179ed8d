// A runtime as the user gave it, with what its packages and its lock file settle.
import { Problems } from "../catalog/problems";
import type { Shape } from "../catalog/shapes";
import { readArguments } from "./arguments";
import { chooseFramework, type FrameworkChoice, type Wants } from "./framework-choice";
import { checkLines } from "./packages";
import { packageName } from "./requirement";
import { pinRuntime, type ResolvedRuntime, type Runtime } from "./runtime";
import { wantsOf, type TeamLock } from "./team-lock";

export interface SettledRuntime<Text> {
  /** With what is settled, as if the user had typed it. */
  readonly typed: Runtime<Text | string>;
  /** With today's choice of version, which a deployed stack may not be using. */
  readonly resolved: ResolvedRuntime<Text | string>;
  readonly open?: FrameworkChoice["open"];
  /** The packages that the runtime must not pin, as a URL gives them or what asks for them. */
  readonly unpinned: readonly string[];
}

/** The packages whose versions a runtime settles. */
const PINNED = /^(jax|jaxlib|torch|torch-xla|libtpu(-nightly)?)$/;

/** Works out the pins, Python and variables for a framework. Throws an `InputError` that lists every problem. */
export function resolveRuntime<Text = string>(runtime: Runtime<Text> = {}, slice?: Shape): ResolvedRuntime<Text> {
  const problems = new Problems();
  const read = readArguments(problems, "Runtime", runtime, { subject: "resolveRuntime" }, "runtime");
  return problems.settle(read && settleRuntime(problems, read, slice)?.resolved) as ResolvedRuntime<Text>;
}

/** The same for a runtime that has been read. */
export function settleRuntime<Text>(
  problems: Problems,
  given: Runtime<Text | string>,
  slice?: Shape,
  team?: TeamLock & { readonly path: string },
): SettledRuntime<Text> | undefined {
  const wants = together(limitsIn(given.packages ?? []), team);
  const base = team
    ? { ...given, python: given.python ?? team.python }
    : { ...given, framework: given.framework ?? "jax" };
  const choice =
    team || wants.all.length > 0
      ? chooseFramework(problems, base, wants, team?.path ?? "runtime.packages", slice)
      : { fixed: {} };
  if (!choice) return undefined;
  const { framework = given.framework, fixed, open } = choice;
  const { version = base.version, libtpu = base.libtpu, python = base.python } = fixed;
  const settled = { ...base, framework, version, libtpu, python };
  const typed = team ? withSources(settled, team, open?.[0], slice) : settled;

  const fromFile = { version: framework, libtpu: "libtpu", python: "Python" };
  const keys = (["version", "libtpu", "python"] as const).filter((key) => team && given[key] === undefined);
  const own = new Problems(
    Object.fromEntries(keys.map((key) => [`runtime.${key}`, `In ${team?.path}, ${fromFile[key]}`])),
  );
  const resolved = problems.attempt(() => own.settle(pinRuntime(own, withFit(typed, open?.[0]), slice)));
  own.warnings.forEach((warning) => problems.warn(warning));
  if (!resolved) return undefined;
  if (team) checkLines(problems, team.lines, resolved);

  const forGpus = team?.files.project && team.on(resolved.python).find(({ name }) => /^jax-(cuda|rocm)/.test(name));
  if (forGpus)
    problems.warn(`${team.path} brings ${forGpus.name}, which is built for GPUs and goes unused; move it to an extra.`);

  const name = packageName(resolved.framework);
  const byUrl = team?.on(resolved.python).filter(({ isUrl, name }) => isUrl && PINNED.test(name)) ?? [];
  const isUnknownBuild = byUrl.some((one) => one.name === name && !one.pin);
  if (team && version === undefined && !open && !isUnknownBuild)
    problems.warn(`${team.path} pins no version of ${resolved.framework}, so the default is added to it.`);
  const unpinned = [
    ...byUrl.map((one) => one.name),
    ...(isUnknownBuild ? ["torch", ...(libtpu ? [] : ["libtpu"])] : []),
  ];
  return { typed, resolved: { ...resolved, warnings: problems.warnings }, open, unpinned };
}

/** The runtime at one of the versions that are open to it. */
export function withFit<Text>(typed: Runtime<Text>, fit: FrameworkChoice["fixed"] = {}): Runtime<Text> {
  const { version = typed.version, libtpu = typed.libtpu, python = typed.python } = fit;
  return { ...typed, version, libtpu, python };
}

/** In `packages`, an exact version of the framework is for `runtime.version` to give. Ranges and wheels' tags count. */
function limitsIn(packages: readonly string[]): Wants {
  const { all, on } = wantsOf(packages);
  const counts = ({ name, range, pin, wheel }: Wants["all"][number]) => (PINNED.test(name) ? range && !pin : wheel);
  return { all: all.filter(counts), on: (python) => on(python).filter(counts) };
}

function together(packages: Wants, team?: Wants): Wants {
  if (!team) return packages;
  return { ...team, all: [...packages.all, ...team.all], on: (python) => [...packages.on(python), ...team.on(python)] };
}

function withSources<Text>(
  typed: Runtime<Text | string>,
  team: TeamLock,
  fit: FrameworkChoice["fixed"] | undefined,
  slice?: Shape,
) {
  const { indexUrl, extraIndexUrls = [], findLinks = [] } = team.sources;
  const usual = findLinks.length > 0 && pinRuntime(new Problems(), withFit(typed, fit), slice);
  return {
    ...typed,
    indexUrl: typed.indexUrl ?? indexUrl,
    extraIndexUrls: [...(typed.extraIndexUrls ?? []), ...extraIndexUrls],
    findLinks: usual ? [...new Set([...usual.findLinks, ...findLinks])] : typed.findLinks,
    // A lock that pins NumPy has already settled what an old JAX needs.
    asOf: typed.asOf ?? (team.all.some(({ name, pin }) => name === "numpy" && pin) ? "now" : undefined),
  };
}
