// Finds in the state what a component was before a rename or a move, so that it keeps its Kubernetes objects.
import * as pulumi from "@pulumi/pulumi";
import { idOf } from "../../google/kubernetes";
import type { ObjectClaimInputs } from "../../lifecycle/gke/object-claim";
import { lifecycleKind } from "../../state/lifecycle-types";
import { exportStackNow, nameOf, type StateResource } from "../../state/stack";
import { Declared } from "../common/declared";
import { stackName } from "../common/names";
import { urnOf, valueOf } from "../common/outputs";
import { hasEngine } from "../common/sdk";
import type { ClusterPlace } from "./cluster-path";

/** For each component, the kind of object that bears its Kubernetes name, and the end of its last child's name. */
const PARTS = {
  TpuJob: { main: "JobSet", last: "-started" },
  TpuQueue: { main: "ClusterQueue", last: "-ready" },
  TpuRayCluster: { main: "RayCluster", last: "-ready" },
  PlacementCheck: { main: "Service", last: "-proven" },
} as const;

type Kind = keyof typeof PARTS;

/** A component as the state has it. */
interface Deployed {
  readonly urn: string;
  /** Those of its main object. */
  readonly namespace?: string;
  readonly name: string;
  /** Unset if an earlier release deployed it. */
  readonly claim?: Partial<ObjectClaimInputs>;
}

/** A component of the program. */
interface Present {
  readonly urn: Promise<string>;
  readonly formerNames: readonly string[];
  /** The component of the state whose objects it has found to be its own. */
  takes?: string;
}

const states = new Declared<readonly StateResource[]>();
const present = new Declared<Present>();

/** The stack's state as this run found it. It is empty if it cannot be read. */
export function savedState(): readonly StateResource[] {
  const read = states.at();
  if (read.length === 0) read.push((hasEngine() && exportStackNow(stackName())) || []);
  return read[0] ?? [];
}

function deployed(kind: Kind): Deployed[] {
  const saved = savedState();
  return saved.flatMap(({ type, urn }) => {
    const children = type === `tpu:index:${kind}` ? saved.filter(({ parent }) => parent === urn) : [];
    const claim: Deployed["claim"] = children.find(({ type }) => lifecycleKind(type) === "ObjectClaim")?.inputs;
    const id = children.find(({ type }) => type.endsWith(`:${PARTS[kind].main}`))?.id;
    const [name, namespace] = id?.split("/").reverse() ?? [];
    const object = claim?.naming?.object ?? (name && { name, namespace });
    return object ? { urn, name: object.name, namespace: object.namespace, claim } : [];
  });
}

/** The names in those aliases that are not Outputs. */
function formerNames({ aliases = [] }: pulumi.ResourceOptions): string[] {
  const names = aliases.map((alias) => (typeof alias === "string" ? nameOf(alias) : (alias as pulumi.Alias).name));
  return names.filter((name) => typeof name === "string");
}

/** A default name stays as it was deployed, through an alias or a new name of the stack. */
export function defaultNameOf(
  kind: Kind,
  name: string,
  opts: pulumi.ResourceOptions = {},
  from: (componentName: string) => string,
): string {
  const byDefault = deployed(kind).filter((one) => one.claim?.naming?.isDefault ?? one.name === from(nameOf(one.urn)));
  const [kept] = [name, ...formerNames(opts)]
    .map((each) => new Set(byDefault.filter(({ urn }) => nameOf(urn) === each).map((one) => one.name)))
    .filter(({ size }) => size > 0);
  return kept?.size === 1 ? [...kept].join() : from(name);
}

export interface Succession {
  /** With an alias to the component that had the same Kubernetes name, if that has left the program. */
  readonly opts: pulumi.ComponentResourceOptions;
  /** For a component that is new all the same: those of its type that have left the program. */
  readonly departed: Promise<string[] | undefined>;
}

export function succeed(
  kind: Kind,
  name: string,
  object: { readonly name: string; readonly namespace?: pulumi.Input<string>; readonly cluster: ClusterPlace },
  opts: pulumi.ComponentResourceOptions = {},
): Succession {
  const [earlier, all] = [deployed(kind), present.at(kind)];
  const own: Present = {
    urn: urnOf(pulumi.createUrn(name, `tpu:index:${kind}`, opts.parent)),
    formerNames: formerNames(opts),
  };
  all.push(own);
  if (earlier.length === 0) return { opts, departed: Promise.resolve(undefined) };

  const gone = async () => {
    const urns = await Promise.all(all.map(({ urn }) => urn));
    const isNamed = (urn: string) => all.some((one) => one !== own && one.formerNames.includes(nameOf(urn)));
    return earlier.filter(({ urn }) => !urns.includes(urn) && !isNamed(urn) && !all.some(({ takes }) => takes === urn));
  };
  const isNew = own.urn.then((urn) => !earlier.some((one) => one.urn === urn));
  const find = async () => {
    if (!(await isNew) || !earlier.some((one) => one.name === object.name)) return undefined;
    const id = idOf({ name: object.name, namespace: await valueOf(object.namespace) });
    const cluster = await valueOf(object.cluster.plannedName ?? object.cluster.name);
    const isHere = ({ claim }: Deployed) => claim?.cluster?.endsWith(`/${cluster}`) ?? true;
    return (own.takes = (await gone()).find((one) => idOf(one) === id && isHere(one))?.urn);
  };
  const former = find();
  const departed = async () => ((await isNew) && !(await former) ? (await gone()).map(({ urn }) => urn) : undefined);
  // An empty alias is the component's own URN.
  const aliases = [...(opts.aliases ?? []), former.then((urn) => urn ?? {})];
  const transformations = [...(opts.transformations ?? []), finishMove(kind, name, own.urn)];
  return { opts: { ...opts, aliases, transformations }, departed: departed() };
}

/**
 * A deploy that fails in the middle of a move leaves some children under their old URNs, and the engine passes an alias on
 * to children only in the run that moves their parent. The last child tells what the component was called.
 */
function finishMove(kind: Kind, name: string, urn: Promise<string>): pulumi.ResourceTransformation {
  const { last } = PARTS[kind];
  const isLast = ({ type, urn }: StateResource) => lifecycleKind(type) === "Barrier" && urn.endsWith(last);
  const barriers = savedState().filter(isLast);
  return ({ type, name: child, props, opts }) => {
    if (type === `tpu:index:${kind}` || !child.startsWith(name)) return undefined;
    const alias = urn.then((own) => {
      const barrier = barriers.find(({ parent }) => parent === own)?.urn;
      if (!barrier) return {};
      const [path, oldName] = [
        barrier
          .split("::", 3)
          .join("::")
          .replace(/\$[^$]*$/, ""),
        nameOf(barrier).slice(0, -last.length),
      ];
      return `${path}$${type}::${oldName}${child.slice(name.length)}`;
    });
    return { props, opts: { ...opts, aliases: [...(opts.aliases ?? []), alias] } };
  };
}
