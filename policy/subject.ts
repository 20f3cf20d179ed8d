// What the rules judge, whichever resource or stack file it was read from.
import type { Capacity } from "../catalog/capacity";
import type { Platform } from "../catalog/quota";
import type { Slice } from "../catalog/shapes";
import type { GoogleSettings } from "../auth/settings";

/** Thrown where a resource does not show what a rule asks about. The rule then fails closed. */
export class CannotTell extends Error {}

/** Slices of one kind. Facts are functions, because a preview may know some and not others; those throw. */
export interface Tpus {
  readonly platform: Platform;
  /** Set for a limit of auto-provisioning, under which pods choose shape and capacity. `slice` is then all of it. */
  readonly ceiling?: boolean;
  /** Set for one of a slice's candidates. A subject has only one of those at a time. */
  readonly isCandidate?: boolean;
  /** Set for slices of another stack's pool or cluster, which has their quota, labels and addresses. */
  readonly isLent?: boolean;
  slice(): Pick<Slice, "generation" | "chips" | "hosts"> & { readonly acceleratorType?: string };
  /** The most that there can be. */
  slices(): number;
  capacity(): Capacity;
  /** What totals take the capacity to be, where that cannot be told. */
  readonly countsAs?: Capacity;
  /** Zones, or a region if Google picks them. */
  locations(): readonly string[];
  externalIps(): boolean;
  hasLabel(key: string): boolean;
  /** The GKE cluster that they are in. */
  cluster?(): string;
  /** As in `Need.names`. */
  names?(): readonly string[];
  vmImage?(): string | undefined;
  startupScript?(): string | undefined;
}

/** What a component installs, and whether it proves it. */
export interface Software {
  /** `false` where a TPU VM gets no runtime. */
  readonly runtime?:
    | false
    | {
        readonly version?: string;
        readonly image?: string;
        readonly lockFile?: string;
        readonly packages?: readonly string[];
      };
  /** As the user typed it. */
  readonly verify?: { readonly enabled?: boolean | string; readonly whenBusy?: string };
}

/** One resource, or one entry of a stack file. */
export interface Subject {
  /** Unique in its stack. */
  readonly id: string;
  readonly stack: string;
  /** What an exception may call it: its name, its component's name or its URN. */
  readonly names: readonly string[];
  /** Whether one of this package's components declares it. */
  readonly managed: boolean;
  software?(): Software;
  /** Set for a `TpuVm`. Undefined while it is parked, and otherwise as the user typed it. */
  autoRelease?(): Readonly<Partial<Record<"whenDone" | "idleSeconds" | "afterSeconds", unknown>>> | undefined;
  /** The stack's `TpuWatcher`, if it has one. */
  watcher?(): { readonly budgetUsd?: unknown } | undefined;
  /** Set for a `TpuJob` and a `TpuRayCluster`. */
  hasQueue?(): boolean;
  tpus(): readonly Tpus[];
  google?(): GoogleSettings;
}

/** Why a fact could not be read, or undefined for any other error. */
export function whyUnknown(error: unknown): string | undefined {
  if (error instanceof CannotTell) return error.message;
  // Not `instanceof`: a team's pack may have its own copy of the policy SDK.
  const { unknownTypeSentinel, props } = (error ?? {}) as { unknownTypeSentinel?: string; props?: string[] };
  return unknownTypeSentinel && `${props?.join(".")} is not known until the update; give it a plain value`;
}

/** A fact that a rule can do without. */
export function ifKnown<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (whyUnknown(error)) return undefined;
    throw error;
  }
}
