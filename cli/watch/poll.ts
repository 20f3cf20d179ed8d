// One look at a stack's slices and services. It asks Google, and no host unless that one publishes nothing.
import type { Bill } from "../../google/slices/bills";
import type { ServiceState } from "../../remote/health";
import { servicesIn, type StackService } from "../../state/service-record";
import { nameOf, type StateResource } from "../../state/stack";
import { endingKey, seenEnd, tagFor } from "../../state/tags";
import { billsOf, hourlyUsd, openBills, spentUsd, startOfRun } from "../spending";
import { observeAll, slicesOf, withBudgetRelease, type LiveSlice, type SliceState } from "../stack-slices";
import type { Note } from "../status/report";
import { ServiceReader } from "../status/services";
import type { BackendState, WatchedStack } from "./stack";

export interface SeenSlice {
  readonly name: string;
  readonly state: SliceState;
  readonly zone: string;
  /** What it comes back with: its `TpuVm` if that joins its slices, and else only itself. */
  readonly unit: string;
  /** The URNs of its `Claim`, if the stack owns it, and of its `Ready`. */
  readonly claim?: string;
  readonly ready?: string;
  /** Set if a deploy has given up its last hosts, and none has got into new ones. */
  readonly isBeingReplaced: boolean;
  /** Set if a search was cut short and has left it further requests. */
  readonly hasExtras?: boolean;
  /** Whether it has `autoRelease`. */
  readonly releases?: boolean;
  /** Whether the stack pays for machines of its right now, and how much. */
  readonly isBilling?: boolean;
  readonly hourlyCostUsd?: number;
  /** How many of its last slices in a row have died young, and when the last of them did. */
  readonly shortLives?: { readonly count: number; readonly lastAt: string };
}

export interface SeenService {
  readonly name: string;
  readonly state: ServiceState | "unknown";
  /** Set if it is stopped because the user has asked for that. */
  readonly onRequest?: boolean;
  /** The names of the slices that it runs on. */
  readonly slices: readonly string[];
}

export interface Seen {
  readonly slices: readonly SeenSlice[];
  /** Those in the background are left out. */
  readonly services: readonly SeenService[];
}

type Alarm = NonNullable<Note["alarm"]> & Pick<Note, "text">;

/** A slice that lives no longer has had little time for its job after its set-up. */
export const SHORT_LIFE_SECONDS = 900;

/** Looks at a stack again and again, and keeps its bills from one look to the next. */
export class Poller {
  /** As of the last look. `spentUsd` is NaN if a price is not known. */
  live: readonly LiveSlice[] = [];
  spentUsd = 0;
  alarms: readonly Alarm[] = [];
  /** By the claim's URN. A slice may come and go with no deploy that notes it. */
  private readonly bills = new Map<string, readonly Bill[]>();

  constructor(private readonly stack: WatchedStack) {}

  async poll(saved: BackendState): Promise<Seen> {
    const slices = await this.pollSlices(saved);
    const notes: Note[] = [];
    const reader = new ServiceReader({ ...saved, stack: this.stack.name, notes });
    const services: SeenService[] = [];
    // One at a time, as a backend may keep all of a stack's tags in one file.
    for (const service of servicesIn(saved.resources).filter(({ ending }) => !ending?.background)) {
      const under = slicesOf(service, this.live);
      const { state, onRequest } = await reader.read(service, under);
      services.push({
        name: service.name,
        state: await withEnding(this.stack, saved, service, state),
        ...(onRequest && { onRequest }),
        slices: under.map(({ name }) => name),
      });
    }
    this.alarms = notes.flatMap(({ text, alarm }) => (alarm ? { ...alarm, text } : []));
    return { slices, services };
  }

  /** It needs only Google, so it also serves during a deploy and while the backend is down. */
  async pollSlices(saved: BackendState): Promise<SeenSlice[]> {
    const { resources, google, tags } = saved;
    const live = (await observeAll(resources, google)).map((slice) => withBudgetRelease(slice, tags));
    // The state's order changes from one deploy to the next.
    live.sort((a, b) => a.name.localeCompare(b.name));
    const [slices, start] = [[] as SeenSlice[], startOfRun(resources)];
    let spent = 0;
    for (const slice of live) {
      const key = slice.record?.urn ?? "";
      const bills = await billsOf(slice, google, tags, this.bills.get(key));
      this.bills.set(key, bills);
      spent += spentUsd(slice, bills, start);
      await this.noteDeath(saved, slice, bills.at(-1));
      slices.push(describe({ ...slice, state: await withRelease(this.stack, saved, slice) }, bills));
    }
    [this.live, this.spentUsd] = [live, spent];
    return slices;
  }

  /** Google does not always say when a slice has died, and the deploy that closes its bill may come much later. */
  private async noteDeath(saved: BackendState, { record }: LiveSlice, last: Bill | undefined): Promise<void> {
    const claim = String(record?.outputs?.label);
    const isOfLast = last?.to && last.lease === record?.outputs?.lease && !seenEnd(saved.tags, claim, last.lease);
    if (isOfLast && !saved.isDeploying)
      await this.stack.tag(saved, ...tagFor(claim, { lease: last.lease, at: last.to as string, byBudget: false }));
  }
}

function describe(slice: LiveSlice, bills: readonly Bill[]): SeenSlice {
  const { name, state, zone, component, record, ready, extras } = slice;
  const isOwn = record !== ready;
  const hasLasted = ({ from, to }: Bill) => !to || Date.parse(to) - Date.parse(from) >= SHORT_LIFE_SECONDS * 1000;
  const young = bills.slice(bills.findLastIndex(hasLasted) + 1);
  return {
    name,
    state,
    zone,
    unit: component.inputs?.multislice ? component.urn : name,
    claim: isOwn ? record?.urn : undefined,
    ready: ready?.urn,
    isBeingReplaced: Boolean(ready?.pendingReplacement),
    hasExtras: Boolean(extras?.length),
    releases: Boolean(record?.outputs?.releases),
    isBilling: isOwn && openBills(slice).length > 0,
    hourlyCostUsd: hourlyUsd(slice),
    shortLives: young[0] && { count: young.length, lastAt: young.at(-1)?.to as string },
  };
}

function childOf(parent: string, ending: string, resources: readonly StateResource[]): StateResource | undefined {
  return resources.find((other) => other.parent === parent && nameOf(other.urn) === `${nameOf(parent)}-${ending}`);
}

/**
 * That a service is done or has failed is known only to its hosts, and dies with them. So it is kept in a tag of the stack,
 * where the next run of `watch` finds it too. It holds until the service is deployed again.
 */
async function withEnding(
  stack: WatchedStack,
  saved: BackendState,
  { urn }: StackService,
  state: SeenService["state"],
) {
  const key = endingKey(urn);
  const deployed = childOf(urn, "service", saved.resources)?.created;
  const kept = (["done", "failed"] as const).find((ending) => saved.tags[key] === `${ending} ${deployed}`);
  if (state === "stopped" || state === "unknown") return kept ?? state;
  const ending = state === "done" || state === "failed" ? state : undefined;
  if (ending !== kept && !saved.isDeploying) await stack.tag(saved, key, ending ? `${ending} ${deployed}` : "");
  return state;
}

/** Google keeps the reason for a release for a month, and a scheduled `watch` may outlast that. */
async function withRelease(
  stack: WatchedStack,
  saved: BackendState,
  { record, state }: LiveSlice,
): Promise<SliceState> {
  const [key, value] = [endingKey(record?.urn ?? ""), `released ${String(record?.outputs?.lease)}`];
  if (state === "released" && saved.tags[key] !== value && !saved.isDeploying) await stack.tag(saved, key, value);
  return state === "gone" && saved.tags[key] === value ? "released" : state;
}
