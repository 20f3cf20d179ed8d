import * as pulumi from "@pulumi/pulumi";
import type { RetentionProps } from "../../lifecycle/common/retention";
import { disposable } from "./component";
import { valueOf } from "./outputs";
import { hasEngine } from "./sdk";
import type { GivenFields } from "./given";
import { LifecycleResource } from "./resource";

type Subject = pulumi.CustomResource & { readonly deletionPolicy?: pulumi.Output<string> };

/**
 * Stands behind a node, a pool, a cluster or a disk. It stops a replacement that has no stated reason, keeps the claim from
 * what is retained, and lets only a destroy delete a disk.
 */
export class Retention extends LifecycleResource<RetentionProps> {
  /** Whether `of` has `retainOnDelete`. */
  readonly isRetained: Promise<boolean>;
  /** Whether it has that or `protect`. */
  readonly isKept: Promise<boolean>;

  constructor(
    resourceName: string,
    parent: pulumi.Resource,
    of: Subject,
    props: GivenFields<Pick<RetentionProps, "subject" | "path" | "node" | "isPool" | "isDisk">>,
    dependsOn?: pulumi.Resource,
  ) {
    const options = readOptions(resourceName, of);
    const retained = options.then(({ retainOnDelete = false }) => retainOnDelete);
    const inputs = { ...props, resourceName, source: of.id, retained, deletionPolicy: valueOf(of.deletionPolicy) };
    super("Retention", `${resourceName}-retention`, inputs, [], {
      ...disposable(parent),
      dependsOn,
      deleteBeforeReplace: true,
    });
    this.isRetained = retained;
    this.isKept = options.then(({ retainOnDelete, protect }) => Boolean(retainOnDelete || protect));
  }
}

/** Only a child can see the options that a resource ends up with, also from a parent or a transform: it inherits them. */
async function readOptions(name: string, parent: pulumi.Resource): Promise<pulumi.ResourceOptions> {
  let inherited: pulumi.ResourceOptions = {};
  const read: pulumi.ResourceTransform = ({ props, opts }) => {
    inherited = opts;
    return { props, opts: { ...opts, protect: false } };
  };
  const options = hasEngine() ? { parent, transforms: [read] } : { parent, protect: false };
  await valueOf(new pulumi.ComponentResource("tpu:index:Options", `${name}-options`, {}, options).urn);
  return inherited;
}
