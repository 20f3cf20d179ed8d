// Who owns a component's Kubernetes objects. The claim's provider is in lifecycle/gke.
import * as pulumi from "@pulumi/pulumi";
import type { Metadata } from "../../google/kubernetes";
import { OWNER, STACK, TRIGGER, versionOf } from "../../google/objects";
import { CLAIM_LABEL } from "../../google/owners";
import type { ObjectClaimInputs } from "../../lifecycle/gke/object-claim";
import type { WantedObject } from "../../lifecycle/gke/object-decision";
import type { Naming } from "../../lifecycle/gke/renames";
import { nameOf, typeOf } from "../../state/stack";
import { disposable } from "../common/component";
import { EntryClaim } from "../common/entry-claim";
import type { GivenFields } from "../common/given";
import { stackName } from "../common/names";
import { urnOf } from "../common/outputs";
import { stackId } from "../common/stack-id";
import { tell } from "../common/tell";
import { hasOwnWayIn, whereIs, type ClusterPlace } from "./cluster-path";
import { savedState } from "./earlier-self";

/** What the component declares after its claim, in the same stretch of the program. */
interface Claimed {
  readonly objects: Map<pulumi.Resource, GivenFields<WantedObject>>;
  readonly needs: pulumi.Resource[];
  naming?: GivenFields<Naming>;
  argument?: string;
}

/**
 * Marks each Kubernetes object of a component, and refuses a name that is another's. It is saved before the objects, so
 * it owns one whose create was cut short, and it deletes them by their mark, where the provider would go by the name.
 */
export class ObjectClaim extends EntryClaim<ObjectClaimInputs> {
  /** These are absent under mocks. */
  declare readonly label: pulumi.Output<string | undefined>;
  declare private readonly note: pulumi.Output<string | undefined>;
  readonly #claimed: Claimed;
  readonly #deletedWith?: pulumi.Resource;

  constructor(name: string, owner: pulumi.Resource, access: ClusterPlace) {
    const claimed: Claimed = { objects: new Map(), needs: [] };
    const whole = Promise.resolve(claimed);
    const isBestEffort = hasOwnWayIn(owner, access);
    const inputs = {
      ...whereIs(owner, access, access.name),
      owner: urnOf(owner.urn).then((urn) => {
        return { urn, title: `${typeOf(urn).split(":").at(-1)} "${nameOf(urn)}"`, stack: stackName() };
      }),
      objects: whole.then(({ objects }) => [...objects.values()]),
      naming: whole.then(({ naming }) => naming),
      argument: whole.then(({ argument }) => argument),
      stackId: stackId(),
      isBestEffort,
    };
    // It ends the pods, so it must go before all that those depend on.
    const needs = whole.then(({ objects, needs }) => needs.filter((resource) => !objects.has(resource)));
    const opts = disposable(owner);
    super(
      "ObjectClaim",
      name,
      inputs as GivenFields<ObjectClaimInputs>,
      ["label", "note"],
      owner,
      needs,
      undefined,
      opts,
    );
    this.#claimed = claimed;
    // A claim that may not reach the cluster leaves the deleting to the provider.
    this.#deletedWith = isBestEffort ? access.inside?.deletedWith : this;
    this.note.apply((note) => note && void tell.warn(note, owner));
  }

  /** The options that put an object under this claim. */
  optionsForObjects(): pulumi.CustomResourceOptions {
    return { deletedWith: this.#deletedWith, transformations: [(object) => this.#mark(object)] };
  }

  /** Lets the claim tell a rename from a new component. */
  isNamed(naming: GivenFields<Naming>): void {
    this.#claimed.naming = naming;
  }

  /** For objects that get their names from another argument than `name`. */
  isNamedBy(argument: string): void {
    this.#claimed.argument = argument;
  }

  /** Has the objects deleted before these resources are. */
  goesBefore(resources: readonly pulumi.Resource[]): void {
    this.#claimed.needs.push(...resources);
  }

  #mark({ resource, type, props, opts }: pulumi.ResourceTransformationArgs) {
    if (!type.startsWith("kubernetes:")) return undefined;
    const { apiVersion, kind, metadata } = props;
    const { name, namespace, labels, annotations } = metadata;
    const version = versionOf(kind, annotations);
    this.#claimed.objects.set(resource, { apiVersion, kind, namespace, name, version });
    if (version) this.goesBefore([opts.dependsOn ?? []].flat().filter(pulumi.Resource.isInstance));
    const marks = {
      labels: pulumi.all([labels, this.label]).apply(([own, label]) => ({ ...own, [CLAIM_LABEL]: label })),
      annotations: { ...annotations, [OWNER]: stackName(), [STACK]: stackId() },
    };
    const marked = { ...metadata, ...(annotations?.[TRIGGER] ? asItRan(metadata, marks) : marks) };
    return { props: { ...props, metadata: marked }, opts };
  }
}

/**
 * The marks of a Job as it was made, until it runs again. After an update in place the provider takes the labels that
 * Kubernetes has given the Job's pods for a change, and would replace it. The claim marks such a Job itself.
 */
function asItRan({ name, annotations }: pulumi.Inputs, marks: { labels: unknown; annotations: pulumi.Inputs }) {
  const entry = savedState().find(({ type, id }) => type.endsWith(":Job") && id?.endsWith(`/${name}`));
  const saved = entry?.inputs?.metadata as Metadata | undefined;
  if (!saved || entry?.pendingReplacement || entry?.initErrors?.length) return marks;
  const isSame = pulumi.output(annotations[TRIGGER]).apply((trigger) => trigger === saved.annotations?.[TRIGGER]);
  const choose = (before: unknown, now: unknown) => isSame.apply((is) => (is ? before : now));
  const kept = [OWNER, STACK].map((key) => [key, choose(saved.annotations?.[key], marks.annotations[key])]);
  return { labels: choose(saved.labels, marks.labels), annotations: { ...annotations, ...Object.fromEntries(kept) } };
}

const claims = new WeakMap<pulumi.Resource, ObjectClaim>();

/** A component's one claim, which is declared when it is first asked for. */
export function claimFor(owner: pulumi.Resource, name: string, access: ClusterPlace): ObjectClaim {
  const claim = claims.get(owner) ?? new ObjectClaim(name, owner, access);
  claims.set(owner, claim);
  return claim;
}
