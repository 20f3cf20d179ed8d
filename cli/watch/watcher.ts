// The loop of `watch`: poll, decide, and bring one unit back after the other, until the work or the budget is at its end.
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { describeSeconds, secondsSince } from "../../catalog/amounts";
import { Failure } from "../../catalog/faults/failure";
import { dollars } from "../../catalog/prices";
import { InputError } from "../../catalog/problems";
import { EXIT } from "../output";
import { Attempt } from "./attempt";
import { Budget } from "./budget";
import { decide, FINAL_FAULTS, isAtRest, type Decision, type Ending, type Recovery } from "./decide";
import type { Deployed } from "./deployed";
import type { EventLog } from "./events";
import { unless } from "./limits";
import { Messenger, type Channel } from "./messages";
import { Poller, type Seen } from "./poll";
import { Proofs } from "./proofs";
import { remainsOf } from "./remains";
import type { BackendState, WatchedStack } from "./stack";
import { Turns } from "./turns";

export interface WatchOptions {
  readonly intervalSeconds: number;
  readonly budgetUsd?: number;
  readonly once: boolean;
  readonly channels: readonly Channel[];
  /** Set on a `TpuWatcher`, which keeps a budget to the last, and ends when only a deploy could give it more to do. */
  readonly isUnattended: boolean;
  /** Each is aborted with an `Ending`. `stop` is a signal's, and `cancel` ends all recovery, with a deploy that is running. */
  readonly stop: AbortSignal;
  readonly cancel: AbortSignal;
  /** After this one no call is waited for. */
  readonly halted: AbortSignal;
}

/** Reading the state starts three programs, so a quiet stack's is kept for this long. One is enough to notice a deploy. */
const STATE_SECONDS = 300;
const NOTICE_SECONDS = 10;
/** How long the last message may take after a stop. */
const MESSAGE_SECONDS = 180;
/** A deploy on another machine that has saved nothing for so long no longer keeps the watch from its end. */
const SILENT_DEPLOY_SECONDS = 6 * 3600;
/** After these a job may still be running, so a budget is still kept. */
const ENDS_ONLY_RECOVERY = ["deadline", "gave-up"];
/** The reason for interrupting a deploy that has done nothing wrong. */
const MAKING_WAY = new Failure({ kind: "making-way", evidence: "" });

export class Watcher {
  /** The last state that was read, and whether it may have changed since. */
  private saved!: BackendState;
  private isStale = false;
  private seen?: Seen;
  private lookedAt = 0;
  /** Set if the last attempt was refused. */
  private refusal?: Failure;
  readonly poller: Poller;
  private readonly messenger: Messenger;
  private readonly proofs: Proofs;
  private readonly turns: Turns;
  private readonly budget?: Budget;
  private readonly halted: AbortSignal;

  constructor(
    private readonly stack: WatchedStack,
    private readonly deployed: Deployed,
    private readonly log: EventLog,
    private readonly options: WatchOptions,
  ) {
    const { budgetUsd, halted, channels, isUnattended } = options;
    this.poller = new Poller(stack);
    this.turns = new Turns(log, { ...options, stack: stack.name });
    this.budget = budgetUsd === undefined ? undefined : new Budget(budgetUsd, this.poller, stack, log, isUnattended);
    this.messenger = new Messenger(stack, channels, log);
    this.proofs = new Proofs(deployed, log);
    log.listeners.push((event) => this.messenger.hear(event));
    this.halted = halted;
  }

  /** Gives the exit code. */
  async run(): Promise<number> {
    const code = await this.loop();
    await unless(AbortSignal.timeout(MESSAGE_SECONDS * 1000), this.sendMessages()).catch(() => undefined);
    return code;
  }

  private async loop(): Promise<number> {
    try {
      this.saved = await unless(this.halted, this.stack.read());
      const objection = this.deployed.missingPolicy(this.saved);
      if (objection && !this.options.isUnattended) throw new InputError([objection]);
      if (!this.options.once) this.deployed.follow(this.saved);
      this.log.say({ event: "watching", text: `Watching the stack "${this.stack.name}".` });
      for (let isFirst = true; ; isFirst = false) {
        const code = await this.turn(isFirst);
        if (code !== undefined) return code;
        await unless(this.halted, this.sendMessages());
        const { intervalSeconds, cancel } = this.options;
        const nap = sleep(intervalSeconds * 1000, undefined, cancel.aborted ? {} : { signal: cancel });
        await unless(
          this.halted,
          nap.catch(() => undefined),
        );
      }
    } catch (error) {
      if (!this.halted.aborted || error !== this.halted.reason) throw error;
      // A deploy that was interrupted may have left a request.
      await unless(AbortSignal.timeout(10_000), this.glance()).catch(() => undefined);
      return this.end(this.halted.reason);
    }
  }

  /** Gives the exit code if the watch is to end. */
  private async turn(isFirst: boolean): Promise<number | undefined> {
    const { once, cancel, isUnattended } = this.options;
    const decision = await unless(this.halted, this.look(isFirst));
    if (this.budget?.isUsedUp()) return this.endForBudget(this.budget);
    const ending: Ending | undefined = decision?.action === "end" ? decision : cancel.reason;
    if (ending) {
      const staysOn = isUnattended || ENDS_ONLY_RECOVERY.includes(ending.event);
      if (!staysOn || !this.budget?.hasAnyToEnd(this.saved)) return this.end(ending);
      this.messenger.hear(ending);
      const text = `${ending.text} Nothing more is brought back, and the watch stays to keep the budget.`;
      return void this.log.sayIfNew("ending", { event: "watching", text });
    }
    const { recoveries = [], givenUp = [] } = decision?.action === "recover" ? decision : {};
    for (const text of givenUp) this.log.sayIfNew(text, { event: "given-up", text });
    if (decision) this.turns.keepOnly(recoveries);
    const isFine = await this.recover(recoveries);
    this.halted.throwIfAborted();
    if (this.budget?.isUsedUp()) return this.endForBudget(this.budget);
    if (cancel.aborted && !this.budget) return this.turn(false);
    if (once) return decision && isFine && givenUp.length === 0 ? 0 : EXIT.finding;
    if (!decision || !this.seen || this.saved.isDeploying) return undefined;
    if (isUnattended && isAtRest(this.seen)) {
      if (recoveries.length === 0) return this.end({ event: "destroyed", text: "No slice is left to watch." });
      if (this.refusal) return this.end({ event: "gave-up", text: this.refusal.message });
    }
    if (recoveries.length === 0) await unless(this.halted, this.proofs.renew(this.saved, this.seen, cancel));
    return undefined;
  }

  private async sendMessages(): Promise<void> {
    if (!this.saved) return;
    const { slices = [] } = this.seen ?? {};
    const [remains, isQueued] = [remainsOf(slices, this.stack.name), slices.some(({ state }) => state === "queued")];
    await this.messenger.send({ saved: this.saved, spentUsd: this.poller.spentUsd, remains, isQueued });
  }

  /** Gives each unit that is due one attempt, and tells whether all are back. */
  private async recover(recoveries: readonly Recovery[]): Promise<boolean> {
    const tried = new Map<string, boolean>();
    for (let open = recoveries; ;) {
      const [next] = this.turns.due(open).filter(({ unit }) => !tried.has(unit));
      if (!next) return recoveries.every(({ unit }) => tried.get(unit));
      tried.set(next.unit, await this.attempt(next));
      const isLast = recoveries.every(({ unit }) => tried.has(unit));
      const isOver = isLast || this.options.cancel.aborted || this.budget?.isUsedUp();
      const decision = isOver ? undefined : await unless(this.halted, this.look());
      open = decision?.action === "recover" ? decision.recoveries : [];
    }
  }

  /** Undefined while Google or the backend gives no answer, which is never taken for a death. */
  private async look(isFresh = false): Promise<Decision | undefined> {
    try {
      const decision = await this.pollAndDecide(isFresh);
      if (this.log.forget("outage")) this.log.say({ event: "outage-over", text: "The stack can be read again." });
      return decision;
    } catch (error) {
      this.isStale = true;
      const text = `The stack cannot be read, so nothing is brought back until it can. ${Failure.from(error).message}`;
      this.log.sayIfNew("outage", { event: "outage", text });
      // The budget holds without the backend.
      if (this.budget) await this.glance().catch(() => undefined);
      return undefined;
    }
  }

  /** `isFresh` is set if the state has only just been read. */
  private async pollAndDecide(isFresh: boolean): Promise<Decision> {
    const isKept = !isFresh && (await this.mayKeepState());
    const saved = isKept || isFresh ? this.saved : (this.saved = await this.stack.read());
    if (!this.options.once) this.deployed.follow(saved);
    const seen = await this.poller.poll(saved);
    const decision = decide(seen, saved, this.stack.name);
    const hasChanged = this.seen && !isDeepStrictEqual(seen, this.seen);
    const wouldAct = decision.action === "recover" ? this.turns.due(decision.recoveries)[0] : decision.action === "end";
    const isSpent = this.poller.spentUsd >= (this.options.budgetUsd ?? Infinity);
    // What looks like news may be a colleague's deploy, so only a fresh state is acted on.
    this.isStale = isKept && Boolean(hasChanged || saved.isDeploying || wouldAct || isSpent);
    if (this.isStale) return this.pollAndDecide(false);

    this.seen = seen;
    for (const { name, state, zone } of seen.slices) {
      const text = `The slice "${name}" in ${zone} is ${state}.`;
      this.log.sayIfNew(`slice ${name}`, { event: "slice", name, state, text });
    }
    for (const { name, state, onRequest } of seen.services) {
      const text = `The job "${name}" is ${state}${onRequest ? " on request, and no slice is brought back for it" : ""}.`;
      this.log.sayIfNew(`job ${name}`, { event: "job", name, state, text });
    }
    this.log.raise(this.poller.alarms);
    const isAbandoned = saved.mayBeKilled && secondsSince(saved.savedAt ?? "") > SILENT_DEPLOY_SECONDS;
    const isAwaited = saved.isDeploying && (!isAbandoned || seen.slices.some(({ state }) => state === "queued"));
    return isAwaited && decision.action === "end" ? { action: "wait" } : decision;
  }

  private async mayKeepState(): Promise<boolean> {
    const { readAt } = this.saved;
    if (this.isStale || secondsSince(readAt) >= STATE_SECONDS) return false;
    if (secondsSince(Math.max(readAt, this.lookedAt)) < NOTICE_SECONDS) return true;
    this.lookedAt = Date.now();
    return !(await this.stack.hasChangedSince(this.saved));
  }

  /** Looks at the slices alone, by the last state, and writes nothing. */
  private async glance(): Promise<Seen> {
    const slices = await this.poller.pollSlices({ ...this.saved, isDeploying: true });
    return (this.seen = { services: this.seen?.services ?? [], slices });
  }

  /** Whether the slices are back, or have turned out to be released. */
  private async attempt(recovery: Recovery): Promise<boolean> {
    const { stop, cancel } = this.options;
    const [attempt, started] = [new Attempt(recovery, this.stack, this.saved), Date.now()];
    const over = new AbortController();
    cancel.addEventListener("abort", () => attempt.interrupt(cancel.reason), { signal: over.signal });
    const { names, isFirst } = recovery;
    const [doing, done] = isFirst ? ["Finishing the deploy of", "Deployed"] : ["Bringing back", "Brought back"];
    this.refusal = undefined;
    void this.lookOutDuring(attempt, over.signal);
    try {
      const copy = await attempt.check(this.deployed, this.poller, stop);
      this.log.say({ event: "recovering", text: `${doing} ${names}.` });
      await attempt.deploy(copy, stop);
      this.log.say({ event: "recovered", text: `${done} ${names} in ${describeSeconds(secondsSince(started))}.` });
      return true;
    } catch (error) {
      const failure = Failure.from(error);
      if (failure.kind === "released") return true;
      if (failure.kind === "refused") this.refusal = failure;
      if (!stop.aborted && !cancel.aborted && failure !== MAKING_WAY) this.turns.miss(recovery, failure);
      // If the backend does not take the note, the slice has its further attempts as after any other fault.
      if (FINAL_FAULTS.includes(failure.kind)) await this.stack.noteFault(failure.kind).catch(() => undefined);
      return false;
    } finally {
      over.abort();
      this.isStale = true;
    }
  }

  /** A deploy may wait in a queue for hours. It gives way to the budget, and to another unit that can be helped now. */
  private async lookOutDuring(attempt: Attempt, over: AbortSignal): Promise<void> {
    const { intervalSeconds } = this.options;
    const isQueued = (unit: string) => this.seen?.slices.some((one) => one.unit === unit && one.state === "queued");
    while (this.budget || attempt.recovery.others.length > 0) {
      const seen = await unless(over, sleep(intervalSeconds * 1000))
        .then(() => this.glance())
        .catch(() => undefined);
      if (over.aborted) return;
      if (this.budget?.isUsedUp()) {
        attempt.interrupt(MAKING_WAY);
        // The deploy may take minutes to leave.
        return void this.budget.giveBack(this.saved);
      }
      const decision = seen && decide(seen, this.saved);
      const open = decision?.action === "recover" ? decision.recoveries : [];
      const others = this.turns.due(open.filter(({ unit }) => !isQueued(unit) && unit !== attempt.recovery.unit));
      if (isQueued(attempt.recovery.unit) && others.length > 0) attempt.interrupt(MAKING_WAY);
    }
  }

  /** Undefined if a slice is left, for the next turn to try again. */
  private async endForBudget(budget: Budget): Promise<number | undefined> {
    if (!(await unless(this.halted, budget.giveBack(this.saved)))) return undefined;
    await unless(
      this.halted,
      budget.note().catch(() => undefined),
    );
    await unless(this.halted, this.glance()).catch(() => undefined);
    return this.end({ event: "budget", text: `The budget is used up, at about ${dollars(this.poller.spentUsd)}.` });
  }

  /** It says what is left to bill. */
  private end({ event, text }: Ending): number {
    const remains = remainsOf(this.seen?.slices ?? [], this.stack.name);
    this.log.say({ event, text: [text, remains].filter(Boolean).join("\n") });
    const isFine =
      event === "released" ? this.seen?.services.length === 0 : ["done", "destroyed", "interrupted"].includes(event);
    return isFine ? 0 : EXIT.finding;
  }
}
