// A snapshot as one file, for another machine: gzip over a line of JSON and then the contents of each file that the line
// lists. agent/watcher/archive.py unpacks it, also when it is of an earlier release.
import { parse, sep } from "node:path";
import { gzipSync } from "node:zlib";
import { digest } from "../catalog/digest";
import { hashOf } from "../remote/tree";
import { contentsOf } from "./contents";
import { nodeInstalls, OWN_FOLDER, ownPackage, pythonInstall } from "./installs";
import type { Files, Snapshot } from "./take";

export interface Archive {
  /** Of all that it holds. It is the same for the same files in another place, or on another machine. */
  readonly digest: string;
  pack(): Buffer;
}

/** `packs` are the folders of the policy packs among its files. */
export function archiveOf(snapshot: Snapshot, packs: readonly string[]): Archive {
  const [{ project }, own] = [snapshot.folder, ownPackage()];
  const hashes = { files: hashOf(snapshot.entries), package: digest([hashOf(own.entries), own.manifest], 32) };
  const python = pythonInstall(project);
  const requirements = python && snapshot.entries[[python.main, "requirements.txt"].filter(Boolean).join("/")];
  const installs = {
    node: nodeInstalls(project, packs).map((one) => ({ ...one, key: digest([one.files, hashes.package], 16) })),
    python: python && { ...python, key: digest([python, requirements, hashes.package], 16) },
  };
  const pack = () => {
    const [files, packaged] = [read(project.root, snapshot), read(OWN_FOLDER, own)];
    packaged.push({ path: "package.json", mode: 0o644, contents: Buffer.from(own.manifest) });
    const listed = (some: typeof files) => some.map(({ contents, ...file }) => ({ ...file, size: contents?.length }));
    // The project keeps its own path below the top, so that any relative path leads where it did.
    const at = project.root.slice(parse(project.root).root.length).replaceAll(sep, "/");
    const { repositories } = snapshot;
    const line = JSON.stringify({ at, repositories, installs, files: listed(files), package: listed(packaged) });
    const all = [...files, ...packaged].flatMap(({ contents }) => contents ?? []);
    return gzipSync(Buffer.concat([Buffer.from(`${line}\n`), ...all]));
  };
  return { digest: digest([hashes, installs], 32), pack };
}

function read(folder: string, { entries }: Files): { path: string; link?: string; mode?: number; contents?: Buffer }[] {
  return Object.entries(entries).map(([path, entry]) =>
    "link" in entry ? { path, ...entry } : { path, mode: entry.mode, contents: contentsOf(folder, path, entry) },
  );
}
