// What tells one run of a job from the next.
import type * as pulumi from "@pulumi/pulumi";
import { markOf } from "../common/notice";
import { tell } from "../common/tell";
import { meaningOfBuckets, RENAMES } from "../gke/buckets";
import type { PodSoftware } from "../gke/pod-runtime";
import { commandOf } from "../workloads/program";
import type { JobPlan } from "./job-plan";

/** Jobs were deployed before these arguments existed, so each counts in the digest of a run only while it is set. */
const LATER_ARGUMENTS = [
  "readiness",
  "restartExitCodes",
  "timeLimitSeconds",
  "progress",
  "logDirectory",
  "volumes",
  "podLabels",
  "podTemplate",
] as const;

/** The arguments whose change restarts the job, by the names that the preview gives them. */
export function marksOf(
  plan: JobPlan,
  software: PodSoftware,
  serviceAccount: pulumi.Input<string>,
  source?: pulumi.Input<string>,
) {
  const { name, slices, queue, priority, maxRestarts, stopSeconds, restartOn = [], secrets = [] } = plan;
  const { nodeSelector, tolerations, resources } = plan.placement;
  const parts = {
    ...{ name, namespace: plan.check.namespace, slices, queue, priority, maxRestarts, stopSeconds, restartOn },
    placement: { nodeSelector, tolerations, resources },
    command: commandOf(plan.command),
    "runtime or env": software.identity,
    secrets,
    buckets: meaningOfBuckets(plan.buckets),
    source,
    serviceAccount,
    readiness: plan.readiness,
    restartExitCodes: plan.restartExitCodes,
    timeLimitSeconds: plan.timeLimitSeconds,
    progress: plan.progress,
    logDirectory: plan.logs?.folder,
    volumes: plan.volumes,
    podLabels: plan.podLabels,
    podTemplate: plan.podTemplate,
  };
  return Object.fromEntries(Object.entries(parts).map(([key, value]) => [key, markOf(value)]));
}

/** The marks that go into the digest of a run. */
export function countedMarks(plan: JobPlan, marks: ReturnType<typeof marksOf>) {
  const isUnset = (key: string) => LATER_ARGUMENTS.some((one) => one === key && !plan[one]);
  return Object.fromEntries(Object.entries(marks).filter(([key]) => !isUnset(key)));
}

/** Says what a job that an earlier release started still waits for, as its spec is never edited. */
export function warnOfOldSpec(name: string, plan: JobPlan, jobSet: pulumi.Resource, owner: pulumi.Resource): void {
  (jobSet as { spec?: pulumi.Output<unknown> }).spec?.apply((spec) => {
    const text = JSON.stringify(spec ?? {});
    if (!text.includes("replicatedJobs") || text.includes("onExitCodes")) return;
    const renames = plan.buckets.length > 0 && text.includes("implicit-dirs") && !text.includes(RENAMES);
    const warning =
      `An earlier release started the job "${name}". Until it is next changed, an exit that asks for a restart counts ` +
      "as a crash, its `secrets` are not masked, and a secret in its command stays in its pods' spec. A silent node " +
      "can count as a crash and a full disk as none, and it can wait for missing slices without end." +
      (renames
        ? " On most machines a folder in its buckets cannot be renamed, so Orbax cannot finish a checkpoint."
        : "");
    void tell.warn(warning, owner);
  });
}
