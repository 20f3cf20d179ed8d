// The record of a slice in state. `Ready` writes it, and the command line finds slices by it, also after a failed deploy.
import { sliceName } from "../catalog/commands";
import { InputError, list } from "../catalog/problems";
import type { Shape } from "../catalog/shapes";
import { requireKnownFormat } from "./format";
import { lifecycleKind } from "./lifecycle-types";
import type { Host, Login } from "../remote/request";
import type { StateResource } from "./stack";

export interface SliceRecord {
  /** The component's name and the slice's number in it. */
  readonly component: string;
  readonly index: number;
  /** The node's. */
  readonly name: string;
  readonly zone: string;
  readonly shape: Shape;
  readonly hosts: readonly Host[];
  readonly login: Omit<Login, "hosts">;
}

function recordOf({ urn, outputs = {} }: StateResource): SliceRecord {
  requireKnownFormat(outputs, urn);
  return outputs as unknown as SliceRecord;
}

/** A slice that a stack has reached, whether or not the rest of its deploy succeeded. */
export interface StackSlice {
  /** The component's name, and from its second slice on also the slice's number: `train`, `train-1`. */
  readonly name: string;
  readonly nodeName: string;
  readonly zone: string;
  readonly shape: Shape;
  readonly login: Login;
}

export function slicesIn(resources: readonly StateResource[]): StackSlice[] {
  return resources
    .filter(({ type }) => lifecycleKind(type) === "Ready")
    .map(recordOf)
    .map(({ component, index, name, zone, shape, hosts, login }) => ({
      name: sliceName(component, index),
      nodeName: name,
      zone,
      shape,
      login: { ...login, hosts },
    }));
}

/** The slice with this name or node name, or the only one. */
export function chooseSlice<S extends { name: string; nodeName?: string }>(slices: readonly S[], name?: string): S {
  const [found, another] = slices.filter((slice) => name === undefined || [slice.name, slice.nodeName].includes(name));
  if (found && !another) return found;
  if (slices.length === 0) throw new InputError(["The stack has no slice that is up. Run `pulumi up` first."]);
  const problem = name === undefined ? "The stack has several slices" : `The stack has no slice "${name}"`;
  throw new InputError([`${problem}; choose ${list(slices.map((slice) => slice.name))} with --slice.`]);
}
