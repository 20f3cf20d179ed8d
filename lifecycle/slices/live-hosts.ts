import { digest } from "../../catalog/digest";
import { GoogleError } from "../../google/client";
import type { SliceStatus } from "../../google/slices/backend";
import type { Host } from "../../remote/request";
import { backendOf, type SliceRef } from "./slice-ref";

/** A node's hosts as they are now. */
export interface LiveHosts {
  readonly hosts: readonly Host[];
  readonly incarnation: string;
}

/** Undefined until every host has published its key. A rebuilt host has a new one, and so ends the incarnation too. */
export async function readHosts(
  ref: SliceRef & { readonly throughIap?: boolean },
  status: SliceStatus,
  pin: boolean,
): Promise<LiveHosts | undefined> {
  const backend = backendOf(ref);
  const named = ref.throughIap ? await backend.withInstances(status.hosts).catch(withoutNames) : status.hosts;
  if (ref.throughIap && named.some(({ instance }) => !instance)) return undefined;
  const hosts = pin ? await backend.withHostKeys(named).catch(withoutHostKeys) : named;
  if (pin && hosts.some(({ hostKey }) => !hostKey)) return undefined;
  return { hosts, incarnation: `${status.id}-${digest(hosts.map((host) => host.hostKey).join())}` };
}

/** Whether two readings are of the same machines. A key that only one of them has read says nothing. */
export function isSameIncarnation(before: Partial<LiveHosts>, now: Partial<LiveHosts>): boolean {
  const nodeOf = ({ incarnation }: Partial<LiveHosts>) => incarnation?.replace(/-[^-]*$/, "");
  const rebuilt = now.hosts?.some(({ hostKey }, at) => hostKey && (before.hosts?.[at]?.hostKey ?? hostKey) !== hostKey);
  return before.incarnation !== undefined && nodeOf(before) === nodeOf(now) && !rebuilt;
}

/** Keeps the earlier incarnation if it still holds, so that turning `pinHostKeys` on or off runs no step again. */
export function keepIncarnation(before: Partial<LiveHosts>, now: LiveHosts): LiveHosts {
  return isSameIncarnation(before, now) ? { ...now, incarnation: before.incarnation ?? "" } : now;
}

/** Whether an incarnation, also that of a soft slice or a multislice, was of this very node. */
export function isIncarnationOf({ id }: SliceStatus, incarnation: string): boolean {
  return incarnation.split("+").some((part) => part.startsWith(`${id}-`));
}

const withoutHostKeys = unreadable(
  "Its host keys cannot be read:",
  "Allow guest attributes, or set pinHostKeys to false.",
);
const withoutNames = unreadable(
  "Its hosts' names cannot be read:",
  "Allow guest attributes, or use a bastion in place of iap.",
);

function unreadable(subject: string, fix: string) {
  return (error: Error): never => {
    throw error instanceof GoogleError && !error.retryable ? error.with({ subject, fix }) : error;
  };
}
