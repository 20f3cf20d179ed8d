// Looks for the work of others before a pool, a cluster or a queue ends it.
import { Failure } from "../../catalog/faults/failure";
import { list } from "../../catalog/problems";
import { Kubernetes, patiently } from "../../google/kubernetes";
import { claimOf, describeObject, ownerOf, STACK } from "../../google/objects";
import { queuedIn, runningOn, unfinishedJobs, type Tenant } from "../../google/tenants";
import { savedResources } from "../common/engine";
import { isOverridden, withoutStack } from "../common/guards";
import { changed, checked, connect, isBeingAsked, isKnown, refusal, storable } from "../common/provider";
import type { Checked, GoogleProps, Provider } from "../common/provider";
import { thisRun } from "../common/run-record";
import { isEntryOf } from "./object-decision";

/** Who looks, and in which cluster. */
export interface Landlord {
  readonly google: GoogleProps;
  /** The cluster's full name. */
  readonly cluster: string;
  /** As `organization/project/stack`, and the stack's random id. */
  readonly stack: { readonly name: string; readonly id: string };
  /** Set if the user has their own way to the cluster, which Google's credentials may not open. */
  readonly isBestEffort?: boolean;
}

/** Some pools by their names, or a LocalQueue. With neither it is the whole cluster. */
export interface Premises {
  readonly pools?: readonly string[];
  readonly queue?: { readonly namespace: string; readonly name: string };
}

export interface TenancyProps extends Landlord, Premises, Checked {
  /** Set if it stays when it leaves the stack. */
  readonly isRetained?: boolean;
}

const MOST_NAMED = 5;

export function unreadable(cluster: string, { parts }: Failure): Failure {
  const fix =
    parts.code === 403
      ? "Get the gcp provider's account that right. A queue's members have it in that queue's namespace alone."
      : "See that this machine reaches its control plane, and is among any authorizedNetworks.";
  return new Failure({
    kind: "gke-unreadable",
    evidence: `The cluster ${cluster} could not be read: ${parts.evidence}`,
    fix: `${fix} To go on without a look, set PULUMI_TPU_OVERRIDE=unreachable.`,
  });
}

/** What a claim says of a failure in its `check`. Those of this file speak for themselves. */
export function wordsFor({ kind, message }: Failure, subject: string): string {
  return ["in-use", "gke-unreadable"].includes(kind) ? message : `The ${subject} could not be read: ${message}`;
}

/** Nothing if the cluster is gone. No answer is not taken for an empty cluster. */
export async function lookInto<T>(landlord: Landlord, look: (cluster: Kubernetes) => Promise<T[]>): Promise<T[]> {
  const ask = async () => {
    const cluster = await Kubernetes.open(connect(landlord.google), landlord.cluster);
    return cluster ? look(cluster) : [];
  };
  if (landlord.isBestEffort || isOverridden("unreachable")) return ask().catch(() => []);
  return patiently(ask).catch((error: unknown) => {
    throw unreadable(landlord.cluster, Failure.from(error));
  });
}

export function tenantsOf(landlord: Landlord, { pools, queue }: Premises): Promise<Tenant[]> {
  return lookInto(landlord, async (cluster) => {
    if (queue || pools) return queue ? queuedIn(cluster, queue) : runningOn(cluster, pools);
    const all = [...(await runningOn(cluster)), ...(await unfinishedJobs(cluster))];
    return [...new Map(all.map((one) => [one.metadata.uid, one])).values()];
  });
}

/** What has no mark is the stack's own if its state has it: the user's own workloads, and those of earlier releases. */
export async function ofOthers<T extends Tenant>({ stack }: Landlord, tenants: readonly T[]): Promise<T[]> {
  const marked = tenants.filter(({ metadata }) => claimOf(metadata));
  const saved = marked.length < tenants.length ? await savedResources(stack.name) : [];
  return tenants.filter((one) =>
    marked.includes(one)
      ? one.metadata.annotations?.[STACK] !== stack.id
      : !saved?.some((entry) => isEntryOf(entry, one.object)),
  );
}

/** `act` is what would end the work, such as `Replacing the pool "v5e"`. */
export async function requireVacant(landlord: Landlord, premises: Premises, act: string): Promise<void> {
  if (isOverridden("in-use") || premises.pools?.length === 0) return;
  const others = await ofOthers(landlord, await tenantsOf(landlord, premises));
  if (others.length === 0) return;
  const named = others
    .slice(0, MOST_NAMED)
    .map(({ object, metadata }) => `the ${describeObject(object)} of ${ownerOf(metadata)}`);
  const more = others.length > MOST_NAMED ? [`${others.length - MOST_NAMED} more`] : [];
  const evidence = `${act} would ${premises.queue ? "strand" : "end"} ${[...named, ...more].join(", and ")}.`;
  const fix = "Wait for that work, or have its owner remove it. To go on anyway, set PULUMI_TPU_OVERRIDE=in-use.";
  throw withoutStack(new Failure({ kind: "in-use", evidence, fix }));
}

function titleOf({ cluster, pools, queue }: TenancyProps): string {
  if (pools) return `the pool ${list(pools, "and")}`;
  return queue ? `the queue "${queue.name}"` : `the cluster "${cluster.split("/").at(-1)}"`;
}

function requireRemovable(props: TenancyProps, pools = props.pools): Promise<void> {
  return requireVacant(props, { ...props, pools }, `Deleting ${titleOf({ ...props, pools })}`);
}

const stored = (props: TenancyProps): TenancyProps => ({ ...props, google: storable(props.google) });

/** Stands behind a component's pools, a cluster or a queue, so that it is deleted, and can refuse, before they are. */
export const tenancyProvider: Provider<TenancyProps> = {
  async check(olds: Partial<TenancyProps>, news) {
    const isComparable = olds.cluster && !olds.isRetained && isKnown([news.google, news.cluster, news.queue]);
    const before = { ...olds, google: news.google } as TenancyProps;
    const hasMoved = changed(before, news, ["cluster", "queue"]).length > 0;
    const dropped = before.pools?.filter((pool) => hasMoved || !news.pools?.includes(pool));
    try {
      if (isComparable && (hasMoved || dropped)) await requireRemovable(before, dropped);
      return { inputs: checked(news) };
    } catch (error) {
      return refusal("", Failure.from(error).message);
    }
  },
  diff: async (_id, olds, news) => ({
    changes:
      !isBeingAsked(news) &&
      changed(olds, stored(news), ["google", "cluster", "stack", "pools", "queue", "isRetained", "isBestEffort"])
        .length > 0,
  }),
  create: async (inputs) => ({ id: "tenancy", outs: stored(inputs) }),
  update: async (_id, _olds, news) => ({ outs: stored(news) }),
  async delete(_id, props) {
    // What the program still asks for has been judged by its claim.
    const isLeaving = (path: string) => !thisRun.at(path).wantedBy;
    const pools = props.pools?.filter((pool) => isLeaving(`${props.cluster}/nodePools/${pool}`));
    if (!props.isRetained && (pools || props.queue || isLeaving(props.cluster))) await requireRemovable(props, pools);
  },
};
