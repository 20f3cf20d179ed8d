// The loop of `watch`: poll, decide, and bring one unit back after the other, until the work or the budget is at its end.
import { setTimeout as sleep } from "node:timers/promises";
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
import { Lookout } from "./lookout";
import { Messenger, type Channel } from "./messages";
import { Poller } from "./poll";
import { Proofs } from "./proofs";
import { remainsOf } from "./remains";
import type { WatchedStack } from "./stack";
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

/** How long the last message may take after a stop. */
const MESSAGE_SECONDS = 180;
/** After these a job may still be running, so a budget is still kept. */
const ENDS_ONLY_RECOVERY = ["deadline", "gave-up"];
/** The reason for interrupting a deploy that has done nothing wrong. */
const MAKING_WAY = new Failure({ kind: "making-way", evidence: "" });

export class Watcher {
  /** Set if the last attempt was refused. */
  private refusal?: Failure;
  readonly poller: Poller;
  private readonly lookout: Lookout;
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
    this.lookout = new Lookout(stack, this.poller, log, (decision) => this.wouldAct(decision));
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
      const saved = await unless(this.halted, this.lookout.read());
      const objection = this.deployed.missingPolicy(saved);
      if (objection && !this.options.isUnattended) throw new InputError([objection]);
      if (!this.options.once) this.deployed.follow(saved);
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
      await unless(AbortSignal.timeout(10_000), this.lookout.glance()).catch(() => undefined);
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
      if (!staysOn || !this.budget?.hasAnyToEnd(this.lookout.saved)) return this.end(ending);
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
    const { saved, seen } = this.lookout;
    if (!decision || !seen || saved.isDeploying) return undefined;
    if (isUnattended && isAtRest(seen)) {
      if (recoveries.length === 0) return this.end({ event: "destroyed", text: "No slice is left to watch." });
      if (this.refusal) return this.end({ event: "gave-up", text: this.refusal.message });
    }
    if (recoveries.length === 0) await unless(this.halted, this.proofs.renew(saved, seen, cancel));
    return undefined;
  }

  private async sendMessages(): Promise<void> {
    const { saved, seen: { slices = [] } = {} } = this.lookout;
    if (!saved) return;
    const [remains, isQueued] = [remainsOf(slices, this.stack.name), slices.some(({ state }) => state === "queued")];
    await this.messenger.send({ saved, spentUsd: this.poller.spentUsd, remains, isQueued });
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

  /** Undefined in an outage. */
  private async look(isFresh = false): Promise<Decision | undefined> {
    const decision = await this.lookout.look(isFresh);
    if (!this.options.once) this.deployed.follow(this.lookout.saved);
    // The budget holds without the backend.
    if (!decision && this.budget) await this.lookout.glance().catch(() => undefined);
    return decision;
  }

  private wouldAct(decision: Decision): boolean {
    const isDue = decision.action === "recover" && this.turns.due(decision.recoveries).length > 0;
    return isDue || decision.action === "end" || this.poller.spentUsd >= (this.options.budgetUsd ?? Infinity);
  }

  /** Whether the slices are back, or have turned out to be released. */
  private async attempt(recovery: Recovery): Promise<boolean> {
    const { stop, cancel } = this.options;
    const [attempt, started] = [new Attempt(recovery, this.stack, this.lookout.saved), Date.now()];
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
      this.lookout.isStale = true;
    }
  }

  /** A deploy may wait in a queue for hours. It gives way to the budget, and to another unit that can be helped now. */
  private async lookOutDuring(attempt: Attempt, over: AbortSignal): Promise<void> {
    const { intervalSeconds } = this.options;
    while (this.budget || attempt.recovery.others.length > 0) {
      const seen = await unless(over, sleep(intervalSeconds * 1000))
        .then(() => this.lookout.glance())
        .catch(() => undefined);
      if (over.aborted) return;
      if (this.budget?.isUsedUp()) {
        attempt.interrupt(MAKING_WAY);
        // The deploy may take minutes to leave.
        return void this.budget.giveBack(this.lookout.saved);
      }
      const decision = seen && decide(seen, this.lookout.saved);
      const open = decision?.action === "recover" ? decision.recoveries : [];
      const isQueued = ({ slices }: Recovery) =>
        seen?.slices.some(({ name, state }) => state === "queued" && slices.some((one) => one.name === name));
      const others = this.turns.due(open.filter((one) => !isQueued(one) && one.unit !== attempt.recovery.unit));
      if (isQueued(attempt.recovery) && others.length > 0) attempt.interrupt(MAKING_WAY);
    }
  }

  /** Undefined if a slice is left, for the next turn to try again. */
  private async endForBudget(budget: Budget): Promise<number | undefined> {
    if (!(await unless(this.halted, budget.giveBack(this.lookout.saved)))) return undefined;
    await unless(
      this.halted,
      budget.note().catch(() => undefined),
    );
    await unless(this.halted, this.lookout.glance()).catch(() => undefined);
    return this.end({ event: "budget", text: `The budget is used up, at about ${dollars(this.poller.spentUsd)}.` });
  }

  /** It says what is left to bill. */
  private end({ event, text }: Ending): number {
    const remains = remainsOf(this.lookout.seen?.slices ?? [], this.stack.name);
    this.log.say({ event, text: [text, remains].filter(Boolean).join("\n") });
    const isFine =
      event === "released"
        ? this.lookout.seen?.services.length === 0
        : ["done", "destroyed", "interrupted"].includes(event);
    return isFine ? 0 : EXIT.finding;
  }
}
