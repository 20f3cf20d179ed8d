import * as pulumi from "@pulumi/pulumi";
import type { ProviderName } from "../../lifecycle";
import type { EntryChange } from "../../lifecycle/common/entries";
import { stackName } from "./names";
import { urnOf, valueOf } from "./outputs";
import { hasEngine, withUrn } from "./sdk";
import { Barrier } from "./barrier";
import type { GivenFields } from "./given";
import { LifecycleResource } from "./resource";

export function entryAddress(name: string, type: string, parent: pulumi.Resource) {
  return { stack: stackName(), urn: urnOf(pulumi.createUrn(name, type, parent)) };
}

/** The claim on one node, pool or JobSet, which also steers how the engine treats that resource's entry. */
export abstract class EntryClaim<Inputs> extends LifecycleResource<Inputs> {
  /** Absent under mocks. */
  declare readonly entry: pulumi.Output<EntryChange | undefined>;
  readonly #resourceName: string;
  readonly #parent: pulumi.Resource;
  readonly #decided: Promise<EntryChange | undefined>;

  /** Its own name is `<resourceName>-claim`. */
  protected constructor(
    kind: ProviderName,
    resourceName: string,
    inputs: GivenFields<Inputs>,
    outputs: readonly string[],
    parent: pulumi.Resource,
    dependsOn?: pulumi.ResourceOptions["dependsOn"],
    whenImported?: pulumi.ResourceTransform,
    opts?: pulumi.CustomResourceOptions,
  ) {
    // This transform reaches the node or pool only in a run that makes the claim its parent. A transform on the
    // resource itself would make the engine forget which of its inputs come from where.
    const follow: pulumi.ResourceTransform = async (resource) => {
      const { name, props, opts } = resource;
      const { drop, importId } = (name === resourceName && (await this.#decided)?.order) || {};
      if (drop) return { props, opts: { ...opts, deleteBeforeReplace: false } };
      if (!importId) return undefined;
      const changed = (await whenImported?.(resource)) ?? resource;
      return { props: changed.props, opts: { ...changed.opts, import: importId } };
    };
    super(kind, `${resourceName}-claim`, inputs, [...outputs, "entry"], {
      ...opts,
      parent,
      dependsOn,
      transforms: hasEngine() ? [follow] : [],
    });
    const started = Date.now();
    this.#resourceName = resourceName;
    this.#parent = parent;
    this.#decided = valueOf(this.entry).then((change) =>
      change?.order && change.order.at >= started ? change : undefined,
    );
  }

  /**
   * Options that leave the resource's deletion to the claim, which looks at the owner, where Google's provider would go
   * by the name. The engine skips a resource's delete when its `deletedWith` is deleted in the same run, and that happens
   * to `<name>-entry` when the resource leaves the program and whenever `drops` changes.
   */
  optionsForResource(): pulumi.CustomResourceOptions {
    const drops = this.entry.apply((change) => change?.drops ?? 0);
    const deletedWith = new Barrier(`${this.#resourceName}-entry`, [this], this.#parent, drops);
    return { ...this.optionsForEntry(), deletedWith };
  }

  /** The options through which the claim can have the resource imported. */
  optionsForEntry(): pulumi.CustomResourceOptions {
    const [parent, decided] = [this.#parent, pulumi.output(this.#decided)];
    const [type, name] = ["tpu:index:Import", `${this.#resourceName}-import`];
    const deeper = pulumi.createUrn(name, type, this);
    // The level below the claim stays for as long as the claim's outputs name it, so that the next preview is empty.
    const aside = valueOf(this.entry).then((change) =>
      change?.deeper ? new pulumi.ComponentResource(type, name, {}, { parent: this, protect: false }) : this,
    );
    const under = Promise.all([this.#decided, aside]).then(([change, resource]) => (change ? resource : parent));
    // With no order, the entry comes back from wherever an earlier one has put it.
    const alias = (otherwise: pulumi.Output<string>) =>
      decided.apply((change) => ({
        parent: !change ? otherwise : !change.aside ? parent.urn : change.deeper ? deeper : this.urn,
      }));
    return {
      parent: withUrn(parent, pulumi.output(under.then(({ urn }) => urn))),
      aliases: [alias(this.urn), alias(deeper)],
    };
  }
}
