import * as pulumi from "@pulumi/pulumi";
import { CONTROLLERS, POD_RESOURCES } from "../../catalog/batch";
import { TPU_RESOURCE } from "../../catalog/gke";
import { checkInput } from "../../inputs/user-error";
import { planComponent, TpuComponent } from "../common/component";
import { insideOf, isAutopilot, judgePlacement, requireWayIn, whenSuitable } from "../gke/access";
import { kubernetes } from "../common/libraries";
import { Barrier } from "../common/barrier";
import { markOf } from "../common/notice";
import { requireController } from "../gke/controllers";
import { defaultNameOf, succeed } from "../gke/earlier-self";
import { priorityClassOf, rememberQueue } from "../gke/known-queues";
import { withStack } from "../gke/names";
import { claimFor } from "../gke/object-claim";
import { selectorIn } from "../gke/pod-place";
import { landlordOf, Tenancy } from "../gke/tenancy";
import { demandPolicyInputs } from "./policy-inputs";
import { checkDistinct, planQueue, PRIORITY_CLASSES, type TpuQueueArgs } from "./queue-plan";

/** More than any cluster has, in any unit. Only chips are rationed. */
const NO_LIMIT = "1P";
const WHEN_ACTIVE = { "pulumi.com/waitFor": "condition=Active" };

/**
 * A Kueue queue, in which jobs wait for whole slices and go by priority. It needs Kueue in the cluster: see `kueue` on
 * `TpuCluster`.
 *
 * It bills nothing itself. Its quotas bound what its jobs can bill.
 */
export class TpuQueue extends TpuComponent {
  /** What a `TpuJob` takes as `queue`. What uses it waits until the queue admits. */
  readonly name: pulumi.Output<string>;

  constructor(name: string, args: TpuQueueArgs, opts?: pulumi.ComponentResourceOptions) {
    const defaultName = defaultNameOf("TpuQueue", name, opts, withStack);
    const planned = planComponent("TpuQueue", name, args, (problems, args) => planQueue(problems, args, defaultName));
    const { cluster } = planned.args;
    const { plan } = planned;
    const succession = succeed("TpuQueue", name, { name: plan.name, cluster }, opts);
    super(planned, demandPolicyInputs(cluster, plan.quotas), succession.opts);
    const subject = `TpuQueue "${name}"`;
    requireWayIn(this, subject, cluster);
    const selectors = pulumi
      .all(plan.quotas.map(({ placement }) => placement.nodeSelector))
      .apply((known) => checkInput(subject, (problems) => (checkDistinct(problems, known), known)));
    const apiVersion = CONTROLLERS.kueue.api;
    const inside = insideOf(this, name, cluster);
    claimFor(this, name, cluster).isNamed({
      object: { apiVersion, kind: "ClusterQueue", name: plan.name },
      isDefault: planned.args.name === undefined,
      likeness: markOf([plan.namespace, selectors]),
      departed: succession.departed,
    });
    void whenSuitable(this, subject, cluster, {}, (problems, live) =>
      plan.quotas.forEach(({ placement }) => judgePlacement(problems, live, placement)),
    );
    const kueue = requireController(this, name, cluster, "kueue");
    const declare = (kind: string, own: string, fields: object, dependsOn: pulumi.Resource[] = []) => {
      const options = { ...inside, dependsOn: [...kueue, ...dependsOn] };
      return new (kubernetes().apiextensions.CustomResource)(own, { apiVersion, kind, ...fields }, options);
    };

    const tpus = plan.quotas.map(({ flavor, slice, slices }, index) => ({
      flavor,
      spec: { nodeLabels: selectorIn(isAutopilot(cluster), selectors[index]) },
      resources: [{ name: TPU_RESOURCE, nominalQuota: String(slices * slice.chips) }],
    }));
    const rest = {
      flavor: "rest",
      spec: {},
      resources: POD_RESOURCES.map((name) => ({ name, nominalQuota: NO_LIMIT })),
    };
    const flavors = [...tpus, rest].map(({ flavor, spec }) =>
      declare("ResourceFlavor", `${name}-${flavor}`, { metadata: { name: `${plan.name}-${flavor}` }, spec }),
    );
    const resourceGroups = [tpus, [rest]].map((group) => ({
      coveredResources: group[0]?.resources.map(({ name }) => name),
      flavors: group.map(({ flavor, resources }) => ({ name: `${plan.name}-${flavor}`, resources })),
    }));
    const spec = {
      // Left out, it would admit nobody.
      namespaceSelector: {},
      preemption: { withinClusterQueue: plan.preemption ? "LowerPriority" : "Never" },
      resourceGroups,
    };
    const metadata = { name: plan.name, annotations: WHEN_ACTIVE };
    const shared = declare("ClusterQueue", name, { metadata, spec }, flavors);
    const fields = { metadata: { ...metadata, namespace: plan.namespace }, spec: { clusterQueue: plan.name } };
    const local = declare("LocalQueue", name, fields, [shared]);
    const classes = Object.entries(PRIORITY_CLASSES).map(([priority, value]) => {
      const metadata = { name: priorityClassOf(plan.name, priority) };
      return declare("WorkloadPriorityClass", `${name}-${priority}`, { metadata, value });
    });

    const queue = { namespace: plan.namespace, name: plan.name };
    const tenancy = new Tenancy(name, { ...landlordOf(this, cluster), queue }, this, [local, ...classes]);
    this.name = new Barrier(`${name}-ready`, [tenancy], this).hold(plan.name);
    rememberQueue(cluster, plan, this.name);
    this.registerOutputs({ name: this.name });
  }
}
