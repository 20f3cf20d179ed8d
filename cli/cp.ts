import { existsSync } from "node:fs";
import { join, posix, sep } from "node:path";
import type { Command } from "commander";
import limit from "p-limit";
import { describeBytes, describeSeconds, secondsSince } from "../catalog/amounts";
import { ownCommand } from "../catalog/commands";
import type { Failure } from "../catalog/faults/failure";
import { InputError, plural, Problems, quote } from "../catalog/problems";
import { nameWorkers, readWorkers } from "../catalog/workers";
import type { Google } from "../google/client";
import { download, upload, type Tally } from "../remote/transfer";
import { onMount } from "../state/service-record";
import { chooseSlice } from "../state/slice-record";
import type { StateResource } from "../state/stack";
import { downloadFromBucket } from "./bucket-copy";
import { harmless } from "./host-text";
import { print } from "./output";
import { explainLoss, SLICE_OPTION, sliceFor, STACK_OPTION, type SliceOptions } from "./reach";
import { isHostless } from "./slice-trouble";
import { openStack, StackGoogle } from "./stack-google";
import { entriesIn } from "./stack-slices";

interface Options extends SliceOptions {
  readonly json?: boolean;
}

const HOST_PATH = /^(\d[\d,-]*|all)?:(.*)$/s;
/** sshd refuses more than ten logins that are under way. */
const MOST_AT_ONCE = 4;
const EXAMPLES = "as in `pulumi-tpu cp data :data` or `pulumi-tpu cp 0:runs/weights.npy .`";

export function cpCommand(program: Command): void {
  program
    .command("cp")
    .summary("copy a file or a folder to the hosts, or from them")
    .description(
      "Copies a file or a folder, byte for byte. Write a host's path as :PATH or WORKER:PATH, from the home folder. " +
        "With no worker, it copies to every host, and from worker 0. As with `cp -r`, what goes to a folder keeps its name. " +
        "From several hosts, each one's copy goes into a folder worker-N. When the slice is gone, a path in a mounted bucket is read from there.",
    )
    .argument("<source>", "such as data, :runs/weights.npy or all:/tmp/tpu_logs")
    .argument("<destination>", "such as :data, 0,2-5:data or .")
    .option(...STACK_OPTION)
    .option(...SLICE_OPTION)
    .option("--json", "print what was copied as JSON")
    .action(copy);
}

async function copy(source: string, destination: string, options: Options): Promise<void> {
  const [from, to] = [HOST_PATH.exec(source), HOST_PATH.exec(destination)];
  const remote = from ?? to;
  if (!remote || (from && to)) {
    const problem = remote ? "Both paths are on hosts" : "Neither path is on a host";
    throw new InputError([`${problem}. Start exactly one with a colon, or with a worker and a colon, ${EXAMPLES}.`]);
  }
  if (!from && !existsSync(source)) throw new InputError([`${quote(source)} does not exist; give a file or a folder.`]);
  const resources = await openStack(options.stack);
  const [, typed, path = ""] = remote;
  const tally = new Progress();
  // So that a file that is half written is removed.
  process.once("SIGINT", () => process.exit(130));
  const order = { typed, path, local: from ? destination : source, isFetch: Boolean(from) };
  const { where, ...place } = await withHosts(resources, order, tally, options)
    .catch((error: unknown) => {
      if (!from || !isHostless(error)) throw error;
      return fromBucket(resources, order, tally, options, error);
    })
    .finally(() => tally.clear());
  const { files, bytes, started } = tally;
  const took = describeSeconds(secondsSince(started));
  print(
    { files, bytes, ...place },
    options,
    () => `Copied ${plural(files, "file")} (${describeBytes(bytes)}) ${where} in ${took}.`,
  );
}

interface Order {
  /** The hosts as they were typed, and the path on them. */
  readonly typed?: string;
  readonly path: string;
  readonly local: string;
  readonly isFetch: boolean;
}

async function withHosts(resources: readonly StateResource[], order: Order, tally: Tally, options: Options) {
  const { typed, path, local, isFetch } = order;
  const { name, login } = await sliceFor(resources, options);
  const problems = new Problems();
  const chosen = problems.settle(readWorkers(problems, "The worker", typed, login.hosts.length));
  const asked = chosen ?? (isFetch && !typed ? [0] : [...login.hosts.keys()]);
  const gathers = typed === "all" || asked.length > 1;
  const fetch = async (worker: number) =>
    (await download(login, worker, path, gathers ? join(local, `worker-${worker}`, sep) : local, tally))
      ? [worker]
      : [];
  const atOnce = limit(MOST_AT_ONCE);
  const copying = isFetch
    ? Promise.all(asked.map((worker) => atOnce(fetch, worker))).then((found) => found.flat())
    : upload(login, local, path, asked, tally).then(() => asked);
  const workers = await copying.catch(explainLoss(resources, { ...options, slice: name }));
  const lacking = asked.filter((worker) => !workers.includes(worker));
  const lack = `${nameWorkers(lacking).replace("w", "W")} ${lacking.length > 1 ? "have" : "has"} no ${quote(path)}.`;
  if (workers.length === 0) {
    const look = `${ownCommand(options.stack, "run", "--workers", String(asked[0]))} -- ls`;
    throw new InputError([`${lack} To see its home folder, run: ${look}`]);
  }
  if (lacking.length > 0) tally.onLog(lack);
  return { workers, where: `${isFetch ? "from" : "to"} ${nameWorkers(workers)}` };
}

/** For a slice that has no hosts. A new one would have none of their files, so that is never advised. */
async function fromBucket(
  resources: readonly StateResource[],
  { path, local }: Order,
  tally: Tally,
  { stack, slice }: Options,
  trouble: Failure,
) {
  const { name, component } = chooseSlice(
    entriesIn(resources).filter(({ index, component }) => index === 0 || !component.inputs?.multislice),
    slice,
  );
  const { url, mount } = onMount(resources, name, path) ?? {};
  if (!url) {
    const remains = mount
      ? `${quote(path)} is on the disk of the mount "${mount}", which only a slice can read.`
      : `${quote(path)} was on its hosts alone. Only what is in a mounted bucket can be copied now.`;
    throw trouble.with({ remains, ...(!mount && { fix: undefined }) });
  }
  const fetch = (google: Google) => downloadFromBucket(google, url, posix.basename(path), local, tally);
  if (!(await new StackGoogle(resources, stack).ask(component.urn, "", fetch)))
    throw new InputError([`The slice has no hosts, and there is nothing at ${url}.`]);
  return { workers: [], bucket: url, where: `from ${url}` };
}

/** A terminal gets one line that is rewritten, and a log a new line now and then. */
class Progress implements Tally {
  total = 0;
  bytes = 0;
  files = 0;
  readonly started = Date.now();
  private shown = Date.now();

  onProgress(): void {
    const { isTTY } = process.stderr;
    if (secondsSince(this.shown) < (isTTY ? 0.2 : 5)) return;
    this.shown = Date.now();
    const share = Math.min(100, Math.floor((100 * this.bytes) / (this.total || 1)));
    const speed = describeBytes(Math.round(this.bytes / secondsSince(this.started)));
    this.clear();
    process.stderr.write(
      `${share}%  ${describeBytes(this.bytes)} of ${describeBytes(this.total)}  ${speed}/s${isTTY ? "" : "\n"}`,
    );
  }

  onLog(line: string): void {
    this.clear();
    console.error(`warning: ${harmless(line)}`);
  }

  clear(): void {
    if (process.stderr.isTTY) process.stderr.write("\r\x1b[K");
  }
}
