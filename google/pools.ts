// GKE's node pools, as far as their owner is concerned.
import { Failure } from "../catalog/faults/failure";
import { readGoogleMessage } from "../catalog/faults/google";
import { say } from "../remote/say";
import type { Google } from "./client";
import { CLAIM_LABEL, deleteUntilGone } from "./owners";

/** The Kubernetes label that placements select. */
export const POOL_LABEL = "pulumi-tpu/pool";
/** Only on a pool that has kept its predecessor's `POOL_LABEL`: the value that it would otherwise have. */
export const MARK_LABEL = "pulumi-tpu/mark";
/** The resource label that says which stack made a pool. */
export const OWNER_LABEL = "pulumi-tpu-owner";

/** The pool without TPUs that a new cluster gets. */
export const SYSTEM_POOL = "system";

/** GKE takes no second operation on a pool that is in one of these states. */
const BUSY = ["PROVISIONING", "RECONCILING", "STOPPING"];
const DELETE_SECONDS = 3600;

export interface Pool {
  readonly status?: string;
  readonly statusMessage?: string;
  readonly conditions?: readonly { readonly message?: string }[];
  readonly networkConfig?: { readonly enablePrivateNodes?: boolean };
  readonly config?: {
    readonly machineType?: string;
    readonly serviceAccount?: string;
    readonly labels?: Readonly<Record<string, string>>;
    readonly resourceLabels?: Readonly<Record<string, string>>;
  };
}

export function readPool(google: Google, path: string): Promise<Pool | undefined> {
  return google.find<Pool>("container", `v1/${path}`);
}

/** Why a pool is in error, which Google's provider does not pass on. Undefined if it is not. */
export function failureOfPool({ status, statusMessage, conditions = [] }: Pool): Failure | undefined {
  if (status !== "ERROR" && status !== "RUNNING_WITH_ERROR") return undefined;
  const said = statusMessage || conditions.map(({ message }) => message).join(" ");
  return new Failure(readGoogleMessage(said || "GKE gives no reason."));
}

/** The Kubernetes label speaks for a pool whose resource labels were overwritten. */
export function isPoolOf({ config }: Pool, claim: string): boolean {
  const owner = config?.resourceLabels?.[CLAIM_LABEL];
  return owner ? owner === claim : config?.labels?.[POOL_LABEL] !== undefined;
}

/** It changes with whatever replaces the pool. */
export function markOfPool({ config }: Pool): string | undefined {
  return config?.labels?.[MARK_LABEL] ?? config?.labels?.[POOL_LABEL];
}

export function ownerOfPool({ config }: Pool): string {
  const { [OWNER_LABEL]: owner, [CLAIM_LABEL]: claim } = config?.resourceLabels ?? {};
  return owner ? `the stack ${owner}` : claim ? `the stack that holds the claim ${claim}` : "somebody else";
}

/** Removes the pool if it is the claim's, and waits until it is gone. */
export function deletePool(google: Google, path: string, claim: string, seconds = DELETE_SECONDS): Promise<void> {
  const remove = () => google.find("container", `v1/${path}`, { method: "DELETE" });
  const find = async () => {
    const pool = await readPool(google, path);
    const state = pool?.status ?? "still there";
    return pool && isPoolOf(pool, claim) ? { state, remove: BUSY.includes(state) ? undefined : remove } : undefined;
  };
  const name = path.split("/").at(-1);
  return deleteUntilGone(path, seconds, find, (obstacle) => say(`Deleting the pool ${name}. ${obstacle}`));
}
