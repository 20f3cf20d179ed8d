import type { Capacity } from "../../catalog/capacity";
import { CannotTell, ifKnown, type Tpus } from "../subject";

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- the engine hands over untyped inputs
export type Props = Record<string, any>;

/** A resource as a policy gets it. Reading an input that a preview does not know throws. */
export interface Resource {
  readonly type: string;
  readonly urn: string;
  readonly name: string;
  readonly props: Props;
  readonly opts?: { readonly parent?: string };
  readonly provider?: { readonly props: Props };
}

export type Reader = (resource: Resource, stack: Neighbours) => Tpus[];

/** Thrown where a resource names another by an output. Only the whole stack, at the end of a preview, tells which. */
export class NotYet extends CannotTell {}

/** The resources that others take settings from: clusters, instance templates, instance groups, claims and the watcher. */
export class Neighbours {
  private readonly resources = new Map<string, Resource>();
  private dependencies?: (urn: string, input: string) => readonly string[];

  add(resource: Resource): void {
    this.resources.set(resource.urn, resource);
  }

  get(urn: string): Resource | undefined {
    return this.resources.get(urn);
  }

  /** One that has not gone by may still come, until the whole stack is known. */
  ofType(type: string): Resource | undefined {
    const found = [...this.resources.values()].find((resource) => resource.type === type);
    if (!found && !this.dependencies) throw new NotYet(`the stack's ${type} is not known yet`);
    return found;
  }

  /** Learns which resources each input came from. */
  link(dependencies: (urn: string, input: string) => readonly string[]): void {
    this.dependencies = dependencies;
  }

  /** The resource that an input names by name, id or link. Undefined if it is not in this stack. */
  find(kind: RegExp, from: Resource, input: string, reference: () => string | undefined): Resource | undefined {
    const candidates = [...this.resources.values()].filter(({ type }) => kind.test(type));
    const known = ifKnown(() => lastPart(reference() ?? ""));
    if (known !== undefined) return candidates.find((candidate) => isCalled(candidate, known));
    if (candidates.length === 0) return undefined;
    const unknown = `${input} is not known until the update`;
    if (!this.dependencies) throw new NotYet(unknown);
    const sources = this.dependencies(from.urn, input);
    const found = candidates.filter(({ urn }) => sources.includes(urn));
    if (found.length > 1) throw new CannotTell(`${unknown}, and comes from several resources`);
    return found[0];
  }
}

function isCalled({ props }: Resource, name: string): boolean {
  const prefix = ifKnown(() => props.namePrefix as string | undefined);
  // The provider adds a time and a counter to a prefix.
  return prefix
    ? name.startsWith(prefix) && /^\d+$/.test(name.slice(prefix.length))
    : ifKnown(() => props.name) === name;
}

/** The name in an id or a link. */
export function lastPart(reference: string): string {
  return reference.replace(/\?.*/, "").split("/").at(-1) ?? "";
}

export function cannotTell(why: string): never {
  throw new CannotTell(why);
}

/** The first of these inputs that is set, else the provider's own zone or region. */
export function locationOf({ props, provider }: Resource, ...inputs: string[]): string {
  for (const input of inputs) if (props[input]) return lastPart(props[input]);
  for (const input of inputs) if (provider?.props[input]) return provider.props[input];
  return cannotTell(`${inputs[0]} is not set; set it`);
}

/** Whether a label is in one of some maps, or among the provider's default labels. */
export function labelled(
  { provider }: Pick<Resource, "provider">,
  key: string,
  ...maps: (() => Props | undefined)[]
): boolean {
  const defaults = () => {
    const labels = provider?.props.defaultLabels as Props | string | undefined;
    return typeof labels === "string" ? (JSON.parse(labels) as Props) : labels;
  };
  // A label whose value is not yet known is there all the same.
  return [...maps, defaults].some((read) => {
    const labels = read() ?? {};
    return Object.hasOwn(labels, key) && ifKnown(() => labels[key]) !== "";
  });
}

/** The capacity that flags stand for. Each is read only if the ones before it are off. */
export function capacityFrom(flags: Partial<Record<Capacity, () => unknown>>): Capacity {
  return (Object.keys(flags) as Capacity[]).find((capacity) => flags[capacity]?.()) ?? "on-demand";
}
