import type { FailureReport } from "../../remote/steps";
import { harmless } from "../host-text";
import { paint } from "../output";
import type { Ending } from "./decide";

/** After a step on the hosts, `failed` has the fields of its first fault. */
export interface WatchEvent extends Partial<Omit<FailureReport, "diagnosis">> {
  readonly event:
    | Ending["event"]
    | "watching"
    | "proven"
    | "slice"
    | "job"
    | "warning"
    | "faulty"
    | "recovering"
    | "recovered"
    | "failed"
    | "refused"
    | "resting"
    | "given-up"
    | "giving-back"
    | "locked"
    | "outage"
    | "outage-over";
  readonly text: string;
  /** For `slice`, `job`, `warning` and `faulty`. */
  readonly name?: string;
  readonly state?: string;
}

/** Prints one line for each event. */
export class EventLog {
  private readonly lastSaid = new Map<string, string>();
  private raised: readonly string[] = [];

  readonly listeners: ((event: WatchEvent) => void)[] = [];

  constructor(private readonly json: boolean) {}

  say(event: WatchEvent): void {
    const at = new Date().toISOString().replace(/\.\d+/, "");
    const line = harmless(event.text).replace(/\s+/g, " ");
    console.log(this.json ? JSON.stringify({ at, ...event }) : `${paint("dim", at)} ${line}`);
    for (const listener of this.listeners) listener(event);
  }

  /** Says it unless it is the last thing that was said about its subject. */
  sayIfNew(subject: string, event: WatchEvent): void {
    if (this.lastSaid.get(subject) !== event.text) this.say(event);
    this.lastSaid.set(subject, event.text);
  }

  /** Says each once for as long as it lasts, though its figures change. */
  raise(alarms: readonly (WatchEvent & { readonly subject: string })[]): void {
    for (const { subject, ...event } of alarms) if (!this.raised.includes(subject)) this.say(event);
    this.raised = alarms.map(({ subject }) => subject);
  }

  /** Whether there was anything to forget. */
  forget(subject: string): boolean {
    return this.lastSaid.delete(subject);
  }
}
