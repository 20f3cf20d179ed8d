// One look at a stack's slices and services. It asks Google, and no host unless that one publishes nothing.
import { digest } from "../../catalog/digest";
import type { ServiceState } from "../../remote/health";
import { servicesIn, type StackService } from "../../state/service-record";
import { nameOf, type StateResource } from "../../state/stack";
import { observeAll, priceOf, slicesOf, type LiveSlice, type SliceState } from "../stack-slices";
import { ServiceReader } from "../status/services";
import type { BackendState, WatchedStack } from "./stack";

export interface SeenSlice {
  readonly name: string;
  readonly state: SliceState;
  readonly zone: string;
  /** The URNs of its `Claim`, if the stack owns it, and of its `Ready`. */
  readonly claim?: string;
  readonly ready?: string;
  /** Set if a deploy has given up its last hosts, and none has got into new ones. */
  readonly isBeingReplaced: boolean;
  /** Set if a search was cut short and has left it further requests. */
  readonly hasExtras?: boolean;
  /** Whether it has `autoRelease`. */
  readonly releases?: boolean;
  /** These three are about its machines, dead ones too. */
  readonly id?: string;
  readonly since?: string;
  readonly hourlyCostUsd?: number;
}

export interface SeenService {
  readonly name: string;
  readonly state: ServiceState | "unknown";
  /** The names of the slices that it runs on. */
  readonly slices: readonly string[];
}

export interface Seen {
  readonly slices: readonly SeenSlice[];
  /** Those in the background are left out. */
  readonly services: readonly SeenService[];
}

export async function poll(stack: WatchedStack, saved: BackendState): Promise<Seen> {
  const { resources, google } = saved;
  const live = await observeAll(resources, google);
  // The state's order changes from one deploy to the next.
  live.sort((a, b) => a.name.localeCompare(b.name));
  const reader = new ServiceReader({ ...saved, stack: stack.name, notes: [] });
  const services: SeenService[] = [];
  // One at a time, as a backend may keep all of a stack's tags in one file.
  for (const service of servicesIn(resources).filter(({ ending }) => !ending?.background)) {
    const slices = slicesOf(service, live);
    const { state } = await reader.read(service, slices);
    services.push({
      name: service.name,
      state: await withEnding(stack, saved, service, state),
      slices: slices.map(({ name }) => name),
    });
  }
  const slices: SeenSlice[] = [];
  for (const slice of live) slices.push(describe({ ...slice, state: await withRelease(stack, saved, slice) }));
  return { slices, services };
}

function describe(slice: LiveSlice): SeenSlice {
  const { name, state, zone, status, record, ready, extras } = slice;
  return {
    name,
    state,
    zone,
    claim: record === ready ? undefined : record?.urn,
    ready: ready?.urn,
    isBeingReplaced: Boolean(ready?.pendingReplacement),
    hasExtras: Boolean(extras?.length),
    releases: Boolean(record?.outputs?.releases),
    id: status?.id,
    since: status?.since,
    hourlyCostUsd: status?.identity && priceOf(slice),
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
  const key = `pulumi-tpu:ended-${digest(urn)}`;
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
  const [key, value] = [`pulumi-tpu:ended-${digest(record?.urn ?? "")}`, `released ${String(record?.outputs?.lease)}`];
  if (state === "released" && saved.tags[key] !== value && !saved.isDeploying) await stack.tag(saved, key, value);
  return state === "gone" && saved.tags[key] === value ? "released" : state;
}
