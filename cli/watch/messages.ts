// Which events somebody who is away must hear of, and in what words.
import retry from "p-retry";
import { describeSeconds, secondsSince } from "../../catalog/amounts";
import { digest } from "../../catalog/digest";
import { Failure } from "../../catalog/faults/failure";
import { dollars } from "../../catalog/prices";
import { harmless } from "../host-text";
import type { EventLog, WatchEvent } from "./events";
import type { BackendState, WatchedStack } from "./stack";

export interface Message {
  readonly event: WatchEvent["event"];
  readonly stack: string;
  /** What has happened, what the run has cost, and what still bills. */
  readonly message: string;
  readonly spentUsd?: number;
}

export type Channel = (message: Message) => Promise<void>;

/** How the stack stands, as of the last poll. */
export interface Standing {
  readonly saved: BackendState;
  /** NaN if a price is not known. */
  readonly spentUsd: number;
  /** Empty if nothing bills. */
  readonly remains: string;
  /** Whether a slice waits in a queue, which may rightly take days. */
  readonly isQueued: boolean;
}

const ENDINGS = ["done", "job-failed", "gave-up", "deadline", "budget", "released"];
const TROUBLES = ["failed", "locked", "outage", "resting"];
const TROUBLE_SECONDS = 1800;
/** What has been told outlasts the watch in this tag, whose value may have 256 characters. */
const TOLD_TAG = "pulumi-tpu:told";
const MOST_TOLD = 28;
/** Cloud Monitoring cuts a label at 1,024 characters, and the cost must still fit. */
const LONGEST_TEXT = 600;
const WEBHOOK_SECONDS = 30;

export class Messenger {
  /** By their subjects. */
  private readonly due = new Map<string, WatchEvent>();
  private readonly over = new Set<string>();
  private told?: string[];
  private trouble?: { readonly since: number; readonly last: WatchEvent };

  constructor(
    private readonly stack: Pick<WatchedStack, "name" | "tag">,
    private readonly channels: readonly Channel[],
    private readonly log: Pick<EventLog, "sayIfNew">,
  ) {}

  hear(event: WatchEvent): void {
    const { event: kind, name, state } = event;
    if (ENDINGS.includes(kind)) {
      // An ending says all that the events before it in the same poll would have.
      this.due.clear();
      this.due.set(kind, event);
    } else if (kind === "job" && (state === "done" || state === "failed")) this.due.set(`job ${name}`, event);
    else if (["refused", "given-up", "faulty"].includes(kind)) this.due.set(`${kind} ${event.text}`, event);
    else if (TROUBLES.includes(kind)) this.trouble = { since: this.trouble?.since ?? Date.now(), last: event };
    else if (kind === "recovered" || kind === "outage-over" || state === "running") {
      this.trouble = undefined;
      const again = kind === "outage-over" ? [] : [...ENDINGS, `job ${name}`];
      for (const subject of ["trouble", ...again]) this.over.add(digest(subject));
    }
  }

  /** Sends what has not been told yet. What no channel has taken stays due. */
  async send(standing: Standing): Promise<void> {
    const { saved, isQueued } = standing;
    if (this.channels.length === 0) return;
    const before = saved.tags[TOLD_TAG] ?? "";
    const told = (this.told ?? before.split(" ")).filter((mark) => mark && !this.over.has(mark));
    this.over.clear();
    const { since, last } = this.trouble ?? {};
    if (since && last && !isQueued && secondsSince(since) > TROUBLE_SECONDS) {
      const text = `Nothing could be brought back for ${describeSeconds(TROUBLE_SECONDS)}. ${last.text}`;
      this.due.set("trouble", { ...last, text });
    }
    for (const [subject, event] of this.due) {
      if (!told.includes(digest(subject)) && (await this.deliver(this.word(event, standing))))
        told.push(digest(subject));
      if (told.includes(digest(subject))) this.due.delete(subject);
    }
    this.told = told.slice(-MOST_TOLD);
    if (this.told.join(" ") !== before && !saved.isDeploying)
      await this.stack.tag(saved, TOLD_TAG, this.told.join(" ")).catch(() => undefined);
  }

  private word({ event, text }: WatchEvent, { spentUsd, remains }: Standing): Message {
    const [stack, what] = [this.stack.name, harmless(text.replace(remains, "")).trim()];
    const isKnown = !Number.isNaN(spentUsd);
    const lines = [
      `Stack "${stack}": ${what.length > LONGEST_TEXT ? `${what.slice(0, LONGEST_TEXT)}...` : what}`,
      isKnown ? `The run has cost about ${dollars(spentUsd)}.` : "What the run has cost is not known.",
      remains || "No slice bills now.",
    ];
    return { event, stack, message: lines.join("\n"), ...(isKnown && { spentUsd: Math.round(spentUsd * 100) / 100 }) };
  }

  private async deliver(message: Message): Promise<boolean> {
    const results = await Promise.allSettled(this.channels.map((channel) => channel(message)));
    for (const [at, result] of results.entries()) {
      if (result.status === "fulfilled") continue;
      const text = `A message could not be sent: ${Failure.from(result.reason).message}`;
      this.log.sayIfNew(`channel ${at}`, { event: "warning", text });
    }
    return results.some(({ status }) => status === "fulfilled");
  }
}

/** `text` is for Slack and the services that take its form, in which `<` would start a link or a mention. */
export function webhook(url: string): Channel {
  const escapes: Readonly<Record<string, string>> = { "&": "&amp;", "<": "&lt;", ">": "&gt;" };
  const post = async (message: Message) => {
    const text = message.message.replace(/[&<>]/g, (sign) => escapes[sign] ?? sign);
    const request = {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ ...message, text, mrkdwn: false }),
      signal: AbortSignal.timeout(WEBHOOK_SECONDS * 1000),
    };
    // The address is a secret, and the library's own errors may quote it.
    const answer = await fetch(url, request).catch(() => undefined);
    if (answer?.ok) return;
    const error = new Error(
      answer ? `The webhook answered with HTTP ${answer.status}.` : "The webhook gave no answer.",
    );
    throw answer && answer.status < 500 && answer.status !== 429 ? new retry.AbortError(error) : error;
  };
  return (message) => retry(() => post(message), { retries: 4 });
}
