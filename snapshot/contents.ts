import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Failure } from "../catalog/faults/failure";
import { quote } from "../catalog/problems";

/** A file as it was listed. One that has changed since would bring an edit into a snapshot that passes for the deploy. */
export function contentsOf(folder: string, path: string, { hash }: { readonly hash: string }): Buffer {
  const contents = readFileSync(join(folder, path));
  if (createHash("sha256").update(contents).digest("hex") === hash) return contents;
  throw new Failure({
    kind: "files",
    evidence: `${quote(path)} has changed while a snapshot of the project was being taken.`,
    fix: "Try again. If a program keeps writing to it, add it to .gitignore.",
  });
}
