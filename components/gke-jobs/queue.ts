import * as pulumi from "@pulumi/pulumi";
import { CONTROLLERS, POD_RESOURCES } from "../../catalog/batch";
import { TPU_RESOURCE } from "../../catalog/gke";
import { OFFER, type QueueOffer } from "../../google/queues";
import { checkInput } from "../../inputs/user-error";
import { planComponent, TpuComponent } from "../common/component";
import { insideOf, isAutopilot, judgePlacement, requireWayIn, whenSuitable } from "../gke/access";
import { kubernetes } from "../common/libraries";
import { Barrier } from "../common/barrier";
import { Declared } from "../common/declared";
import { resolved } from "../common/given";
import { markOf } from "../common/notice";
import { tell } from "../common/tell";
import { requireController } from "../gke/controllers";
import { defaultNameOf, succeed } from "../gke/earlier-self";
import { priorityClassOf, rememberQueue } from "../gke/known-queues";
import { withStack } from "../gke/names";
import { claimFor } from "../gke/object-claim";
import { landlordOf, Tenancy } from "../gke/tenancy";
import { guardMoves, sharedIn } from "./cohort";
import { flavorSpec, mostOf, offersOf, overpromises, quotaOf, type Flavor } from "./flavors";
import { demandPolicyInputs } from "./policy-inputs";
import type { TpuQueueArgs } from "./queue-args";
import { checkDistinct, planQueue, PRIORITY_CLASSES, type QueuePlan } from "./queue-plan";
import { declareTeam, onlyIn } from "./team";

/** More than any cluster has, in any unit. Only chips are rationed. */
const NO_LIMIT = "1P";
const WHEN_ACTIVE = { "pulumi.com/waitFor": "condition=Active" };

/** The flavors of the program's queues so far, by cluster. */
const promised = new Declared<Flavor>();

/**
 * A Kueue queue, in which jobs wait for whole slices and go by priority. It can share slices with other queues, and give
 * a team a namespace. It needs Kueue in the cluster: see `kueue` on `TpuCluster`.
 *
 * It bills nothing itself. Its quotas bound what its jobs can bill.
 */
export class TpuQueue extends TpuComponent {
  /** What a `TpuJob` or a `TpuRayCluster` takes as `queue`. What uses it waits until the queue admits. */
  readonly name: pulumi.Output<string>;

  constructor(name: string, args: TpuQueueArgs, opts?: pulumi.ComponentResourceOptions) {
    const defaultName = defaultNameOf("TpuQueue", name, opts, withStack);
    const planned = planComponent("TpuQueue", name, args, (problems, args) => planQueue(problems, args, defaultName));
    const { cluster } = planned.args;
    const { plan } = planned;
    const { cohort, namespace } = plan;
    const succession = succeed("TpuQueue", name, { name: plan.name, cluster }, opts);
    super(planned, demandPolicyInputs(cluster, plan.quotas), succession.opts);
    const subject = `TpuQueue "${name}"`;
    requireWayIn(this, subject, cluster);
    for (const warning of overpromises(promised.at(cluster), plan.flavors)) void tell.warn(warning, this);
    promised.at(cluster).push(...plan.flavors);
    const selectors = pulumi
      .all(plan.quotas.map(({ placement }) => placement.nodeSelector))
      .apply((known) => checkInput(subject, (problems) => (checkDistinct(problems, known), known)));
    const apiVersion = CONTROLLERS.kueue.api;
    const inside = insideOf(this, name, cluster);
    const claim = claimFor(this, name, cluster);
    claim.isNamed({
      object: { apiVersion, kind: "ClusterQueue", name: plan.name },
      isDefault: planned.args.name === undefined,
      likeness: markOf([namespace, selectors]),
      departed: succession.departed,
    });
    void whenSuitable(this, subject, cluster, {}, (problems, live) =>
      plan.quotas.forEach(({ placement }) => judgePlacement(problems, live, placement)),
    );
    const kueue = requireController(this, name, cluster, "kueue");
    const declare = (
      kind: string,
      own: string,
      fields: object,
      after: pulumi.Resource[] = [],
      hooks?: pulumi.ResourceHookBinding,
    ) => {
      const options = { ...inside, dependsOn: [...kueue, ...after], hooks };
      return new (kubernetes().apiextensions.CustomResource)(own, { apiVersion, kind, ...fields }, options);
    };
    const ownFlavor = (key: string, spec: object) =>
      declare("ResourceFlavor", `${name}-${key}`, { metadata: { name: `${plan.name}-${key}` }, spec });

    const joiner = cohort && { owner: this, subject, cluster, cohort, kueue };
    const flavors = plan.flavors.map((flavor) => {
      const spec = flavorSpec(flavor, isAutopilot(cluster));
      return joiner ? sharedIn(joiner, "ResourceFlavor", `${cohort}-${flavor.key}`, spec) : ownFlavor(flavor.key, spec);
    });
    const before = [...flavors, ...(joiner ? [sharedIn(joiner, "Cohort", cohort, {})] : []), ownFlavor("rest", {})];
    // Kueue lets go of a flavor only once the queue has gone.
    claim.goesBefore(before);

    const offer = resolved<QueueOffer>({ namespace, slices: plan.flavors.flatMap(offersOf) });
    const annotations = { ...WHEN_ACTIVE, [OFFER]: pulumi.jsonStringify(offer) };
    const fields = { metadata: { name: plan.name, annotations }, spec: clusterQueueSpec(plan) };
    const shared = declare("ClusterQueue", name, fields, before, guardMoves(this, cluster, plan.name));
    const team = plan.team && declareTeam({ owner: this, name, cluster, inside }, plan, plan.team);
    const metadata = { name: plan.name, annotations: WHEN_ACTIVE, namespace };
    const local = declare("LocalQueue", name, { metadata, spec: { clusterQueue: plan.name } }, [
      shared,
      ...(team ? [team.home] : []),
    ]);
    const classes = Object.entries(PRIORITY_CLASSES).map(([priority, value]) => {
      const metadata = { name: priorityClassOf(plan.name, priority) };
      return declare("WorkloadPriorityClass", `${name}-${priority}`, { metadata, value });
    });

    const premises = { ...landlordOf(this, cluster), queue: { namespace, name: plan.name } };
    const tenancy = new Tenancy(name, premises, this, [local, ...classes, ...(team?.grants ?? [])]);
    this.name = new Barrier(`${name}-ready`, [tenancy], this).hold(plan.name);
    const quotas = plan.flavors.flatMap((flavor) =>
      flavor.quotas.map((quota) => ({ placement: quota.placement, slices: mostOf(flavor, quota) })),
    );
    rememberQueue(cluster, { name: plan.name, namespace, quotas }, offer, this.name);
    this.registerOutputs({ name: this.name });
  }
}

function clusterQueueSpec({ name, namespace, cohort, preemption, flavors, team }: QueuePlan) {
  const rest = POD_RESOURCES.map((resource) => ({ name: resource, nominalQuota: NO_LIMIT }));
  return {
    cohortName: cohort,
    // Left out, it would admit nobody.
    namespaceSelector: team ? onlyIn(namespace) : {},
    preemption: {
      withinClusterQueue: preemption ? "LowerPriority" : "Never",
      // A queue's own slices are its own, however urgent the borrower calls its job.
      ...(cohort && { reclaimWithinCohort: "Any" }),
    },
    resourceGroups: [
      {
        coveredResources: [TPU_RESOURCE],
        flavors: flavors.map((flavor) => ({
          name: `${cohort ?? name}-${flavor.key}`,
          resources: [quotaOf(flavor, cohort)],
        })),
      },
      { coveredResources: POD_RESOURCES, flavors: [{ name: `${name}-rest`, resources: rest }] },
    ],
  };
}
