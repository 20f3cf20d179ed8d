import { Failure } from "../../catalog/faults/failure";
import { deletePool, failureOfPool, isPoolOf, markOfPool, ownerOfPool, readPool, type Pool } from "../../google/pools";
import { asksToReplace } from "../common/engine";
import { keepEntry, readEntry, type EntryAddress, type EntryChange } from "../common/entries";
import {
  changed,
  connect,
  forceUpdate,
  isKnown,
  randomMark,
  refusal,
  storable,
  type ForcedUpdate,
  type GoogleProps,
  type Provider,
} from "../common/provider";
import { brokenPool } from "./broken";
import { judgeReplacement, labelToSelect } from "./pool-work";
import { wordsFor, type Landlord } from "./tenancy";
import { retainedInTheWay } from "../common/guards";
import { thisRun } from "../common/run-record";

export interface PoolClaimInputs {
  readonly google: GoogleProps;
  /** Full names of the pools that its delete removes. */
  readonly pools: readonly string[];
  /** These two are only on a component's claim. */
  readonly stack?: string;
  readonly mark?: string;
  /** For a look at the work on the pools. It is not kept. */
  readonly landlord: Omit<Landlord, "google">;
  /** These two are only on the claim of one pool. `mark` changes with whatever replaces the pool. */
  readonly label?: string;
  readonly wanted?: {
    readonly title: string;
    readonly mark: string;
    readonly selected: string;
    readonly hasAccount: boolean;
    readonly address: EntryAddress;
  };
}

/** With what `check` fills in. */
export interface PoolClaimProps extends PoolClaimInputs, ForcedUpdate {
  readonly label: string;
  /** On a component's claim: its pools' owner label, which is `stack` as first deployed, or "" from version 1. */
  readonly owner?: string;
  /** On a component's claim: the value of the label that placements select. */
  readonly selected?: string;
  /** Set if a job was to come back to the pool when that was last replaced. */
  readonly isRejoined?: boolean;
  /** Set once the pool has had a service account taken away. */
  readonly defaultAccount?: boolean;
  /** Set once the state has held the pool with no failed create behind it. */
  readonly isSaved?: boolean;
  /** The pool's `replacementTrigger`. It goes up to make again a pool that never got its nodes. */
  readonly attempt?: number;
  readonly entry?: EntryChange;
  readonly note?: string;
}

type Olds = Partial<PoolClaimProps>;

/** A component's claim keeps only those of version 1's pools that have no claim of their own. */
async function checkComponent(olds: Olds, { google, pools, stack, mark = "", landlord }: PoolClaimProps) {
  // A change to a pool's labels would have GKE make its nodes again. An output that is left out is unknown in a preview.
  const owner = (olds.label ? olds.owner : stack) ?? "";
  const left = (olds.pools ?? []).filter((pool) => !isKnown(pools) || !pools.includes(pool));
  const isSame = mark === olds.mark;
  const canLook = olds.label && !isSame && isKnown([google, pools, mark, landlord]);
  const selected = canLook
    ? await labelToSelect({ ...landlord, google }, mark, olds.selected, pools[0])
    : (isSame && olds.selected) || mark;
  return { inputs: { google, pools: left, label: olds.label ?? randomMark(), owner, mark, selected } };
}

/** By the pool's URN. A claim that is replaced is checked again without its old inputs, and could not say it twice. */
const notes = new Map<string, { note?: string }>();

const nameOf = (pool: string) => pool.split("/").at(-1);

async function checkPool(olds: Olds, news: PoolClaimProps, wanted: NonNullable<PoolClaimProps["wanted"]>) {
  const path = news.pools[0] ?? "";
  const before = olds.pools?.[0] ?? path;
  const inputs = {
    ...news,
    defaultAccount: olds.defaultAccount ?? false,
    attempt: olds.attempt ?? 0,
    isRejoined: olds.isRejoined ?? false,
    entry: { drops: olds.entry?.drops ?? 0 },
  };
  if (!isKnown([news.google, path])) {
    thisRun.giveUp(before);
    return { inputs };
  }
  const rival = thisRun.want(path, wanted.address.urn, wanted.title);
  if (rival) return refusal("", `The ${rival} also asks for a pool "${nameOf(path)}". Give each its own name.`);

  const google = connect(news.google);
  const [here, old] = await Promise.all([
    readPool(google, path),
    before === path ? undefined : readPool(google, before),
  ]);
  if (here && !isPoolOf(here, news.label)) {
    return refusal(
      "",
      `A pool "${nameOf(path)}" exists and is not this component's: it belongs to ${ownerOfPool(here)}. Choose another name, or if this component made it under an earlier name or parent, give it an alias.`,
    );
  }
  if (old && !isPoolOf(old, news.label)) {
    return refusal(
      "",
      `The pool "${nameOf(before)}" now belongs to ${ownerOfPool(old)}, and a replacement would delete it. Deploy with slices: 0 first.`,
    );
  }
  const live = here ?? old;
  const replacing = !here || markOfPool(here) !== wanted.mark;
  // A claim that is replaced is checked twice, and its first decision holds.
  for (const each of [path, before])
    (replacing || thisRun.at(each).fate === "goes" ? thisRun.giveUp : thisRun.keep)(each);
  if (!live) {
    thisRun.findDead(path);
    return { inputs: { ...inputs, ...notes.get(wanted.address.urn) } };
  }
  if (replacing || asksToReplace(wanted.address.urn.split("::").at(-1) ?? "")) {
    const landlord = { ...news.landlord, google: news.google };
    inputs.isRejoined = await judgeReplacement(landlord, nameOf(here ? path : before) ?? "", wanted.selected);
  }
  if (replacing) return whenReplaced(inputs, wanted, live, here ? path : before);
  return failureOfPool(live) ? whenInError(olds, inputs, wanted.address, live) : whenKept(olds, inputs, wanted.address);
}

async function whenReplaced(
  inputs: PoolClaimProps,
  { address, hasAccount }: NonNullable<PoolClaimProps["wanted"]>,
  live: Pool,
  path: string,
) {
  const state = await readEntry(address, path);
  const entry = state?.entry;
  if (entry?.retainOnDelete && inputs.pools.includes(path))
    return refusal("", retainedInTheWay(`The pool "${nameOf(path)}"`).message);
  const note = `The pool "${nameOf(path)}" will be replaced, which ends its pods, and new nodes may be hard to get: its name, shape, zone, capacity, networks or service account has changed.`;
  notes.set(address.urn, entry?.retainOnDelete ? {} : { note });
  // A pool that is under the claim's URN is replaced there, or its entry's delete would hit its successor.
  if (state?.stale && entry) inputs = { ...inputs, entry: keepEntry({ drops: 0 }, state, path) };
  const lostAccount = !hasAccount && (live.config?.serviceAccount ?? "default") !== "default";
  return {
    inputs: {
      ...inputs,
      defaultAccount: inputs.defaultAccount || lostAccount,
      ...notes.get(address.urn),
      ...forceUpdate(),
    },
  };
}

/**
 * Google's provider saves a pool whose create failed, and would then update nothing and succeed. Such a pool has no
 * work on it, so it is made again. One that has worked may have, so the user decides.
 */
async function whenInError(olds: Olds, inputs: PoolClaimProps, address: EntryAddress, live: Pool) {
  const [path = ""] = inputs.pools;
  const state = olds.isSaved ? undefined : await readEntry(address, path);
  const { entry } = state ?? {};
  const neverWorked = state && (!entry || (entry.initErrors?.length && entry.replacementTrigger !== undefined));
  if (!neverWorked) {
    const problem = brokenPool(path, live, address.urn.split("::").at(-1) ?? "");
    return problem ? refusal("", problem) : whenKept(olds, inputs, address);
  }
  if (entry?.retainOnDelete) return refusal("", retainedInTheWay(`The pool "${nameOf(path)}"`).message);
  thisRun.giveUp(path);
  thisRun.findDead(path);
  const note = `The pool "${nameOf(path)}" never got its nodes, and will be made again. ${failureOfPool(live)?.parts.evidence}`;
  const attempt = entry ? Number(entry.replacementTrigger) + 1 : inputs.attempt;
  return { inputs: { ...inputs, attempt, note, ...forceUpdate() } };
}

/** A pool that a deploy made and did not live to save is imported. */
async function whenKept(olds: Olds, inputs: PoolClaimProps, address: EntryAddress) {
  const [path = ""] = inputs.pools;
  const state = olds.isSaved ? undefined : await readEntry(address, path);
  if (!state) return { inputs: { ...inputs, isSaved: olds.isSaved } };
  const entry = keepEntry(inputs.entry ?? { drops: 0 }, state, path);
  const note =
    entry.order?.importId && `The pool "${nameOf(path)}" was made by a deploy that was cut short, and is kept.`;
  // Its nodes may have come after a run that meant to make it again.
  const attempt = Number(state.entry?.replacementTrigger ?? inputs.attempt);
  return { inputs: { ...inputs, entry, note, attempt, isSaved: !entry.order, ...(entry.order && forceUpdate()) } };
}

const stored = ({ note, landlord, ...props }: PoolClaimProps) => ({ ...props, google: storable(props.google) });

export const poolClaimProvider: Provider<PoolClaimProps, Omit<PoolClaimProps, "landlord">> = {
  check: (olds, news) =>
    (news.wanted ? checkPool(olds, news, news.wanted) : checkComponent(olds, news)).then(
      (answer) => answer as { inputs?: PoolClaimProps },
      (error: unknown) => refusal("", wordsFor(Failure.from(error), "pool")),
    ),
  async diff(_id, olds, news) {
    const changes = changed(
      olds,
      stored(news),
      news.flag
        ? ["flag", "pools"]
        : ["google", "pools", "owner", "defaultAccount", "attempt", "selected", "isRejoined"],
    );
    // The claim of the earlier name then goes at the end of the run, and with it whatever is left of that pool.
    return {
      changes: changes.length > 0,
      replaces: news.wanted && isKnown(news.pools) ? changed(olds, news, ["pools"]) : [],
    };
  },
  create: async (inputs) => ({ id: inputs.label, outs: stored(inputs) }),
  update: async (_id, _olds, news) => ({ outs: stored(news) }),
  async delete(_id, { google, pools, label }) {
    for (const pool of pools.filter((pool) => !thisRun.at(pool).isRetained && !thisRun.at(pool).wantedBy))
      await deletePool(connect(google), pool, label);
  },
};
