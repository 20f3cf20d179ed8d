import { isDeepStrictEqual } from "node:util";
import type * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { KUEUE_LABELS } from "../../catalog/batch";
import { digest } from "../../catalog/digest";
import { MAX_GKE_NAME } from "../../catalog/gke";
import { resolveSlice } from "../../catalog/shapes";
import { kubernetes } from "../common/libraries";
import { valueOf } from "../common/outputs";
import type { ClusterAccess } from "./access";
import { AgentJobs, announce, devicesOf, probeFor, READ_WORKLOADS, type Devices } from "./agent-jobs";
import type { CheckPlan } from "./check-plan";
import { savedState } from "./earlier-self";
import { NO_QUEUE, priorityClassOf, queuesIn, slicesFor, type KnownQueue } from "./known-queues";
import { OURS, slug } from "./names";
import type { Placement } from "./placement";
import { podPlace } from "./pod-place";
import { podScope, PodSoftware, pythonImage, type PodScope } from "./pod-runtime";

/** Some slices to prove: one of several hosts, or any number of single hosts. */
export interface Target {
  /** What its resources' names start with. */
  readonly name: string;
  /** What its objects' names start with, and what a failure calls it. */
  readonly title: string;
  readonly placement: Placement;
  readonly slices: number;
  /** Whether GKE may add nodes when those that fit are busy. */
  readonly mayGrow: boolean;
  /** The pool that is checked, once. A target with no pool is checked again for each new runtime. */
  readonly pool?: pulumi.Resource;
  /** Set if a job, whose pods prove their own chips, takes the pool's new nodes before the check can. */
  readonly isRejoined?: pulumi.Output<boolean | undefined>;
  /** What the check will do that costs money, as the end of "The device check will". */
  readonly notice?: string;
}

export const CHECK_IS_OFF = "The check is turned off.";

/** Declares a headless Service and an Indexed Job for each target, and the Job that runs and judges them. */
export function checkSlices(
  owner: pulumi.Resource,
  name: string,
  cluster: ClusterAccess,
  plan: CheckPlan,
  targets: readonly Target[],
  queue?: pulumi.Input<string>,
): Devices & { jobs: k8s.batch.v1.Job[] } {
  if (!plan.verify.enabled || targets.length === 0) {
    return { jobs: [], ...devicesOf(owner, [], plan.verify.enabled ? "There are no slices." : CHECK_IS_OFF) };
  }
  const base = `${slug(`${name}-${pulumi.getStack()}`, MAX_GKE_NAME)}-${targets[0]?.pool ? "pool" : "placement"}`;
  const scope = podScope(owner, name, base, cluster);
  const software = new PodSoftware(scope, plan, pythonImage);
  const variables = software.declareVariables([]);
  const queueLabels = queueLabelsFor(cluster, plan, targets, queue);
  const manageJobs = { apiGroups: ["batch"], resources: ["jobs"], verbs: ["get", "create", "patch", "delete"] };
  const rules = queueLabels.apply((labels) => (labels ? [manageJobs, READ_WORKLOADS] : [manageJobs]));
  const agent = new AgentJobs(scope, plan, software, rules);

  const jobs = targets.map((target) => {
    const { title, placement, slices, mayGrow, pool, notice } = target;
    const probe = probeFor(resolveSlice(placement.shape), plan, software);
    const job = agent.run({
      name: `${target.name}-check`,
      objectName: `${title}-check`,
      request: {
        role: "check-slice",
        title: `The device check of ${title}`,
        template: `${title}-probe`,
        lock: software.lock,
        slices,
        mayGrow,
        whenBusy: target.isRejoined?.apply((is) => (is ? "skip" : plan.verify.whenBusy)),
        queueLabels,
        probe,
      },
      trigger: pulumi
        .all([placement.nodeSelector, pool ? [] : [placement.resources, software.identity]])
        .apply((parts) => digest(parts)),
      dependsOn: [...variables, ...declareProbe(scope, plan, software, target, probe), ...(pool ? [pool] : [])],
      replaceWith: pool && [pool],
    });
    if (notice) void announce(owner, job, `The device check will ${notice}. Idle nodes bill until GKE removes them.`);
    return job;
  });
  return { jobs, ...devicesOf(owner, jobs, "") };
}

/**
 * The labels that send a check through the queue that was named, or else through one of this program that has a quota
 * for the placement. There it has the lowest priority, so that it takes the slices of no job.
 */
function queueLabelsFor(
  cluster: ClusterAccess,
  plan: CheckPlan,
  [target]: readonly Target[],
  named: pulumi.Input<string> | undefined,
): pulumi.Output<object | undefined> {
  const find = async (name: string | undefined, queues: readonly KnownQueue[]) => {
    const [namespace, selector] = [await valueOf(plan.namespace), await valueOf(target?.placement.nodeSelector)];
    const isMeant = (queue: KnownQueue) => (name ? queue.name === name : !target?.pool && slicesFor(queue, selector));
    const ours = queues.find((queue) => queue.namespace === namespace && isMeant(queue));
    if (!ours) return name ? { [KUEUE_LABELS.queue]: name } : undefined;
    return { [KUEUE_LABELS.queue]: ours.ready, [KUEUE_LABELS.priority]: priorityClassOf(ours.name, "very-low") };
  };
  const queues = queuesIn(cluster);
  return pulumi.output(pulumi.output(named).apply(async (name) => find(name, await queues)));
}

/** The Indexed Job stays suspended, and each run of the check is a copy of it. */
function declareProbe(
  { opts }: PodScope,
  { namespace }: CheckPlan,
  software: PodSoftware,
  { name, title, placement }: Target,
  probe: pulumi.Input<object>,
): pulumi.Resource[] {
  const { core, batch } = kubernetes();
  const { hosts, tolerations, affinity } = placement;
  const metadata = { name: `${title}-probe`, namespace };
  const { nodeSelector, resources } = placeOfProbe(software, placement, metadata.name);
  const labels = { [`${OURS}/probe`]: title };
  const pod = {
    ...software.around({ ...software.agentInRuntime("probe", { role: "probe", hosts, probe }), resources }),
    restartPolicy: "Never",
    // GKE's webhook tells each pod its place in the slice if it is Indexed and has a subdomain.
    subdomain: metadata.name,
    automountServiceAccountToken: false,
    terminationGracePeriodSeconds: 1,
    nodeSelector,
    tolerations,
    affinity,
  };
  const spec = { completionMode: "Indexed", completions: hosts, parallelism: hosts, backoffLimit: 0, suspend: true };
  return [
    new core.v1.Service(
      `${name}-probe`,
      { metadata: unawaited(metadata), spec: { clusterIP: "None", selector: labels } },
      opts,
    ),
    new batch.v1.Job(
      `${name}-probe`,
      {
        metadata: { ...unawaited(metadata), labels: { [KUEUE_LABELS.queue]: NO_QUEUE } },
        spec: { ...spec, template: { metadata: { labels }, spec: pod } },
      },
      opts,
    ),
  ];
}

/** A template that an earlier release made keeps its form until the nodes that it selects change, which replaces it anyway. */
function placeOfProbe(software: PodSoftware, placement: Placement, name: string) {
  const entry = savedState().find(({ type, id }) => type.endsWith(":Job") && id?.endsWith(`/${name}`));
  const pod = (entry?.inputs?.spec as k8s.types.output.batch.v1.JobSpec | undefined)?.template?.spec;
  const earlier = {
    nodeSelector: placement.nodeSelector,
    resources: software.lock ? software.withDisk(placement.resources) : placement.resources,
  };
  const isEarlier = (selector: unknown) =>
    pod?.containers?.[0]?.resources?.requests?.cpu !== "0" && isDeepStrictEqual(pod?.nodeSelector, selector);
  const today = podPlace(software.scope, placement);
  const choose = <T>(before: pulumi.Input<T>, now: pulumi.Input<T>) =>
    pulumi.output(placement.nodeSelector).apply((selector) => (isEarlier(selector) ? before : now)) as pulumi.Output<T>;
  return {
    nodeSelector: choose(earlier.nodeSelector, today.nodeSelector),
    resources: choose<k8s.types.input.core.v1.ResourceRequirements>(earlier.resources, today.resources),
  };
}

function unawaited<T>(metadata: T) {
  return { ...metadata, annotations: { "pulumi.com/skipAwait": "true" } };
}
