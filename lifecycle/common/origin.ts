import { projectAt } from "../../snapshot/project";
import { markOf, readFolder, type Folder } from "../../snapshot/take";
import { snapshotRun, type Origin } from "../../state/origin";
import type { Provider } from "./provider";

export interface OriginProps {
  /** A folder of the project. A preview leaves it out, and `check` takes it out. */
  readonly folder?: string;
  readonly origin?: Origin;
}

const folders = new Map<string, Folder>();

/** The project's folder as this run first found it. */
export function folderOfRun(folder: string): Folder {
  if (!folders.has(folder)) folders.set(folder, readFolder(projectAt(folder)));
  return folders.get(folder) as Folder;
}

function originOf(folder: string): Origin {
  const [at, run] = [new Date().toISOString(), snapshotRun()];
  if (run) return { at, mark: run.mark, finishing: run.finishing };
  try {
    return { at, mark: markOf(folderOfRun(folder)) };
  } catch {
    // A folder that is too large, or cannot be read, need not stop a deploy that nothing is to watch.
    return { at };
  }
}

// The engine saves the checked inputs with no update, so an edit of any file shows as no change.
export const originProvider: Provider<OriginProps> = {
  check: async ({ origin }, { folder }) => ({ inputs: { origin: folder ? originOf(folder) : origin } }),
  diff: async () => ({ changes: false }),
  create: async () => ({ id: "origin", outs: {} }),
};
