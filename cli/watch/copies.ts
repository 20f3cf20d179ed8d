// Snapshots of the user's project, unpacked on this machine.
import * as fs from "node:fs";
import { homedir } from "node:os";
import { dirname, join, parse, resolve } from "node:path";
import { digest } from "../../catalog/digest";
import { InputError, quote } from "../../catalog/problems";
import { contentsOf } from "../../snapshot/contents";
import { foldersUpFrom, projectAt } from "../../snapshot/project";
import { markOf, readFolder, takeSnapshot, type NamedPath, type Snapshot } from "../../snapshot/take";

export interface Policies {
  readonly policyPacks: readonly string[];
  readonly policyPackConfigs: readonly string[];
}

/** The same packs and configurations, each at another path. */
export function policiesAt({ policyPacks, policyPackConfigs }: Policies, place: (path: string) => string): Policies {
  const placed = (paths: readonly string[]) => paths.map((path) => place(path));
  return { policyPacks: placed(policyPacks), policyPackConfigs: placed(policyPackConfigs) };
}

/** A project from which Pulumi can run. */
export interface Copy extends Policies {
  readonly folder: string;
  /** To compare with that of the last deploy's origin. */
  readonly mark: string;
  /** Of all its files. */
  readonly digest: string;
  discard?(): void;
}

/** The folder in which the user goes on working. */
export class WorkingFolder {
  /** It is previewed only to learn which paths the program reads. */
  readonly itself: Copy;
  private readonly given: readonly NamedPath[];
  private reads: readonly NamedPath[] = [];
  /** Not in the system's temporary folder, which is cleared of what is a few days old. */
  private readonly store = join(process.env.PULUMI_HOME ?? join(homedir(), ".pulumi"), "tpu-snapshots");

  /** The paths are relative to the current folder. */
  constructor(policies: Policies, include: readonly string[]) {
    const missing = include.filter((path) => !fs.existsSync(path));
    if (missing[0]) throw new InputError(missing.map((path) => `--include ${quote(path)} is not there; give a path.`));
    this.itself = { folder: projectAt(".").root, mark: "", digest: "", ...policiesAt(policies, resolve) };
    const paths = [...include, ...policies.policyPacks, ...policies.policyPackConfigs];
    this.given = paths.map((path) => ({ path: resolve(path) }));
  }

  learn(reads: readonly NamedPath[]): void {
    this.reads = reads;
  }

  /** One of `known` if the files are still the same. */
  take(known: readonly Copy[]): Copy {
    const { folder: root, policyPacks } = this.itself;
    const snapshot = takeSnapshot(readFolder(projectAt(root)), [...this.given, ...this.reads]);
    const entries = Object.entries(snapshot.entries).filter(([path]) => !isOwnOutput(join(root, path)));
    const ofFiles = digest(entries, 32);
    const same = known.find((copy) => copy.digest === ofFiles);
    if (same) return same;
    fs.mkdirSync(this.store, { recursive: true, mode: 0o700 });
    const top = fs.mkdtempSync(join(this.store, "project-"));
    const remove = () => fs.rmSync(top, { recursive: true, force: true });
    const discard = () => (process.off("exit", remove), remove());
    process.once("exit", remove);
    // The copy has the same path below its top, so that any relative path leads where it did.
    const inCopy = (path: string) => join(top, path.slice(parse(path).root.length));
    try {
      unpack({ ...snapshot, entries: Object.fromEntries(entries) }, inCopy);
      linkInstalled(snapshot, policyPacks, inCopy);
    } catch (error) {
      throw (discard(), error);
    }
    const policies = policiesAt(this.itself, inCopy);
    return { folder: inCopy(root), mark: markOf(snapshot.folder), digest: ofFiles, ...policies, discard };
  }
}

/** Whether this process prints to that file, as under nohup. */
function isOwnOutput(path: string): boolean {
  const file = fs.lstatSync(path, { throwIfNoEntry: false });
  return [1, 2].map((stream) => fs.fstatSync(stream)).some(({ dev, ino }) => file?.dev === dev && file.ino === ino);
}

function unpack({ folder, entries, repositories }: Snapshot, inCopy: (path: string) => string): void {
  const { root } = folder.project;
  for (const [path, entry] of Object.entries(entries)) {
    const target = inCopy(join(root, path));
    fs.mkdirSync(dirname(target), { recursive: true });
    if ("link" in entry) fs.symlinkSync(entry.link, target);
    else fs.writeFileSync(target, contentsOf(root, path, entry), { mode: entry.mode });
  }
  for (const top of repositories) fs.mkdirSync(inCopy(join(root, top, ".git")), { recursive: true });
}

/** Installed packages are borrowed. Each of their folders is a real one, as a `.gitignore` line for a folder fits no link. */
function linkInstalled({ folder: { project } }: Snapshot, packs: readonly string[], inCopy: (path: string) => string) {
  const users = [project.main, project.root, ...packs].map((path) => path.replace(/[\\/]node_modules[\\/].*/, ""));
  const folders = users.flatMap(foldersUpFrom).map((path) => join(path, "node_modules"));
  for (const installed of new Set([...folders, project.virtualenv ?? ""].filter(fs.existsSync))) {
    fs.mkdirSync(inCopy(installed), { recursive: true });
    for (const entry of fs.readdirSync(installed, { withFileTypes: true })) {
      const path = join(installed, entry.name);
      if (fs.existsSync(inCopy(path))) continue;
      // Windows lets every user make a junction, which leads only to a folder.
      if (entry.isFile()) fs.copyFileSync(path, inCopy(path));
      else fs.symlinkSync(path, inCopy(path), "junction");
    }
  }
}
