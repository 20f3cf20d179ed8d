// `cp` from a bucket, for a slice that has no hosts.
import { posix } from "node:path";
import type { Google } from "../google/client";
import { listObjects, piecesOfObject } from "../google/storage";
import type { Piece } from "../remote/steps";
import { asBytes, count, receiverFor, type Tally } from "../remote/transfer";

const MODES = { folder: 0o755, link: 0o777, part: 0o644, file: 0o644 };

/** Copies the object at `url`, or else the folder. `name` is what it is called. False if there is neither. */
export async function downloadFromBucket(google: Google, url: string, name: string, destination: string, tally: Tally) {
  const root = url.replace(/\/$/, "");
  const found = (await listObjects(google, `${root}${root.split("/").length > 3 ? "" : "/"}`)).flatMap((object) => {
    const rest = `gs://${object.bucket}/${object.name}`.slice(root.length);
    return rest === "" || rest.startsWith("/") ? { object, path: rest.slice(1), isRoot: rest === "" } : [];
  });
  const isFile = found.length === 1 && found[0]?.isRoot;
  const objects = found.filter(({ isRoot }) => isFile || !isRoot);
  if (objects.length === 0) return false;
  tally.total = objects.reduce((sum, { object }) => sum + Number(object.size), 0);
  const receiver = receiverFor(destination, name);
  process.once("exit", () => receiver.abandon());
  const write = (kind: Piece["kind"], path: string, data = "") => {
    const piece = { kind, path: asBytes(path), mode: MODES[kind], data };
    receiver.write(piece);
    count(tally, piece);
  };
  for (const { object, path } of objects) {
    // A bucket need not have an object for each folder.
    const folders = isFile ? [] : ["", ...path.split("/").slice(0, -1)];
    for (const at of folders.keys()) write("folder", posix.join(...folders.slice(0, at + 1)).replace(/^\.$/, ""));
    if (object.name.endsWith("/")) continue;
    for await (const piece of piecesOfObject(google, object)) write("part", path, piece.toString("base64"));
    write("file", path);
  }
  return true;
}
