// A stack's slices as they are right now, from its state and Google's API. It needs no secret and no SSH.
import { sliceName } from "../catalog/commands";
import { Failure } from "../catalog/faults/failure";
import { readRelease } from "../google/endings";
import { openSlice } from "../google/slices";
import type { Phase, SliceBackend, SlicePlace, SliceStatus } from "../google/slices/backend";
import { isClaimedBy } from "../google/slices/owners";
import type { Release, ReleaseTarget } from "../remote/auto-release";
import { lifecycleKind } from "../state/lifecycle-types";
import type { StackService } from "../state/service-record";
import { nameOf, type StateResource } from "../state/stack";
import { seenEnd, type Tags } from "../state/tags";
import type { StackGoogle } from "./stack-google";

export type SliceState = Phase | "releasing" | "released" | "parked" | "unknown";

/** A slice that the stack asks for, whether or not it has ever had it. */
export interface SliceEntry {
  readonly name: string;
  readonly nodeName?: string;
  readonly zone: string;
  /** Its `TpuVm` or `existingTpuVm`, and its number there. */
  readonly component: StateResource;
  readonly index: number;
  /** Its claim, or for a slice that the stack does not own, its `Ready`. */
  readonly record?: StateResource;
  readonly ready?: StateResource;
}

export interface LiveSlice extends SliceEntry {
  readonly state: SliceState;
  /** These three are unset where Google has nothing of this stack's. */
  readonly status?: SliceStatus;
  readonly place?: SlicePlace;
  readonly backend?: SliceBackend;
  /** Set in the states `releasing` and `released`. */
  readonly release?: Release;
  /** Why one of its places could not be read. If the slice may be there, its state is `unknown`. */
  readonly unread?: Failure;
  /** Further slices and requests of its claim's, which a search that was cut short leaves. */
  readonly extras?: readonly { readonly place: SlicePlace; readonly status: SliceStatus }[];
}

/** What both kinds of record have stored, and from `places` on what only a claim has. */
export interface Recorded {
  readonly api?: SlicePlace["api"];
  readonly google: { readonly project?: string };
  readonly zone: string;
  readonly name: string;
  readonly queued: boolean;
  readonly places?: readonly SlicePlace[];
  readonly label?: string;
  readonly tag?: string;
  readonly everQueued?: boolean;
  readonly importing?: boolean;
  readonly lease?: number;
  readonly releases?: boolean;
}

const RECORDS: Readonly<Record<string, string>> = {
  "tpu:index:TpuVm": "Claim",
  "tpu:index:ExistingTpuVm": "Ready",
};

export function entriesIn(resources: readonly StateResource[]): SliceEntry[] {
  return resources
    .filter(({ type }) => type in RECORDS)
    .flatMap((component) => {
      const [name, { slices = 1, zone = "" }] = [nameOf(component.urn), component.inputs ?? {}];
      const own = resources.filter(
        ({ parent, type }) => parent === component.urn && lifecycleKind(type) === RECORDS[component.type],
      );
      return Array.from({ length: Math.max(Number(slices), own.length, 1) }, (_, index) => {
        const record = own.find(({ urn }) => /-(\d+)-\w+$/.exec(urn)?.[1] === String(index));
        const ready = resources.find(
          ({ parent, urn }) => parent === component.urn && nameOf(urn) === `${name}-${index}-ready`,
        );
        // With fallbacks, it is `Ready` that knows where the slice last was.
        const known = (record?.outputs?.candidates && ready ? ready : record)?.outputs as Recorded | undefined;
        const place = { nodeName: known?.name, zone: known?.zone ?? String(zone) };
        return { name: sliceName(name, index), ...place, component, index, record, ready };
      });
    });
}

export async function observe(entry: SliceEntry, google: StackGoogle): Promise<LiveSlice> {
  const { record, component } = entry;
  if (!record) return { ...entry, state: Number(component.inputs?.slices) === 0 ? "parked" : "gone" };
  const known = record.outputs as unknown as Recorded;
  const {
    label,
    tag,
    places = [{ api: known.api, project: known.google.project ?? "", zone: known.zone, name: known.name }],
  } = known;
  const read = (place: SlicePlace) =>
    google.ask(record.urn, place.project, async (client) => {
      const backend = openSlice(client, place, known.everQueued ?? known.queued);
      return { place, backend, status: await backend.observe() };
    });
  // After a failed move, the slice that bills may be at an earlier place.
  const failures = new Map<SlicePlace, Failure>();
  const all = await Promise.all(
    places.map((place) => read(place).catch((error) => void failures.set(place, Failure.from(error)))),
  );
  const ours = all
    .flatMap((one) => one ?? [])
    .filter(
      ({ status }) => status.identity && (!label || known.importing || isClaimedBy(status.settings, { label, tag })),
    );
  const living = ours.filter(({ status }) => !status.death);
  const isRecorded = ({ place }: { place: SlicePlace }) => place.zone === entry.zone && place.name === entry.nodeName;
  const [, own] = [...failures].find(([place]) => isRecorded({ place })) ?? [];
  if (own && living.length === 0) throw own;
  const [unread] = [...failures].map(([{ zone }, failure]) => failure.with({ subject: `${zone} cannot be read:` }));
  const granted = living.filter(({ status }) => status.phase !== "queued");
  const found = granted.find(isRecorded) ?? granted.at(-1) ?? living.find(isRecorded) ?? living.at(-1) ?? ours.at(-1);
  const extras = ours.filter((other) => other !== found && (!other.status.death || other.status.stillBills));
  const seen = found && {
    ...found,
    nodeName: found.place.name,
    zone: found.place.zone,
    state: found.status.phase,
    extras,
  };
  const live: LiveSlice = { ...entry, state: "gone", unread, ...seen };
  const release = known.releases && living.length === 0 && (await releaseOf(live, known, google));
  return release ? { ...live, state: "released", release } : live;
}

/** Every slice of a stack. One that cannot be read is `unknown`, and only if that holds for all does it throw. */
export async function observeAll(resources: readonly StateResource[], google: StackGoogle): Promise<LiveSlice[]> {
  const unknown = (entry: SliceEntry, error: unknown): LiveSlice => ({
    ...entry,
    state: "unknown",
    unread: Failure.from(error),
  });
  const live = await Promise.all(
    entriesIn(resources).map((entry) => observe(entry, google).catch((error) => unknown(entry, error))),
  );
  const asked = live.filter(({ record }) => record);
  if (asked.length > 0 && asked.every(({ state }) => state === "unknown")) throw asked[0]?.unread;
  return live;
}

/** A slice whose hosts are stopping their jobs in order to delete it is as ready as ever to Google. */
export async function withReleaseUnderWay(slice: LiveSlice, google: StackGoogle): Promise<LiveSlice> {
  const isAsked = slice.record?.outputs?.releases && slice.status && !slice.status.death;
  const release = isAsked ? await loggedRelease(slice, google).catch(() => undefined) : undefined;
  return release ? { ...slice, state: "releasing", release } : slice;
}

function loggedRelease({ record }: SliceEntry, google: StackGoogle): Promise<Release | undefined> {
  const { label = "", lease = 0, google: { project = "" } = {} } = record?.outputs as Partial<Recorded>;
  return google.ask(record?.urn ?? "", project, (client) => readRelease(client, project, label, lease));
}

/** What the hosts have logged, or else that `afterSeconds` has passed. Google's own limit can look like a preemption. */
async function releaseOf(slice: LiveSlice, { lease = 0 }: Recorded, google: StackGoogle): Promise<Release | undefined> {
  const target = (slice.ready?.outputs?.releaseTarget ?? {}) as Partial<ReleaseTarget>;
  const endsAt = (target.endsAt ?? Infinity) * 1000;
  const isOver = Number(target.lease) === lease && endsAt <= Date.now();
  if (slice.state !== "gone" && !(isOver && target.endsByGoogle)) return undefined;
  const logged = await loggedRelease(slice, google);
  return logged ?? (isOver ? { reason: "time", at: new Date(endsAt).toISOString(), services: {} } : undefined);
}

/** A slice that `watch --budget` has given back is only gone to Google. */
export function withBudgetRelease(slice: LiveSlice, tags: Tags): LiveSlice {
  const { label = "", lease = 0 } = (slice.record?.outputs ?? {}) as Partial<Recorded>;
  const { at, byBudget } = (slice.state === "gone" && seenEnd(tags, label, lease)) || {};
  return at && byBudget ? { ...slice, state: "released", release: { reason: "budget", at, services: {} } } : slice;
}

/** The slices that a service runs on. */
export function slicesOf({ placed, slice }: StackService, live: readonly LiveSlice[]): LiveSlice[] {
  const named = live.filter(({ name }) => name === slice);
  // With fallbacks, a slice that is being made again may be in another zone than the service last was.
  const found = placed?.nodes.flatMap(
    ({ name, zone }) => live.find((one) => one.nodeName === name && one.zone === zone) ?? [],
  );
  return found?.length ? found : named;
}
