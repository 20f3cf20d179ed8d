// `logs` for a TpuJob, whose pods' logs come from its cluster.
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { pulumiCommand } from "../catalog/commands";
import { Failure } from "../catalog/faults/failure";
import { InputError, list, Problems } from "../catalog/problems";
import { readWorkers } from "../catalog/workers";
import { findingIn, OUTCOME, readJob, type LiveJob } from "../google/jobs";
import { servicesIn } from "../state/service-record";
import { nameOf, type StateResource } from "../state/stack";
import { harmless, logPrinter } from "./host-text";
import { inCluster, jobsIn } from "./stack-clusters";
import { StackGoogle } from "./stack-google";

interface Options {
  readonly stack?: string;
  readonly follow?: boolean;
  readonly workers?: string;
  readonly tail: string;
  readonly json?: boolean;
}

const POLL_MILLISECONDS = 2000;

/** A failure's detail is the end of the program's output, so it is left out where that has been shown. */
function shownOf(line: string, withDetail: boolean): string[] {
  if (!line.startsWith(OUTCOME)) return line ? [line] : [];
  const [kind, evidence, detail] = findingIn(line);
  return kind ? [...(withDetail && detail ? detail.split("\n") : []), `${kind}: ${evidence}`] : [];
}

/** The URN of the job with this name, or of the only one. Undefined where a service is meant. */
export function chooseJob(resources: readonly StateResource[], name: string | undefined): string | undefined {
  const [services, jobs] = [servicesIn(resources), jobsIn(resources).map(({ urn }) => urn)];
  const isService = services.some((service) => [undefined, service.name, service.placed?.name].includes(name));
  if (jobs.length === 0 || isService) return undefined;
  const [found, another] = jobs.filter((urn) => name === undefined || nameOf(urn) === name);
  if (found && !another) return found;
  const problem = found ? "The stack has several jobs" : `The stack has no job "${name}"`;
  throw new InputError([`${problem}; name ${list([...jobs.map(nameOf), ...services.map(({ name }) => name)])}.`]);
}

export async function showJobLog(resources: readonly StateResource[], urn: string, options: Options): Promise<void> {
  const subject = `The job "${nameOf(urn)}"`;
  const saved = await inCluster({ resources, google: new StackGoogle(resources, options.stack) }, urn, "JobSet");
  const read = async () => {
    const job = saved && (await readJob(saved.cluster, saved.namespace, saved.name));
    const fix = `Run \`${pulumiCommand(options.stack, "up", "--refresh")}\`.`;
    if (!job) throw new Failure({ kind: "gone", evidence: `${subject} is gone, or was never made.`, fix });
    return job;
  };
  let job = await read();
  const problems = new Problems();
  const workers = readWorkers(problems, "--workers", options.workers, job.hosts);
  const tail = problems.settle(options.tail === "all" ? Infinity : problems.count("--tail", options.tail, 0));
  const { lines, emit } = logPrinter(job.hosts, options);

  async function show({ worker, name, container }: LiveJob["pods"][number], last: number): Promise<void> {
    // The agent's own two lines may be among the last.
    const query = `container=${container}&follow=${options.follow === true}${last < Infinity ? `&tailLines=${last && last + 2}` : ""}`;
    const input = await saved?.cluster.stream(`/api/v1/namespaces/${saved.namespace}/pods/${name}/log?${query}`);
    const kept: string[] = [];
    let isFirst = true;
    for await (const line of input ? createInterface({ input, crlfDelay: Infinity }) : []) {
      for (const text of shownOf(line, isFirst)) {
        isFirst = false;
        if (options.follow || last === Infinity) await emit(worker, text);
        else kept.push(text);
      }
    }
    for (const text of kept.slice(Math.max(kept.length - last, 0))) await emit(worker, text);
  }

  const chosen = () => job.pods.filter(({ worker }) => workers?.includes(worker) ?? true);
  const hasEnded = () => ["done", "failed", "withdrawn"].includes(job.state);
  if (chosen().length === 0) {
    const why =
      hasEnded() && job.state !== "withdrawn"
        ? "Its pods are gone, so only Cloud Logging has its log."
        : (job.reason ?? "It has no log yet.");
    console.error(harmless(`${subject} is ${job.state}. ${why}`));
  }
  if (!options.follow) {
    for (const pod of chosen()) await show(pod, tail);
    if (options.json) console.log(JSON.stringify({ job: nameOf(urn), lines }, null, 2));
    return;
  }
  // A restart brings new pods, whose logs are shown from their start.
  const followed = new Map<string, Promise<void>>();
  const warn = ({ message }: Error) => console.error(harmless(`warning: a log broke off: ${message}`));
  for (let last = tail; ; last = Infinity, job = await read()) {
    for (const pod of chosen()) {
      const key = `${pod.name}/${pod.container}`;
      if (!followed.has(key)) followed.set(key, show(pod, last).catch(warn));
    }
    if (hasEnded()) return void (await Promise.all(followed.values()));
    await sleep(POLL_MILLISECONDS);
  }
}
