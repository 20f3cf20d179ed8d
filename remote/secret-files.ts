// Files that hold credentials, which a copy of a folder leaves out unless it is asked for them.
import { basename } from "node:path";

const NAMES = /^(\.env(\..+)?|.+\.env|\.envrc|[._]netrc|\.pypirc|\.git-credentials)$/i;
const SAMPLES = /example|sample|template|\bdist\b/i;

/** Each goes by how a file starts, so that code which merely speaks of keys is copied. */
const KEYS = [
  /^\s*(Bag Attributes[^]*?|-----BEGIN [^]*?)?-----BEGIN [A-Z ]*PRIVATE KEY/,
  /^PuTTY-User-Key-File-/,
  // A service account's key, and gcloud's default credentials.
  /^\s*\{[^]*"(private_key"\s*:\s*"-----BEGIN|refresh_token"\s*:\s*"1\/)/,
];
const LONGEST_KEY_BYTES = 32_768;

export function holdsCredentials(path: string, contents: Buffer): boolean {
  if (NAMES.test(basename(path))) return !SAMPLES.test(basename(path));
  const text = contents.length <= LONGEST_KEY_BYTES ? contents.toString() : "";
  return KEYS.some((key) => key.test(text));
}
