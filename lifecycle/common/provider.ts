// What the dynamic providers share. They run in a process of their own.
import { randomBytes, randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { dynamic } from "@pulumi/pulumi";
import { Google } from "../../google/client";
import { settingsFor, settingsFrom, useStackSettings, type GoogleSettings } from "../../auth/settings";
import { UNKNOWN } from "../../state/stack";
import { listenForCancel } from "./interrupt";

export type Provider<Inputs, Outputs = Inputs> = dynamic.ResourceProvider<Inputs, Outputs>;

/** A `GoogleInput` as a provider receives it. */
export interface GoogleProps {
  readonly project?: string;
  readonly provider?: GoogleSettings;
}

const clients = new Map<string, Google>();

/** Remembers the stack's `gcp:` configuration, which the engine hands over on delete too. */
export async function configure({ config }: dynamic.ConfigureRequest): Promise<void> {
  useStackSettings(() => settingsFrom((name) => config.get(`gcp:${name}`)));
  listenForCancel();
  leaveWithEngine();
}

/** An engine that is killed leaves its providers running, and ours would go on waiting and changing things. */
export function leaveWithEngine(): void {
  const engine = process.ppid;
  setInterval(() => process.ppid === engine || process.exit(1), 250).unref();
}

/** A client that calls Google as the resource's `gcp` provider would. */
export function connect(props: GoogleProps): Google {
  const settings = settingsFor(props);
  const key = JSON.stringify(settings);
  const client = clients.get(key) ?? new Google(settings);
  clients.set(key, client);
  return client;
}

/** What may be kept as an output. A token would have expired by the time of a delete. */
export function storable({ project, provider }: GoogleProps): GoogleProps {
  const { accessToken, ...lasting } = provider ?? {};
  return { ...(project && { project }), ...(provider && { provider: lasting }) };
}

/** Whether all of a value is known. In a preview, `check` and `diff` get inputs that are not. */
export function isKnown(value: unknown): boolean {
  return !JSON.stringify(value ?? null).includes(UNKNOWN);
}

/** The keys, of those given, whose values differ. */
export function changed<T extends object>(olds: T, news: T, keys: readonly (keyof T & string)[]): string[] {
  return keys.filter((key) => !isDeepStrictEqual(olds[key] ?? null, news[key] ?? null));
}

/** A `check` result that stops the deploy. An error thrown there would be printed with its stack. */
export function refusal(property: string, reason: string): { failures: dynamic.CheckFailure[] } {
  return { failures: [{ property, reason }] };
}

/** A value that no other resource has, for a label or a mark. */
export function randomMark(): string {
  return randomBytes(8).toString("hex");
}

/** Inputs that `check` has passed through `checked`. */
export interface Checked {
  readonly previewed?: boolean;
}

/** Marks inputs whose unknown values are those of a preview, so that `isBeingAsked` can tell. */
export function checked<T extends object>(inputs: T): T & Checked {
  return isKnown(inputs) ? inputs : { ...inputs, previewed: true };
}

/**
 * Whether the engine is about to delete something that this resource depends on, in order to replace it, and asks
 * `diff` if this one must go first. It then skips `check`, and makes unknown each input that comes from there.
 */
export function isBeingAsked(news: Checked): boolean {
  return !news.previewed && !isKnown(news);
}

/** Inputs for which `check` has asked for an update. */
export interface ForcedUpdate {
  readonly flag?: string;
}

/** Each value is new, because a refresh shows `diff` the last inputs again, and those have been dealt with. */
export function forceUpdate(): ForcedUpdate {
  return { flag: randomUUID() };
}
