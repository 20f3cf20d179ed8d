// What a watcher must know of the stack's TPU VMs. A program may declare either first.
import type * as pulumi from "@pulumi/pulumi";
import type { VmApi } from "../../catalog/compute";
import { InputError } from "../../catalog/problems";
import { Declared } from "../common/declared";

export interface WatchedVm {
  readonly name: string;
  readonly project: pulumi.Output<string | undefined>;
  readonly apis: readonly VmApi[];
  readonly serviceAccount?: pulumi.Input<string>;
  readonly hasPrice: boolean;
  /** How a deployer logs in to worker 0, if not by an external address that is open to all. */
  readonly route?: "iap" | "bastion" | "internal" | "ranges";
}

export const watchedVms = new Declared<WatchedVm>();

/** Throws if the watcher could make this VM's slices, and then not set them up or keep them to the budget. */
export function requireWatchable(
  { name, route, hasPrice }: WatchedVm,
  watcher: { readonly budgetUsd?: number; readonly hasNetwork: boolean; readonly externalIp: boolean },
): void {
  const problems = [
    route === "ranges" &&
      watcher.externalIp &&
      `The sshSourceRanges of TpuVm "${name}" would shut the watcher out; set iap on that TpuVm.`,
    route === "internal" &&
      !watcher.hasNetwork &&
      `TpuVm "${name}" has no external addresses; set iap on it, or give the watcher the same network.`,
    watcher.budgetUsd !== undefined &&
      !hasPrice &&
      `budgetUsd needs the price of TpuVm "${name}" and of its fallbacks, and one is not known; add it to tpu:prices.`,
  ].filter((problem) => typeof problem === "string");
  if (problems.length > 0) throw new InputError(problems);
}
