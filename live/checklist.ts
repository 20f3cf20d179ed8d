// The steps of a first run. Each throws if what it checks is not so, and may give a line to show.
import { isDeepStrictEqual } from "node:util";
import { Failure } from "../catalog/faults/failure";
import { DEFAULT_JAX } from "../catalog/jax";
import { JAX_RELEASES } from "../catalog/jax-releases";
import { platformOf, SERVICES, type Platform } from "../catalog/quota";
import type { CallOptions, Google } from "../google/client";
import { change } from "../google/operations";
import { poll } from "../google/poll";
import { openSlice, slicePath } from "../google/slices";
import type { NodeSettings } from "../google/slices/backend";
import type { Operation } from "../google/slices/tpu-api-types";
import { dial } from "../remote/dial";
import { generateKeyPair } from "../remote/keys";
import { describeLeftovers, findLeftovers } from "./leftovers";
import type { Plan } from "./plan";
import type { Edits } from "./program";
import { misreadings, record, type Reading, type Summary } from "./readings";
import type { Change, Stack } from "./stack";

const OTHER_JAX = JAX_RELEASES[JAX_RELEASES.findIndex(([version]) => version === DEFAULT_JAX) - 1]?.[0] ?? "";
const VISITOR = "visitor";
const KEY_SECONDS = 120;
const OPERATION_SECONDS = 1200;

export type Step = readonly [title: string, run: () => Promise<string | void>];

function check(condition: unknown, evidence: string): asserts condition {
  if (!condition) throw new Failure({ kind: "unknown", evidence });
}

function describeChanges(changes: readonly Change[]): string {
  const lines = changes.map(({ op, urn, diffReasons = [] }) => [op, urn.split("::").at(-1), ...diffReasons].join(" "));
  return lines.join("; ") || "nothing";
}

export class Checklist {
  readonly readings: Reading[] = [];
  /** The Pulumi CLI's version, once it has been started. */
  pulumi?: string;
  private edits: Edits = { platform: "tpu-vm", jax: DEFAULT_JAX };

  constructor(
    private readonly plan: Plan,
    private readonly google: Google,
    private readonly stack: Stack,
    private readonly signal: AbortSignal,
  ) {}

  get steps(): Step[] {
    const onGke: Step[] = [
      ["Destroy the TPU VM", () => this.stack.destroy(this.signal)],
      ["Read GKE's quota", () => this.readQuota("gke")],
      ["Deploy a cluster and a pool, and prove the chips", () => this.deployPool()],
      ["Preview: no changes", () => this.expectNoChanges()],
      ["Refresh, then preview: no changes", () => this.refresh()],
    ];
    const watched: Step[] = [
      ["Deploy a watcher", () => this.deploy({ isWatched: true })],
      ["Delete the node, and wait for the watcher to bring it back", () => this.leaveToWatcher()],
    ];
    return [
      ["Sign in, and start a stack of its own", () => this.begin()],
      ["Read the quota", () => this.readQuota(this.vmQuota)],
      ["Deploy, and prove the chips", () => this.deployNode()],
      ["Preview: no changes", () => this.expectNoChanges()],
      ["Refresh, then preview: no changes", () => this.refresh()],
      ["Log in with another key, then preview: no changes", () => this.visit()],
      ["Add a label, then preview: an update", () => this.addLabel()],
      [`Change JAX to ${OTHER_JAX}`, () => this.changeJax(OTHER_JAX)],
      [`Change JAX back to ${DEFAULT_JAX}`, () => this.changeJax(DEFAULT_JAX)],
      ["Delete the node behind Pulumi's back, then deploy", () => this.recover()],
      ...(this.plan.watcher ? watched : []),
      ...(this.plan.gke ? onGke : []),
    ];
  }

  /** Nothing is made unless it could be looked for afterwards. */
  private async begin(): Promise<void> {
    const trouble = describeLeftovers(await findLeftovers(this.google, this.plan));
    check(trouble.length === 0, `${trouble[0]}\ndocs/access.md lists the APIs and roles that it needs.`);
    this.pulumi = await this.stack.create(this.signal);
  }

  private async readQuota(platform: Platform): Promise<string> {
    const { verdict, free } = await this.read(`${platform} quota`);
    const command = `npx pulumi-tpu quota ${this.plan.slice.acceleratorType} --capacity spot --platform ${platform}`;
    const more = `For more:\n${command} --project ${this.plan.project}`;
    check(verdict !== "short", `The project has too little quota there, for spot chips or for addresses. ${more}`);
    if (verdict !== "enough") return `It is unknown, so Google decides. ${more}`;
    return `Free spot ${SERVICES[platform].unit}s: ${free}. Google's console should say the same.`;
  }

  private async deployNode(): Promise<string> {
    const proof = await this.watching(this.deploy({}));
    await this.expectReady();
    await this.read(`${this.vmQuota} quota`, { countsOurs: true });
    return proof;
  }

  private async deployPool(): Promise<string> {
    const proof = await this.deploy({ platform: "gke" });
    await this.read("pool", { status: "RUNNING", claimed: true });
    await this.read("gke quota", { countsOurs: true });
    return proof;
  }

  private async expectNoChanges(): Promise<void> {
    const changes = await this.stack.preview(this.signal);
    check(changes.length === 0, `The preview shows: ${describeChanges(changes)}.`);
  }

  private async refresh(): Promise<void> {
    await this.stack.refresh(this.signal);
    await this.expectNoChanges();
  }

  /** As `gcloud compute tpus tpu-vm ssh` does, but with the key in the node's metadata and never the project's. */
  private async visit(): Promise<void> {
    const { privateKey, publicKey } = generateKeyPair();
    const { settings, hosts } = await this.node.observe();
    const withKey = ({ metadata }: NodeSettings) => ({
      metadata: {
        ...metadata,
        "ssh-keys": [metadata?.["ssh-keys"], `${VISITOR}:${publicKey}`].filter(Boolean).join("\n"),
      },
    });
    if (this.plan.api) await this.node.patch(withKey);
    else await this.operate({ method: "PATCH", query: { updateMask: "metadata" }, body: withKey(settings) });
    const login = { hosts: await this.node.withHostKeys(hosts), user: VISITOR, privateKey };
    let refusal = "";
    const admitted = await poll(KEY_SECONDS, () =>
      dial(login, async () => true).catch((error: Error) => void (refusal = error.message)),
    );
    check(admitted, `The key did not work within ${KEY_SECONDS} s. ${refusal}`);
    await this.expectNoChanges();
  }

  /** The next deploy carries it out. */
  private async addLabel(): Promise<void> {
    this.edit({ labels: { edited: "yes" } });
    const changes = await this.stack.preview(this.signal);
    const updatesOnly = changes.length > 0 && changes.every(({ op }) => op === "update");
    check(updatesOnly, `The preview shows: ${describeChanges(changes)}.`);
  }

  private async changeJax(jax: string): Promise<string> {
    const before = await this.node.observe();
    const proof = await this.deploy({ jax });
    const { id, settings } = await this.node.observe();
    check(id === before.id, "The node was replaced.");
    check(settings.labels?.edited === "yes", "The node lacks the label that was added.");
    check(settings.metadata?.["ssh-keys"]?.includes(`${VISITOR}:`), "The deploy took the other key off the node.");
    return proof;
  }

  private async recover(): Promise<string> {
    const before = await this.node.observe();
    await this.watching(this.operate({ method: "DELETE" }));
    await this.read("slice", { hosts: 0 });
    const proof = await this.watching(this.deploy({}));
    await this.expectReady();
    check((await this.node.observe()).id !== before.id, "The new node has the id of the one that was deleted.");
    return proof;
  }

  private async leaveToWatcher(): Promise<void> {
    await this.operate({ method: "DELETE" });
    await poll(Infinity, async () => (await this.stack.isBroughtBack(this.signal)) || undefined, this.signal);
    await this.expectReady();
  }

  /** Changes the node as `gcloud` would, past the package's own checks, and waits for Google to finish. */
  private async operate(call: CallOptions): Promise<void> {
    this.signal.throwIfAborted();
    if (this.plan.api) return change(this.google, slicePath(this.plan), call);
    const { name } = await this.google.call<Operation>("tpu", `v2/${slicePath(this.plan)}`, call);
    const ended = await poll(OPERATION_SECONDS, async () => {
      const operation = await this.google.call<Operation>("tpu", `v2/${name}`);
      return operation.done ? operation : undefined;
    });
    check(ended, `Google had not finished the ${call.method} of the node after ${OPERATION_SECONDS} s.`);
    check(!ended.error, `The ${call.method} of the node failed: ${ended.error?.message}`);
  }

  private get node() {
    return openSlice(this.google, this.plan, this.plan.queue);
  }

  private get vmQuota(): Platform {
    return platformOf(this.plan.api ?? "tpu");
  }

  private edit(edits: Partial<Edits>): void {
    this.stack.write((this.edits = { ...this.edits, ...edits }));
  }

  private async deploy(edits: Partial<Edits>): Promise<string> {
    this.edit(edits);
    const { proven, reason, global, kind, versions = {} } = await this.stack.up(this.signal);
    const { globalDevices } = this.plan.slice;
    check(proven, `The deploy succeeded, but proved nothing. ${reason}`);
    check(global === globalDevices, `The hosts saw ${global} devices, not ${globalDevices}.`);
    check(versions.jax === this.edits.jax, `The hosts ran JAX ${versions.jax}, not ${this.edits.jax}.`);
    return `${global} x ${kind}, with jax ${versions.jax} and libtpu ${versions.libtpu}`;
  }

  private async expectReady(): Promise<void> {
    const { acceleratorType, hosts } = this.plan.slice;
    const counts = { hosts, externalAddresses: hosts, hostKeys: hosts };
    const identity = { acceleratorType, capacity: "spot", queued: this.plan.queue && !this.plan.api, claimed: true };
    await this.read("slice", { phase: "ready", ...identity, ...counts });
  }

  private take(reader: Reading["reader"], expected: Summary = {}): Promise<Reading> {
    const { project, zone, name, api, queue, slice } = this.plan;
    const pool = slice.hosts > 1 ? `${name}-0` : name;
    const subject = { project, zone, name, api, queue, pool, acceleratorType: slice.acceleratorType };
    return record(this.google, reader, subject, expected);
  }

  /** Keeps Google's answers for the report, and holds what a reader makes of them to what is known. */
  private async read(reader: Reading["reader"], expected?: Summary): Promise<Summary> {
    const reading = await this.take(reader, expected);
    this.readings.push(reading);
    const wrong = misreadings(reading);
    check(wrong.length === 0, `As this package reads Google's answers about the ${reader}, ${wrong.join("; ")}.`);
    return reading.summary;
  }

  /** Keeps an answer for each state that the slice passes through while `work` goes on, and the one that it ends in. */
  private async watching<T>(work: Promise<T>): Promise<T> {
    let [isOver, last]: [boolean, Summary?] = [false];
    const look = async () => {
      const reading = await this.take("slice");
      if (!isDeepStrictEqual(reading.summary, last)) this.readings.push(reading);
      last = reading.summary;
    };
    void poll(Infinity, async () => isOver || this.signal.aborted || void (await look()));
    return work.finally(() => {
      isOver = true;
      return look();
    });
  }
}
