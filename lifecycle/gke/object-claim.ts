// The claim on all the Kubernetes objects of one component. It is saved before them, and deletes them by their label.
import { Failure } from "../../catalog/faults/failure";
import { succeededRun } from "../../google/jobs";
import { idOf, Kubernetes, pathOf, patiently, type Metadata } from "../../google/kubernetes";
import { claimOf, deleteObjects, describeObject, OWNER, STACK, TRIGGER } from "../../google/objects";
import { CLAIM_LABEL } from "../../google/owners";
import { lifecycleKind } from "../../state/lifecycle-types";
import type { StateResource } from "../../state/stack";
import { savedResources } from "../common/engine";
import { keepEntry, type EntryChange } from "../common/entries";
import { isOverridden } from "../common/guards";
import { changed, checked, connect, forceUpdate, isBeingAsked, isKnown, randomMark } from "../common/provider";
import { refusal, storable } from "../common/provider";
import type { Checked, ForcedUpdate, GoogleProps, Provider } from "../common/provider";
import { thisRun } from "../common/run-record";
import { unreadable, wordsFor } from "./tenancy";
import { isEntryOf, judgeObject, type HeldObject, type Sighting, type WantedObject } from "./object-decision";
import { judgeRename, type Naming } from "./renames";

export interface ObjectClaimInputs {
  readonly google: GoogleProps;
  /** The cluster's full name. */
  readonly cluster: string;
  /** The component's URN, what a clash calls it, and its stack. */
  readonly owner: { readonly urn: string; readonly title: string; readonly stack: string };
  readonly stackId: string;
  readonly objects: readonly WantedObject[];
  /** Set if the user has their own way to the cluster, which Google's credentials may not open. */
  readonly isBestEffort?: boolean;
  readonly naming?: Naming;
  /** The argument that names the objects, if that is not `name`. */
  readonly argument?: string;
}

/** With what `check` fills in. */
export interface ObjectClaimProps extends ObjectClaimInputs, Checked, ForcedUpdate {
  readonly label: string;
  /** What its delete looks for: all that is wanted, and what is left under earlier names. */
  readonly held: readonly HeldObject[];
  /** What is in the way and is removed first, with the uids that `check` saw. */
  readonly strays?: readonly (HeldObject & { readonly uid: string })[];
  /** The Jobs that an earlier release made, which get their marks from here. */
  readonly unmarked?: readonly (HeldObject & { readonly uid: string })[];
  readonly entry?: EntryChange;
  readonly note?: string;
}

const keyOf = (object: HeldObject) => object.cluster + pathOf(object);

/** Does `work` in each of the objects' clusters that still exists. */
async function inClusters<Item extends HeldObject, Result>(
  { google, isBestEffort }: ObjectClaimInputs,
  objects: readonly Item[],
  work: (cluster: Kubernetes, objects: Item[]) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  for (const path of new Set(objects.map(({ cluster }) => cluster))) {
    const its = objects.filter(({ cluster }) => cluster === path);
    try {
      const cluster = await Kubernetes.open(connect(google), path);
      if (cluster) results.push(await work(cluster, its));
    } catch (error) {
      const failure = Failure.from(error);
      if (failure.kind === "timeout") throw failure;
      if (!isBestEffort && !isOverridden("unreachable")) throw unreadable(path, failure);
    }
  }
  return results;
}

async function look(props: ObjectClaimInputs, wanted: readonly HeldObject[], former: readonly HeldObject[]) {
  const see = async (cluster: Kubernetes, object: HeldObject): Promise<Sighting[]> => {
    const ask = () => cluster.metadataOf(object);
    const live = await (props.isBestEffort ? ask() : patiently(ask));
    return live ? [{ object, live, isWanted: wanted.includes(object) }] : [];
  };
  const found = await inClusters(props, [...wanted, ...former], (cluster, objects) =>
    Promise.all(objects.map((object) => see(cluster, object))),
  );
  return found.flat(2);
}

/** A claim that is replaced with its cluster is checked without its old inputs, while a preview still sees the old cluster. */
function savedLabel(saved: readonly StateResource[] | undefined, urn: string): string | undefined {
  const claim = saved?.find(({ type, parent }) => parent === urn && lifecycleKind(type) === "ObjectClaim");
  return claim?.inputs?.label as string | undefined;
}

async function check(olds: Partial<ObjectClaimProps>, news: ObjectClaimProps) {
  const { cluster, owner } = news;
  const saved = await savedResources(owner.stack);
  const label = olds.label ?? savedLabel(saved, owner.urn) ?? randomMark();
  const wanted = news.objects.map((object) => ({ ...object, cluster }));
  const former = (olds.held ?? []).filter((old) => !wanted.some((object) => keyOf(object) === keyOf(old)));
  const inputs = { ...news, label, held: [...wanted, ...former], entry: { drops: 0 } };
  const named = wanted.filter((object) => isKnown(keyOf(object)));
  for (const object of named) {
    const rival = thisRun.want(keyOf(object), owner.urn, owner.title);
    if (rival) return refusal("", `The ${rival} also asks for the ${describeObject(object)}. Give each its own name.`);
  }
  if (!isKnown([news.google, cluster])) return { inputs: checked(inputs) };

  const inherited = wanted.some((object) => saved?.some((entry) => isEntryOf(entry, object)));
  const knowledge = {
    label,
    stack: owner.stack,
    saved,
    inherited,
    override: isOverridden("owner"),
    argument: news.argument,
  };
  const judged = (await look(news, named, former)).map((seen) => ({ ...seen, verdict: judgeObject(seen, knowledge) }));
  // The JobSet or the RayCluster says most about a clash.
  for (const { verdict } of judged.toSorted((a, b) => Number(!a.object.version) - Number(!b.object.version)))
    if (typeof verdict === "object") return refusal("", verdict.refusal);
  const rename = await judgeRename(olds, news, saved ?? []);
  if (rename.refusal) return refusal("", rename.refusal);

  const left = judged.flatMap(({ object, isWanted, verdict }) => (isWanted || verdict === "forget" ? [] : object));
  const strays = judged.flatMap(({ object, live, verdict }) =>
    verdict === "remove" ? { ...object, uid: live.uid } : [],
  );
  const unmarked = judged.flatMap(({ object, live, verdict }) =>
    saved && verdict === "keep" && !claimOf(live) && live.annotations?.[TRIGGER] ? { ...object, uid: live.uid } : [],
  );
  const adopted = judged.find(({ verdict }) => verdict === "adopt")?.object;
  const entry = entryFor(wanted, adopted, saved ?? []);
  const notes = [
    rename.warning,
    adopted && `The ${describeObject(adopted)} was made by a deploy that was cut short, and is kept.`,
    ...strays.map((stray) => stray.version && `The ${describeObject(stray)} is in the way, and will be deleted.`),
  ];
  const note = notes.filter(Boolean).join("\n") || undefined;
  const hasWork = strays.length + unmarked.length > 0 || entry.order;
  return {
    inputs: checked({
      ...inputs,
      held: [...wanted, ...left],
      strays,
      unmarked,
      entry,
      note,
      ...(hasWork && forceUpdate()),
    }),
  };
}

/** The order for the entry of the JobSet or the RayCluster, if it is to be imported or has a stale one beside it. */
function entryFor(wanted: readonly HeldObject[], adopted: HeldObject | undefined, saved: readonly StateResource[]) {
  const main = wanted.find(({ version }) => version);
  const entries = main ? saved.filter((entry) => isEntryOf(entry, main)) : [];
  const entry = entries.find(({ pendingReplacement }) => !pendingReplacement);
  const stale = entries.find(({ pendingReplacement }) => pendingReplacement);
  return main && (adopted || entry) ? keepEntry({ drops: 0 }, { entry, stale }, idOf(main)) : { drops: 0 };
}

const stored = ({ note, strays, unmarked, ...props }: ObjectClaimProps) => ({
  ...props,
  google: storable(props.google),
});

async function prepare(props: ObjectClaimProps) {
  await inClusters(props, props.strays ?? [], (cluster, strays) =>
    deleteObjects(cluster, strays, (live) => strays.some(({ uid }) => uid === live.uid)),
  );
  const labels = { [CLAIM_LABEL]: props.label };
  const annotations = { [OWNER]: props.owner.stack, [STACK]: props.stackId };
  await inClusters(props, props.unmarked ?? [], (cluster, jobs) =>
    Promise.all(jobs.map((job) => patiently(() => cluster.mark(job, { uid: job.uid, labels, annotations })))),
  );
  return stored(props);
}

export const objectClaimProvider: Provider<ObjectClaimProps> = {
  check: (olds, news) =>
    check(olds, news).catch((error: unknown) => refusal("", wordsFor(Failure.from(error), "cluster"))),
  async diff(_id, olds, news) {
    // Jobs get their time to stop before their cluster is replaced.
    if (isBeingAsked(news))
      return isKnown(news.cluster) ? { changes: false } : { changes: true, replaces: ["cluster"] };
    const isNew = (object: HeldObject) => !olds.held.some((old) => keyOf(old) === keyOf(object));
    const keys = news.flag ? (["flag", "google"] as const) : (["google", "isBestEffort"] as const);
    return { changes: news.held.some(isNew) || changed(olds, stored(news), keys).length > 0 };
  },
  create: async (inputs) => ({ id: inputs.label, outs: await prepare(inputs) }),
  update: async (_id, _olds, news) => ({ outs: await prepare(news) }),
  async delete(_id, props) {
    // A user's transform may have taken the label off, and a Job of an earlier release that was run again has no marks yet.
    const isOurs = (live: Metadata) => {
      const { [STACK]: stack, [TRIGGER]: trigger } = live.annotations ?? {};
      return claimOf(live) ? claimOf(live) === props.label : stack ? stack === props.stackId : Boolean(trigger);
    };
    const unwanted = props.held.filter((object) => !thisRun.at(keyOf(object)).wantedBy);
    // A job that is done must not run again on the cluster that takes this one's place.
    const jobSets = unwanted.filter(({ kind }) => kind === "JobSet");
    const runs = await inClusters(props, jobSets, (cluster, objects) =>
      Promise.all(objects.map((object) => patiently(() => succeededRun(cluster, object)))),
    );
    for (const run of runs.flat()) if (run) thisRun.finish(props.owner.urn, run);
    await inClusters(props, unwanted, (cluster, objects) => deleteObjects(cluster, objects, isOurs));
  },
};
