// How a service, a mount or a tree of files comes by the owner that the hosts know it by.
import * as pulumi from "@pulumi/pulumi";
import type { PlacedInputs } from "../../lifecycle/hosts/placed";
import { isOverridden } from "../../lifecycle/common/guards";
import { isPlugin } from "../../state/lifecycle-types";
import type { Owner } from "../../remote/owner";
import { Declared } from "../common/declared";
import { incarnationOf, loginOf, type SliceAccess } from "../hosts/access";
import { safeName, stackName } from "../common/names";
import { urnOf } from "../common/outputs";
import type { GivenFields } from "../common/given";
import { disposable } from "../common/component";
import { LifecycleResource } from "../common/resource";
import { stackId } from "../common/stack-id";

const KINDS = { SliceService: "service", SliceMount: "mount", SliceFiles: "files" } as const;

/** The resource that holds the token. Its outputs are absent under mocks. */
export interface TokenHolder {
  readonly token: pulumi.Output<string | undefined>;
  readonly inherited: pulumi.Output<boolean | undefined>;
}

/**
 * Owns a service, a bucket's mount or a tree of files, and takes it off the hosts when it moves or leaves the program. It
 * is saved before the step that puts it there, so that one that failed halfway is removed too.
 */
export class Cleanup extends LifecycleResource<PlacedInputs> {
  /** These are absent under mocks. */
  declare readonly token: pulumi.Output<string | undefined>;
  declare readonly inherited: pulumi.Output<boolean | undefined>;

  constructor(name: string, inputs: GivenFields<PlacedInputs>, parent: pulumi.Resource) {
    // A job must never run twice, while its files and mounts must stay until it has moved.
    const options = {
      ...disposable(parent),
      additionalSecretOutputs: ["login"],
      deleteBeforeReplace: inputs.kind === "service",
    };
    super("Cleanup", name, inputs, ["token", "inherited"], options);
  }
}

/** By slice: the kind and name of every component that has been declared on it. */
const declarations = new Declared<string>();
const declaredOn = (access: SliceAccess) => declarations.at(access.nodes?.[0]);

/** One component's part in owning something on the hosts. */
export class Ownership {
  /** The inputs of the `Cleanup` or `Attachment` that holds its token. */
  readonly inputs: GivenFields<PlacedInputs>;
  private readonly identity;

  constructor(
    private readonly kind: keyof typeof KINDS,
    name: string,
    component: pulumi.Resource,
    private readonly access: SliceAccess,
  ) {
    declaredOn(access).push(`${kind} ${safeName(name)}`);
    const title = `${kind} "${name}" of stack ${stackName()}`;
    this.identity = {
      kind,
      title,
      stack: stackId(),
      urn: urnOf(component.urn),
      borrowed: access.site?.borrowed ?? true,
    };
    const place = {
      login: loginOf(access),
      nodes: access.nodes ?? [],
      incarnation: incarnationOf(access),
      group: access.group,
    };
    this.inputs = { kind: KINDS[kind], name: safeName(name), owner: this.identity, ...place };
  }

  /** For a step's arguments. By the time it is known, the program has declared its other components. */
  ownerFrom({ token, inherited }: TokenHolder): pulumi.Output<Owner> {
    return pulumi.output({ ...this.identity, token, inherited }).apply((owner) => {
      const alike = declaredOn(this.access).filter((entry) => entry.startsWith(`${this.kind} `));
      const names = alike.map((entry) => entry.slice(this.kind.length + 1));
      // The plugin hears of components one by one. Without the list, the hosts take every other name to be in use.
      const declared = isPlugin() && new Set(names).size === names.length ? undefined : names;
      return { ...owner, token: owner.token ?? "", declared, override: isOverridden("owner") };
    });
  }
}

/** For a step's triggers, so that it runs again for a new token. Format version 1 had none, and must get none. */
export function triggerFrom(holder: TokenHolder | undefined): pulumi.Output<string | undefined> | undefined {
  return (
    holder &&
    pulumi.all([holder.token, holder.inherited]).apply(([token, inherited]) => (inherited ? undefined : token))
  );
}
