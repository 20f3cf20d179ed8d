// The Jobs that follow a TpuJob, and what the job's agents may ask Kubernetes.
import type * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { ownCommand } from "../../catalog/commands";
import { digest } from "../../catalog/digest";
import type { OfferedSlices } from "../../google/queues";
import { lookInto, type Landlord } from "../../lifecycle/gke/tenancy";
import { hooksFor, whenKnown, type Hooks } from "../common/hooks";
import { stackToType } from "../common/names";
import { tell } from "../common/tell";
import { HOLD_WORKLOADS, type AgentJobs } from "../gke/agent-jobs";
import { OURS } from "../gke/names";
import { noticeOf } from "../gke/placement";
import type { PodScope } from "../gke/pod-runtime";
import { landlordOf } from "../gke/tenancy";
import { REPLICATED_JOB, type JobPlan } from "./job-plan";

/** How the job stood when the deploy stopped waiting, as the agent words it. */
const NEWS = `${OURS}/news`;

/** A job that names no queue can be taken by a LocalQueue named `default`, so each may have a Workload. */
export function rulesFor({ base }: PodScope, { name, slices }: JobPlan) {
  const ofSlices = Array.from({ length: slices }, (_, index) => `${name}-${REPLICATED_JOB}-${index}`);
  const jobs = [`${base}-start`, `${base}-watch`, ...ofSlices];
  return [
    { apiGroups: ["batch"], resources: ["jobs"], resourceNames: jobs, verbs: ["get", "patch"] },
    // The watcher starts the job's keeper. A rule for making an object cannot name it.
    { apiGroups: ["batch"], resources: ["jobs"], verbs: ["create"] },
    { apiGroups: ["jobset.x-k8s.io"], resources: ["jobsets"], resourceNames: [name], verbs: ["get", "patch"] },
    { apiGroups: [""], resources: ["secrets"], resourceNames: [`${base}-agent`], verbs: ["get"] },
    { apiGroups: [""], resources: ["pods/log"], verbs: ["get"] },
    HOLD_WORKLOADS,
  ];
}

/** What the job's keeper is told, by whichever Job starts it. */
function forKeeper({ name, base }: PodScope, plan: JobPlan) {
  return {
    title: `The job "${name}"`,
    jobSet: plan.name,
    firstJob: `${plan.name}-${REPLICATED_JOB}-0`,
    watcher: `${base}-watch`,
    slices: plan.slices,
    hosts: plan.slice.hosts,
    timeLimitSeconds: plan.timeLimitSeconds,
  };
}

/**
 * A deploy can die between the JobSet and its watcher, and the job would have no limits. So a Job that starts the keeper
 * is made just before each JobSet. It is no resource, as nothing tells in advance whether a JobSet will be replaced.
 */
export function keeperFirst(scope: PodScope, plan: JobPlan, agent: AgentJobs) {
  const { owner, name, base, cluster } = scope;
  const metadata = { name: `${base}-start`, namespace: plan.check.namespace };
  const request = { role: "await-job", ...forKeeper(scope, plan) };
  const spec = { ...agent.specOf({ objectName: metadata.name, request }), ttlSecondsAfterFinished: 0 };
  const job = { apiVersion: "batch/v1", kind: "Job", metadata, spec };
  const beforeCreate = async () => {
    const known = await whenKnown({ landlord: landlordOf(owner, cluster), job });
    await lookInto(known.landlord as Landlord, async (cluster) => [await cluster.createUnlessThere(known.job)]);
  };
  return hooksFor(`${name}-start`, { beforeCreate });
}

/** The Job that the deploy waits for. It runs once for each JobSet, and again if it failed. */
export function watch(
  scope: PodScope,
  plan: JobPlan,
  agent: AgentJobs,
  jobSet: k8s.apiextensions.CustomResource,
  probe: pulumi.Input<object> | undefined,
  offers: pulumi.Output<OfferedSlices[]>,
): k8s.batch.v1.Job {
  const { owner, name, base } = scope;
  const { waitForEnd, check } = plan;
  const stack = stackToType();
  const request = {
    role: "watch-job",
    ...forKeeper(scope, plan),
    probe,
    waitForEnd,
    startSeconds: check.verify.timeoutSeconds,
    waitsForNodes: offers.apply((known) => known.some(({ capacity }) => capacity === "flex-start")),
    commands: {
      logs: ownCommand(stack, "logs", name),
      status: ownCommand(stack, "status"),
      again: ownCommand(stack, "restart", name),
    },
  };
  const waiting = `Waiting for the job "${name}" to ${waitForEnd ? "end" : "start"}. It goes on if you leave.`;
  const hooks: Hooks = {
    beforeCreate: () => tell.info(waiting, owner, { isPassing: true }),
    async afterCreate({ metadata }) {
      const news = (metadata as { annotations?: Record<string, string> } | undefined)?.annotations?.[NEWS];
      if (news) await tell.info(news + spotNote(plan, await whenKnown(offers)), owner);
    },
  };
  return agent.run({
    name: `${name}-watch`,
    objectName: `${base}-watch`,
    request,
    trigger: pulumi.unsecret(pulumi.output(jobSet.metadata?.uid)).apply((uid) => digest([uid, waitForEnd])),
    timeoutSeconds: waitForEnd ? plan.timeoutSeconds : undefined,
    hooks,
  });
}

function spotNote({ stopSeconds, waitForEnd }: JobPlan, offers: readonly OfferedSlices[]): string {
  const notice = Math.min(...offers.map((offer) => noticeOf(offer) ?? Infinity));
  const isCutShort = stopSeconds > notice && !waitForEnd;
  return isCutShort
    ? `\nA preemption gives it ${notice} s to save its work, not its stopSeconds of ${stopSeconds}.`
    : "";
}
