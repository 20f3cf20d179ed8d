// What is in a bucket. Source: the reference of Cloud Storage's JSON API, on objects.
import type { Google } from "./client";

const PIECE_BYTES = 8 * 2 ** 20;
const PIECE_SECONDS = 300;
const UPLOAD_SECONDS = 1800;

export interface StoredObject {
  readonly bucket: string;
  readonly name: string;
  /** In bytes, as text. */
  readonly size: string;
  readonly generation: string;
}

const pathOf = (bucket: string, name: string) => `v1/b/${bucket}/o/${encodeURIComponent(name)}`;

export function findObject(google: Google, bucket: string, name: string): Promise<StoredObject | undefined> {
  return google.find<StoredObject>("storage", pathOf(bucket, name));
}

export function writeObject(google: Google, bucket: string, name: string, body: Buffer): Promise<StoredObject> {
  const timeoutSeconds = body.length > 2 ** 16 ? UPLOAD_SECONDS : undefined;
  const query = { uploadType: "media", name };
  return google.call("storage", `v1/b/${bucket}/o`, { method: "POST", query, body, timeoutSeconds });
}

/** One that is gone counts as deleted. */
export async function deleteObject(google: Google, bucket: string, name: string): Promise<void> {
  await google.find("storage", pathOf(bucket, name), { method: "DELETE" });
}

/** Those whose names start as the rest of a `gs://` URL does. */
export function listObjects(google: Google, url: string): Promise<StoredObject[]> {
  const [bucket, ...path] = url.replace("gs://", "").split("/");
  return google.list<StoredObject>("storage", `v1/b/${bucket}/o`, "items", { query: { prefix: path.join("/") } });
}

/** A piece at a time, all of one version, so that an object that is replaced meanwhile is never mixed. */
export async function* piecesOfObject(google: Google, { bucket, name, size, generation }: StoredObject) {
  const path = pathOf(bucket, name);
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

/** For one that fits in a piece. Undefined if it is not there. */
export async function textOfObject(google: Google, bucket: string, name: string): Promise<string | undefined> {
  const options = { query: { alt: "media" }, range: [0, PIECE_BYTES - 1] } as const;
  const bytes = await google.find<ArrayBuffer>("storage", pathOf(bucket, name), options);
  return bytes && Buffer.from(bytes).toString();
}
