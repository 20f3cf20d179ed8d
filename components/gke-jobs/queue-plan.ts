import type * as pulumi from "@pulumi/pulumi";
import { MAX_GKE_NAME } from "../../catalog/gke";
import type { Problems } from "../../catalog/problems";
import type { Slice } from "../../catalog/shapes";
import { withDefaults } from "../../inputs/declaration";
import { checkAccess } from "../gke/access";
import { suits, type Selector } from "../gke/known-queues";
import { readName, readNamespace, slug } from "../gke/names";
import { checkSliceCount, readPlacement } from "../gke/placement";
import { planFlavors } from "./flavors";
import type { QueueQuota, TpuQueueArgs } from "./queue-args";
import { planTeam } from "./team";

/** Kueue gives 0 to a job that names no class, so "medium" needs none. */
export const PRIORITY_CLASSES = { "very-low": -200, low: -100, high: 100, "very-high": 200 } as const;

export type QueuePlan = ReturnType<typeof planQueue>;

/** `defaultName` is any text, from which a name is made if the user gave none. */
export function planQueue(problems: Problems, args: TpuQueueArgs, defaultName: string) {
  checkAccess(problems, args.cluster);
  const { namespace, preemption } = withDefaults("TpuQueueArgs", args);
  if (args.quotas.length === 0) problems.add("quotas is empty; write [{ placement: pool.placement, slices: 2 }].");
  const cohort = args.cohort === undefined ? undefined : readName(problems, "cohort", args.cohort, MAX_GKE_NAME);
  const quotas = args.quotas.flatMap((quota, at) => readQuota(problems, quota, `quotas[${at}].`, args.cohort) ?? []);
  return {
    name: readName(problems, "name", args.name ?? slug(defaultName, MAX_GKE_NAME), MAX_GKE_NAME) ?? "",
    namespace: readNamespace(problems, namespace) as pulumi.Input<string>,
    preemption,
    cohort,
    quotas,
    flavors: planFlavors(quotas, cohort),
    team: planTeam(problems, args, namespace),
  };
}

function readQuota(
  problems: Problems,
  quota: QueueQuota,
  prefix: string,
  cohort: string | undefined,
): (QueueQuota & { slice: Slice }) | undefined {
  const { placement, slices, borrowSlices } = quota;
  if (cohort === undefined && slices === 0)
    problems.add(`${prefix}slices 0 would admit nothing; raise it, or give the queue a cohort to borrow from.`);
  if (cohort === undefined && borrowSlices !== undefined)
    problems.add(`${prefix}borrowSlices means nothing without cohort; give that, or remove it.`);
  const slice = readPlacement(problems, `${prefix}placement`, placement);
  if (slice) checkSliceCount(problems, `${prefix}slices`, slices, placement);
  return slice && { ...quota, slice };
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
