import type * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { KUEUE_LABELS } from "../../catalog/batch";
import { digest } from "../../catalog/digest";
import type { Problems } from "../../catalog/problems";
import { DEFAULT_RAY, RAY_LIBRARIES, RAY_PORTS, rayImage } from "../../catalog/ray";
import { describeSlice } from "../../catalog/shapes";
import { VERSIONS } from "../../google/objects";
import type { DeviceReport } from "../../remote/report";
import { planComponent, TpuComponent } from "../common/component";
import { judgePlacement, requireWayIn, whenSuitable, type LiveCluster } from "../gke/access";
import { AgentJobs, announce, devicesOf, HOLD_WORKLOADS, probeFor } from "../gke/agent-jobs";
import { judgeBuckets, meaningOfBuckets } from "../gke/buckets";
import { declareIdentity } from "../gke/identity";
import { checkPolicyInputs } from "../gke/check-plan";
import { requireController } from "../gke/controllers";
import { defaultNameOf, succeed } from "../gke/earlier-self";
import { slug } from "../gke/names";
import { claimFor } from "../gke/object-claim";
import { AGENT_SOURCE, podScope, PodSoftware, type PodScope } from "../gke/pod-runtime";
import { TARGET } from "../gke/pod-settings";
import { CHECK_IS_OFF } from "../gke/slice-check";
import { workPolicyInputs } from "../gke-jobs/policy-inputs";
import { throughQueue } from "../gke-jobs/through-queue";
import { kubernetes } from "../common/libraries";
import { Barrier } from "../common/barrier";
import { Defaults } from "../common/defaults";
import { markOf } from "../common/notice";
import { keepSpelling } from "../common/spelling";
import type { TpuRayClusterArgs } from "./args";
import { declareToken, TOKEN_KEY, tokenSecret, tokenVariables } from "./token";
import { waitForHead, type HeadWait } from "./head";
import { CLIENT_LABEL, isAutoscaled, networkPolicySpec, rayClusterSpec } from "./manifest";
import { planRay, warnOfLargeHead, type RayPlan } from "./plan";

/** KubeRay leaves running pods as they are when their template changes, so a change to this replaces the cluster. */
const PODS = VERSIONS.RayCluster;
const RAY_API = "ray.io/v1";

/**
 * A KubeRay cluster with workers on TPU slices, proven by a task on every host. It needs GKE's Ray add-on or an
 * operator that is already there.
 *
 * It adds nothing to the bill but the nodes that its pods keep up.
 */
export class TpuRayCluster extends TpuComponent {
  /** What the check measured. The counts are those of one slice, and `hosts` lists every slice's. */
  readonly devices: pulumi.Output<DeviceReport>;
  /** The report of each slice by itself. */
  readonly sliceDevices: pulumi.Output<DeviceReport[]>;
  /** The dashboard and job API, for pods with `clientLabels`. What uses it waits for the check. */
  readonly address: pulumi.Output<string>;
  /** The labels that let a pod in the same namespace through the network policy. */
  readonly clientLabels: Readonly<Record<string, string>>;
  /** The variables that give such a pod the cluster's token. */
  readonly clientEnv: readonly k8s.types.input.core.v1.EnvVar[];
  /** A shell command that submits `train.py` from the current folder, through a port-forward. */
  readonly submitCommand: pulumi.Output<string>;
  readonly rayCluster: k8s.apiextensions.CustomResource;

  constructor(name: string, args: TpuRayClusterArgs, opts?: pulumi.ComponentResourceOptions) {
    const defaultName = defaultNameOf("TpuRayCluster", name, opts, slug);
    const planned = planComponent("TpuRayCluster", name, args, (problems, args) =>
      planRay(problems, args, defaultName),
    );
    args = planned.args;
    const subject = `TpuRayCluster "${name}"`;
    const demands = planned.plan.groups.map((group) => ({ ...group, slices: group.maxSlices }));
    const queued = throughQueue(() => this, subject, args, demands);
    const plan = { ...planned.plan, check: { ...planned.plan.check, namespace: queued.namespace } };
    const { namespace, verify } = plan.check;
    const isQueued = plan.queue !== undefined;
    const object = { apiVersion: RAY_API, kind: "RayCluster", namespace, name: plan.name };
    const succession = succeed("TpuRayCluster", name, { ...object, cluster: args.cluster }, opts);
    super(planned, { ...policyInputs(plan), ...workPolicyInputs(args, demands, queued) }, succession.opts);
    requireWayIn(this, subject, args.cluster);
    const scope = podScope(this, name, `${plan.name}-ray`, args.cluster);
    const choices = { ray: { named: plan.rayVersion, fallback: DEFAULT_RAY } };
    const rayVersion = new Defaults(`${name}-ray-defaults`, choices, this).get("ray");
    const software = softwareFor(scope, plan, rayVersion);
    const { serviceAccount, resources } = declareIdentity(scope, plan, args.cluster, args.serviceAccount);
    const token = declareToken(scope, plan);
    const kept = podsOf(scope, plan, software, serviceAccount);
    const pods = whenSuitable(this, subject, args.cluster, kept.pods, (problems, live) =>
      checkCluster(problems, live, plan),
    );

    const claim = claimFor(this, name, args.cluster);
    claim.isNamed({
      object,
      isDefault: args.name === undefined,
      likeness: markOf([namespace, plan.groups.map(({ placement }) => placement.nodeSelector)]),
      departed: succession.departed,
      mayEndWork: plan.replaceWhenBusy,
    });

    const [prepare, check] = [`${scope.base}-prepare`, `${scope.base}-check`];
    const agent = new AgentJobs(
      scope,
      plan.check,
      software,
      [
        { apiGroups: ["batch"], resources: ["jobs"], resourceNames: [prepare, check], verbs: ["get", "patch"] },
        { apiGroups: ["ray.io"], resources: ["rayclusters"], resourceNames: [plan.name], verbs: ["get"] },
        ...(isQueued ? [HOLD_WORKLOADS] : []),
      ],
      tokenVariables(plan),
    );
    const labels = (this.clientLabels = { [CLIENT_LABEL]: plan.name });
    this.clientEnv = tokenVariables(plan);
    const dashboard = pulumi.interpolate`http://${plan.name}-head-svc.${namespace}.svc:${RAY_PORTS.dashboard}`;
    const prepared = agent.run({
      name: `${name}-prepare`,
      objectName: prepare,
      request: {
        role: "prepare-ray",
        title: `Preparing RayCluster ${plan.name}`,
        hasAddOn: pulumi.output(args.cluster.features).apply((features) => features?.rayOperator ?? false),
        lock: software.lock,
        rayCluster: plan.name,
        replaceWhenBusy: plan.replaceWhenBusy,
        dashboard,
        pods,
      },
      trigger: pods,
      dependsOn: [token],
      labels,
    });
    const guard = new (kubernetes().networking.v1.NetworkPolicy)(
      name,
      { metadata: { name: plan.name, namespace }, spec: networkPolicySpec(plan.name) },
      scope.opts,
    );
    const kueue = isQueued ? requireController(this, name, args.cluster, "kueue") : [];
    const dependsOn = [prepared, guard, ...software.declareVariables([prepared]), ...resources, ...kueue];
    const { isAutopilot } = scope;
    const spec = rayClusterSpec({ plan, software, serviceAccount, rayVersion, isAutopilot, offers: queued.offers });
    const claimed = { ...scope, opts: { ...scope.opts, ...claim.optionsForEntry() } };
    // The check does its own waiting, and can say what held things up. A wait in a queue may have no end.
    const head = verify.enabled || isQueued ? {} : waitForHead(this, args.cluster, object, verify.timeoutSeconds);
    this.rayCluster = declareRayCluster(claimed, plan, head, pods, spec, dependsOn);

    const groups = plan.groups.filter(({ maxSlices }) => maxSlices > 0);
    const wanted = groups.map(({ name, slice, minSlices }) => {
      const { hosts, chipsPerHost } = slice;
      return [name, { hosts, chipsPerHost, minSlices, probe: probeFor(slice, plan.check, software) }];
    });
    const request = {
      role: "check-ray",
      title: `The device check of RayCluster ${plan.name}`,
      command: `python3 -c '${AGENT_SOURCE}'`,
      groups: Object.fromEntries(wanted),
      imports: software.lock && { runtime: TARGET, modules: RAY_LIBRARIES },
      rayCluster: plan.name,
      dashboard,
    };
    const standing = kept.order.apply((names) =>
      names.flatMap((its) => groups.find(({ name }) => name === its)?.minSlices ?? []),
    );
    const trigger = pulumi
      .all([pods, this.rayCluster.metadata?.uid, standing])
      .apply(([pods, uid, standing]) => digest([[pods, uid], standing]));
    const jobs = verify.enabled
      ? [agent.run({ name: `${name}-check`, objectName: check, request, trigger, labels })]
      : [];
    for (const { name, slice } of groups.filter(({ minSlices }) => minSlices === 0)) {
      const notice = `The device check will scale group ${name} up from zero to one slice of ${describeSlice(slice)}.`;
      for (const job of jobs) void announce(this, job, notice);
    }
    ({ devices: this.devices, sliceDevices: this.sliceDevices } = devicesOf(
      this,
      jobs,
      verify.enabled ? "" : CHECK_IS_OFF,
    ));

    this.address = new Barrier(`${name}-ready`, [this.rayCluster, ...jobs], this).hold(dashboard);
    this.submitCommand = pulumi.output(namespace).apply((namespace) => submitCommand(plan, namespace));
    this.registerOutputs({ devices: this.devices, address: this.address, submitCommand: this.submitCommand });
  }
}

/** The plan as policies see it. */
function policyInputs({ groups, check }: RayPlan): pulumi.Inputs {
  const workers = groups.map(({ name, slice, minSlices, maxSlices }) => ({
    name,
    slice,
    minSlices,
    slices: maxSlices,
  }));
  return { workers, ...checkPolicyInputs(check) };
}

function checkCluster(problems: Problems, live: LiveCluster, { groups, buckets, head }: RayPlan): void {
  if (live.systemMachineType) warnOfLargeHead(problems, head, live.systemMachineType);
  for (const { placement } of groups) judgePlacement(problems, live, placement);
  judgeBuckets(problems, live, buckets);
  if (live.networkPolicy === false) {
    problems.warn(`Cluster "${live.name}" does not enforce network policies, so any pod in it can run code on Ray.`);
  }
}

function softwareFor(scope: PodScope, { check }: RayPlan, rayVersion: pulumi.Output<string>): PodSoftware {
  // Extras such as ray[train] bring a Ray of their own, which must be the image's.
  const wantsRay = check.resolved.requirements.some((requirement) => /^ray\s*(\[|$)/i.test(requirement));
  return new PodSoftware(scope, check, (python) =>
    rayVersion.apply((version) => ({ image: rayImage(version, python), pins: wantsRay ? [`ray==${version}`] : [] })),
  );
}

/**
 * A digest of the arguments that shape the pods, and the order of the groups that went into it. Counts are not among
 * those arguments, unless a queue has admitted them, nor is how this package writes a pod.
 */
function podsOf({ name, owner }: PodScope, plan: RayPlan, software: PodSoftware, serviceAccount: pulumi.Input<string>) {
  const { queue, volumes, podLabels, podTemplate, headTemplate } = plan;
  const later = { queue, volumes, podLabels, podTemplate, headTemplate };
  const groups = plan.groups.map(
    ({ name, placement: { nodeSelector, tolerations, resources }, multislice, maxSlices }) => {
      return {
        name,
        nodeSelector,
        tolerations,
        resources,
        joined: multislice && maxSlices,
        ...(queue && { maxSlices }),
      };
    },
  );
  const buckets = plan.buckets.map(({ bucket, path, readOnly, mountOptions }) => ({
    bucket,
    path,
    readOnly,
    ...(mountOptions.length > 0 && { mountOptions }),
  }));
  const parts = {
    software: software.identity,
    head: plan.head,
    autoscaled: isAutoscaled(plan),
    groups,
    buckets,
    serviceAccount,
    // Clusters were deployed before these arguments existed, so they count only while one is set.
    ...(Object.values(later).some(Boolean) && { later: pulumi.unsecret(markOf(later)) }),
  };
  const meaning = {
    ...parts,
    groups: groups.toSorted((a, b) => (a.name < b.name ? -1 : 1)),
    buckets: meaningOfBuckets(plan.buckets),
  };
  const spelled = {
    pods: pulumi.output(parts).apply((known) => digest(known, 16)),
    order: groups.map(({ name }) => name),
  };
  return keepSpelling(`${name}-pods`, owner, pulumi.output(spelled), meaning);
}

function declareRayCluster(
  { name, opts }: PodScope,
  plan: RayPlan,
  head: HeadWait,
  pods: pulumi.Input<string>,
  spec: pulumi.Inputs,
  dependsOn: pulumi.Resource[],
): k8s.apiextensions.CustomResource {
  const annotations = {
    [PODS]: pods,
    // Ray's autoscaler comes to own the whole list of groups by editing one number in it.
    "pulumi.com/patchForce": "true",
    ...head.annotations,
  };
  const labels = plan.queue ? { [KUEUE_LABELS.queue]: plan.queue } : undefined;
  const metadata = { name: plan.name, namespace: plan.check.namespace, labels, annotations };
  const patience = `${plan.check.verify.timeoutSeconds}s`;
  return new (kubernetes().apiextensions.CustomResource)(
    name,
    { apiVersion: RAY_API, kind: "RayCluster", metadata, spec },
    {
      ...opts,
      dependsOn,
      // Kueue edits the spec as it admits the cluster, and would queue it again for any edit of ours.
      ignoreChanges: plan.queue ? ["spec"] : undefined,
      replaceOnChanges: [`metadata.annotations["${PODS}"]`],
      deleteBeforeReplace: true,
      hooks: head.hooks,
      customTimeouts: { create: patience, update: patience },
    },
  );
}

function submitCommand(plan: RayPlan, namespace: string): string {
  const { dashboard } = RAY_PORTS;
  const kubectl = `kubectl --namespace ${namespace}`;
  const token = `$(${kubectl} get secret ${tokenSecret(plan)} -o 'jsonpath={.data.${TOKEN_KEY}}' | base64 -d)`;
  return (
    `(${kubectl} port-forward service/${plan.name}-head-svc ${dashboard} & trap "kill $!" EXIT; sleep 3; ` +
    `RAY_AUTH_MODE=token RAY_AUTH_TOKEN=${token} ` +
    `ray job submit --address http://localhost:${dashboard} --working-dir . -- python train.py)`
  );
}
