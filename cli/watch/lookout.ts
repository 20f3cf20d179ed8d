// Looks at a stack again and again, says what has changed, and decides on a state that is fresh enough to act on.
import { isDeepStrictEqual } from "node:util";
import { secondsSince } from "../../catalog/amounts";
import { Failure } from "../../catalog/faults/failure";
import { decide, type Decision } from "./decide";
import type { EventLog } from "./events";
import type { Poller, Seen } from "./poll";
import type { BackendState, WatchedStack } from "./stack";

/** Reading the state starts three programs, so a quiet stack's is kept for this long. One is enough to notice a deploy. */
const STATE_SECONDS = 300;
const NOTICE_SECONDS = 10;
/** A deploy on another machine that has saved nothing for so long no longer keeps the watch from its end. */
const SILENT_DEPLOY_SECONDS = 6 * 3600;

export class Lookout {
  /** The last state that was read, and whether it may have changed since. */
  saved!: BackendState;
  isStale = false;
  seen?: Seen;
  private askedAt = 0;

  /** `wouldAct` tells whether the watch would do anything about a decision right now. */
  constructor(
    private readonly stack: WatchedStack,
    private readonly poller: Poller,
    private readonly log: EventLog,
    private readonly wouldAct: (decision: Decision) => boolean,
  ) {}

  async read(): Promise<BackendState> {
    return (this.saved = await this.stack.read());
  }

  /** Undefined while Google or the backend gives no answer, which is never taken for a death. */
  async look(isFresh = false): Promise<Decision | undefined> {
    try {
      const decision = await this.pollAndDecide(isFresh);
      if (this.log.forget("outage")) this.log.say({ event: "outage-over", text: "The stack can be read again." });
      return decision;
    } catch (error) {
      this.isStale = true;
      const text = `The stack cannot be read, so nothing is brought back until it can. ${Failure.from(error).message}`;
      return void this.log.sayIfNew("outage", { event: "outage", text });
    }
  }

  /** Looks at the slices alone, by the last state, and writes nothing. */
  async glance(): Promise<Seen> {
    const slices = await this.poller.pollSlices({ ...this.saved, isDeploying: true });
    return (this.seen = { services: this.seen?.services ?? [], slices });
  }

  /** `isFresh` is set if the state has only just been read. */
  private async pollAndDecide(isFresh: boolean): Promise<Decision> {
    const isKept = !isFresh && (await this.mayKeepState());
    const saved = isKept || isFresh ? this.saved : await this.read();
    const seen = await this.poller.poll(saved);
    const decision = decide(seen, saved, this.stack.name);
    const hasChanged = this.seen && !isDeepStrictEqual(seen, this.seen);
    // What looks like news may be a colleague's deploy, so only a fresh state is acted on.
    this.isStale = isKept && (hasChanged || saved.isDeploying || this.wouldAct(decision));
    if (this.isStale) return this.pollAndDecide(false);

    this.report((this.seen = seen));
    const isAbandoned = saved.mayBeKilled && secondsSince(saved.savedAt ?? "") > SILENT_DEPLOY_SECONDS;
    const isAwaited = saved.isDeploying && (!isAbandoned || seen.slices.some(({ state }) => state === "queued"));
    return isAwaited && decision.action === "end" ? { action: "wait" } : decision;
  }

  private async mayKeepState(): Promise<boolean> {
    const { readAt } = this.saved;
    if (this.isStale || secondsSince(readAt) >= STATE_SECONDS) return false;
    if (secondsSince(Math.max(readAt, this.askedAt)) < NOTICE_SECONDS) return true;
    this.askedAt = Date.now();
    return !(await this.stack.hasChangedSince(this.saved));
  }

  private report({ slices, services }: Seen): void {
    for (const { name, state, zone } of slices) {
      const text = `The slice "${name}" in ${zone} is ${state}.`;
      this.log.sayIfNew(`slice ${name}`, { event: "slice", name, state, text });
    }
    for (const { name, state, onRequest } of services) {
      const text = `The job "${name}" is ${state}${onRequest ? " on request, and no slice is brought back for it" : ""}.`;
      this.log.sayIfNew(`job ${name}`, { event: "job", name, state, text });
    }
    this.log.raise(this.poller.alarms);
  }
}
