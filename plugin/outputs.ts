// What a component or a function gives a program in another language.
import * as pulumi from "@pulumi/pulumi";
import type { Placement } from "../components/gke/placement";
import type { SliceAccess } from "../components/hosts/access";
import type { ExistingTpuVm } from "../components/vm/existing";
import type { SoftSlices, TpuCluster, TpuNodePool, TpuVm } from "../index";
import type { Host } from "../remote/request";
import { hold } from "./handles";
import { SCHEMA, type ObjectSpec, type TypeSpec } from "./schema";

/** A host of a slice. */
export type SliceHost = Omit<Host, "env">;

/** What a pod needs to land on a slice, for pod specs of your own. */
export type PodPlacement = Omit<
  Placement,
  "shape" | "capacity" | "maxSlices" | "pool" | "reservation" | "networkProfile"
>;

// A handle hides its fields. Each of these interfaces adds some as outputs to the component that it is named after.

export interface ExistingTpuVmExtras {
  /** The hosts of `access`, in worker order. */
  readonly hosts: pulumi.Output<SliceHost[]>;
  /** The user that logs in to them. */
  readonly user: pulumi.Output<string>;
  /** The key that logs in to worker 0, as a secret. It is unset where the deployer's SSH agent has the key. */
  readonly privateKey?: pulumi.Output<string | undefined>;
}

export interface TpuVmExtras extends ExistingTpuVmExtras {
  /** The access of each slice, in the order of `slices`. */
  readonly accesses: readonly SliceAccess[];
}

export interface SoftSlicesExtras {
  /** The access of each group, in the order of `groups`. */
  readonly accesses: readonly SliceAccess[];
}

export interface TpuNodePoolExtras {
  /** The values of `placement`, for pod specs of your own. */
  readonly podPlacement: PodPlacement;
}

export interface TpuClusterExtras {
  /** The values of `placements`, for pod specs of your own. */
  readonly podPlacements: readonly PodPlacement[];
}

function loginOf({ hosts, user, privateKey }: SliceAccess): ExistingTpuVmExtras {
  return {
    hosts: pulumi.output(hosts) as pulumi.Output<SliceHost[]>,
    user: pulumi.output(user),
    privateKey: privateKey === undefined ? undefined : pulumi.secret(privateKey),
  };
}

const EXTRAS: Readonly<Record<string, (component: never) => object>> = {
  ExistingTpuVm: ({ access }: ExistingTpuVm): ExistingTpuVmExtras => loginOf(access),
  TpuVm: ({ access, slices }: TpuVm): TpuVmExtras => ({
    ...loginOf(access),
    accesses: slices.map(({ access }) => access),
  }),
  SoftSlices: ({ groups }: SoftSlices): SoftSlicesExtras => ({ accesses: groups.map(({ access }) => access) }),
  TpuNodePool: ({ placement }: TpuNodePool): TpuNodePoolExtras => ({ podPlacement: placement }),
  TpuCluster: ({ placements }: TpuCluster): TpuClusterExtras => ({ podPlacements: placements }),
};

export function withExtraOutputs(kind: string, component: pulumi.ComponentResource): object {
  return { ...component, ...EXTRAS[kind]?.(component as never) };
}

/** The fields that the schema lists. An object for which it has a string becomes a handle that starts with `origin`. */
export function outputsOf({ properties }: ObjectSpec, fields: object, origin: string): Record<string, unknown> {
  const entries = Object.entries(properties).map(([key, spec]) => {
    return [key, outputOf(spec, (fields as Record<string, unknown>)[key], `${origin}.${key}`)];
  });
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

function outputOf({ type, $ref = "", items }: TypeSpec, value: unknown, origin: string): unknown {
  if (typeof value !== "object" || value === null || pulumi.Output.isInstance(value)) return value;
  if (type === "string") return hold(origin, value);
  if (items && Array.isArray(value)) return value.map((entry, index) => outputOf(items, entry, `${origin}[${index}]`));
  const object = SCHEMA.types[$ref.replace("#/types/", "")];
  return object ? outputsOf(object, value, origin) : value;
}
