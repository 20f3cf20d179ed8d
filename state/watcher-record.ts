// What a deploy leaves in the state for its `TpuWatcher`. A watcher that is running reads it with its own, older code.
import { lifecycleKind } from "./lifecycle-types";
import { nameOf, type StateResource } from "./stack";

/** The outputs of its `Snapshot`. agent/watcher/runner.py reads them too. */
export interface WatcherOrders {
  /** Changes with any of the rest, and with the watcher's secrets. */
  readonly mark: string;
  /** What its VM, its bucket and its entries in the log are called. */
  readonly name: string;
  readonly google: { readonly project?: string };
  /** The snapshot in that bucket, and its digest. */
  readonly object: string;
  readonly sha256: string;
  readonly generation: string;
  /** The versions that the deployer had. */
  readonly tools: { readonly node: string; readonly pulumi: string };
  /** What the mark of an origin is made from. */
  readonly folder: { readonly hash: string; readonly variables: readonly string[] };
  /** From the project's folder. */
  readonly policyPacks: readonly string[];
  readonly policyPackConfigs: readonly string[];
  readonly budgetUsd?: number;
  /** In ISO 8601. */
  readonly deadlineAt?: string;
}

export interface StackWatcher {
  /** The component's. */
  readonly name: string;
  /** That of its `Snapshot`. */
  readonly urn: string;
  readonly orders: WatcherOrders;
}

/** There are two while one takes the place of another, and `mark` then chooses. */
export function watcherIn(resources: readonly StateResource[], mark?: string): StackWatcher | undefined {
  const snapshots = resources.filter(({ type }) => lifecycleKind(type) === "Snapshot");
  const { urn, parent = "", outputs } = snapshots.find((one) => !mark || one.outputs?.mark === mark) ?? {};
  return urn ? { name: nameOf(parent), urn, orders: outputs as unknown as WatcherOrders } : undefined;
}
