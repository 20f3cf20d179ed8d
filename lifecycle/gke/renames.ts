// A component whose Kubernetes name changes with its own would end its work for no reason that the user has given.
import { isOver } from "../../google/job-record";
import { Kubernetes, pathOf, patiently, type Metadata, type ObjectName } from "../../google/kubernetes";
import { describeObject } from "../../google/objects";
import { lifecycleKind } from "../../state/lifecycle-types";
import { nameOf, type StateResource } from "../../state/stack";
import { isOverridden } from "../common/guards";
import { connect, isKnown, type GoogleProps } from "../common/provider";

/** How a job, a queue or a Ray cluster is named. */
export interface Naming {
  /** Its JobSet, ClusterQueue or RayCluster. */
  readonly object: ObjectName;
  readonly isDefault: boolean;
  /** A digest of what it does, which no name goes into. */
  readonly likeness: string;
  /** Only on a new component: the URNs of those of its type that have left the program. */
  readonly departed?: readonly string[];
  /** Set if the user lets its work be ended. */
  readonly mayEndWork?: boolean;
}

/** The inputs of a component's claim, as far as they matter here. */
interface Named {
  readonly google: GoogleProps;
  readonly cluster: string;
  readonly owner: { readonly urn: string; readonly title: string };
  readonly isBestEffort?: boolean;
  readonly naming?: Naming;
}

/** Sources: JobSet's JobSetStatus, and Kueue's ClusterQueueStatus. */
interface Live {
  readonly metadata?: Metadata;
  readonly status?: {
    readonly terminalState?: string;
    readonly pendingWorkloads?: number;
    readonly reservingWorkloads?: number;
  };
}

/** Only its dashboard knows whether Ray has work, so it is taken to have some. */
function hasWork(kind: string, { metadata, status = {} }: Live): boolean {
  if (kind === "ClusterQueue") return Boolean(status.pendingWorkloads || status.reservingWorkloads);
  return kind === "RayCluster" || !isOver(metadata?.annotations, status.terminalState);
}

/** The claim that this component most likely had under another name. */
function earlierSelf(olds: Partial<Named>, naming: Naming, saved: readonly StateResource[]) {
  const isAlike = (claim: Partial<Named>) =>
    claim.naming?.likeness === naming.likeness && claim.naming.object.name !== naming.object.name;
  if (olds.naming) return naming.isDefault && olds.naming.isDefault && isAlike(olds) ? olds : undefined;
  return saved
    .filter(({ type, parent = "" }) => lifecycleKind(type) === "ObjectClaim" && naming.departed?.includes(parent))
    .map(({ inputs }) => inputs as Partial<Named>)
    .find(isAlike);
}

export async function judgeRename(
  olds: Partial<Named>,
  { google, cluster, naming, owner, isBestEffort }: Named,
  saved: readonly StateResource[],
): Promise<{ refusal?: string; warning?: string }> {
  const before = naming && isKnown(naming) ? earlierSelf(olds, naming, saved) : undefined;
  if (!before?.naming || before.cluster !== cluster) return {};
  const { object } = before.naming;
  const read = async () => (await Kubernetes.open(connect(google), cluster))?.find<Live>(pathOf(object));
  const live = await (isBestEffort ? read().catch((): Live => ({})) : patiently(read));
  const old = nameOf(before.owner?.urn ?? "");
  const keep = before === olds ? `set name: "${object.name}"` : `add the option aliases: [{ name: "${old}" }]`;
  const subject = `The ${owner.title} is the same as "${old}", whose ${describeObject(object)}`;
  if (live && hasWork(object.kind, live) && !naming?.mayEndWork && !isOverridden("in-use")) {
    const force = "To end that work and start anew, set PULUMI_TPU_OVERRIDE=in-use.";
    return { refusal: `${subject} is in use and would be deleted. If you have renamed it, ${keep}. ${force}` };
  }
  if (object.kind !== "JobSet") return {};
  return {
    warning: `${subject} goes. It is new, and so runs even if that one is done. If you have renamed it, ${keep}.`,
  };
}
