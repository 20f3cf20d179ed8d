// The deployer's end of `pulumi-tpu cp`. agent/jobs/transfer.py has the other. Each holds one batch at a time.
import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { basename, dirname, join, resolve, sep } from "node:path";
import { Failure } from "../catalog/faults/failure";
import type { Login } from "./request";
import { inBatches, NO_TIME_LIMIT, PIECE_BYTES, runAgent } from "./run-agent";
import type { Piece, TransferSize } from "./steps";

const COPY = { title: "The copy", timeoutSeconds: NO_TIME_LIMIT };

/** Hears how far a transfer has come. */
export interface Tally {
  total: number;
  bytes: number;
  files: number;
  /** Called whenever those have changed. */
  onProgress(): void;
  onLog(line: string): void;
}

export function count(tally: Tally, { kind, data }: Piece): void {
  if (kind === "part" || kind === "file") tally.bytes += Buffer.byteLength(data, "base64");
  if (kind === "file") tally.files++;
  tally.onProgress();
}

/** A name need not be UTF-8, so paths are kept as one character for each byte, and only the file system gets the bytes. */
export const asBytes = (text: string) => Buffer.from(text).toString("latin1");
const raw = (path: string) => Buffer.from(path, "latin1");

/** Only a link that is itself the source is followed. */
function* walk(path: string, relative = ""): Generator<[string, string, fs.Stats]> {
  const status = relative ? fs.lstatSync(raw(path)) : fs.statSync(raw(path));
  yield [path, relative, status];
  for (const name of status.isDirectory() ? fs.readdirSync(raw(path), "latin1").sort() : [])
    yield* walk(join(path, name), relative ? `${relative}/${name}` : name);
}

function* piecesOf(source: string, { onLog }: Tally): Generator<Piece> {
  const buffer = Buffer.allocUnsafe(PIECE_BYTES);
  for (const [file, path, status] of walk(asBytes(source))) {
    const mode = status.mode & 0o777;
    if (status.isDirectory()) yield { kind: "folder", path, mode, data: "" };
    else if (status.isSymbolicLink()) yield { kind: "link", path, mode, data: fs.readlinkSync(raw(file), "latin1") };
    else if (!status.isFile()) onLog(`left out ${raw(file).toString()}, which is not a file, a folder or a link`);
    else {
      const descriptor = fs.openSync(raw(file), "r");
      for (let size; (size = fs.readSync(descriptor, buffer));)
        yield { kind: "part", path, mode, data: buffer.toString("base64", 0, size) };
      fs.closeSync(descriptor);
      yield { kind: "file", path, mode, data: "" };
    }
  }
}

export async function upload(login: Login, source: string, path: string, workers: number[] | undefined, tally: Tally) {
  for (const [, , status] of walk(asBytes(source))) tally.total += status.isFile() ? status.size : 0;
  const args = { path, workers, name: basename(resolve(source)) };
  const counted = (piece: Piece) => (count(tally, piece), piece.data.length);
  const onMessage = (message: object) => ("ready" in message ? inBatches(piecesOf(source, tally), counted) : undefined);
  await runAgent(login, { ...COPY, step: "upload", args }, { onMessage });
}

/** Writes what a host sends. The host is not trusted to stay inside the destination. */
class Receiver {
  private readonly folders = new Set<string>();
  private open?: { readonly partial: Buffer; readonly descriptor: number };

  constructor(private readonly root: string) {
    fs.mkdirSync(raw(dirname(root)), { recursive: true });
  }

  /** A file takes its place only once it is whole. */
  write({ kind, path, mode, data }: Piece): void {
    const place = join(this.root, path);
    if (place === this.root ? kind === "link" : !this.folders.has(dirname(place))) throw outside(path);
    if (kind === "folder") {
      const status = (path ? fs.lstatSync : fs.statSync)(raw(place), { throwIfNoEntry: false });
      if (!status?.isDirectory()) fs.mkdirSync(raw(place), (mode & 0o777) | 0o700);
      this.folders.add(place);
    } else if (kind === "link") {
      // A folder is not removed, so no link can take the place of one that is in `folders`.
      fs.rmSync(raw(place), { force: true });
      fs.symlinkSync(raw(data), raw(place));
    } else {
      const partial = raw(join(dirname(place), `.pulumi-tpu-${randomUUID()}`));
      const open = (this.open ??= { partial, descriptor: fs.openSync(partial, "wx", mode & 0o777) });
      fs.writeFileSync(open.descriptor, Buffer.from(data, "base64"));
      if (kind === "part") return;
      fs.fchmodSync(open.descriptor, mode & 0o777);
      fs.closeSync(open.descriptor);
      fs.renameSync(open.partial, raw(place));
      this.open = undefined;
    }
  }

  abandon(): void {
    if (this.open) fs.rmSync(this.open.partial, { force: true });
  }
}

function outside(path: string): Failure {
  return new Failure({ kind: "copy", evidence: `The host sent ${JSON.stringify(path)}, which is outside the copy.` });
}

/** As with `cp -r`, what goes to a folder keeps its name. */
export function receiverFor(destination: string, name: string): Receiver {
  const isFolder = /[\\/]$/.test(destination) || fs.statSync(destination, { throwIfNoEntry: false })?.isDirectory();
  if (isFolder && (name === ".." || name.includes("/") || name.includes(sep))) throw outside(name);
  return new Receiver(asBytes(resolve(destination, isFolder ? name : ".")));
}

/** False if the host has no such path. */
export async function download(login: Login, worker: number, path: string, destination: string, tally: Tally) {
  let receiver: Receiver | undefined;
  const abandon = () => receiver?.abandon();
  process.once("exit", abandon);
  // Each batch is written before the next is read, which is what bounds the memory.
  const onMessage = (message: Piece[] | TransferSize | object) => {
    if ("bytes" in message) {
      receiver = receiverFor(destination, message.name);
      tally.total += message.bytes;
    }
    for (const piece of Array.isArray(message) ? message : []) {
      receiver?.write(piece);
      count(tally, piece);
    }
  };
  const onLog = (line: string) => void (/^worker \d+: left out /.test(line) && tally.onLog(line));
  const { found } = await runAgent(login, { ...COPY, step: "download", args: { path, worker } }, { onMessage, onLog });
  process.off("exit", abandon);
  return found;
}
