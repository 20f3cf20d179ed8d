// The folder that `run --sync` copies to the hosts first.
import { userInfo } from "node:os";
import { basename, resolve } from "node:path";
import { InputError, list } from "../catalog/problems";
import type { FilesArgs } from "../remote/steps";
import { readTree } from "../remote/tree";

/** Each user's copy has a place of its own, apart from every `SliceFiles`, so that no service comes to run it. */
export function planSync(folder: string): Omit<FilesArgs, "workers"> {
  const parts = [userInfo().username, basename(resolve(folder))].map((part) => part.replace(/[^\w-]/g, "_") || "_");
  try {
    const { entries, withheld } = readTree(folder);
    if (withheld.length > 0)
      console.error(
        `warning: These files seem to hold credentials, and are not copied: ${list(withheld.slice(0, 5), "and")}.`,
      );
    return { name: `sync.${parts.join(".")}`, destination: `~/.pulumi-tpu/sync/${parts.join("/")}`, entries };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    throw new InputError([
      error.message.replace("source", "--sync").replace(/, relative to the Pulumi program| or exclude/, ""),
    ]);
  }
}
