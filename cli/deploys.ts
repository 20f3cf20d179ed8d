// Whether a deploy has the stack. One that is killed leaves its operations in the state, also after later deploys.
import { readFileSync } from "node:fs";
import { readdir, readFile } from "node:fs/promises";
import { homedir, hostname } from "node:os";
import { posix } from "node:path";
import { Google } from "../google/client";
import { deleteObject, listObjects, textOfObject } from "../google/storage";
import { backendUrl, type State, type Update } from "../state/stack";

export interface DeployState extends State {
  /** Set from the kill of a deploy until another has ended. */
  readonly killed?: { readonly holdsLock: boolean };
  /** Set if the backend does not show whether the deploy still runs. */
  readonly mayBeKilled?: boolean;
}

export interface Lock {
  readonly pid?: number;
  readonly hostname?: string;
  readonly timestamp?: string;
  /** Only for one in a bucket. */
  remove?(): Promise<void>;
}

/** A deploy notes its end before it saves the state for the last time, which is slow on a busy machine or in a bucket. */
const LAST_SAVE_SECONDS = 30;

/** Pulumi Cloud lists a deploy in the history while it runs. Other backends list one when it ends, and have a lock meanwhile. */
export async function withDeploy(state: State, [last]: readonly Update[], readLocks = locksOf): Promise<DeployState> {
  if (last?.result === "in-progress") return { ...state, isDeploying: true };
  const savedAfterEnd = (Date.parse(state.savedAt ?? "") - Date.parse(last?.endTime ?? "")) / 1000;
  const idle = { ...state, isDeploying: false };
  // The history is in whole seconds.
  if (!state.isDeploying || savedAfterEnd <= 2) return idle;
  const locks = await readLocks(state).catch(() => undefined);
  if (locks === "service") return last?.result === "succeeded" ? idle : { ...idle, killed: { holdsLock: false } };
  if (!locks || locks.some((lock) => lock.hostname !== hostname())) return { ...state, mayBeKilled: true };
  if (locks.length === 0 && savedAfterEnd <= LAST_SAVE_SECONDS) return idle;
  return locks.some(isAlive) ? state : { ...idle, killed: { holdsLock: locks.length > 0 } };
}

/** Linux also tells of a process that has died and is not yet reaped, and of another program that has been given its id. */
function isAlive({ pid = 1 }: Lock): boolean {
  try {
    return process.kill(pid, 0) && readFileSync(`/proc/${pid}/cmdline`, "utf8").includes("pulumi");
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== "ESRCH";
  }
}

/** Undefined for a kind of backend that we cannot read. Source: pkg/backend/diy/lock.go in pulumi/pulumi. */
export async function locksOf({ resources: [first] }: State): Promise<readonly Lock[] | "service" | undefined> {
  const url = await backendUrl();
  const [, scheme, root = ""] = /^(\w+):\/\/([^?]*)/.exec(url) ?? [];
  const [, stack = "", project = ""] = /^urn:pulumi:(.*?)::(.*?)::/.exec(first?.urn ?? "") ?? [];
  if (scheme === "https" || scheme === "http") return "service";
  const read = scheme === "file" ? inFolder : scheme === "gs" ? inBucket : undefined;
  if (!read || !stack) return undefined;
  // The second is that of backends from before Pulumi 3.61.
  const folders = [`organization/${project}/${stack}`, stack].map((end) => posix.join(root, ".pulumi/locks", end));
  return (await Promise.all(folders.map(read))).flat();
}

async function inFolder(given: string): Promise<Lock[]> {
  const folder = given.replace(/^~/, homedir());
  const names = (await readdir(folder).catch(() => [])).filter((name) => name.endsWith(".json"));
  return Promise.all(names.map(async (name) => JSON.parse(await readFile(`${folder}/${name}`, "utf8")) as Lock));
}

let google: Google | undefined;

async function inBucket(folder: string): Promise<Lock[]> {
  const client = (google ??= new Google());
  const read = (await listObjects(client, `gs://${folder}/`)).map(async ({ bucket, name }) => {
    const text = await textOfObject(client, bucket, name);
    return text ? [{ ...(JSON.parse(text) as Lock), remove: () => deleteObject(client, bucket, name) }] : [];
  });
  return (await Promise.all(read)).flat();
}
