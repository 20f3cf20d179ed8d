// The framework, version, libtpu and Python that a list of requirements leaves open to a slice.
import type { Framework } from "../catalog/framework-pins";
import { JAX_RELEASES } from "../catalog/jax-releases";
import { list, Problems, quote } from "../catalog/problems";
import type { Shape } from "../catalog/shapes";
import { TORCH_XLA_RELEASES } from "../catalog/torch-xla";
import { compareVersions, isInRange, versionsOf } from "../catalog/versions";
import { fitsHosts, isPythonInRange, packageName, type Requirement } from "./requirement";
import { pinRuntime, type ResolvedRuntime, type Runtime } from "./runtime";

/** What `packages` or a team's file asks for. */
export interface Wants {
  readonly all: readonly Requirement[];
  /** Those that apply on hosts with this Python. */
  on(python: string): readonly Requirement[];
  /** The range of Pythons that it allows. */
  readonly pythons?: string;
}

/** Each part is left out where the default will do. */
type Fit = Pick<Runtime, "version" | "libtpu" | "python">;

export interface FrameworkChoice {
  readonly framework?: Framework;
  /** What is settled. */
  readonly fixed: Fit;
  /** Where the version is open: each that fits, the best first. */
  readonly open?: readonly Fit[];
}

const RELEASES = { jax: JAX_RELEASES, torch_xla: TORCH_XLA_RELEASES };
/** The image's own first, as it needs no download. */
const PYTHONS = [10, 11, 12, 13, 14, 15, 9, 8, 7].map((minor) => `3.${minor}`);
const COMPANIONS = { jax: ["jaxlib"], torch_xla: ["torch"] };
const LIBTPU = ["libtpu", "libtpu-nightly"];

/** `source` is what a problem calls the requirements. Undefined after a problem. */
export function chooseFramework(
  problems: Problems,
  typed: Runtime<unknown>,
  wants: Wants,
  source: string,
  slice?: Shape,
): FrameworkChoice | undefined {
  const pythons = typed.python === undefined ? PYTHONS : [String(typed.python).replace(/^\D+/, "")];
  const byPython = new Map(pythons.map((python) => [python, wants.on(python)]));
  const applying = [...new Set([...byPython.values()].flat())];
  const named = (names: string[], among: readonly Requirement[] = applying) =>
    among.filter(({ name }) => names.includes(name));
  const tryOut = (fit: Fit, framework: Framework, own = new Problems()) =>
    new Problems().attempt(() => own.settle(pinRuntime(own, { framework, python: typed.python, ...fit }, slice)));
  const guess = typed.framework ?? (named(["torch-xla"]).length > 0 ? "torch_xla" : "jax");
  const framework = pinRuntime(new Problems(), { framework: guess })?.framework;
  if (!framework) return { fixed: {} };

  const own = packageName(framework);
  const exact = (key: "version" | "libtpu", names: string[]) => {
    // A uv.lock may have one only in a group, or in an extra that was not asked for.
    const among = named(names).length > 0 ? applying : wants.all.filter(({ marker }) => !marker);
    const locked = newestFirst(named(names, among).flatMap(({ pin }) => pin?.replace(/\.dev$/, ".dev0") ?? []));
    if (typed[key] === undefined) return locked;
    if (locked.length === 0 || locked.includes(String(typed[key]).trim())) return [typed[key]];
    return problems.add(`runtime.${key} ${quote(typed[key])} is not the ${list(locked)} of ${source}; leave it out.`);
  };
  const [pins, libtpus] = [exact("version", [own]), exact("libtpu", LIBTPU)];
  if (!pins || !libtpus) return undefined;
  const limits = named([own, ...COMPANIONS[framework], ...LIBTPU]).filter(({ range, pin }) => range || pin);

  const fitOf = (version?: string, libtpu?: string) => {
    const usual = tryOut({ version, libtpu }, framework);
    if (!usual) return [];
    const wantedOn = (python: string) => byPython.get(python) ?? wants.on(python);
    const suits = (python: string) =>
      (typed.python !== undefined || isPythonInRange(python, wants.pythons ?? "")) &&
      agrees(usual, wantedOn(python), python) &&
      (python === usual.python || tryOut({ version, libtpu, python }, framework));
    const python = [usual.python, ...pythons].find(suits);
    if (!python) return [];
    // JAX takes some older builds of jaxlib too, so a range of those only guides the choice.
    const apart = named(["jaxlib"], wantedOn(python)).filter(({ range }) => !isInRange(usual.version, range));
    const fit = { version, libtpu, python: python === usual.python ? undefined : python };
    return [{ fit, doubts: usual.warnings.length + (pins.length > 0 ? 0 : apart.length) }];
  };
  const fitsAmong = (versions: readonly (string | undefined)[]) =>
    versions
      .flatMap((version) => (libtpus.length > 0 ? libtpus : [undefined]).flatMap((libtpu) => fitOf(version, libtpu)))
      .sort((a, b) => a.doubts - b.doubts)
      .map(({ fit }) => fit);
  const [fixed] = fitsAmong(pins.length > 0 ? pins : limits.length > 0 ? [] : [undefined]);
  if (fixed) return { framework, fixed };
  const isAllowed = (version: string) =>
    named([own]).some(({ range }) => isInRange(version, range)) || !named([own])[0];
  const releases = pins.length > 0 ? [] : releasesFor(framework, named([own])).filter(isAllowed);
  const open = fitsAmong(releases);
  if (open.length > 0) return { framework, fixed: {}, open };

  // What the catalogue has against the nearest version says more than a list of ranges would.
  const nearest = { version: pins[0] ?? releases[0], libtpu: libtpus[0] };
  if (nearest.version && !tryOut(nearest, framework)) return { framework, fixed: nearest };
  const asked = [
    ...(typed.version === undefined ? [] : [`runtime.version ${quote(typed.version)}`]),
    ...limits.map(({ name, range, pin }) => name + (range || `==${pin}`)),
    ...applying.flatMap(({ name, wheel }) => (wheel ? `the ${wheel.pythons.join(".")} wheel of ${name}` : [])),
    ...[wants.pythons, typed.python].flatMap((python) => (python ? `Python ${python}` : [])),
  ];
  return problems.add(
    `No release of ${framework} that runs on TPUs fits ${source}, which asks for ${[...new Set(asked)].join(" and ")}; loosen or remove one.`,
  );
}

function newestFirst(versions: readonly string[]): string[] {
  return [...new Set(versions)].sort(compareVersions).reverse();
}

/** A range may begin beyond the catalogue, and then its first version is tried. */
function releasesFor(framework: Framework, own: readonly Requirement[]): string[] {
  const known = versionsOf(RELEASES[framework]).reverse();
  const bounds = own.flatMap(({ range }) =>
    [...range.matchAll(/[>~=]=(\d+(?:\.\d+)+)/g)].map(([, bound = ""]) => bound),
  );
  return [...known, ...bounds.filter((bound) => compareVersions(bound, known[0] ?? "") > 0)];
}

/** Whether the requirements allow all that the runtime would pin. Of several exact pins, as a uv.lock has, one must. */
function agrees(runtime: ResolvedRuntime<unknown>, wanted: readonly Requirement[], python: string): boolean {
  if (wanted.some(({ wheel }) => wheel && fitsHosts(wheel) && !fitsHosts(wheel, python))) return false;
  return runtime.requirements.every((requirement) => {
    const version = /==([\w.]*\w)$/.exec(requirement)?.[1];
    const its = wanted.filter(({ name, range }) => name === packageName(requirement) && range);
    const allows = ({ range, pin }: Requirement) => isInRange(version ?? "", pin ? range.replace(/\+.*/, "") : range);
    const pins = its.filter(({ pin }) => pin);
    return !version || ((pins.length === 0 || pins.some(allows)) && its.every((one) => one.pin || allows(one)));
  });
}
