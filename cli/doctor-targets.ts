// What `doctor` can examine: a stack's slice, any other TPU VM, or the machine that it runs on.
import { existsSync } from "node:fs";
import { homedir, hostname, userInfo } from "node:os";
import { join } from "node:path";
import { IN_GENERAL, replaceCommand, type OwnCommands } from "../catalog/commands";
import { FAULTS } from "../catalog/faults";
import { Failure } from "../catalog/faults/failure";
import { GENERATION_NAMES, GENERATIONS } from "../catalog/generations";
import { InputError, Problems } from "../catalog/problems";
import { describeSlice, resolveSlice, type Slice } from "../catalog/shapes";
import { softSliceVariables } from "../catalog/soft-slices";
import { chipsIn, topologiesOf } from "../catalog/topologies";
import { nameWorkers } from "../catalog/workers";
import { readZone } from "../catalog/zones";
import { Google } from "../google/client";
import { openSlice } from "../google/slices";
import type { SliceStatus } from "../google/slices/backend";
import { expectationOf } from "../remote/check";
import { LoginError } from "../remote/dial";
import type { Examination, HostFacts } from "../remote/examination";
import type { Login } from "../remote/request";
import { isCutOff, runAgent, type ThisMachine } from "../remote/run-agent";
import { servicesIn } from "../state/service-record";
import { holdKey } from "../remote/ssh-agent";
import { nameOf } from "../state/stack";
import type { CheckArgs, Expectation } from "../remote/steps";
import { sliceFor, troubleWith } from "./reach";
import { openStack } from "./stack-google";
import { entriesIn } from "./stack-slices";

export interface TargetOptions {
  readonly stack?: string;
  readonly slice?: string;
  readonly name?: string;
  readonly zone?: string;
  readonly project?: string;
  readonly api?: string;
  readonly iap?: boolean;
  readonly user?: string;
  readonly key?: string;
  readonly forwardAgent?: boolean;
}

/** Hosts to examine, or else the verdict that was plain without that. */
export type DoctorTarget = {
  readonly title: string;
  /** The components' names of the stack's services, by their names on the hosts. */
  readonly jobs?: Readonly<Record<string, string>>;
} & (
  | {
      readonly expect: Expectation;
      /** The interpreter that the user has chosen by other means. */
      readonly python?: string;
      examine(args: CheckArgs, timeoutSeconds: number): Promise<Examination>;
    }
  | { readonly expect?: undefined; readonly verdict: Examination }
);

export async function stackTarget(options: TargetOptions): Promise<DoctorTarget> {
  const resources = await openStack(options.stack);
  const refused = ({ parts: { kind, evidence, fix }, message }: Failure, title: string, hosts = 1): DoctorTarget => ({
    title,
    verdict: { ...faulty(kind, evidence, [...Array(hosts).keys()], fix), diagnosis: message },
  });
  const slice = await sliceFor(resources, options).catch((error: unknown) => {
    if (error instanceof Failure) return error;
    throw error;
  });
  if (slice instanceof Failure) return refused(slice, options.slice ?? "");
  const { name, login } = slice;
  const trouble = await troubleWith(resources, { ...options, slice: name });
  if (trouble) return refused(trouble, name, login.hosts.length);

  const shape = resolveSlice(slice.shape);
  const { component, index = 0 } = entriesIn(resources).find((entry) => entry.name === name) ?? {};
  const replace = Array.from({ length: login.hosts.length / shape.hosts }, (_, at) =>
    replaceCommand(options.stack, `${nameOf(component?.urn ?? "")}-${index + at}`),
  );
  const commands = component?.type === "tpu:index:TpuVm" ? { [IN_GENERAL.replace]: replace } : undefined;
  const jobs = Object.fromEntries(servicesIn(resources).map(({ name, placed }) => [placed?.name ?? name, name]));
  return { ...overSsh(name, shape, login, commands), jobs };
}

export async function nodeTarget({ name = "", user, key, ...options }: TargetOptions): Promise<DoctorTarget> {
  const problems = new Problems();
  const google = new Google(options.project ? { project: options.project } : {});
  const project = google.settings.project ?? problems.add("No project is set; give --project, or set GOOGLE_PROJECT.");
  const api = problems.choice("--api", options.api ?? "tpu", ["tpu", "compute"] as const);
  const place = problems.settle({ api, project: project ?? "", zone: readZone(problems, options.zone) ?? "", name });
  const backend = openSlice(google, place);
  const status = await backend.observe({ machinesOnly: true });
  if (!status.identity) throw new InputError([`There is no TPU VM "${name}" in ${place.zone} of project ${project}.`]);
  const { acceleratorType = "", topology, chipsPerHost } = status.identity;
  if (!topology) throw new InputError([`"${name}" is a ${acceleratorType}, which this package does not know.`]);
  const slice = resolveSlice({ acceleratorType, topology, chipsPerHost });
  if (status.phase !== "ready") return { title: name, verdict: notReady(status) };

  const named = options.iap ? await backend.withInstances(status.hosts) : status.hosts;
  const hosts = await backend.withHostKeys(named).catch(() => named);
  if (hosts.some((host) => !host.hostKey))
    console.error("warning: Google gives no host keys, so they are not checked.");
  const gcloudKey = join(homedir(), ".ssh/google_compute_engine");
  const file = key ?? (existsSync(gcloudKey) && !options.forwardAgent ? gcloudKey : undefined);
  if (file) await holdKey(file);
  else if (!process.env.SSH_AUTH_SOCK) throw new InputError(["No key was found; give --key, or start an SSH agent."]);
  // Worker 0 has to log in to the other hosts, and `doctor` leaves no key of its own on them.
  const forwardAgent = hosts.length > 1;
  if (forwardAgent && !file && !options.forwardAgent) {
    throw new InputError([
      `Worker 0 needs a key for the other hosts of "${name}". Lend it one for the check with ` +
        "--key, or all those of your SSH agent with --forward-agent.",
    ]);
  }
  return overSsh(name, slice, {
    hosts,
    user: user ?? userInfo().username,
    forwardAgent,
    iap: options.iap ? place : undefined,
  });
}

function notReady({ phase, state, hosts }: SliceStatus): Examination {
  const workers = Array.from({ length: hosts.length || 1 }, (_, worker) => worker);
  const kind = phase === "preempted" ? "preemption" : phase === "unhealthy" ? "unhealthy" : "host-down";
  return faulty(kind, `the slice is ${state}`, workers);
}

/** One host of a larger slice would wait for the others, so it is started as a slice of its own. */
export async function thisMachine(): Promise<DoctorTarget> {
  const examine = (args: Partial<CheckArgs>, timeoutSeconds: number, here = {}) =>
    runDoctor({ here }, args, timeoutSeconds);
  const title = `${hostname()}, by itself`;
  const seen = await examine({}, 60);
  const [facts] = seen.hosts;
  if (!facts) return { title, verdict: seen };
  const slice = sliceOfHost(facts);
  if (!slice && facts.gpus === 0) {
    const verdict = faulty("cpu-fallback", "this machine has no TPU on its PCI bus, and no GPU", [0]);
    return { title, verdict: { ...verdict, hosts: seen.hosts } };
  }
  const active = process.env.VIRTUAL_ENV;
  return {
    title,
    expect: slice
      ? { ...expectationOf(slice), kinds: undefined }
      : { platform: "gpu", local: facts.gpus, global: facts.gpus },
    python: active && !active.includes("/.pulumi-tpu/") ? join(active, "bin/python") : undefined,
    examine: (args, timeoutSeconds) =>
      examine(args, timeoutSeconds, slice && softSliceVariables(slice, ["localhost"], 0)),
  };
}

/** The smallest slice of one host that has these chips. v2 and v3 share a PCI id, so its kind is not to be trusted. */
function sliceOfHost({ pciDevice, chips }: HostFacts): Slice | undefined {
  const generation = GENERATION_NAMES.findLast((name) => GENERATIONS[name].pciDevice === pciDevice);
  const topology = generation && topologiesOf(generation).find((known) => chipsIn(known) >= chips);
  return generation && resolveSlice({ acceleratorType: generation, topology });
}

function overSsh(name: string, slice: Slice, login: Login, commands?: OwnCommands): DoctorTarget {
  const slices = login.hosts.length / slice.hosts;
  return {
    title: `${name}: ${slices > 1 ? `${slices} x ` : ""}${slice.acceleratorType}, ${describeSlice(slice)}`,
    expect: expectationOf(slice, slices),
    examine: (args, timeoutSeconds) => runDoctor(login, args, timeoutSeconds, commands),
  };
}

function runDoctor(
  target: Login | ThisMachine,
  args: Partial<CheckArgs>,
  timeoutSeconds: number,
  commands?: OwnCommands,
) {
  const onLog = (line: string) => void (process.stderr.isTTY && /^(starting|still) /.test(line) && console.error(line));
  const request = { step: "doctor", title: "The device check", args, timeoutSeconds, commands } as const;
  return runAgent(target, request, { onLog }).catch((error: unknown) => {
    const { kind, fix } = Failure.from(error).parts;
    if (error instanceof LoginError) return faulty(kind, error.seen, [0], fix);
    if (isCutOff(error)) return faulty(kind, "the connection to it was lost", [0]);
    throw error;
  });
}

/** An examination that ended before the agent could judge. */
function faulty(kind: string, evidence: string, workers: number[], fix = FAULTS[kind]?.fix): Examination {
  const cause = FAULTS[kind]?.cause;
  return {
    findings: workers.map((worker) => ({ worker, kind, evidence, cause, fix })),
    waiting: [],
    diagnosis: `${nameWorkers(workers)}: ${kind}: ${evidence}\n  Cause: ${cause}\n  Fix: ${fix}`,
    hosts: [],
    warnings: [],
  };
}
