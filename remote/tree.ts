import { createHash } from "node:crypto";
import { existsSync, lstatSync, readdirSync, readFileSync, readlinkSync, realpathSync, statSync } from "node:fs";
import { dirname, isAbsolute, join, relative, sep } from "node:path";
import type { Ignore } from "ignore";
import { patternsOf } from "../catalog/patterns";
import { InputError, quote } from "../catalog/problems";
import { decodeText } from "../catalog/text";
import { holdsCredentials } from "./secret-files";

/** A file by its content, or a symbolic link. */
export type Entry = { readonly hash: string; readonly mode: number } | { readonly link: string };

/** A directory as it is to be copied. */
export interface Tree {
  /** By path, with `/` between its parts, in a fixed order. */
  readonly entries: Readonly<Record<string, Entry>>;
  /** Of all paths and contents, and of which files are executable. As in git, other modes do not count. */
  readonly hash: string;
  /** The files with credentials that are left out, as `exclude` has not asked for them. */
  readonly withheld: readonly string[];
  /** The entries with those, which releases before 0.3.0 copied, and the entries with no credentials at all. */
  readonly all: Tree["entries"];
  readonly harmless: Tree["entries"];
  /** In bytes. */
  readonly sizes: ReadonlyMap<string, number>;
}

/** A directory that is past a limit, with the sizes of its files up to there. */
export class TooLarge extends InputError {
  constructor(
    problem: string,
    readonly sizes: Tree["sizes"],
  ) {
    super([problem]);
  }
}

/** Worker 0 sends every byte to every host, so data belongs in a bucket. */
export const TREE_LIMITS = { bytes: 256 * 2 ** 20, files: 20_000 };

const USUAL_UMASK = 0o022;
const UMASKS = [USUAL_UMASK, 0o002, 0o000, 0o007, 0o027, 0o077];

/** The patterns of one `.gitignore`, and the folder that they are relative to. */
interface Rules {
  readonly folder: string;
  readonly patterns: Ignore;
}

const sha256 = (data: string | Buffer) => createHash("sha256").update(data).digest("hex");
export const slashed = (from: string, to: string) => relative(from, to).split(sep).join("/");

/** The rules that hold inside a folder that is being copied, even if an outer file's rules would have left it out. */
function rulesWithin(folder: string, outer: readonly Rules[]): Rules[] {
  const kept = outer.map((rules) => {
    const path = `${slashed(rules.folder, folder)}/`;
    const again = `!/${path.replace(/[\\*?[]/g, "\\$&")}`;
    return rules.patterns.ignores(path) ? { ...rules, patterns: patternsOf(rules.patterns, again) } : rules;
  });
  const own = join(folder, ".gitignore");
  return existsSync(own)
    ? [...kept, { folder, patterns: patternsOf(decodeText(readFileSync(own)).split("\n")) }]
    : kept;
}

/** The folders from a repository's top down to this one, or this one alone if it is in no repository. */
export function descentTo(folder: string): string[] {
  const chain = [folder];
  for (let at = folder; !existsSync(join(at, ".git")); chain.unshift((at = dirname(at)))) {
    if (at === dirname(at)) return [folder];
  }
  return chain;
}

/** As in git, the innermost file that speaks of a path decides. */
function isIgnored(path: string, suffix: string, rules: readonly Rules[]): boolean {
  const verdicts = rules.map(({ folder, patterns }) => patterns.test(slashed(folder, path) + suffix));
  return verdicts.findLast(({ ignored, unignored }) => ignored || unignored)?.ignored ?? false;
}

function* walk(folder: string, rules: readonly Rules[], excluded: Rules): Generator<string> {
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (entry.name === ".git" || isIgnored(path, entry.isDirectory() ? "/" : "", [...rules, excluded])) continue;
    if (entry.isDirectory()) yield* walk(path, rulesWithin(path, rules), excluded);
    else if (entry.isFile() || entry.isSymbolicLink()) yield path;
  }
}

/** Reads a directory as git would see it. Past a limit it throws an `InputError`, before any file has been read. */
export function readTree(source: string, exclude: readonly string[] = []): Tree {
  if (!existsSync(source) || !statSync(source).isDirectory()) {
    throw new InputError([`source ${quote(source)} is not a directory; give one, relative to the Pulumi program.`]);
  }
  const root = realpathSync(source);
  const rules = descentTo(root).reduce<Rules[]>((outer, folder) => rulesWithin(folder, outer), []);
  const sizes = new Map<string, number>();
  let bytes = 0;
  try {
    const patterns = patternsOf(exclude);
    for (const file of walk(root, rules, { folder: root, patterns })) {
      const { size } = lstatSync(file);
      sizes.set(slashed(root, file), size);
      if ((bytes += size) > TREE_LIMITS.bytes) throw tooLarge(source, sizes, "bytes");
      if (sizes.size > TREE_LIMITS.files) throw tooLarge(source, sizes, "files");
    }
    const read = [...sizes.keys()].sort().map((path) => ({ path, ...readEntry(join(root, path)) }));
    const without = (paths: readonly string[]) =>
      Object.fromEntries(read.filter(({ path }) => !paths.includes(path)).map(({ path, entry }) => [path, entry]));
    const secret = read.filter(({ isSecret }) => isSecret).map(({ path }) => path);
    const withheld = secret.filter((path) => !patterns.test(path).unignored);
    const entries = without(withheld);
    return { entries, hash: hashOf(entries), withheld, all: without([]), harmless: without(secret), sizes };
  } catch (error) {
    if (!(error as NodeJS.ErrnoException).syscall) throw error;
    throw new InputError([`source ${quote(source)} cannot be read (${(error as Error).message}); exclude that path.`]);
  }
}

/** The hash that the files have when their modes come from nothing but a umask. */
function hashUnder(umask: number, entries: Tree["entries"]): string {
  const masked = Object.entries(entries).map(([path, entry]) => {
    return [path, "link" in entry ? entry : { ...entry, mode: (entry.mode & 0o100 ? 0o777 : 0o666) & ~umask }];
  });
  return sha256(JSON.stringify(Object.fromEntries(masked)));
}

export function hashOf(entries: Tree["entries"]): string {
  return hashUnder(USUAL_UMASK, entries);
}

/** The hashes that an earlier release may have given this tree on any machine. Format version 1 hashed whole modes. */
export function earlierHashes({ all }: Tree): string[] {
  return [sha256(JSON.stringify(all)), ...UMASKS.map((umask) => hashUnder(umask, all))];
}

export function readEntry(file: string): { entry: Entry; isSecret?: boolean } {
  const stats = lstatSync(file);
  if (stats.isSymbolicLink()) return { entry: { link: readlinkSync(file).split(sep).join("/") } };
  const contents = readFileSync(file);
  // Windows has no modes, and reports every file as writable by all.
  const mode = stats.mode & (process.platform === "win32" ? 0o644 : 0o777);
  return { entry: { hash: sha256(contents), mode }, isSecret: holdsCredentials(file, contents) };
}

function tooLarge(source: string, sizes: ReadonlyMap<string, number>, limit: keyof typeof TREE_LIMITS): InputError {
  const shares = new Map<string, number>();
  for (const [path, size] of sizes) {
    const [top = ""] = path.split("/");
    shares.set(top, (shares.get(top) ?? 0) + (limit === "bytes" ? size : 1));
  }
  const [largest] = [...shares].sort(([, a], [, b]) => b - a)[0] ?? [];
  const most = limit === "bytes" ? `${TREE_LIMITS.bytes / 2 ** 20} MiB` : `${TREE_LIMITS.files} files`;
  return new TooLarge(
    `source ${quote(source)} holds more than ${most}, much of it in ${quote(largest)}; leave that out with ` +
      ".gitignore or exclude, and put data in a bucket, which SliceMount can mount.",
    sizes,
  );
}

/** The links whose targets will not be copied with them. */
export function linksLeaving({ entries }: Tree): string[] {
  const leaves = (path: string, link: string) => isAbsolute(link) || join(dirname(path), link).split(sep)[0] === "..";
  return Object.entries(entries).flatMap(([path, entry]) =>
    "link" in entry && leaves(path, entry.link) ? [path] : [],
  );
}
