// A uv.lock, and a pyproject.toml with no lock. Sources: PEP 621, and uv's pages on its lock file and its indexes.
import { dirname, join, posix, relative, resolve, sep } from "node:path";
import { InputError, list, Problems, quote } from "../catalog/problems";
import { patternsOf } from "../catalog/patterns";
import { holds, packageName, parseMarker, type Requirement } from "./requirement";
import { readRequirements, type Line, type Reader, type Requirements } from "./requirements-file";

interface Dependency {
  readonly name: string;
  readonly version?: string;
  readonly marker?: string;
  readonly extra?: readonly string[];
}

interface LockedPackage {
  readonly name: string;
  readonly version?: string;
  readonly source?: Readonly<Record<string, string | undefined>>;
  readonly dependencies?: readonly Dependency[];
  readonly "optional-dependencies"?: Readonly<Record<string, readonly Dependency[]>>;
}

interface UvLock {
  readonly "requires-python"?: string;
  readonly package?: readonly LockedPackage[];
}

type PackageSource = Readonly<Record<string, string | undefined>>;

interface PyProject {
  readonly project?: {
    readonly name?: string;
    readonly "requires-python"?: string;
    readonly dependencies?: readonly string[];
    readonly "optional-dependencies"?: Readonly<Record<string, readonly string[]>>;
  };
  readonly tool?: {
    readonly setuptools?: { readonly dynamic?: { readonly dependencies?: { readonly file?: string | string[] } } };
    readonly uv?: {
      readonly index?: readonly { name?: string; url: string; explicit?: boolean; default?: boolean }[];
      readonly sources?: Readonly<Record<string, PackageSource | PackageSource[]>>;
      readonly "find-links"?: readonly string[];
      readonly "constraint-dependencies"?: readonly string[];
      readonly workspace?: { readonly members?: readonly string[]; readonly exclude?: readonly string[] };
    };
  };
}

/** The hosts reach the public index by their own setting, which may be a mirror. */
const PUBLIC_INDEX = /^https:\/\/pypi\.[a-z]+\/simple\/?$/;

/** Empty for a file that is not TOML, such as one with a merge conflict in it. */
function parseToml<T>(text: string): Partial<T> {
  try {
    // eslint-disable-next-line @typescript-eslint/no-require-imports -- loaded late, as only a project needs it
    return (require("smol-toml") as typeof import("smol-toml")).parse(text) as T;
  } catch {
    return {};
  }
}

function warnOfLocal(problems: Problems, path: string, names: readonly string[]): void {
  if (names.length === 0) return;
  problems.warn(
    `${path} has the local ${list(names, "and")}, which the runtime leaves out. Copy them with SliceFiles.`,
  );
}

function checkExtras(problems: Problems, path: string, wanted: readonly string[], known: readonly string[]): void {
  for (const extra of wanted.filter((extra) => !known.map(packageName).includes(packageName(extra)))) {
    problems.add(
      `runtime.extras has ${quote(extra)}, which ${path} lacks; ${known.length ? `use ${list(known)}` : "remove it"}.`,
    );
  }
}

export function readUvLock(problems: Problems, path: string, text: string, extras: readonly string[]) {
  const { package: packages = [], "requires-python": pythons } = parseToml<UvLock>(text);
  if (text && packages.length === 0) problems.add(`${path} is not as uv wrote it; run \`uv lock\` again.`);
  const folderOf = ({ source = {} }: LockedPackage) =>
    source.editable ?? source.directory ?? source.path ?? source.virtual;
  const local = packages.filter((one) => (folderOf(one) ?? ".") !== "." && !one.source?.virtual);
  warnOfLocal(
    problems,
    path,
    local.map(({ name }) => name),
  );
  const root = packages.find((one) => folderOf(one) === ".");
  const known = Object.keys(root?.["optional-dependencies"] ?? {});
  // uv leaves an extra out of its lock if nothing is in it.
  if (known.length > 0) checkExtras(problems, path, extras, known);
  const all = packages.map(asRequirement);
  const indexes = packages.flatMap(({ source }) => source?.registry ?? []);
  return {
    pythons,
    all,
    on: (python: string) => (root ? reachedFrom(root, extras, packages, python).map(asRequirement) : all),
    ownIndexes: [...new Set(indexes)].filter((url) => /^https?:/.test(url) && !PUBLIC_INDEX.test(url)),
  };
}

function asRequirement({ name, version, source = {} }: LockedPackage): Requirement {
  return { name, range: version ? `==${version}` : "", pin: version, isUrl: "git" in source || "url" in source };
}

/** A lock also holds what only other systems, Pythons, extras and groups need. */
function reachedFrom(
  root: LockedPackage,
  chosen: readonly string[],
  packages: readonly LockedPackage[],
  python: string,
) {
  const extras = chosen.map(packageName);
  // This is how a marker names one of several extras that exclude each other.
  const marked = extras.map((extra) => `extra-${root.name.length}-${root.name}-${extra}`);
  const [reached, followed] = [new Set<LockedPackage>(), new Set<readonly Dependency[]>()];
  const visit = (one: LockedPackage, its: readonly string[] = []) => {
    reached.add(one);
    for (const group of [one.dependencies, ...its.map((extra) => one["optional-dependencies"]?.[extra])]) {
      if (!group || followed.has(group)) continue;
      followed.add(group);
      for (const { name, version, marker, extra } of group) {
        const next = packages.find((other) => other.name === name && (version ?? other.version) === other.version);
        if (next && holds(parseMarker(marker), python, marked)) visit(next, extra);
      }
    }
  };
  visit(root, extras);
  return [...reached].filter((one) => one !== root);
}

/** The root of the uv workspace that a project is a member of. As in uv, the nearest project above it decides. */
function workspaceOf(path: string, read: Reader): string | undefined {
  const member = resolve(dirname(path));
  for (let root = dirname(member), last = member; root !== last; [last, root] = [root, dirname(root)]) {
    const text = new Problems().attempt(() => read(join(root, "pyproject.toml")));
    if (text === undefined) continue;
    const { members = [], exclude = [] } = parseToml<PyProject>(text).tool?.uv?.workspace ?? {};
    const folder = `${relative(root, member).split(sep).join("/")}/`;
    const names = (globs: readonly string[]) => patternsOf(globs.map((glob) => posix.join("/", glob))).ignores(folder);
    return names(members) && !names(exclude) ? relative(".", root) || "." : undefined;
  }
  return undefined;
}

/** A project's dependencies, as if they stood in a requirements file. */
export function readPyProject(problems: Problems, path: string, extras: readonly string[], read: Reader) {
  const { project, tool: { uv = {}, setuptools } = {} } = parseToml<PyProject>(read(path));
  // Its siblings and its sources are in the root. Without those, their names would be asked of a public index.
  const root = uv.workspace ? undefined : workspaceOf(path, read);
  if (root) {
    throw new InputError([
      `runtime.lockFile ${quote(path)} is a member of the uv workspace in ${quote(root)}, and cannot be read alone; run ` +
        `\`uv export --package ${project?.name} --no-emit-workspace --no-dev -o requirements.txt\` there, and give that file.`,
    ]);
  }
  const files = [setuptools?.dynamic?.dependencies?.file ?? []].flat();
  if (!project?.dependencies && !project?.["optional-dependencies"] && files.length === 0) {
    throw new InputError([
      `runtime.lockFile ${quote(path)} is not TOML with dependencies under [project]; mend it, or export a requirements file.`,
    ]);
  }
  const optional = project?.["optional-dependencies"] ?? {};
  checkExtras(problems, path, extras, Object.keys(optional));
  const wanted = new Set(extras.map(packageName));
  const texts = [...(project?.dependencies ?? [])];
  // An extra may ask for others of the same project. A set's loop also meets what is added meanwhile.
  for (const extra of wanted) {
    for (const text of Object.entries(optional).find(([name]) => packageName(name) === extra)?.[1] ?? []) {
      if (packageName(text) !== packageName(project?.name ?? "")) texts.push(text);
      else for (const other of /\[(.*?)\]/.exec(text)?.[1]?.split(",") ?? []) wanted.add(packageName(other.trim()));
    }
  }

  const sources = new Map(Object.entries(uv.sources ?? {}).map(([name, one]) => [packageName(name), [one].flat()]));
  const sourceOf = (text: string) =>
    sources
      .get(packageName(text))
      ?.find(({ marker, extra }) => holds(parseMarker(marker), "3") && (!extra || wanted.has(packageName(extra)))) ??
    {};
  const isLocal = (text: string) => "path" in sourceOf(text) || "workspace" in sourceOf(text);
  warnOfLocal(problems, path, texts.filter(isLocal).map(packageName));
  const line = (text: string): Line => ({ text, hashes: [], place: path });
  const included = files.map((file) => readRequirements(problems, join(dirname(path), file), read).requirements);
  const indexes = uv.index ?? [];
  const found: Requirements = {
    requirements: [
      ...texts.filter((text) => !isLocal(text)).map((text) => line(fromSource(text, sourceOf(text)))),
      ...included.flat(),
    ],
    constraints: (uv["constraint-dependencies"] ?? []).map(line),
    indexUrl: indexes.find((index) => index.default && !PUBLIC_INDEX.test(index.url))?.url,
    extraIndexUrls: indexes.filter((index) => !index.default && !index.explicit).map(({ url }) => url),
    findLinks: [...(uv["find-links"] ?? [])],
  };
  if ([...indexes.map(({ url }) => url), ...found.findLinks].some((url) => /\/\/[^/@\s]+@/.test(url)))
    problems.add(
      `${path} has an index with a password; remove that, and give the URL as a secret in runtime.extraIndexUrls.`,
    );
  const named = texts.map((text) => sourceOf(text).index);
  const ownIndexes = indexes.filter(({ explicit, name }) => explicit && named.includes(name)).map(({ url }) => url);
  return { found, pythons: project?.["requires-python"], ownIndexes };
}

function fromSource(text: string, { git, rev, tag, branch, subdirectory, url }: PackageSource): string {
  const at = rev ?? tag ?? branch;
  const link = git ? `git+${git.replace(/^git\+/, "")}${at ? `@${at}` : ""}` : url;
  const [, name, marker] = /^([\w.-]+\s*(?:\[.*?\])?)[^;]*(;.*)?/.exec(text) ?? [];
  return link ? `${name} @ ${link}${subdirectory ? `#subdirectory=${subdirectory}` : ""} ${marker ?? ""}`.trim() : text;
}
