import { posix } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { MAX_JOB_HOST_NAME } from "../../catalog/batch";
import { MAX_GKE_NAME } from "../../catalog/gke";
import { quote, type Problems } from "../../catalog/problems";
import { withDefaults } from "../../inputs/declaration";
import { isPending } from "../../inputs/pending";
import { isVariableName } from "../../inputs/runtime";
import type { Buckets } from "../gke/buckets";
import { planCheck, type PodRuntime } from "../gke/check-plan";
import { readName, slug } from "../gke/names";
import { checkSliceCount, noticeOf } from "../gke/placement";
import { OWN_LABELS, type PatchRules } from "../gke/pod-patch-rules";
import { planPodShape } from "../gke/pod-shape";
import { planProgram } from "../workloads/program";
import type { TpuJobArgs } from "./job-args";
import { packSource } from "./source";
import { checkQueueName, readPlace } from "./through-queue";

/** The JobSet's one replicated job, which has a replica for each slice. */
export const REPLICATED_JOB = "slice";

const PATCH_RULES: PatchRules = {
  containers: ["job"],
  labels: OWN_LABELS,
  ends: true,
  fixed: [
    [/^spec\.terminationGracePeriodSeconds$/, "use the argument stopSeconds"],
    [/^spec\.activeDeadlineSeconds$/, "use the argument timeLimitSeconds"],
    [/^spec\.containers\[main\]\.readinessProbe$/, "use the argument readiness"],
  ],
};

export function hostName(job: string, slice: number, host: number): string {
  return `${job}-${REPLICATED_JOB}-${slice}-${host}`;
}

export type JobPlan = NonNullable<ReturnType<typeof planJob>>;

/** `defaultName` is any text, from which a name is made if the user gave none. */
export function planJob(problems: Problems, given: TpuJobArgs, defaultName: string) {
  const args = withDefaults("TpuJobArgs", given);
  const { slices, maxRestarts = 0, source, exclude } = args;
  const place = readPlace(problems, args, args.queue);
  const { slice, placement } = place ?? {};
  if (placement) checkSliceCount(problems, "slices", slices, placement);
  checkQueueName(problems, args.queue);
  const needs = { priority: "queue", exclude: "source", timeoutSeconds: "waitForEnd" } as const;
  for (const [key, other] of Object.entries(needs)) {
    if (key in given && !given[other]) problems.add(`${key} means nothing without ${other}; give that, or remove it.`);
  }
  // Source: the limitations on GKE's page how-to/tpu-multislice. The example of 0.2.0 did this, so it is not refused.
  if (slices > 1 && slice?.hosts === 1) {
    problems.warn(
      `slices ${slices} of ${slice.acceleratorType} may not join, as Google supports Multislice on GKE only for slices of ` +
        "several hosts. Use one larger slice, or a TpuJob for each.",
    );
  }
  const check = planCheck(problems, { ...args, runtime: withVariables(args) }, slice ? [slice] : []);
  const program = planProgram(problems, args, {
    noticeSeconds: placement && noticeOf(placement),
    stopSeconds: given.stopSeconds,
    forCode: "put it in source",
    hosts: slice && slice.hosts * slices,
    timeout: { argument: "verify.timeoutSeconds", seconds: check.verify.timeoutSeconds },
  });
  const shape = planPodShape(problems, args, PATCH_RULES);
  const plan = {
    ...args,
    ...program,
    maxRestarts,
    check,
    name: readJobName(problems, args.name ?? slug(defaultName, MAX_GKE_NAME), slices, slice?.hosts ?? 1),
    ...shape,
    logs: args.logDirectory === undefined ? undefined : readLogDirectory(problems, args.logDirectory, shape.buckets),
    source: source === undefined ? undefined : packSource(problems, source, exclude),
  };
  return place && { ...plan, ...place };
}

/** A job's pods are its own, so its variables travel with the runtime's, and win over them. */
function withVariables({ runtime = {}, env = {} }: TpuJobArgs): PodRuntime {
  const own = Object.fromEntries(Object.entries(env).filter(([name]) => isVariableName(name)));
  if (!isPending(runtime.env)) return { ...runtime, env: { ...runtime.env, ...own } };
  const merged = pulumi.all([runtime.env as object, own]).apply(([shared, known]) => ({ ...shared, ...known }));
  return { ...runtime, env: merged as unknown as PodRuntime["env"] };
}

function readLogDirectory(problems: Problems, typed: string, buckets: Buckets) {
  const folder = posix.normalize(typed.trim()).replace(/\/$/, "");
  const holding = buckets.filter(({ path }) => `${folder}/`.startsWith(`${path}/`));
  const [mount] = holding.sort((a, b) => b.path.length - a.path.length);
  if (mount && !mount.readOnly) return { folder, bucket: mount.bucket, inside: folder.slice(mount.path.length) };
  return problems.add(
    `logDirectory ${quote(typed)} is not on a bucket that can be written; give a folder in the path of one of buckets.`,
  );
}

function readJobName(problems: Problems, typed: string, slices: number, hosts: number): string {
  const most = MAX_JOB_HOST_NAME - hostName("", slices - 1, hosts - 1).length;
  const name = typed.trim();
  if (name.length <= most) return readName(problems, "name", typed, most) ?? "";
  problems.add(
    `name ${quote(name)} has ${name.length} characters, too many for the names of its hosts, such as ` +
      `${hostName("NAME", slices - 1, hosts - 1)}; set name to one of at most ${most}.`,
  );
  return "";
}
