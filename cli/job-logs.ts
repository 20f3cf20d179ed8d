// `logs` for a TpuJob, whose pods' logs come from its cluster.
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { pulumiCommand } from "../catalog/commands";
import { Failure } from "../catalog/faults/failure";
import { Problems } from "../catalog/problems";
import { readWorkers } from "../catalog/workers";
import { findingIn, OUTCOME, readJob, type JobPod, type LiveJob } from "../google/jobs";
import { openKeptLog } from "../google/kept-logs";
import { nameOf, type StateResource } from "../state/stack";
import { harmless, logPrinter } from "./host-text";
import { inCluster } from "./stack-clusters";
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

export async function showJobLog(resources: readonly StateResource[], urn: string, options: Options): Promise<void> {
  const subject = `The job "${nameOf(urn)}"`;
  const google = new StackGoogle(resources, options.stack);
  const url = resources.find((resource) => resource.urn === urn)?.outputs?.keptLog as string | undefined;
  const warn = ({ message }: Error) => void console.error(harmless(`warning: a log broke off: ${message}`));
  const earlier = (url && (await google.ask(urn, "", (client) => openKeptLog(client, url)).catch(warn))) || undefined;
  const saved = await inCluster({ resources, google }, urn, "JobSet");
  const read = async (): Promise<Pick<LiveJob, "state" | "reason" | "hosts" | "pods">> => {
    const job = saved && (await readJob(saved.cluster, saved.namespace, saved.name));
    const hosts = Math.max(...(earlier?.workers ?? [])) + 1;
    if (!job && hosts > 0) return { state: "stopped", hosts, pods: [] };
    const fix = `Run \`${pulumiCommand(options.stack, "up", "--refresh")}\`.`;
    if (!job) throw new Failure({ kind: "gone", evidence: `${subject} is gone, or was never made.`, fix });
    return job;
  };
  let job = await read();
  const problems = new Problems();
  const workers = readWorkers(problems, "--workers", options.workers, job.hosts);
  const tail = problems.settle(options.tail === "all" ? Infinity : problems.count("--tail", options.tail, 0));
  const { lines, emit } = logPrinter(job.hosts, options);

  /** `before` has the lines of earlier attempts. */
  async function show({ worker, name, container }: JobPod, last: number, before: string[] = []): Promise<void> {
    // The agent's own two lines may be among the last.
    const query = `container=${container}&follow=${options.follow === true}${last < Infinity ? `&tailLines=${last && last + 2}` : ""}`;
    const input = await saved?.cluster.stream(`/api/v1/namespaces/${saved.namespace}/pods/${name}/log?${query}`);
    const isStreamed = options.follow || last === Infinity;
    const kept = isStreamed ? [] : before;
    for (const text of isStreamed ? before : []) await emit(worker, text);
    let isFirst = true;
    for await (const line of input ? createInterface({ input, crlfDelay: Infinity }) : []) {
      for (const text of shownOf(line, isFirst)) {
        isFirst = false;
        if (isStreamed) await emit(worker, text);
        else kept.push(text);
      }
    }
    for (const text of kept.slice(Math.max(kept.length - last, 0))) await emit(worker, text);
  }

  const chosen = () => job.pods.filter(({ worker }) => workers?.includes(worker) ?? true);
  const hasEnded = () => ["done", "failed", "withdrawn", "stopped"].includes(job.state);
  const podless = (earlier?.workers ?? []).filter(
    (worker) => (workers?.includes(worker) ?? true) && !job.pods.some((pod) => pod.worker === worker),
  );
  for (const worker of podless) for (const text of (await earlier?.tail(worker, tail)) ?? []) await emit(worker, text);
  if (chosen().length + podless.length === 0) {
    const why =
      hasEnded() && job.state !== "withdrawn"
        ? "Its pods are gone, so only Cloud Logging has its log. To keep one in a bucket, give it a logDirectory."
        : (job.reason ?? "It has no log yet.");
    console.error(harmless(`${subject} is ${job.state}. ${why}`));
  }
  if (!options.follow) {
    for (const pod of chosen()) await show(pod, tail, await earlier?.tail(pod.worker, tail, pod.createdAt));
    if (options.json) console.log(JSON.stringify({ job: nameOf(urn), lines }, null, 2));
    return;
  }
  // A restart brings new pods, whose logs are shown from their start.
  const followed = new Map<string, Promise<void>>();
  for (let last = tail; ; last = Infinity, job = await read()) {
    for (const pod of chosen()) {
      const key = `${pod.name}/${pod.container}`;
      if (!followed.has(key)) followed.set(key, show(pod, last).catch(warn));
    }
    if (hasEnded()) return void (await Promise.all(followed.values()));
    await sleep(POLL_MILLISECONDS);
  }
}
