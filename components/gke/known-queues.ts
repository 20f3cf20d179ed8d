// The queues of this program. A job has only a queue's name, and a preview should still know what that queue can give.
import * as pulumi from "@pulumi/pulumi";
import type { QueueOffer } from "../../google/queues";
import { Declared } from "../common/declared";
import { valueOf } from "../common/outputs";
import type { ClusterAccess } from "./access";
import type { Placement } from "./placement";

/** Kueue resumes what is suspended and names no queue, if the namespace has a queue called `default`. This one never exists. */
export const NO_QUEUE = "pulumi-tpu-never";

export type Selector = Readonly<Record<string, string>>;

/** Kueue compares only the labels that both have, and then adds the flavor's to the pods. */
export function suits(flavor: Selector, pod: Selector): boolean {
  return Object.entries(flavor).every(([key, value]) => (pod[key] ?? value) === value);
}

export function priorityClassOf(queue: string, priority: string): string {
  return `${queue}-${priority}`;
}

export interface KnownQueue {
  readonly name: string;
  /** The name again, for what must wait until the queue admits. */
  readonly ready: pulumi.Output<string>;
  readonly offer: pulumi.Output<QueueOffer>;
  readonly cluster?: string;
  readonly namespace?: string;
  /** A selector is undefined if a preview does not know it. */
  readonly quotas: readonly { readonly selector?: Selector; readonly slices: number }[];
}

const declared = new Declared<Promise<KnownQueue>>();

function clusterOf({ location, plannedName, name }: ClusterAccess): Promise<string | undefined> {
  return valueOf(pulumi.interpolate`${location}/${plannedName ?? name}`);
}

export function rememberQueue(
  access: ClusterAccess,
  plan: { name: string; namespace: pulumi.Input<string>; quotas: { placement: Placement; slices: number }[] },
  offer: pulumi.Output<QueueOffer>,
  ready: pulumi.Output<string>,
): void {
  const read = async (): Promise<KnownQueue> => {
    const quotas = plan.quotas.map(async ({ placement, slices }) => {
      return { selector: await valueOf(placement.nodeSelector), slices };
    });
    const [cluster, namespace] = [await clusterOf(access), await valueOf(plan.namespace)];
    return { name: plan.name, ready, offer, cluster, namespace, quotas: await Promise.all(quotas) };
  };
  declared.at().push(read());
}

/** The queues that the program has declared so far in a cluster, the latest first. */
export async function queuesIn(access: ClusterAccess): Promise<KnownQueue[]> {
  const [all, cluster] = await Promise.all([Promise.all([...declared.at()]), clusterOf(access)]);
  return all.filter((queue) => queue.cluster === cluster).reverse();
}

/** The most slices that a queue gives to pods with this selector. Undefined if a preview cannot tell. */
export function slicesFor({ quotas }: KnownQueue, pod: Selector | undefined): number | undefined {
  if (!pod || quotas.some(({ selector }) => !selector)) return undefined;
  return Math.max(0, ...quotas.map(({ selector = {}, slices }) => (suits(selector, pod) ? slices : 0)));
}
