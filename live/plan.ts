// From the command line to what one run will make, and what that costs.
import { randomBytes } from "node:crypto";
import { defaultApi, ON_COMPUTE, type VmApi } from "../catalog/compute";
import type { Generation } from "../catalog/generations";
import { PRICES_DATE } from "../catalog/list-prices";
import { describeCost, dollars, hourlyCost } from "../catalog/prices";
import { plural, Problems, quote } from "../catalog/problems";
import { describeSlice, resolveSlice, type Slice } from "../catalog/shapes";
import { readPlace, readZone, zonesOf } from "../catalog/zones";

export const COMMAND = "npm run test:live --";
/** On the run's node, request and cluster. Its value is the run's name. */
export const RUN_LABEL = "live-test";
export const MINUTES = { vm: 60, gke: 120 };

/** The smallest types of one host with four chips, and of several hosts. The cheapest generation comes first. */
const TYPES: readonly (readonly [Generation, oneHost: string, severalHosts: string])[] = [
  ["v5e", "v5litepod-4", "v5litepod-16"],
  ["v6e", "v6e-4", "v6e-16"],
  ["v5p", "v5p-8", "v5p-16"],
  ["v4", "v4-8", "v4-16"],
];

export interface Options {
  readonly project?: string;
  readonly zone?: string;
  readonly api?: string;
  readonly type?: string;
  readonly severalHosts?: boolean;
  readonly queue?: boolean;
  readonly gke?: boolean;
  readonly watcher?: string;
  readonly minutes?: string;
  readonly report?: string;
  readonly yes?: boolean;
  readonly clean?: string;
}

/** Where a run's resources are. `name` is random, and is that of its stack, node and cluster. */
export interface Run {
  readonly name: string;
  readonly project: string;
  readonly zone: string;
  /** Absent for the Cloud TPU API. */
  readonly api?: Exclude<VmApi, "tpu">;
  readonly gke: boolean;
  /** The bucket for its state, if it tries a watcher. */
  readonly watcher?: string;
}

export interface Plan extends Run {
  readonly slice: Slice;
  readonly queue: boolean;
  readonly minutes: number;
  readonly warnings: readonly string[];
}

/** Only the flags count: a project from the environment or from gcloud may be one that the user did not mean. */
export function readRun(options: Options): Run {
  const problems = new Problems();
  const { project, clean: name = `live-${randomBytes(4).toString("hex")}`, gke = false } = options;
  if (project === undefined || options.zone === undefined) {
    problems.add(
      `${project === undefined ? "--project" : "--zone"} is missing, and has no default, as this test rents a TPU. ` +
        `Type:\n  ${COMMAND} --project ${project ?? "YOUR_PROJECT"} --zone ${options.zone ?? "us-west4-a"}`,
    );
  } else if (!/^([a-z0-9.-]+:)?[a-z][a-z0-9-]{4,28}[a-z0-9]$/.test(project)) {
    problems.add(`--project ${quote(project)} is not a project's id; give one such as "my-project-123".`);
  }
  if (!/^live-[0-9a-f]{8}$/.test(name)) {
    problems.add(`--clean ${quote(name)} is not a run's name; give the one that it printed, such as "live-0a1b2c3d".`);
  }
  const zone = options.zone === undefined ? undefined : readPlace(problems, "zone", options.zone, "--zone");
  const api =
    problems.choice("--api", options.api ?? "tpu", ["tpu", "compute"] as const) === "compute" ? "compute" : undefined;
  const watcher = options.watcher?.replace(/^gs:\/\/|\/+$/g, "");
  if (watcher !== undefined && !/^[a-z0-9][\w.-]+$/.test(watcher))
    problems.add(`--watcher ${quote(options.watcher)} is not a bucket; give one of yours, such as gs://acme-pulumi.`);
  return problems.settle<Run>(project && zone ? { name, project, zone, api, gke, watcher } : undefined);
}

export function readPlan(options: Options): Plan {
  const run = readRun(options);
  const problems = new Problems();
  const isOnApi = (generation: Generation) =>
    run.api ? generation in ON_COMPUTE : defaultApi({ generation }) === "tpu";
  const offered = TYPES.find(([generation]) => isOnApi(generation) && zonesOf(generation).includes(run.zone));
  const [kinds, example] = run.api ? ["v5p or v6e", "us-east5-b"] : ["v4 or later", "us-west4-a"];
  const acceleratorType =
    options.type ??
    offered?.[options.severalHosts ? 2 : 1] ??
    problems.add(`--zone "${run.zone}" is not known to offer ${kinds}; use one such as "${example}", or add --type.`);
  const slice = acceleratorType === undefined ? undefined : problems.attempt(() => resolveSlice({ acceleratorType }));
  if (slice) readZone(problems, run.zone, slice.generation);
  if (slice && !isOnApi(slice.generation)) {
    const [title, fix] = run.api ? ["Compute Engine", "leave out"] : ["the Cloud TPU API", "add"];
    problems.add(`--type "${acceleratorType}" is not offered by ${title}; ${fix} --api compute.`);
  }
  if (slice && run.gke && !slice.machineType)
    problems.add(`--type "${acceleratorType}" is not offered on GKE; leave it out.`);
  if (slice?.hosts === 1 && options.severalHosts) {
    problems.add(`--type "${acceleratorType}" has one host; leave it out, or leave out --several-hosts.`);
  }
  const minutes = Number(options.minutes ?? MINUTES[run.gke ? "gke" : "vm"]);
  if (!(minutes > 0 && minutes <= 1440)) {
    problems.add(`--minutes ${quote(options.minutes)} is not allowed; use a number above 0, up to 1440.`);
  }
  return problems.settle(
    slice && { ...run, slice, queue: options.queue ?? false, minutes, warnings: problems.warnings },
  );
}

/** What the user agrees to. */
export function describePlan({ name, project, zone, api, slice, queue, gke, watcher, minutes }: Plan): string[][] {
  const cost = hourlyCost({ slice, slices: 1, capacity: "spot", location: zone });
  const most = cost && `, or ${dollars((cost.max * minutes) / 60)} by the time limit`;
  return [
    ["Project", `${project}, in ${zone}`],
    ["Rents", `a spot ${slice.acceleratorType} (${describeSlice(slice)})${queue ? ", through the queue" : ""}`],
    ...(api ? [["", "from Compute Engine"]] : []),
    ...(gke ? [["", "and after it, the same as a pool in a new GKE cluster"]] : []),
    ...(watcher
      ? [["", `and a watcher, with an account and its roles; the state goes to gs://${watcher}/${name}`]]
      : []),
    ["Cost", `${describeCost(cost)}${most ?? ""}`],
    ...(cost ? [["", `for the chips, at the spot prices of ${PRICES_DATE}`]] : []),
    ...(gke ? [["", "plus GKE's fee and the cluster's system nodes"]] : []),
    ["Time limit", `${plural(minutes, "minute")}, and then the time to delete everything`],
    ["Name", `${name}, which is in the name of all that it makes`],
  ];
}

/** Deletes what a run has left, and needs none of its files. */
export function cleanCommand({ name, project, zone, api, gke, watcher }: Run): string {
  const flags = [api && ` --api ${api}`, gke && " --gke", watcher && ` --watcher ${watcher}`].filter(Boolean).join("");
  return `${COMMAND} --clean ${name} \\\n    --project ${project} --zone ${zone}${flags}`;
}
