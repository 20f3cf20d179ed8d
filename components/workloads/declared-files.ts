// The folders that a program copies to a slice, as its services need to know them.
import * as pulumi from "@pulumi/pulumi";
import { plainPath } from "../../lifecycle/hosts/placed";
import { Declared } from "../common/declared";
import type { SliceAccess } from "../hosts/access";
import { valueOf } from "../common/outputs";

interface DeclaredFiles {
  readonly destination: pulumi.Input<string>;
  /** The hash that users see, which may be an earlier release's, and today's for the same files. */
  readonly hash: pulumi.Output<string>;
  readonly contents: string;
}

const bySlice = new Declared<DeclaredFiles>();

export function declareFiles(access: SliceAccess, files: DeclaredFiles): void {
  bySlice.at(access.nodes?.[0]).push(files);
}

/** The same values with today's hashes. New hosts get those, which is no change to a job. */
export function withTodaysHashes(access: SliceAccess, values: readonly unknown[] = []): pulumi.Output<unknown[]> {
  const files = bySlice.at(access.nodes?.[0]);
  const today = Promise.all(files.map(async ({ hash, contents }) => [await valueOf(hash), contents] as const));
  return pulumi.output([...values]).apply(async (known) => {
    const hashes = new Map<unknown, string>(await today);
    return known.map((value) => hashes.get(value) ?? value);
  });
}

/** The hashes of the folders that a job's directory or command lies in. */
export async function hashesOfCode(access: SliceAccess, words: pulumi.Input<unknown[]>): Promise<string[]> {
  const files = [...bySlice.at(access.nodes?.[0])];
  const paths = ((await valueOf(words)) ?? []).flat().flatMap((word) => String(word ?? "").split(/[\s=]/));
  const named = files.map(async ({ destination, contents }) => {
    const folder = `${plainPath(await valueOf(destination))}/`;
    return paths.some((path) => `${plainPath(path)}/`.startsWith(folder)) ? [contents] : [];
  });
  return (await Promise.all(named)).flat();
}
