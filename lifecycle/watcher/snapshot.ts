// Keeps a snapshot of the project in a watcher's bucket, and in the state what the watcher is to do with it.
import { createHash } from "node:crypto";
import { resolve } from "node:path";
import { describeBytes } from "../../catalog/amounts";
import { digest } from "../../catalog/digest";
import { InputError, list } from "../../catalog/problems";
import { deleteObject, findObject, listObjects, writeObject } from "../../google/storage";
import { say } from "../../remote/say";
import { slashed } from "../../remote/tree";
import { archiveOf, type Archive } from "../../snapshot/archive";
import { asInstalled } from "../../snapshot/installs";
import { takeSnapshot, type NamedPath } from "../../snapshot/take";
import { snapshotRun } from "../../state/origin";
import { askPulumi } from "../../state/stack";
import type { WatcherOrders } from "../../state/watcher-record";
import { flagValues } from "../common/engine";
import { folderOfRun } from "../common/origin";
import { connect, refusal, storable, type GoogleProps, type Provider } from "../common/provider";

export interface SnapshotInputs extends Pick<WatcherOrders, "name" | "budgetUsd"> {
  readonly google: GoogleProps;
  /** These two have paths of the deployer's. Another checkout with the same files is no change. */
  readonly projectFolder: string;
  readonly paths: readonly NamedPath[];
  /** As it was typed, and what that comes to in this run. */
  readonly deadline?: { readonly typed: string; readonly at: string };
  /** The id of the version of its secrets, if it has any. */
  readonly secrets?: string;
}

type Props = SnapshotInputs &
  Omit<WatcherOrders, "object" | "sha256" | "generation"> & { readonly notes?: readonly string[] };

/** What `check` has listed in this run, by the mark. */
const archives = new Map<string, Archive>();

async function check(olds: Partial<Props>, news: Props): Promise<Props> {
  const folder = folderOfRun(news.projectFolder);
  const { root } = folder.project;
  const [packs = [], configs = []] = ["policy-pack", "policy-pack-config"].map((flag) =>
    flagValues(flag).map((path) => resolve(root, path)),
  );
  const snapshot = takeSnapshot(folder, [...news.paths, ...[...packs, ...configs].map((path) => ({ path }))]);
  if (snapshot.secrets.length > 0)
    throw new InputError([
      `A snapshot never holds credentials, and ${list(snapshot.secrets, "and")} would be in it. Give secrets in the ` +
        "stack's configuration, and take that file out of include or exclude.",
    ]);
  const archive = archiveOf(snapshot, packs);
  // A length of time counts from the deploy that first gave it, and a local time is that deployer's.
  const deadline = olds.deadline?.typed === news.deadline?.typed ? olds.deadline : news.deadline;
  const orders = {
    name: news.name,
    tools: { node: process.versions.node, pulumi: (await askPulumi("version")).trim().replace(/^v/, "") },
    folder: { hash: folder.hash, variables: folder.variables },
    policyPacks: packs.map((path) => slashed(root, asInstalled(root, path))),
    policyPackConfigs: configs.map((path) => slashed(root, path)),
    budgetUsd: news.budgetUsd,
    deadlineAt: deadline?.at,
  };
  const mark = digest([orders, archive.digest, news.google.project, news.secrets], 16);
  archives.set(mark, archive);
  return { ...news, ...orders, deadline, mark, notes: notesOn(orders) };
}

function notesOn({ folder, deadlineAt }: Pick<Props, "folder" | "deadlineAt">): string[] {
  const variables = folder.variables.filter((name) => process.env[name] !== undefined);
  const lacking =
    `The program reads ${list(variables, "and")} from the environment, which the watcher will lack. It then finishes no ` +
    "deploy, and brings nothing back if the program comes out differently. Put such values in the stack's configuration.";
  const passed = `The deadline passed at ${deadlineAt}, so the watcher brings nothing back. Set a later one.`;
  return [...(variables[0] ? [lacking] : []), ...(Date.parse(deadlineAt ?? "") < Date.now() ? [passed] : [])];
}

async function store(props: Props): Promise<WatcherOrders> {
  const { mark, name, google, tools, folder, policyPacks, policyPackConfigs, budgetUsd, deadlineAt } = props;
  const packed = (archives.get(mark) as Archive).pack();
  const sha256 = createHash("sha256").update(packed).digest("hex");
  const object = `snapshots/${sha256}`;
  const { generation } = await writeObject(connect(google), name, object, packed);
  say(`The watcher has a snapshot of the project, of ${describeBytes(packed.length)}.`);
  const orders = { mark, name, tools, folder, policyPacks, policyPackConfigs, budgetUsd, deadlineAt };
  return { ...orders, google: storable(google), object, sha256, generation };
}

/** So it is taken to be if the bucket cannot be read. */
function isIntact({ name, object, generation }: WatcherOrders, { google }: Props): Promise<boolean> {
  return findObject(connect(google), name, object).then(
    (found) => found?.generation === generation,
    () => true,
  );
}

export const snapshotProvider: Provider<Props, WatcherOrders> = {
  async check(olds, news) {
    // A deploy from a snapshot has nothing new to store.
    if (olds.mark && snapshotRun()) return { inputs: olds };
    return check(olds, news).then(
      (inputs) => ({ inputs }),
      (error: Error) => refusal("", error.message),
    );
  },
  diff: async (_id, olds, news) => ({
    changes: olds.mark !== news.mark || (archives.has(news.mark) && !(await isIntact(olds, news))),
  }),
  create: async (inputs) => ({ id: "snapshot", outs: await store(inputs) }),
  async update(_id, olds, news) {
    const [google, outs] = [connect(news.google), await store(news)];
    // The state names the last one until this is saved. What cannot be deleted goes with the bucket.
    for (const { bucket, name } of await listObjects(google, `gs://${news.name}/snapshots/`).catch(() => []))
      if (![olds.object, outs.object].includes(name)) await deleteObject(google, bucket, name).catch(() => undefined);
    return { outs };
  },
};
