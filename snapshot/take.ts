// Which files a project needs in order to be deployed again from somewhere else.
import { existsSync, realpathSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { describeBytes } from "../catalog/amounts";
import { digest } from "../catalog/digest";
import { InputError, quote } from "../catalog/problems";
import { descentTo, hashOf, readEntry, readTree, slashed, TooLarge, TREE_LIMITS, type Entry } from "../remote/tree";
import { foldersUpFrom, isWithin, variablesNamedIn, type PulumiProject } from "./project";

/** A file or a folder, by its absolute path. */
export interface NamedPath {
  readonly path: string;
  /** Set for a folder that a component copies, which is then read just as that component reads it. */
  readonly exclude?: readonly string[];
}

/** By their paths from the project's folder, which may start with `../`. */
export interface Files {
  readonly entries: Readonly<Record<string, Entry>>;
  readonly sizes: Readonly<Record<string, number>>;
  /** Those with credentials, which are there only because they were asked for. */
  readonly secrets: readonly string[];
}

/** The project's own folder. */
export interface Folder extends Files {
  readonly project: PulumiProject;
  readonly hash: string;
  readonly variables: readonly string[];
}

export interface Snapshot extends Files {
  readonly folder: Folder;
  /** The top of each git repository that its files are in, as that decides which `.gitignore` files count. */
  readonly repositories: readonly string[];
}

/** What is installed again, is the state itself, holds a registry's token, or grows while a command runs. */
const LEFT_OUT = ["node_modules", ".venv/", "venv/", "__pycache__/", ".pulumi/", ".npmrc", "*.log", "nohup.out"];
/** What a deploy needs, even if git ignores it. */
const NEEDED = ["Pulumi.*", "/package.json", "/package-lock.json", "/tsconfig.json", "/sdks/"];
const LARGEST_SHOWN = 5;

const literal = (root: string, path: string) => `/${slashed(root, path).replace(/[\\*?[]/g, "\\$&")}`;

export function readFolder(project: PulumiProject): Folder {
  const { root, main, virtualenv } = project;
  const [top = ""] = slashed(root, main).split("/");
  const needed = [...NEEDED, ...(["", ".."].includes(top) ? [] : [`${literal(root, join(root, top))}/`])];
  const unwanted = [virtualenv, process.env.PULUMI_CONFIG_PASSPHRASE_FILE].flatMap((path) =>
    path && isWithin(root, resolve(root, path)) ? literal(root, resolve(root, path)) : [],
  );
  const files = filesAt(root, root, [...needed.map((line) => `!${line}`), ...LEFT_OUT, ...unwanted]);
  const regular = Object.entries(files.entries).flatMap(([path, entry]) => ("link" in entry ? [] : path));
  return { ...files, project, hash: hashOf(files.entries), variables: variablesNamedIn(project, regular) };
}

/** Two runs with the same mark have the same program, as far as its own folder and this process's variables show. */
export function markOf({ hash, variables }: Pick<Folder, "hash" | "variables">): string {
  return digest([hash, variables.map((name) => process.env[name] ?? null)], 32);
}

/** Past the limits it throws an `InputError` with the largest files. A path that is not there is passed over. */
export function takeSnapshot(folder: Folder, named: readonly NamedPath[]): Snapshot {
  const { root, main, stackFiles } = folder.project;
  const outside = [main, stackFiles].filter((path) => !isWithin(root, path)).map((path) => ({ path }));
  const manifests = nearestPackage(root).flatMap((at) => ["package.json", "package-lock.json"].map((n) => join(at, n)));
  const wanted: NamedPath[] = [...outside, ...manifests.map((path) => ({ path })), ...named]
    .filter(({ path }) => existsSync(path) && !slashed(root, path).split("/").includes("node_modules"))
    .map((one) => ({ ...one, path: realpathSync(one.path) }));
  const descents = wanted.flatMap(({ path, exclude }) => (exclude ? [descentTo(path)] : []));
  const ignoreFiles = descents.flatMap((chain) => chain.map((at) => join(at, ".gitignore"))).filter(existsSync);
  const parts = [
    folder,
    ...wanted.map(({ path, exclude }) => filesAt(root, path, exclude ?? LEFT_OUT, exclude !== undefined)),
    ...ignoreFiles.map((path) => filesAt(root, path, [])),
  ];
  const sizes: Files["sizes"] = Object.assign({}, ...parts.map((part) => part.sizes));
  if (sum(sizes) > TREE_LIMITS.bytes || Object.keys(sizes).length > TREE_LIMITS.files) throw tooLarge(sizes);
  const tops = descents.flatMap(([top = ""]) => (existsSync(join(top, ".git")) ? slashed(root, top) : []));
  const entries = parts.flatMap((part) => Object.entries(part.entries)).sort(([a], [b]) => (a < b ? -1 : 1));
  return {
    folder,
    sizes,
    entries: Object.fromEntries(entries),
    secrets: [...new Set(parts.flatMap(({ secrets }) => secrets))],
    repositories: [...new Set(tops)],
  };
}

/** The folder whose package.json holds for a folder, if there is one. */
export function nearestPackage(folder: string): string[] {
  return foldersUpFrom(folder)
    .filter((at) => existsSync(join(at, "package.json")))
    .slice(0, 1);
}

export const sum = (sizes: Files["sizes"]) => Object.values(sizes).reduce((all, size) => all + size, 0);

export function filesAt(root: string, path: string, exclude: readonly string[], withSecrets = false): Files {
  if (statSync(path).isFile()) {
    const [key, size] = [slashed(root, path), statSync(path).size];
    if (size > TREE_LIMITS.bytes) throw tooLarge({ [key]: size });
    const { entry, isSecret } = readEntry(path);
    return { entries: { [key]: entry }, sizes: { [key]: size }, secrets: isSecret ? [key] : [] };
  }
  const keyOf = (inner: string) => slashed(root, join(path, inner));
  const rekeyed = <T>(pairs: Iterable<[string, T]>) => Object.fromEntries([...pairs].map(([a, b]) => [keyOf(a), b]));
  try {
    const { entries, harmless, sizes } = readTree(path, exclude);
    const taken = withSecrets ? entries : harmless;
    return {
      entries: rekeyed(Object.entries(taken)),
      sizes: rekeyed([...sizes].filter(([inner]) => Object.hasOwn(taken, inner))),
      secrets: Object.keys(taken).flatMap((inner) => (Object.hasOwn(harmless, inner) ? [] : keyOf(inner))),
    };
  } catch (error) {
    throw error instanceof TooLarge ? tooLarge(rekeyed(error.sizes)) : error;
  }
}

function tooLarge(sizes: Files["sizes"]): InputError {
  const largest = Object.entries(sizes)
    .sort(([, a], [, b]) => b - a)
    .slice(0, LARGEST_SHOWN)
    .map(([path, size]) => `${quote(path)} (${describeBytes(size)})`);
  const most = `${TREE_LIMITS.bytes / 2 ** 20} MiB and ${TREE_LIMITS.files} files`;
  return new InputError([
    `A snapshot of the project may hold ${most}, and this one has more. Its largest files are ${largest.join(", ")}. ` +
      "Leave out what a deploy does not need with .gitignore.",
  ]);
}
