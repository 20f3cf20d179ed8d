// Whether a preview does more than bring some slices and their work back. It only compares what it is given.
import { LEASE_LABEL } from "../../google/slices/owners";
import { lifecycleKind, lifecycleTypes } from "../../state/lifecycle-types";
import { nameOf, UNKNOWN, type StateResource } from "../../state/stack";

type Values = Readonly<Record<string, unknown>>;

/** One resource of what `pulumi preview --save-plan` writes. One that is only to be deleted has no goal. */
export interface PlannedResource {
  readonly steps?: readonly string[];
  readonly goal?: {
    readonly inputDiff?: { readonly adds?: Values; readonly updates?: Values; readonly deletes?: readonly string[] };
    readonly dependencies?: readonly string[];
    readonly ignoreChanges?: readonly string[];
    readonly protect?: boolean;
  };
}

/** By URN. */
export type Plan = Readonly<Record<string, PlannedResource>>;

export interface Review {
  /** What the plan would do beyond that, in words that hold no value. */
  readonly edits: readonly string[];
  /** The inputs that come from the new slices, and so are not known yet. */
  readonly unknown: readonly string[];
}

/** Where a new slice shows in any of this package's resources. */
const WITH_ANY_SLICE = [
  "flag",
  "previewed",
  "lease",
  `labels.${LEASE_LABEL}`,
  `settings.labels.${LEASE_LABEL}`,
  "incarnation",
  "login.hosts",
  "login.iap.zone",
  "token",
  "inherited",
  "owner.token",
  "owner.inherited",
];

const PLACE = ["api", "zone", "name", "queued"];

/** By the end of its type, a resource's other inputs that change with no edit: by the slice, the run or the checkout. */
const WITH_NO_EDIT: Readonly<Record<string, readonly string[]>> = {
  Claim: [
    "notes",
    "entry",
    "savedNode",
    "unsaved",
    "madeAs",
    "subnetwork",
    "held",
    "comeback",
    "places",
    "unreadable",
    "bills",
  ],
  Search: ["winner", "places"],
  Withdrawal: ["winner", "places"],
  InstanceTemplate: ["name"],
  ResourcePolicy: ["name"],
  Ready: ["source", "hosts", "boots"],
  Retention: ["source", "path", "subject", "node"],
  QuotaGate: ["result"],
  StorageCheck: ["warning"],
  Notice: ["changes", "marks"],
  Ending: ["version", "place", "run", "done", "aside", "ranSeconds", "note", "begunAt"],
  Cleanup: ["source.folder", "nodes"],
  Copy: ["source", "hash"],
  Attachment: ["serial", "nodes"],
  Command: ["triggers.0.incarnation", "triggers.0.token"],
};

/**
 * `claims` are those of the slices to bring back. `expected` is the `unknown` of an earlier attempt, which may have made
 * a slice and so given those inputs new values.
 */
export function review(
  plan: Plan,
  saved: readonly StateResource[],
  claims: readonly string[],
  expected: ReadonlySet<string> = new Set(),
): Review {
  const before = new Map(saved.map((resource) => [resource.urn, resource]));
  const following = dependentsOf(claims, plan);
  // Files that format version 1 copied get today's kind of hash on new hosts. An edit shows in their `contents`.
  const copies = saved.filter(({ type }) => lifecycleKind(type) === "Copy").map(({ inputs = {} }) => inputs);
  const oldHashes = new Set(copies.filter(({ hash, contents }) => hash !== contents).map(({ hash }) => hash));
  const [edits, unknown]: [string[], string[]] = [[], []];
  for (const [urn, { steps = [], goal }] of Object.entries(plan)) {
    const [old, name] = [before.get(urn), `"${nameOf(urn)}"`];
    if (steps.includes("read") || steps.includes("discard")) continue;
    if (!old || !goal) {
      // A replaced resource whose delete was left for later has the plan's URN and not the state's.
      const isLeftOver = !old && !goal;
      if (!isLeftOver && !isEntryOf(claims, urn)) edits.push(`${goal ? "create" : "delete"} ${name}`);
      continue;
    }
    if (Boolean(goal.protect) !== Boolean(old.protect)) edits.push(`change protect of ${name}`);
    if (steps.includes("same")) continue;
    // A plan in a form that we cannot read must not pass for one with no edits.
    if (!goal.inputDiff) edits.push(`change ${name}`);

    const ignored = [...(goal.ignoreChanges ?? []), "__defaults", ...ownInputsOf(urn)];
    const { adds, updates, deletes = [] } = goal.inputDiff ?? {};
    const inputs = { ...old.inputs, ...adds, ...updates, ...Object.fromEntries(deletes.map((key) => [key, null])) };
    const changes = differences(old.inputs, inputs).filter(
      ({ path }) => !ignored.some((start) => `${path}.`.startsWith(`${start}.`)) && !path.endsWith(".accessToken"),
    );
    unknown.push(...changes.filter(({ now }) => now === UNKNOWN).map(({ path }) => `${urn} ${path}`));
    const edit = changes.find(
      ({ path, was, now }) => now !== UNKNOWN && !expected.has(`${urn} ${path}`) && !oldHashes.has(was),
    );
    if (edit) edits.push(`change ${edit.path.replace(/^triggers\.0\./, "")} of ${name}`);
    else if (steps.includes("replace") && !following.has(urn)) edits.push(`replace ${name}`);
  }
  return { edits, unknown };
}

function ownInputsOf(urn: string): readonly string[] {
  const types = urn.split("::")[2] ?? "";
  const kind = types.split(":").at(-1) ?? "";
  // An edit of where a `TpuVm`'s slice is shows in its claim. With fallbacks the place changes with no edit.
  const place = lifecycleTypes("Ready").some((type) => types.endsWith(`tpu:index:TpuVm$${type}`))
    ? [...PLACE, "shape.chipsPerHost"]
    : [];
  return types.includes("tpu:index:") ? [...WITH_ANY_SLICE, ...(WITH_NO_EDIT[kind] ?? []), ...place] : [];
}

/** Whether it is a claim's node, or helps to take one in whose create was cut short. Those come and go by the claim. */
function isEntryOf(claims: readonly string[], urn: string): boolean {
  const claim = `${nameOf(urn).replace(/-(entry|import|options|retention)$/, "")}-claim`;
  return urn.includes("tpu:index:TpuVm$") && claims.map(nameOf).includes(claim);
}

export function dependentsOf(roots: readonly string[], plan: Plan): Set<string> {
  const found = new Set(roots);
  // A set's loop also visits what is added meanwhile.
  for (const urn of found)
    for (const [other, { goal }] of Object.entries(plan)) if (goal?.dependencies?.includes(urn)) found.add(other);
  return found;
}

interface Difference {
  readonly path: string;
  readonly was: unknown;
  readonly now: unknown;
}

function differences(was: unknown, now: unknown, path: readonly string[] = []): Difference[] {
  if (!was || !now || typeof was !== "object" || typeof now !== "object")
    return (was ?? null) === (now ?? null) ? [] : [{ path: path.join("."), was, now }];
  const keys = new Set([...Object.keys(was), ...Object.keys(now)]);
  return [...keys].flatMap((key) => differences((was as Values)[key], (now as Values)[key], [...path, key]));
}
