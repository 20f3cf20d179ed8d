import type * as pulumi from "@pulumi/pulumi";
import { MAX_GKE_NAME } from "../../catalog/gke";
import type { Problems } from "../../catalog/problems";
import type { Slice } from "../../catalog/shapes";
import { withDefaults } from "../../inputs/declaration";
import { checkAccess, type ClusterAccess } from "../gke/access";
import { suits, type Selector } from "../gke/known-queues";
import { readName, readNamespace, slug } from "../gke/names";
import { checkSliceCount, readPlacement, type Placement } from "../gke/placement";

/** Which of the waiting jobs goes first. */
export type JobPriority = "very-low" | "low" | "medium" | "high" | "very-high";

/** Kueue gives 0 to a job that names no class, so "medium" needs none. */
export const PRIORITY_CLASSES = { "very-low": -200, low: -100, high: 100, "very-high": 200 } as const;

/** How many slices of one placement the jobs of a queue may hold at one time. */
export interface QueueQuota {
  readonly placement: Placement;
  /**
   * @minimum 1
   * @maximum 1000
   */
  readonly slices: number;
}

export interface TpuQueueArgs {
  readonly cluster: ClusterAccess;
  /** @example [{ placement: pool.placement, slices: 2 }] */
  readonly quotas: readonly QueueQuota[];
  /**
   * The name of the ClusterQueue and of the LocalQueue. Its flavors and priority classes start with it too.
   * @default the component's name and the stack's
   */
  readonly name?: string;
  /**
   * The namespace of the jobs. It must exist.
   * @default "default"
   */
  readonly namespace?: pulumi.Input<string>;
  /**
   * Let a job take the slices of a running one of lower priority, which then waits and starts again.
   * @default false
   */
  readonly preemption?: boolean;
}

export interface Quota extends QueueQuota {
  readonly slice: Slice;
  /** Tells it from the queue's other quotas. */
  readonly flavor: string;
}

/** `defaultName` is any text, from which a name is made if the user gave none. */
export function planQueue(problems: Problems, args: TpuQueueArgs, defaultName: string) {
  checkAccess(problems, args.cluster);
  const { namespace, preemption } = withDefaults("TpuQueueArgs", args);
  if (args.quotas.length === 0) problems.add("quotas is empty; write [{ placement: pool.placement, slices: 2 }].");
  const kinds: string[] = [];
  const quotas = args.quotas.flatMap(({ placement, slices }, index): Quota[] => {
    const slice = readPlacement(problems, `quotas[${index}].placement`, placement);
    if (!slice) return [];
    checkSliceCount(problems, `quotas[${index}].slices`, slices, placement);
    const kind = `${slice.generation}-${slice.topology}-${placement.capacity ?? "on-demand"}`;
    const earlier = kinds.filter((other) => other === kind).length;
    kinds.push(kind);
    return [{ placement, slices, slice, flavor: earlier > 0 ? `${kind}-${earlier + 1}` : kind }];
  });
  return {
    name: readName(problems, "name", args.name ?? slug(defaultName, MAX_GKE_NAME), MAX_GKE_NAME) ?? "",
    namespace: readNamespace(problems, namespace) as pulumi.Input<string>,
    preemption,
    quotas,
  };
}

/** Kueue would send the jobs of one such quota to the nodes of the other, such as on-demand ones to spot nodes. */
export function checkDistinct(problems: Problems, selectors: readonly Selector[]): void {
  for (const [index, selector] of selectors.entries()) {
    const first = selectors.findIndex((other) => suits(other, selector));
    if (first === index) continue;
    problems.add(
      `quotas[${index}] and quotas[${first}] can select the same nodes, so Kueue would mix their jobs; ` +
        "make them one quota, give them different zones, or put them in two queues.",
    );
  }
}
