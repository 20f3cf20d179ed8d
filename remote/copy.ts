import { readFileSync } from "node:fs";
import { join } from "node:path";
import { deflateSync } from "node:zlib";
import type { Login } from "./request";
import { inBatches, PIECE_BYTES, runAgent } from "./run-agent";
import type { Delivery } from "./steps";
import type { Tree } from "./tree";

const TIMEOUT_SECONDS = 1800;

/** Sends worker 0 each file that some host lacks, once. Gives how many files that was. */
export async function copyTree(login: Login, source: string, { entries }: Tree, delivery: Delivery): Promise<number> {
  const args = { ...delivery, entries };
  const request = { step: "files", title: "The copy", args, timeoutSeconds: TIMEOUT_SECONDS } as const;
  const onMessage = ({ wanted }: { wanted?: string[] }) => wanted && contentsOf(source, entries, wanted);
  return (await runAgent(login, request, { onMessage })).sent;
}

/** The lines that carry the files with these hashes. */
export function contentsOf(source: string, entries: Tree["entries"], wanted: readonly string[]): Iterable<string> {
  const paths = new Map(Object.entries(entries).map(([path, entry]) => ["hash" in entry && entry.hash, path]));
  const read = (hash: string) => readFileSync(join(source, paths.get(hash) ?? ""));
  return inBatches(piecesOf(wanted, read), ([, packed]) => packed.length);
}

function* piecesOf(hashes: readonly string[], read: (hash: string) => Buffer): Generator<[string, string]> {
  for (const hash of hashes) {
    const contents = read(hash);
    // An empty file is one empty piece.
    for (let start = 0; start < (contents.length || 1); start += PIECE_BYTES)
      yield [hash, deflateSync(contents.subarray(start, start + PIECE_BYTES), { level: 3 }).toString("base64")];
  }
}
