// What `watch` does beyond watching when it runs on a `TpuWatcher`. agent/watcher/runner.py starts it, and reads its exit code.
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import limit from "p-limit";
import { Google } from "../../google/client";
import { ALERT_SECONDS } from "../../catalog/watcher";
import { SIGN_SECONDS, writeLine, writeSign, type Sign } from "../../google/watchers";
import { markOf } from "../../snapshot/take";
import { exportState } from "../../state/stack";
import { watcherIn, type WatcherOrders } from "../../state/watcher-record";
import { observeAll } from "../stack-slices";
import { policiesAt, type Copy } from "./copies";
import type { WatchEvent } from "./events";
import type { Channel } from "./messages";
import { UnattendedStack } from "./unattended-stack";

/** Any other exit code is a failure. */
export const EXIT_FOR_RUNNER = { powerOff: 0, startAgain: 75 } as const;

export class Duty {
  readonly stack: UnattendedStack;
  private readonly google: Google;
  private readonly outdating = new AbortController();
  /** Each of these keeps its writes in order. */
  private readonly inTurn = { signs: limit(1), lines: limit(1), alerts: limit(1) };
  private sign: Omit<Sign, "at" | "spentUsd">;
  /** What keeps it from recovering, by the event that said so. */
  private readonly obstacles = new Map<string, string>();
  private lastAlertAt = 0;
  /** What the run has cost, for the sign. */
  spentUsd = () => NaN;

  private constructor(
    name: string,
    readonly orders: WatcherOrders,
  ) {
    const { mark, google } = orders;
    this.stack = new UnattendedStack(name, mark, () => this.outdating.abort());
    this.google = new Google(google);
    this.sign = { mark, state: "watching", text: "It has read the state and its secrets." };
  }

  /** Gives the sign for which a deploy waits, once all that it stands for has worked. Undefined if the orders have changed. */
  static async begin(name: string, mark: string): Promise<Duty | undefined> {
    const { orders } = watcherIn((await exportState(name, true)).resources, mark) ?? {};
    if (!orders) return undefined;
    const duty = new Duty(name, orders);
    const { resources, google } = await duty.stack.read();
    if (duty.outdated.aborted) return undefined;
    // This throws if it may read no slice.
    await observeAll(resources, google);
    await writeLine(duty.google, orders.name, { message: duty.sign.text });
    await duty.giveSign();
    setInterval(() => duty.giveSign().catch(() => undefined), SIGN_SECONDS * 1000).unref();
    return duty;
  }

  /** Aborted when a deploy has left other orders, which may also need another release of this package. */
  get outdated(): AbortSignal {
    return this.outdating.signal;
  }

  /** The runner has unpacked it into the current folder. */
  get copy(): Copy {
    const { folder, sha256 } = this.orders;
    return { folder: process.cwd(), mark: markOf(folder), digest: sha256, ...policiesAt(this.orders, resolve) };
  }

  hear({ text, ...event }: WatchEvent): void {
    if (event.event === "refused" || event.event === "outage") this.obstacles.set(event.event, text);
    if (event.event === "recovering" || event.event === "proven") this.obstacles.delete("refused");
    if (event.event === "outage-over") this.obstacles.delete("outage");
    this.sign = { ...this.sign, text, refusal: [...this.obstacles.values()].at(-1) };
    const { name } = this.orders;
    void this.inTurn.lines(() => writeLine(this.google, name, { ...event, message: text })).catch(() => undefined);
    void this.giveSign().catch(() => undefined);
  }

  /** Cloud Monitoring drops a message that follows another too soon, so this holds it back until its time. */
  readonly alert: Channel = async ({ message, ...rest }) => {
    // A mail shows it as a block of code in Markdown, which only three backticks could end.
    const payload = { ...rest, message: message.replaceAll("`", "'") };
    const pause = () => this.lastAlertAt + (ALERT_SECONDS + 10) * 1000 - Date.now();
    const isLate = pause() > 0;
    const written = this.inTurn.alerts(async () => {
      await sleep(Math.max(0, pause()));
      await writeLine(this.google, this.orders.name, payload, true);
      this.lastAlertAt = Date.now();
    });
    await (isLate ? void written.catch(() => undefined) : written);
  };

  /**
   * Gives the exit code. A deploy takes its lock and then reads the sign, and this writes the sign and then looks for a
   * lock. So either the deploy wakes the watcher, or the watcher stays.
   */
  async end(): Promise<number> {
    await Promise.all([this.inTurn.alerts(() => undefined), this.inTurn.lines(() => undefined)]);
    if (this.outdated.aborted) return EXIT_FOR_RUNNER.startAgain;
    this.sign = { ...this.sign, state: "off" };
    await this.giveSign();
    const saved = await this.stack.read();
    const isWanted = this.outdated.aborted || (await this.stack.isLocked(saved));
    return isWanted ? EXIT_FOR_RUNNER.startAgain : EXIT_FOR_RUNNER.powerOff;
  }

  /** Google takes one write a second for an object, so signs that wait for their turn become one. */
  private giveSign(): Promise<void> {
    if (this.inTurn.signs.pendingCount > 0) return this.inTurn.signs(() => undefined);
    return this.inTurn.signs(async () => {
      const spentUsd = this.spentUsd();
      await writeSign(this.google, this.orders.name, { ...this.sign, ...(spentUsd >= 0 && { spentUsd }) });
      await sleep(1000);
    });
  }
}
