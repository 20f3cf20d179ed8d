// Reads what is in a bucket. Source: the reference of Cloud Storage's JSON API, objects.list and objects.get.
import { buffer } from "node:stream/consumers";
import type { Google } from "./client";

const PIECE_BYTES = 8 * 2 ** 20;
const PIECE_SECONDS = 300;

export interface StoredObject {
  readonly bucket: string;
  readonly name: string;
  /** In bytes, as text. */
  readonly size: string;
  readonly generation: string;
}

/** Those whose names start as the rest of a `gs://` URL does. */
export function listObjects(google: Google, url: string): Promise<StoredObject[]> {
  const [bucket, ...path] = url.replace("gs://", "").split("/");
  return google.list<StoredObject>("storage", `v1/b/${bucket}/o`, "items", { query: { prefix: path.join("/") } });
}

/** A piece at a time, all of one version, so that an object that is replaced meanwhile is never mixed. */
export async function* piecesOfObject(google: Google, { bucket, name, size, generation }: StoredObject) {
  const path = `v1/b/${bucket}/o/${encodeURIComponent(name)}`;
  for (let at = 0; at < Number(size);) {
    const options = {
      query: { alt: "media", generation },
      range: [at, at + PIECE_BYTES - 1],
      timeoutSeconds: PIECE_SECONDS,
    } as const;
    const piece = Buffer.from(await google.call<ArrayBuffer>("storage", path, options));
    at += piece.length || Infinity;
    yield piece;
  }
}

export async function textOfObject(google: Google, object: StoredObject): Promise<string> {
  return (await buffer(piecesOfObject(google, object))).toString();
}
