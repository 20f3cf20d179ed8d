// `--budget`: what the run has cost, and giving its slices back at that sum.
import limit from "p-limit";
import { Failure } from "../../catalog/faults/failure";
import { dollars } from "../../catalog/prices";
import { InputError } from "../../catalog/problems";
import { openSlice } from "../../google/slices";
import { NO_TIME_LIMIT, runAgent } from "../../remote/run-agent";
import { lifecycleKind } from "../../state/lifecycle-types";
import { slicesIn } from "../../state/slice-record";
import { nameOf, type StateResource } from "../../state/stack";
import { seenEnd, tagFor } from "../../state/tags";
import type { LiveSlice, Recorded, SliceEntry } from "../stack-slices";
import type { EventLog } from "./events";
import type { Poller } from "./poll";
import type { BackendState, WatchedStack } from "./stack";

export class Budget {
  private hasBegun: boolean;
  /** When each slice was given back, by its claim's URN. */
  private readonly given = new Map<string, string>();
  /** Give-backs take turns, as a deploy that was leaving may have made a slice meanwhile. */
  private readonly inTurn = limit(1);

  constructor(
    private readonly usd: number,
    private readonly poller: Poller,
    private readonly stack: WatchedStack,
    private readonly log: EventLog,
    isUnattended = false,
  ) {
    // A watcher's sum has been checked by its deploy, and must hold again after a reboot.
    this.hasBegun = isUnattended;
  }

  /** By the last poll. At the first it throws instead. */
  isUsedUp(): boolean {
    const { live, spentUsd } = this.poller;
    if (live.length > 0 && !this.hasBegun) requireRoom(this.usd, spentUsd, live);
    this.hasBegun ||= live.length > 0;
    return spentUsd >= this.usd;
  }

  /** Whether a slice that it would give back bills, or can come to. */
  hasAnyToEnd({ resources }: BackendState): boolean {
    const mayBill = ({ state, status }: LiveSlice) =>
      state === "unknown" || (status && !status.death) || status?.stillBills;
    return this.poller.live.some((slice) => mayGiveBack(slice, resources) && mayBill(slice));
  }

  /** Whether all have gone. */
  giveBack(saved: BackendState): Promise<boolean> {
    return this.inTurn(async () => {
      await this.poller.pollSlices({ ...saved, isDeploying: true }).catch(() => undefined);
      const slices = this.poller.live.filter(
        (slice) => mayGiveBack(slice, saved.resources) && slice.state !== "released",
      );
      const text = `The run has cost ${dollars(this.usd)}, so its jobs are stopped and its slices given back.`;
      if (slices.length > 0) this.log.sayIfNew("budget", { event: "giving-back", text });
      // Joined slices must all outlive their job.
      const unstopped = await Promise.all(slices.map((slice) => stopJobs(slice, saved)));
      const undeleted = await Promise.all(slices.map((slice) => deleteSlice(slice, saved).catch(Failure.from)));
      for (const failure of [...unstopped, ...undeleted])
        if (failure) this.log.sayIfNew(failure.message, { event: "failed", text: failure.message });
      for (const [at, { record }] of slices.entries())
        if (record && !undeleted[at] && !this.given.has(record.urn))
          this.given.set(record.urn, new Date().toISOString());
      return !undeleted.some(Boolean);
    });
  }

  /** Tells `status` and later watches why they went. A deploy may have given them new leases since the last state. */
  async note(): Promise<void> {
    const saved = await this.stack.read();
    for (const { urn, outputs } of saved.resources) {
      const [at, { label, lease }] = [this.given.get(urn), (outputs ?? {}) as Partial<Recorded>];
      if (!at || !label || !lease) continue;
      const end = { lease, at: seenEnd(saved.tags, label, lease)?.at ?? at, byBudget: true };
      await this.stack.tag(saved, ...tagFor(label, end));
    }
  }
}

/** A watch that is started with the wrong sum must not end a run. */
function requireRoom(budgetUsd: number, spentUsd: number, slices: readonly SliceEntry[]): void {
  const lacksPrice = ({ component }: SliceEntry) =>
    (component.outputs?.prices as { usd?: number }[] | undefined)?.some(({ usd }) => usd === undefined);
  if (Number.isNaN(spentUsd) || slices.some(lacksPrice))
    throw new InputError([
      "--budget needs the price of every slice and fallback, and one is not known; add it to tpu:prices.",
    ]);
  if (spentUsd < budgetUsd) return;
  throw new InputError([
    `--budget ${budgetUsd} is used up already, as this run has cost about ${dollars(spentUsd)}; give a larger sum. Nothing was deleted.`,
  ]);
}

/** Whether it is the stack's own, and neither protected nor retained. */
export function mayGiveBack(
  { component, index, record, ready }: SliceEntry,
  resources: readonly StateResource[],
): boolean {
  const name = `${nameOf(component.urn)}-${index}`;
  const isKept = ({ urn, type, protect, outputs }: StateResource) =>
    urn.includes("tpu:index:TpuVm$") &&
    (nameOf(urn) === name
      ? protect
      : lifecycleKind(type) === "Retention" && outputs?.resourceName === name && outputs.retained);
  return Boolean(record && record !== ready && !record.protect && !component.protect && !resources.some(isKept));
}

/** Gives each job its `stopSeconds`. It gives the failure, as the slice is to go all the same. */
async function stopJobs(slice: LiveSlice, { google }: BackendState): Promise<Failure | undefined> {
  if (slice.state !== "ready") return undefined;
  try {
    const { login } = slicesIn(await google.withSecrets()).find(({ name }) => name === slice.name) ?? {};
    if (!login) return undefined;
    const hosts = login.hosts.map((host, worker) => ({ ...host, ...slice.status?.hosts[worker] }));
    const request = { step: "stop_all", title: "Stopping the jobs", args: {}, timeoutSeconds: NO_TIME_LIMIT } as const;
    return void (await runAgent({ ...login, hosts }, request));
  } catch (error) {
    return Failure.from(error).with({ subject: `The jobs on "${slice.name}" were not stopped in good order:` });
  }
}

/** Deletes all that its claim has, requests too. */
async function deleteSlice({ record }: SliceEntry, { google }: BackendState): Promise<void> {
  const { places = [], label = "", tag, everQueued } = record?.outputs as unknown as Recorded;
  const remove = places.map((place) =>
    google.ask(record?.urn ?? "", place.project, (client) =>
      openSlice(client, place, everQueued).deleteOwned({ label, tag }),
    ),
  );
  // One place's failure must not leave the others.
  for (const result of await Promise.allSettled(remove)) if (result.status === "rejected") throw result.reason;
}
