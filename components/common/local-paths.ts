// The local files and folders that a program's components read, which a snapshot of the project must hold.
import { resolve } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { describeRead } from "../../snapshot/reads";
import type { NamedPath } from "../../snapshot/take";
import { isReview } from "../../state/origin";
import { Declared } from "./declared";

export const localPaths = new Declared<NamedPath>();

/** `exclude` is given for a folder that is copied, and not for a file. */
export function noteRead(path: string, exclude?: readonly string[]): void {
  const named = { path: resolve(path), exclude };
  localPaths.add(named);
  if (isReview()) void pulumi.log.debug(describeRead(named));
}

/** The plugin is not told the project's folder, but runs in it or below it. */
export const projectFolder = () => pulumi.getRootDirectory() || process.cwd();
