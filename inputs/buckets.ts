import { quote, type Problems } from "../catalog/problems";

const NAME = /^[a-z0-9][a-z0-9._-]{1,220}[a-z0-9]$/;
/** A folder goes into a mount's options, where a comma would start another. */
const FOLDER = /^[^,\\\p{Cc}]+$/u;

/** `NAME` or `NAME/FOLDER`, from either or from a `gs://` URL. */
export function bareBucket(typed: string): string {
  return typed.trim().replace(/^gs:\/\/|\/+$/g, "");
}

export function readBucket(problems: Problems, typed: string, argument = "bucket"): string | undefined {
  const bucket = bareBucket(typed);
  const [name = "", folder] = bucket.split(/\/(.*)/s);
  if (NAME.test(name) && (folder === undefined || FOLDER.test(folder))) return bucket;
  return problems.add(
    `${argument} ${quote(typed)} is not a bucket; write it like "my-data" or "gs://my-data/runs", with no comma.`,
  );
}
