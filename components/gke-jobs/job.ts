import type * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { CONTROLLERS, KUEUE_LABELS } from "../../catalog/batch";
import { digest } from "../../catalog/digest";
import { list } from "../../catalog/problems";
import { ENDED, VERSIONS, type Ended } from "../../google/objects";
import { bareBucket } from "../../inputs/buckets";
import type { StateResource } from "../../state/stack";
import { unproven, type DeviceReport } from "../../remote/report";
import { planComponent, TpuComponent } from "../common/component";
import { judgePlacement, requireWayIn, whenSuitable } from "../gke/access";
import { AgentJobs, probeFor, reportsOf, together } from "../gke/agent-jobs";
import { judgeBuckets } from "../gke/buckets";
import { checkPolicyInputs } from "../gke/check-plan";
import { requireController } from "../gke/controllers";
import { defaultNameOf, savedState, succeed } from "../gke/earlier-self";
import { declareIdentity } from "../gke/identity";
import { NO_QUEUE, priorityClassOf } from "../gke/known-queues";
import { withStack } from "../gke/names";
import { claimFor } from "../gke/object-claim";
import { podScope, PodSoftware, pythonImage, type PodScope } from "../gke/pod-runtime";
import { warnOfSecretWords } from "../workloads/program";
import { kubernetes } from "../common/libraries";
import { Barrier } from "../common/barrier";
import { markOf, Notice } from "../common/notice";
import type { TpuJobArgs } from "./job-args";
import { JobEnding } from "./job-ending";
import { countedMarks, marksOf, warnOfOldSpec } from "./job-marks";
import { announcePrice, warnOfUnusedNetwork } from "./job-news";
import { planJob, type JobPlan } from "./job-plan";
import { exclusivePlacement, jobSetSpec, secretsOf, SOURCE_KEY } from "./job-set";
import { followTransforms, REVISION } from "./job-transforms";
import { keeperFirst, rulesFor, watch } from "./job-watch";
import { workPolicyInputs } from "./policy-inputs";
import { throughQueue } from "./through-queue";

/** A digest of what the user asked for. Only a change to this touches the JobSet, whose spec Kueue edits. */
const RUN = VERSIONS.JobSet;

/**
 * Runs a command on every host of one slice or several, as a JobSet. Each pod proves its devices before the command
 * starts, and a preemption starts the job again. It needs JobSet in the cluster: see `jobSet` on `TpuCluster`. Pods
 * cannot be edited, so a change to `readiness`, `progress`, `maxRestarts` or `restartExitCodes` restarts it too.
 *
 * On a placement that scales, its slices bill from when GKE makes them until about ten minutes after the job's end.
 */
export class TpuJob extends TpuComponent {
  /** The JobSet's name. What uses it waits as long as the deploy does. */
  readonly name: pulumi.Output<string>;
  /** What its pods measured. It is not proven if the job was still queued when the deploy ended. */
  readonly devices: pulumi.Output<DeviceReport>;
  /** The report of each slice by itself. */
  readonly sliceDevices: pulumi.Output<DeviceReport[]>;
  readonly jobSet: k8s.apiextensions.CustomResource;

  constructor(name: string, args: TpuJobArgs, opts?: pulumi.ComponentResourceOptions) {
    const defaultName = defaultNameOf("TpuJob", name, opts, withStack);
    const planned = planComponent("TpuJob", name, args, (problems, args) => planJob(problems, args, defaultName));
    const subject = `TpuJob "${name}"`;
    const queued = throughQueue(() => this, subject, planned.args, [planned.plan]);
    const { namespace, isOurs: isInOurQueue } = queued;
    const [offers = pulumi.output([])] = queued.offers;
    const plan = { ...planned.plan, check: { ...planned.plan.check, namespace } };
    const { cluster, check } = plan;
    const object = { apiVersion: CONTROLLERS.jobSet.api, kind: "JobSet", namespace: check.namespace, name: plan.name };
    const succession = succeed("TpuJob", name, { ...object, cluster }, opts);
    super(planned, { ...checkPolicyInputs(check), ...workPolicyInputs(plan, [plan], queued) }, succession.opts);
    requireWayIn(this, subject, cluster);
    void warnOfSecretWords(this, plan.command);
    announcePrice(this, plan, offers);
    warnOfUnusedNetwork(this, plan, offers);

    const scope = podScope(this, name, `${plan.name}-job`, cluster);
    const software = new PodSoftware(scope, check, pythonImage, secretsOf(plan));
    const { serviceAccount, resources } = declareIdentity(scope, plan, cluster, plan.serviceAccount);
    const agent = new AgentJobs(scope, check, software, rulesFor(scope, plan));
    const locked = prepare(scope, plan, agent, software);
    const source = declareSource(scope, plan);
    const probe = check.verify.enabled ? probeFor(plan.slice, check, software) : undefined;

    const marks = marksOf(plan, software, serviceAccount, source?.hash);
    const identity = pulumi.all([countedMarks(plan, marks), isInOurQueue]).apply(([known]) => digest(known, 16));
    const run = whenSuitable(this, subject, cluster, pulumi.unsecret(identity), (problems, live) => {
      judgePlacement(problems, live, plan.placement);
      judgeBuckets(problems, live, plan.buckets);
    });
    const { name: _name, serviceAccount: _account, ...nameless } = marks;
    const claim = claimFor(this, name, cluster);
    claim.isNamed({
      object,
      isDefault: planned.args.name === undefined,
      likeness: pulumi.unsecret(markOf(nameless)),
      departed: succession.departed,
    });
    const ending = new JobEnding(scope, plan, { jobSet: object, run, marks: countedMarks(plan, marks) });
    const ended = ending.ended.apply((how) => how || undefined);
    const suspend = ended.apply((how) => how && true);
    const spec = {
      ...jobSetSpec({ plan, software, serviceAccount, offers, probe, sourceSecret: source?.name }),
      suspend,
    };
    followTransforms({ owner: this, name, label: claim.label, spec });
    const hooks = keeperFirst(scope, plan, agent);
    const claimed = { ...scope, opts: { ...scope.opts, ...claim.optionsForEntry(), hooks } };
    this.jobSet = declareJobSet(claimed, plan, { run, ended }, spec, [
      ...requireController(this, name, cluster, "jobSet"),
      ...(plan.queue === undefined ? [] : requireController(this, name, cluster, "kueue")),
      ...[...software.objects, ...software.declareVariables(locked), ...locked, ...resources],
      ...(source ? [source.secret] : []),
    ]);
    const restarts = (changes: readonly string[]) =>
      `The change to ${list(changes, "and")} restarts the job "${name}", or runs it again if it has ended.` +
      (plan.queue === undefined ? "" : " It goes to the end of its queue.");
    new Notice(name, marks, restarts, this, this.jobSet);
    warnOfOldSpec(name, plan, this.jobSet, this);

    const watcher = watch(scope, plan, agent, this.jobSet, probe, offers);
    this.name = new Barrier(`${name}-started`, [watcher], this).hold(plan.name);
    this.sliceDevices = reportsOf(watcher).apply((reports) => reports ?? []);
    this.devices = this.sliceDevices.apply((reports) =>
      reports.length > 0 ? together(reports) : unproven("The job has not started."),
    );
    const { logs } = plan;
    const keptLog =
      logs && pulumi.output(logs.bucket).apply((bucket) => `gs://${bareBucket(bucket)}${logs.inside}/${plan.name}/`);
    this.registerOutputs({ name: this.name, devices: this.devices, keptLog });
  }
}

/** A package that does not resolve, or an image that cannot be pulled, must not end the job that runs nor bring up nodes. */
function prepare({ name, base }: PodScope, plan: JobPlan, agent: AgentJobs, { lock, image }: PodSoftware) {
  const objectName = `${base}-lock`;
  const saved = (kind: string, own: string) =>
    savedState().find(({ type, id }) => type.endsWith(`:${kind}`) && id?.endsWith(`/${own}`));
  // An earlier release did not try an image, and the job that it started needs no proof that its own can be pulled.
  const started = JSON.stringify(saved("JobSet", plan.name)?.inputs?.spec ?? {});
  const given = plan.check.runtime.image;
  if (typeof given === "string" && started.includes(`"image":"${given}"`) && !saved("Job", objectName)) return [];
  const request = {
    role: "lock",
    title: `${lock ? "Resolving the packages of" : "Preparing"} the job "${name}"`,
    lock,
  };
  const trigger = lock?.key ?? image.apply((known) => digest(known));
  return [agent.run({ name: `${name}-lock`, objectName, request, trigger })];
}

/** Each version of the code has a Secret of its own, so that the pods of one run never get two. */
function declareSource({ name: own, base, opts }: PodScope, { source, check }: JobPlan) {
  if (!source) return undefined;
  const named = (start: string, hash: string) => `${start}-source-${hash.slice(0, 8)}`;
  // Leaving out the credentials that 0.2.0 packed would restart the job, so that waits for the next change to the code.
  const isOld = ({ type, inputs }: StateResource) =>
    type.endsWith(":Secret") && (inputs?.metadata as { name?: string }).name === named(base, source.hashOfAll);
  const hash = savedState().some(isOld) ? source.hashOfAll : source.hash;
  const name = named(base, hash);
  const others = new Set([source.hashOfAll, source.hashOfHarmless].filter((other) => other !== source.hash));
  const secret = new (kubernetes().core.v1.Secret)(
    named(own, source.hash),
    { metadata: { name, namespace: check.namespace }, data: { [SOURCE_KEY]: source.packed } },
    // Another machine's zlib may pack the same files into other bytes.
    { ...opts, ignoreChanges: ["data"], aliases: [...others].map((other) => ({ name: named(own, other) })) },
  );
  return { name, hash, secret };
}

function declareJobSet(
  { name, opts }: PodScope,
  plan: JobPlan,
  { run, ended }: { run: pulumi.Input<string>; ended: pulumi.Output<Ended | undefined> },
  spec: pulumi.Inputs,
  dependsOn: pulumi.Resource[],
): k8s.apiextensions.CustomResource {
  const labels = pulumi.all([plan.queue, ended]).apply(([queue, ended]) => ({
    ...(queue && { [KUEUE_LABELS.queue]: queue }),
    ...(queue && plan.priority !== "medium" && { [KUEUE_LABELS.priority]: priorityClassOf(queue, plan.priority) }),
    ...(ended && { [KUEUE_LABELS.queue]: NO_QUEUE }),
  }));
  const annotations = { [RUN]: run, [ENDED]: ended as pulumi.Output<string>, ...exclusivePlacement(plan) };
  const metadata = { name: plan.name, namespace: plan.check.namespace, labels, annotations };
  return new (kubernetes().apiextensions.CustomResource)(
    name,
    { apiVersion: CONTROLLERS.jobSet.api, kind: "JobSet", metadata, spec },
    {
      ...opts,
      // The JobSet inherits the user's `protect`, which the job's other objects turn off.
      protect: undefined,
      dependsOn,
      ignoreChanges: ["spec"],
      replaceOnChanges: [RUN, ENDED, REVISION].map((key) => `metadata.annotations["${key}"]`),
      deleteBeforeReplace: true,
      customTimeouts: { delete: `${plan.stopSeconds + 300}s` },
    },
  );
}
