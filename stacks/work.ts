// What a stack file puts on its slices. A file has no order, so it is always mounts, files, commands and services.
import { resolve } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { nearest } from "../catalog/problems";
import { SliceCommand } from "../components/workloads/slice-command";
import { SliceFiles } from "../components/workloads/slice-files";
import { SliceMount } from "../components/workloads/slice-mount";
import { SliceService } from "../components/workloads/slice-service";
import { buckets as cloudStorage } from "../components/common/libraries";
import { safeName } from "../components/common/names";
import type { TpuVm } from "../components/vm/tpu-vm";
import type { Environment } from "./environment";

export type Urls = Readonly<Record<string, pulumi.Output<string>>>;

/** Gives each one's URL. Pulumi adds to the name, which must be unique in the world. */
export function deployBuckets({ buckets }: Environment): Urls {
  const made = Object.entries(buckets).map(([name, { protect, retainOnDelete, ...args }]) => {
    const options = { ...args, uniformBucketLevelAccess: true };
    return [name, new (cloudStorage().Bucket)(safeName(name), options, { protect, retainOnDelete }).url];
  });
  return Object.fromEntries(made);
}

/** A key of `buckets` means the stack's own bucket. Any other name, or one with `gs://`, is that of a bucket that exists. */
export function bucketMeant(buckets: Urls, name: string): pulumi.Input<string> {
  const [key = "", ...folders] = name.split("/");
  const own = Object.hasOwn(buckets, key) && buckets[key];
  return own ? pulumi.output(own).apply((url) => [url, ...folders].join("/")) : name;
}

/** Gives the results of each command. */
export function deployWork(
  environment: Environment,
  vms: Readonly<Record<string, TpuVm>>,
  buckets: Urls,
  conceal: (entry: object) => object,
): Record<string, SliceCommand["results"]> {
  const results: Record<string, SliceCommand["results"]> = {};
  for (const [vmName, { access: proven }] of Object.entries(vms)) {
    const onThis = <Entry extends { vm?: string }>(entries: Readonly<Record<string, Entry>>) =>
      Object.entries(entries)
        .filter(([, { vm = vmName }]) => vm === vmName)
        .sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }))
        .map(([name, { vm: _vm, ...args }]) => [name, args] as const);
    const hashes = new Map<unknown, pulumi.Output<string>>();
    // Each waits for the one before, through its access.
    let access = proven;

    for (const [name, { protect, bucket, ...args }] of onThis(environment.mounts)) {
      const source = bucket && bucketMeant(buckets, bucket);
      ({ access } = new SliceMount(name, { ...args, bucket: source, access }, { protect }));
    }
    for (const [name, { source, ...args }] of onThis(environment.files)) {
      const files = new SliceFiles(name, { ...args, source: resolve(pulumi.getRootDirectory(), source), access });
      hashes.set(name, files.hash);
      ({ access } = files);
    }
    for (const [name, args] of onThis(environment.commands)) {
      const triggers = withHashes(`commands.${name}.triggers`, args.triggers, hashes);
      ({ access, results: results[name] } = new SliceCommand(name, { ...args, ...conceal(args), triggers, access }));
    }
    for (const [name, args] of onThis(environment.services)) {
      const restartOn = withHashes(`services.${name}.restartOn`, args.restartOn, hashes);
      new SliceService(name, { ...args, ...conceal(args), restartOn, access });
    }
  }
  return results;
}

/** The name of an entry of `files` stands for its hash, and any other value for itself. */
function withHashes(at: string, values: readonly unknown[] | undefined, hashes: Map<unknown, pulumi.Output<string>>) {
  return values?.map((value) => {
    const meant = typeof value === "string" && !hashes.has(value) && nearest(value, [...hashes.keys()].map(String));
    if (meant) void pulumi.log.warn(`tpu:${at} has "${value}", which is only text. Did you mean the files "${meant}"?`);
    return hashes.get(value) ?? value;
  });
}
