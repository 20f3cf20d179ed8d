// What makes a service the job that it is. A change to any of it starts the job again, also one that is done.
import * as pulumi from "@pulumi/pulumi";
import type { EndingInputs, EndingProps } from "../../lifecycle/hosts/ending";
import { plainPath } from "../../lifecycle/hosts/placed";
import type { LogPlace } from "../../remote/auto-release";
import type { Job } from "../../remote/steps";
import { incarnationOf, type SliceAccess } from "../hosts/access";
import { stackName } from "../common/names";
import type { GivenFields } from "../common/given";
import { markOf } from "../common/notice";
import { disposable } from "../common/component";
import { LifecycleResource } from "../common/resource";
import { tell } from "../common/tell";
import { withTodaysHashes } from "./declared-files";
import { hostCount, sliceOf } from "./job";

export interface Running {
  readonly job: GivenFields<Job>;
  readonly workers?: readonly number[];
  readonly stopSeconds: number;
  readonly restartOn?: readonly unknown[];
  readonly background?: boolean;
  readonly timeLimitSeconds?: number;
  readonly takesTurns?: boolean;
}

/** By the names that the preview gives them. They are in users' state, so none may change. */
export function marksOfJob(access: SliceAccess, { job, workers, stopSeconds, restartOn }: Running) {
  const parts = {
    command: [job.command, job.script, job.image],
    env: job.env,
    directory: pulumi.output(job.directory).apply((path) => plainPath(path as string | undefined)),
    logDirectory: job.logDirectory,
    workers: workers?.length === hostCount(access) ? undefined : workers,
    stopSeconds,
    restartOn,
  };
  return Object.fromEntries(Object.entries(parts).map(([key, part]) => [key, markOf(part)]));
}

/** Knows whether a job has succeeded. It outlives every slice that the job runs on. */
export class Ending extends LifecycleResource<EndingInputs> {
  /** These are absent under mocks. */
  declare readonly run: pulumi.Output<string | undefined>;
  declare readonly done: pulumi.Output<boolean | undefined>;
  declare readonly aside: pulumi.Output<EndingProps["aside"]>;
  declare readonly ranSeconds: pulumi.Output<number | undefined>;
  declare readonly log: pulumi.Output<LogPlace | undefined>;
  declare private readonly note: pulumi.Output<string | undefined>;

  constructor(name: string, inputs: GivenFields<EndingInputs>, parent: pulumi.Resource) {
    super("Ending", name, inputs, ["run", "done", "aside", "ranSeconds", "log", "note"], disposable(parent));
    this.note.apply((note) => note && void tell.warn(note, parent));
  }
}

/** Declares `<name>-ending`. */
export function declareEnding(
  name: string,
  parent: pulumi.Resource,
  access: SliceAccess,
  service: Running,
  again: boolean,
) {
  const { nodes = [], group, user, site, runtime } = access;
  const { workers, restartOn, background, timeLimitSeconds, takesTurns } = service;
  const onHosts = {
    version: {
      marks: marksOfJob(access, service),
      restartOn: markOf(withTodaysHashes(access, restartOn)),
      runtime: runtime?.name ?? "",
    },
    place: {
      nodes: nodes.map(({ google: _google, ...node }) => node),
      hostsInSlice: (hostCount(access) ?? 1) / (nodes.length || 1),
      ...{ workers, group, user, incarnation: incarnationOf(access) },
    },
  };
  const own = { name, slice: sliceOf(access), stack: stackName(), google: site?.google, background, takesTurns, again };
  const timed = timeLimitSeconds === undefined ? {} : { isTimed: true };
  return new Ending(`${name}-ending`, { ...own, ...timed, ...(access.slices !== 0 && onHosts) }, parent);
}
