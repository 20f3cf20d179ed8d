// The Job that follows a TpuJob while the deploy waits, and what the job's agents may ask Kubernetes.
import type * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { ownCommand, pulumiCommand } from "../../catalog/commands";
import { digest } from "../../catalog/digest";
import { SPOT_STOP_SECONDS } from "../../catalog/gke";
import { hooksFor } from "../common/hooks";
import { stackToType } from "../common/names";
import { urnOf } from "../common/outputs";
import { READ_WORKLOADS, type AgentJobs } from "../gke/agent-jobs";
import { OURS } from "../gke/names";
import type { PodScope } from "../gke/pod-runtime";
import { REPLICATED_JOB, type JobPlan } from "./job-plan";

/** How the job stood when the deploy stopped waiting, as the agent words it. */
const NEWS = `${OURS}/news`;

/** A job that names no queue can be taken by a LocalQueue named `default`, so each may have a Workload. */
export function rulesFor({ base }: PodScope, { name, slices }: JobPlan) {
  const jobs = [`${base}-watch`, ...Array.from({ length: slices }, (_, index) => `${name}-${REPLICATED_JOB}-${index}`)];
  return [
    { apiGroups: ["batch"], resources: ["jobs"], resourceNames: jobs, verbs: ["get", "patch"] },
    // The watcher starts the job's keeper. A rule for making an object cannot name it.
    { apiGroups: ["batch"], resources: ["jobs"], verbs: ["create"] },
    { apiGroups: ["jobset.x-k8s.io"], resources: ["jobsets"], resourceNames: [name], verbs: ["get", "patch"] },
    { apiGroups: [""], resources: ["secrets"], resourceNames: [`${base}-agent`], verbs: ["get"] },
    { apiGroups: [""], resources: ["pods/log"], verbs: ["get"] },
    { ...READ_WORKLOADS, verbs: ["list", "patch"] },
  ];
}

/** The Job that the deploy waits for. It runs once for each JobSet, and again if it failed. */
export function watch(
  { owner, name, base }: PodScope,
  plan: JobPlan,
  agent: AgentJobs,
  jobSet: k8s.apiextensions.CustomResource,
  probe: pulumi.Input<object> | undefined,
): k8s.batch.v1.Job {
  const { waitForEnd, slices, slice, placement, check } = plan;
  const stack = stackToType();
  const request = {
    role: "watch-job",
    title: `The job "${name}"`,
    jobSet: plan.name,
    firstJob: `${plan.name}-${REPLICATED_JOB}-0`,
    ...{ slices, hosts: slice.hosts, probe, waitForEnd, startSeconds: check.verify.timeoutSeconds },
    timeLimitSeconds: plan.timeLimitSeconds,
    waitsForNodes: placement.capacity === "flex-start",
    commands: {
      logs: ownCommand(stack, "logs", name),
      status: ownCommand(stack, "status"),
      again: urnOf(jobSet.urn).then((urn) => pulumiCommand(stack, "up", "--replace", urn)),
    },
  };
  const waiting = `Waiting for the job "${name}" to ${waitForEnd ? "end" : "start"}. It goes on if you leave.`;
  const hooks = hooksFor(`${name}-watch`, {
    beforeCreate: () => pulumi.log.info(waiting, owner, undefined, true),
    async afterCreate({ metadata }) {
      const news = (metadata as { annotations?: Record<string, string> } | undefined)?.annotations?.[NEWS];
      if (news) await pulumi.log.info(news + spotNote(plan), owner);
    },
  });
  return agent.run({
    name: `${name}-watch`,
    objectName: `${base}-watch`,
    request,
    trigger: pulumi.unsecret(pulumi.output(jobSet.metadata?.uid)).apply((uid) => digest([uid, waitForEnd])),
    timeoutSeconds: waitForEnd ? plan.timeoutSeconds : undefined,
    hooks,
  });
}

function spotNote({ placement, stopSeconds, waitForEnd }: JobPlan): string {
  const isCutShort = placement.capacity === "spot" && stopSeconds > SPOT_STOP_SECONDS && !waitForEnd;
  return isCutShort
    ? `\nA preemption gives it ${SPOT_STOP_SECONDS} s to save its work, not its stopSeconds of ${stopSeconds}.`
    : "";
}
