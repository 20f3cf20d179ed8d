// A job's folder of code, which travels to the pods in a Secret.
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { MOST_SECRET_KIB } from "../../catalog/pods";
import { quote, type Problems } from "../../catalog/problems";
import { hashOf } from "../../remote/tree";
import { planTree } from "../workloads/job";

/** Code does not compress by more than this, so a folder that would need more is refused without being read. */
const BEST_RATIO = 30;

export interface PackedSource {
  readonly hash: string;
  /** The hashes of the folder with all its files that hold credentials, as 0.2.0 packed it, and with none. */
  readonly hashOfAll: string;
  readonly hashOfHarmless: string;
  /** The base64 of a gzip file: a line of JSON that lists the entries, and then the files one after another. */
  readonly packed: string;
}

export function packSource(problems: Problems, source: string, exclude?: readonly string[]): PackedSource | undefined {
  const tree = planTree(problems, source, exclude);
  if (!tree) return undefined;
  const entries = Object.entries(tree.entries).map(([path, entry]) =>
    "link" in entry
      ? { path, link: entry.link, size: 0 }
      : { path, executable: (entry.mode & 0o100) > 0, size: statSync(join(source, path)).size },
  );
  const files = entries.filter(({ link }) => !link);
  const read = () => files.map(({ path }) => readFileSync(join(source, path)));
  const mayFit = files.reduce((sum, { size }) => sum + size, 0) <= MOST_SECRET_KIB * 1024 * BEST_RATIO;
  const packed = mayFit && gzipSync(Buffer.concat([Buffer.from(`${JSON.stringify(entries)}\n`), ...read()]));
  const hashes = { hash: tree.hash, hashOfAll: hashOf(tree.all), hashOfHarmless: hashOf(tree.harmless) };
  if (packed && packed.length <= MOST_SECRET_KIB * 1024) return { ...hashes, packed: packed.toString("base64") };
  const [largest] = files.sort((a, b) => b.size - a.size);
  return problems.add(
    `source ${quote(source)} is more than ${MOST_SECRET_KIB} KiB once compressed, and its largest file is ` +
      `${quote(largest?.path)}; leave data out with exclude, or put the code in runtime.image or a bucket.`,
  );
}
