// What commands, services, files and mounts share in their arguments.
import * as pulumi from "@pulumi/pulumi";
import { sliceName } from "../../catalog/commands";
import { list, Problems, quote } from "../../catalog/problems";
import { resolveSlice } from "../../catalog/shapes";
import { readWorkers } from "../../catalog/workers";
import { isPending } from "../../inputs/pending";
import { linksLeaving, readTree, type Tree } from "../../remote/tree";
import { readAccess, type SliceAccess } from "../hosts/access";
import { valuesOf } from "../hosts/secrets";
import { textOf, valueOf } from "../common/outputs";
import { commandOf, type VariableArgs } from "./program";
import { noteRead } from "../common/local-paths";

export interface HostsArgs {
  /** The hosts, and for a program the runtime to run in. */
  readonly access: SliceAccess;
  /**
   * The hosts to use, as a list or as text such as `"0,2-5"`.
   * @default all
   * @format workers
   */
  readonly workers?: readonly number[] | string;
}

/** Where a command or a service runs, and with what. */
export interface JobArgs extends HostsArgs, VariableArgs {
  /**
   * The working directory, such as the `path` of a `SliceFiles`.
   * @default the home folder
   */
  readonly directory?: pulumi.Input<string>;
}

/** Checks an access and a choice of its hosts. */
export function planWorkers(problems: Problems, { access, workers }: HostsArgs) {
  readAccess(problems, access);
  return readWorkers(problems, "workers", workers, hostCount(access));
}

/** The number of an access's hosts. It is undefined if a preview does not know it, and for a parked slice. */
export function hostCount(access: SliceAccess): number | undefined {
  const { shape, hosts, slices = 1 } = access;
  const slice = shape && new Problems().attempt(() => resolveSlice(shape));
  return (slice ? slice.hosts * slices : Array.isArray(hosts) && hosts.length) || undefined;
}

export function planJob(problems: Problems, args: JobArgs): number[] | undefined {
  checkHostPath(problems, "directory", args.directory);
  return planWorkers(problems, args);
}

/** Reads a folder that is to be copied. */
export function planTree(problems: Problems, source: string, exclude?: readonly string[]): Tree | undefined {
  noteRead(source, exclude ?? []);
  const tree = problems.attempt(() => readTree(source, exclude));
  if (tree && Object.keys(tree.entries).length === 0) {
    return problems.add(`source ${quote(source)} has no files that are not ignored; check .gitignore and exclude.`);
  }
  const withheld = tree?.withheld.slice(0, 5) ?? [];
  if (withheld.length > 0) {
    problems.warn(
      `These files seem to hold credentials, and are not copied: ${list(withheld, "and")}. Give secrets in env. ` +
        `To copy one anyway, add ${quote(`!/${withheld[0]}`)} to exclude. To be rid of this warning, add it with no "!".`,
    );
  }
  const links = tree ? linksLeaving(tree).slice(0, 5) : [];
  if (links.length > 0)
    problems.warn(`Links are copied as links, and ${list(links, "and")} will lead out of the copy.`);
  return tree;
}

export function checkHostPath(problems: Problems, argument: string, path: unknown): void {
  if (path === undefined || isPending(path)) return;
  if (typeof path !== "string" || /^$|^~[^/]|^\$|\p{Cc}|^\s|[\s\\]$|(^|\/)\.\.(\/|$)/u.test(path)) {
    problems.add(`${argument} ${quote(path)} is not a plain path; write it like "~/work" or "/mnt/data".`);
  }
}

/** For a component's outputs, by which the command line finds the slice of one that is parked. */
export function sliceOf({ origin }: SliceAccess): string | undefined {
  return origin && sliceName(origin.component, origin.index);
}

/**
 * A path as it is output. A relative one gets its `~/`, so that it works from any directory. What format version 1
 * deployed keeps its spelling, which is in the triggers of whatever uses it.
 */
export function pathToOutput(typed: pulumi.Input<string>, inherited?: pulumi.Output<boolean | undefined>) {
  return pulumi
    .all([typed, valueOf(inherited)])
    .apply(([path, isInherited]) => (isInherited || /^[~/]/.test(path) ? path : `~/${path.replace(/^\.(\/+|$)/, "")}`));
}

/** A job as the agent takes it. The order of its keys is in users' triggers. */
export function jobOf(args: JobArgs & { readonly script?: pulumi.Input<string> }, workers: number[] | undefined) {
  const { script } = commandOf(args.script);
  return { script, env: textOf(args.env), workers, directory: args.directory, runtime: args.access.runtime?.name };
}

/** What a job may print that could be a secret: its own variables, and its runtime's. */
export function sensitiveIn({ env, directory, access }: JobArgs): unknown[] {
  return [...valuesOf(env), directory, ...(access.runtime?.sensitive ?? [])];
}
