// What the queues of a cohort share. It is no queue's child, so that any of them can leave or be renamed.
import { isDeepStrictEqual } from "node:util";
import * as pulumi from "@pulumi/pulumi";
import { CONTROLLERS } from "../../catalog/batch";
import { Failure } from "../../catalog/faults/failure";
import { plural } from "../../catalog/problems";
import { readQueue } from "../../google/queues";
import { checkInput } from "../../inputs/user-error";
import { isOverridden, withoutStack } from "../../lifecycle/common/guards";
import { lookInto, type Landlord } from "../../lifecycle/gke/tenancy";
import { Declared } from "../common/declared";
import { resolved } from "../common/given";
import { hooksFor } from "../common/hooks";
import { kubernetes } from "../common/libraries";
import { valueOf } from "../common/outputs";
import { insideOf, type ClusterAccess } from "../gke/access";
import { claimFor } from "../gke/object-claim";
import { landlordOf } from "../gke/tenancy";

/** A queue that joins. `kueue` is what its objects wait for. */
export interface Joiner {
  readonly owner: pulumi.Resource;
  readonly subject: string;
  readonly cluster: ClusterAccess;
  readonly cohort: string;
  readonly kueue: pulumi.Resource[];
}

const declared = new Declared<{ object: pulumi.Resource; meaning: pulumi.Output<unknown> }>();

/**
 * The cohort's object of this kind and name, which the first queue to ask for it declares. Each has a component and a
 * claim of its own, as a later queue can bring a flavor at any time. The Cohort keeps other stacks from using the name.
 */
export function sharedIn(
  joiner: Joiner,
  kind: "Cohort" | "ResourceFlavor",
  name: string,
  spec: object,
): pulumi.Resource {
  const { owner, subject, cluster, cohort, kueue } = joiner;
  const meaning = pulumi.output([cluster.location, cluster.plannedName ?? cluster.name, spec]);
  const [first] = declared.at(`${kind}/${name}`);
  if (first) {
    const problem =
      `cohort "${cohort}" is in another cluster, or has other nodes under the name "${name}"; give its queues the ` +
      "same cluster and the same placements, or use another cohort.";
    pulumi
      .all([first.meaning, meaning])
      .apply(([a, b]) => checkInput(subject, (problems) => isDeepStrictEqual(a, b) || problems.add(problem)));
    return first.object;
  }
  const providers = ["gcp::", "kubernetes::"].flatMap((type) => owner.getProvider(type) ?? []);
  const holder = new pulumi.ComponentResource(`tpu:index:${kind}`, name, {}, { providers });
  claimFor(holder, name, cluster).isNamedBy("cohort");
  const object = new (kubernetes().apiextensions.CustomResource)(
    name,
    { apiVersion: CONTROLLERS.kueue.api, kind, metadata: { name }, spec },
    { ...insideOf(holder, `${name}-${kind.toLowerCase()}`, cluster), dependsOn: kueue },
  );
  declared.at(`${kind}/${name}`).push({ object, meaning });
  return object;
}

/** A job that has been admitted counts under its old flavor, which Kueue would then no longer hold to any quota. */
export function guardMoves(owner: pulumi.Resource, cluster: ClusterAccess, queue: string) {
  const cohortIn = ({ spec }: { spec?: { cohortName?: string } }) => spec?.cohortName;
  const beforeUpdate = async (olds: object, news: object) => {
    if (cohortIn(olds) === cohortIn(news) || isOverridden("in-use")) return;
    const landlord = await valueOf(resolved<Landlord>(landlordOf(owner, cluster)));
    const [live] = landlord ? await lookInto(landlord, async (its) => [await readQueue(its, queue)]) : [];
    if (!live?.admitted) return;
    const move = cohortIn(news) ? `join the cohort "${cohortIn(news)}"` : `leave the cohort "${cohortIn(olds)}"`;
    const evidence = `The queue "${queue}" cannot ${move} while it has admitted ${plural(live.admitted, "job")}, whose chips would go uncounted.`;
    const fix = "Wait for that work, or have its owners stop it. To go on anyway, set PULUMI_TPU_OVERRIDE=in-use.";
    throw withoutStack(new Failure({ kind: "in-use", evidence, fix }));
  };
  return hooksFor(`${queue}-cohort`, { beforeUpdate });
}
