// What a deploy says about a service: beforehand whether it will run, and afterwards how it is doing.
import * as pulumi from "@pulumi/pulumi";
import { ownCommand } from "../../catalog/commands";
import { openSlice } from "../../google/slices";
import { publishedHealth, type ServicePlace } from "../../google/slices/services";
import { isTargeted } from "../../lifecycle/common/engine";
import { connect } from "../../lifecycle/common/provider";
import { isOverridden } from "../../lifecycle/common/guards";
import { placeOf, type SliceRef } from "../../lifecycle/slices/slice-ref";
import type { ServiceHealth } from "../../remote/health";
import { stoppedWarning, warningAbout } from "../../remote/health-words";
import type { Login } from "../../remote/request";
import { runAgent } from "../../remote/run-agent";
import type { ServiceReport } from "../../remote/steps";
import { Declared } from "../common/declared";
import { incarnationOf, loginOf, type SliceAccess } from "../hosts/access";
import { safeName, stackToType } from "../common/names";
import { valueOf } from "../common/outputs";
import type { GivenFields } from "../common/given";
import { markOf, Notice } from "../common/notice";
import { hasEngine, keepAliveFor } from "../common/sdk";
import { tell } from "../common/tell";
import { hashesOfCode } from "./declared-files";
import { hostCount, sliceOf } from "./job";
import { marksOfJob, type Ending, type Running } from "./service-version";

export function noticeRestart(
  name: string,
  parent: pulumi.Resource,
  access: SliceAccess,
  service: Running,
  step: pulumi.Resource,
) {
  const { job, stopSeconds } = service;
  const { lock, env } = access.runtime?.release ?? {};
  const marks = {
    ...marksOfJob(access, service),
    runtime: markOf([job.runtime, lock, env]),
    slice: markOf(incarnationOf(access)),
    code: markOf(hashesOfCode(access, pulumi.output([job.directory, job.command, job.script] as unknown[]))),
  };
  const parked = access.slices === 0;
  const warn = (changes: readonly string[]) => {
    const grace = `If it is running, it gets ${stopSeconds} s to save its work.`;
    if (parked) return `The job "${name}" will stop, as its slice is being parked.\n${grace}`;
    if (changes.includes("slice")) return `The job "${name}" will restart on new hosts, unless it is done.\n${grace}`;
    const edits = changes.filter((change) => change !== "code");
    if (edits.length > 0)
      return `The job "${name}" will restart, for a change to its ${edits.join(" and its ")}.\n${grace}`;
    return `The files of the job "${name}" change, and it goes on with its old code until it next starts.\nTo restart it for each change, put their hash in restartOn.`;
  };
  new Notice(name, parked ? {} : marks, warn, parent, step);
}

/** By slice: whether each of its jobs is done. */
const endings = new Declared<Promise<boolean | undefined>>();

interface Planned {
  readonly ending: Ending;
  readonly again: boolean;
  readonly background?: boolean;
  /** The report of the step, which a preview knows only if the step stays. */
  readonly saved: pulumi.Output<ServiceReport | undefined>;
}

/** Says that a job runs again or stays done, and what of today's release it still waits for. */
export function announcePlan(name: string, parent: pulumi.Resource, access: SliceAccess, planned: Planned): void {
  if (!hasEngine() || access.slices === 0) return;
  const { ending, again, background, saved } = planned;
  const warn = (text: string) => void tell.warn(text, parent);
  const rerun = ownCommand(stackToType(), "restart", name);
  saved.apply((report) => {
    if (report?.phase === "running" && !report.format)
      warn(
        `An earlier release started the job "${name}". Until it is next changed or has a new slice, its log is stored ` +
          `unmasked, and a last save on SIGTERM can pass for its end.\nTo restart it now: ${rerun}`,
      );
    if (report?.unlogged)
      warn(`Only a deploy can record that the job "${name}" is done, as its hosts cannot log: ${report.unlogged}.`);
  });
  if (!pulumi.runtime.isDryRun()) return;
  if (again) warn(`The job "${name}" will run again, as you have asked. If it is running, it is stopped first.`);
  if (background) return;
  const jobs = endings.at(access.nodes?.[0]);
  const own = valueOf(ending.done);
  jobs.push(own);
  void Promise.all([own, valueOf(incarnationOf(access))])
    .then(async ([isDone, incarnation]) => {
      if (!isDone || incarnation !== undefined) return;
      void tell.info(
        `The job "${name}" is done, and does not run on new hosts.\nTo run it again on them: ${rerun}`,
        parent,
      );
      if ((await Promise.all(jobs)).every(Boolean) && jobs[0] === own)
        warn(
          `Every job on "${sliceOf(access)}" is done, so this would rent a slice with nothing to do. Set slices to 0 to go without.`,
        );
    })
    .catch(() => undefined);
}

/** The health that a service has published. Any failure to read it gives undefined, and never fails a deploy. */
async function healthOf(access: SliceAccess, place: GivenFields<Partial<ServicePlace>>) {
  const known = await valueOf<unknown>(pulumi.output({ nodes: access.nodes ?? [], ...place }));
  const { nodes = [], token, ...rest } = (known ?? {}) as Partial<ServicePlace> & { nodes?: SliceRef[] };
  if (!token) return undefined;
  const slices = nodes.map((node) => openSlice(connect(node.google), placeOf(node)));
  return publishedHealth(slices, (hostCount(access) ?? 1) / slices.length, { token, ...rest }).catch(() => undefined);
}

/** What a host has published can be a minute old, so an update asks the job's first host itself. */
async function askHost(name: string, access: SliceAccess, workers: readonly number[] = [0]) {
  const login = (await valueOf(loginOf(access))) as Login;
  const hosts = workers.includes(0) ? login.hosts.slice(0, 1) : login.hosts;
  const request = { step: "health", title: "Reading the services", args: {}, timeoutSeconds: 60 } as const;
  return (await runAgent({ ...login, hosts }, request).catch(() => undefined))?.services[safeName(name)];
}

function healthIn({ phase }: ServiceReport): ServiceHealth {
  return { state: phase === "finished" ? "done" : phase, onRequest: phase === "stopped", restarts: 0, since: 0 };
}

/** Once the step is behind it, warns of a job that is crashing. An update says what runs, and fails for what should. */
export function announceService(
  name: string,
  parent: pulumi.Resource,
  access: SliceAccess,
  place: GivenFields<Partial<ServicePlace>> & Pick<ServicePlace, "workers">,
  step: {
    readonly resource: pulumi.Resource;
    readonly takesTurns?: boolean;
    reportOfThisRun(): ServiceReport | undefined;
  },
): void {
  if (!hasEngine() || access.slices === 0) return;
  const announce = async () => {
    const [stack, fresh, isPreview] = [stackToType(), step.reportOfThisRun(), pulumi.runtime.isDryRun()];
    // A deploy of a part of the stack may have left this slice out because it is dead.
    const asksHost = !fresh && !isPreview && !isTargeted();
    const health = fresh
      ? healthIn(fresh)
      : await (asksHost ? askHost(name, access, place.workers) : healthOf(access, place));
    const hasEnded = health?.state === "stopped" ? !health.onRequest : health?.state === "failed" && !step.takesTurns;
    const warning =
      health?.state === "stopped" ? stoppedWarning(name, health, stack) : health && warningAbout(name, health, stack);
    if (hasEnded && asksHost && !isOverridden("ended-job"))
      return tell.error(`${warning}\nTo deploy and leave it so, set PULUMI_TPU_OVERRIDE=ended-job.`, parent);
    if (warning) return tell.warn(warning, parent);
    if (isPreview) return;
    const state = health?.state ?? "unchanged";
    await tell.info(`The job "${name}" is ${state}.\nIts log: ${ownCommand(stack, "logs", name, "-f")}`, parent);
  };
  keepAliveFor(valueOf(step.resource.urn).then(announce));
}
