import type * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { POD_FAULTS } from "../../catalog/faults/pods";
import type { Slice } from "../../catalog/shapes";
import { TRIGGER } from "../../google/objects";
import { checkArgs, expectationOf } from "../../remote/check";
import { unproven, type DeviceReport } from "../../remote/report";
import { hooksFor, type Hooks } from "../common/hooks";
import { kubernetes } from "../common/libraries";
import { valueOf } from "../common/outputs";
import { tell } from "../common/tell";
import type { CheckPlan } from "./check-plan";
import { hasOwnWayIn } from "./cluster-path";
import { OURS } from "./names";
import { askingNothing } from "./pod-place";
import type { PodScope, PodSoftware } from "./pod-runtime";
import { showVerdict } from "./verdict";

const REPORT = `${OURS}/report`;
/** After its deadline, the agent needs a moment to say why and to free the chips. */
const GRACE_SECONDS = 90;
const NO_VOLUMES = { volumes: undefined, volumeMounts: undefined };

/** Lets the agent read why Kueue holds something back. */
export const READ_WORKLOADS = { apiGroups: ["kueue.x-k8s.io"], resources: ["workloads"], verbs: ["list"] };
/** Also lets it take something out of its queue, and put it back. */
export const HOLD_WORKLOADS = { ...READ_WORKLOADS, verbs: ["list", "patch"] };

export interface AgentJob {
  /** The resource's name, and the object's. */
  readonly name: string;
  readonly objectName: string;
  readonly request: pulumi.Inputs;
  /** The Job runs again when this changes, or if it failed. Nothing else makes it, not even a new agent. */
  readonly trigger: pulumi.Input<string>;
  readonly labels?: Record<string, string>;
  readonly dependsOn?: pulumi.Resource[];
  readonly replaceWith?: pulumi.Resource[];
  /** @default that of the check */
  readonly timeoutSeconds?: number;
  readonly hooks?: Hooks;
}

/** Jobs without TPUs in which the agent leads a check. Pulumi waits for each. */
export class AgentJobs {
  private readonly account: string;
  private readonly needs: pulumi.Resource[];

  /** `rules` is what they may do besides watching pods and keeping the lock. */
  constructor(
    private readonly scope: PodScope,
    private readonly plan: CheckPlan,
    private readonly software: PodSoftware,
    rules: pulumi.Input<k8s.types.input.rbac.v1.PolicyRule[]>,
    private readonly env: k8s.types.input.core.v1.EnvVar[] = [],
  ) {
    const { core, rbac } = kubernetes();
    const { opts, base } = scope;
    const [name, metadata] = [`${scope.name}-check`, { name: `${base}-check`, namespace: plan.namespace }];
    const always = [
      { apiGroups: [""], resources: ["pods", "events"], verbs: ["list"] },
      { apiGroups: [""], resources: ["configmaps"], resourceNames: [`${base}-lock`], verbs: ["get", "patch"] },
    ];
    const role = new rbac.v1.Role(
      name,
      { metadata, rules: pulumi.output(rules).apply((own) => [...always, ...own]) },
      opts,
    );
    const roleRef = { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name: metadata.name };
    const subjects = [{ kind: "ServiceAccount", ...metadata }];
    this.account = metadata.name;
    this.needs = [
      ...software.objects,
      new core.v1.ServiceAccount(name, { metadata }, opts),
      new rbac.v1.RoleBinding(name, { metadata, roleRef, subjects }, { ...opts, dependsOn: role }),
    ];
  }

  run(job: AgentJob): k8s.batch.v1.Job {
    const { name, objectName, trigger, dependsOn = [], replaceWith, hooks } = job;
    const annotations = { [TRIGGER]: trigger, "pulumi.com/replaceUnready": "true" };
    const { owner, cluster } = this.scope;
    const isRead = !hasOwnWayIn(owner, cluster);
    const spec = this.specOf({ ...job, request: { ...job.request, isRead } });
    const onError = () => showVerdict(this.scope, this.plan.namespace, objectName);
    const patience = `${spec.activeDeadlineSeconds + GRACE_SECONDS}s`;
    return new (kubernetes().batch.v1.Job)(
      name,
      { metadata: { name: objectName, namespace: this.plan.namespace, annotations }, spec },
      {
        ...this.scope.opts,
        dependsOn: [...this.needs, ...dependsOn],
        ignoreChanges: ["spec"],
        replaceOnChanges: [`metadata.annotations["${TRIGGER}"]`],
        replaceWith,
        hooks: hooksFor(name, { ...hooks, onError: isRead ? onError : undefined }),
        deleteBeforeReplace: true,
        customTimeouts: { create: patience, update: patience },
      },
    );
  }

  specOf(job: Pick<AgentJob, "objectName" | "request" | "labels" | "timeoutSeconds">) {
    const { objectName, request, labels, timeoutSeconds = this.plan.verify.timeoutSeconds } = job;
    const whenBusy = request.whenBusy ?? this.plan.verify.whenBusy;
    const whole = { ...request, job: objectName, timeoutSeconds, whenBusy, faults: POD_FAULTS };
    const small = askingNothing(this.scope, { requests: { cpu: "100m", memory: "256Mi" } });
    // Resolving fetches whole wheels where an index does not serve their metadata.
    const resources = request.lock ? this.software.withDisk(small) : small;
    const { volumes, volumeMounts } = request.lock && this.plan.lockFile ? this.software.lockFile : NO_VOLUMES;
    const template = {
      metadata: { labels, annotations: { "cluster-autoscaler.kubernetes.io/safe-to-evict": "false" } },
      spec: {
        restartPolicy: "Never",
        serviceAccountName: this.account,
        containers: [{ ...this.software.agent("check", whole, this.env), resources, volumeMounts }],
        volumes,
      },
    };
    return { backoffLimit: 0, activeDeadlineSeconds: timeoutSeconds + GRACE_SECONDS, template };
  }
}

/** What the probe is to find on a slice, as on TPU VMs. */
export function probeFor(slice: Slice, { resolved, verify }: CheckPlan, software: PodSoftware): pulumi.Output<object> {
  return pulumi.output(software.versions).apply((versions) => ({
    ...checkArgs({ framework: resolved.framework, expect: expectationOf(slice), versions }),
    timeoutSeconds: verify.timeoutSeconds,
  }));
}

/** The report that a Job left for each slice. A Job has none under mocks, or in the preview of its run. */
export function reportsOf(job: k8s.batch.v1.Job): pulumi.Output<DeviceReport[] | undefined> {
  const text = pulumi.unsecret(job.metadata).apply((metadata) => metadata?.annotations?.[REPORT]);
  return text.apply((json) => (json ? (JSON.parse(json) as DeviceReport[]) : undefined));
}

/** Says in the preview what a Job will do, if it is going to run. */
export async function announce(owner: pulumi.Resource, job: k8s.batch.v1.Job, notice: string): Promise<void> {
  if (pulumi.runtime.isDryRun() && !(await valueOf(reportsOf(job)))) await tell.info(notice, owner);
}

export interface Devices {
  readonly devices: pulumi.Output<DeviceReport>;
  readonly sliceDevices: pulumi.Output<DeviceReport[]>;
}

/** The outputs of a check, with a warning for each slice that was passed over. `otherwise` is why there is no Job. */
export function devicesOf(owner: pulumi.Resource, jobs: readonly k8s.batch.v1.Job[], otherwise: string): Devices {
  const sliceDevices = pulumi.all([jobs.map(reportsOf), jobs.map(({ urn }) => urn)]).apply(([found, urns]) => {
    for (const [index, slices] of found.entries()) {
      const reason = slices?.find(({ proven }) => !proven)?.reason;
      const again = `Once they are free, run: pulumi up --replace '${urns[index]}'`;
      if (reason) void tell.warn(`Not every slice is proven. ${reason} ${again}`, owner);
    }
    const reports = found.flatMap((slices) => slices ?? []);
    return found.includes(undefined) ? undefined : reports;
  });
  const absent = jobs.length === 0 ? otherwise : "The check has not run.";
  return {
    sliceDevices: sliceDevices.apply((reports) => reports ?? []),
    devices: sliceDevices.apply((reports) => (reports?.length ? together(reports) : unproven(absent))),
  };
}

/** What the slices have in common, and all their hosts. Slices of different shapes share no counts. */
export function together(reports: readonly DeviceReport[]): DeviceReport {
  const hosts = reports.flatMap((report) => report.hosts);
  const failed = reports.find(({ proven }) => !proven);
  if (failed) return { ...failed, hosts };
  const shared = Object.entries(reports[0] ?? {}).filter(([key, value]) =>
    reports.every((report) => JSON.stringify(report[key as keyof DeviceReport]) === JSON.stringify(value)),
  );
  return { ...Object.fromEntries(shared), proven: true, hosts };
}
