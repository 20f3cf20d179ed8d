// Which local paths go into a watcher's snapshot, beside the project's folder.
import { existsSync, realpathSync } from "node:fs";
import { InputError, quote } from "../../catalog/problems";
import { slashed } from "../../remote/tree";
import { projectAt } from "../../snapshot/project";
import { filesAt, readFolder, takeSnapshot, type NamedPath, type Snapshot } from "../../snapshot/take";
import { isPlugin } from "../../state/lifecycle-types";
import { snapshotRun } from "../../state/origin";
import { localPaths, projectFolder } from "../common/local-paths";
import { hasEngine } from "../common/sdk";

/**
 * The snapshot is stored before any slice is there, so it cannot wait for a component that is declared only then, as in an
 * `apply` or in another language. What such a component reads must be in it for another reason, or this throws.
 */
export function pathsToKeep(include: readonly string[]): Promise<NamedPath[]> {
  const paths: NamedPath[] = include.map((path) => ({ path }));
  let [isOpen, snapshot] = [!isPlugin(), undefined as Snapshot | undefined];
  localPaths.follow((named) => {
    if (isOpen) return void paths.push(named);
    if (!hasEngine() || snapshotRun() || !existsSync(named.path)) return;
    const project = projectAt(projectFolder());
    const { entries } = (snapshot ??= takeSnapshot(readFolder(project), paths));
    const needed = filesAt(project.root, realpathSync(named.path), named.exclude ?? [], true);
    const missing = Object.keys(needed.entries).find((path) => !Object.hasOwn(entries, path));
    if (!missing) return;
    const path = quote(slashed(process.cwd(), named.path));
    throw new InputError([
      `The watcher's snapshot would lack ${quote(missing)}; add ${path} to the TpuWatcher's include, or that file if it is there already.`,
    ]);
  });
  return Promise.resolve().then(() => ((isOpen = false), paths));
}
