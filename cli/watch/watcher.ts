// The loop of `watch`: poll, decide, and run the stack's own `up` if its preview does no more than recover.
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { describeSeconds, secondsSince } from "../../catalog/amounts";
import { pulumiCommand } from "../../catalog/commands";
import { Failure } from "../../catalog/faults/failure";
import { dollars } from "../../catalog/prices";
import { InputError } from "../../catalog/problems";
import { StepFailure } from "../../remote/step-failure";
import { exportState } from "../../state/stack";
import { EXIT } from "../output";
import { decide, FINAL_FAULTS, type Decision, type Ending, type Recovery } from "./decide";
import type { EventLog } from "./events";
import { isBilling, Spending } from "./limits";
import { review } from "./plan";
import { poll, type Seen } from "./poll";
import type { BackendState, WatchedStack } from "./stack";

export interface WatchOptions {
  readonly intervalSeconds: number;
  readonly budgetUsd?: number;
  readonly once: boolean;
  /** Both are aborted with an `Ending`. The first ends the watch, and the second also a deploy that is running. */
  readonly stop: AbortSignal;
  readonly cancel: AbortSignal;
}

/** Reading the state starts three programs, so a quiet stack's is kept for this long. */
const STATE_SECONDS = 300;
const LONGEST_PAUSE_SECONDS = 600;
const EDITS_SHOWN = 3;

export class Watcher {
  private saved?: BackendState;
  private seen?: Seen;
  private readonly spending: Spending;
  /** Attempts in a row that have not brought the slices back, and when the next may start. */
  private misses = 0;
  private pausedUntil = 0;
  private readonly unknown = new Set<string>();

  constructor(
    private readonly stack: WatchedStack,
    private readonly log: EventLog,
    private readonly options: WatchOptions,
  ) {
    this.spending = new Spending(options.budgetUsd);
  }

  /** Gives the exit code. */
  async run(): Promise<number> {
    const { intervalSeconds, once, stop } = this.options;
    const first = await this.stack.read();
    const objection = this.missingPolicy(first);
    if (objection) throw new InputError([objection]);
    this.log.say({ event: "watching", text: `Watching the stack "${this.stack.name}".` });
    for (let fresh: BackendState | undefined = first; ; fresh = undefined) {
      const decision = await this.look(fresh);
      if (decision) this.spending.count(this.seen?.slices ?? []);
      if (decision?.action === "end") return this.end(decision);
      if (stop.aborted) return this.end(stop.reason);
      if (this.spending.isOverBudget)
        return this.end({ event: "budget", text: `The budget is used up, at about ${dollars(this.spending.usd)}.` });
      const isFine = decision?.action === "recover" ? await this.attempt(decision) : decision !== undefined;
      if (isFine) this.resume();
      if (stop.aborted) continue;
      if (once) return isFine ? 0 : EXIT.finding;
      await sleep(intervalSeconds * 1000, undefined, { signal: stop }).catch(() => undefined);
    }
  }

  /** Undefined while Google or the backend gives no answer, which is never taken for a death. */
  private async look(fresh?: BackendState): Promise<Decision | undefined> {
    try {
      const decision = await this.pollAndDecide(fresh);
      if (this.log.forget("outage")) this.log.say({ event: "outage-over", text: "The stack can be read again." });
      return decision;
    } catch (error) {
      this.saved = undefined;
      const text = `The stack cannot be read, so nothing is done until it can. ${Failure.from(error).message}`;
      this.log.sayIfNew("outage", { event: "outage", text });
      return undefined;
    }
  }

  /** `fresh` is a state that has only just been read. */
  private async pollAndDecide(fresh?: BackendState): Promise<Decision> {
    const kept = this.saved && secondsSince(this.saved.readAt) < STATE_SECONDS ? this.saved : undefined;
    const saved = kept ?? fresh ?? (await this.stack.read());
    const seen = await poll(this.stack, saved);
    const decision = decide(seen, saved.updates, this.stack.name);
    const hasChanged = this.seen && !isDeepStrictEqual(seen, this.seen);
    // What looks like news may be a colleague's deploy, so only a fresh state is acted on.
    const isDoubtful =
      hasChanged || saved.isDeploying || (decision.action !== "wait" && Date.now() >= this.pausedUntil);
    this.saved = kept && isDoubtful ? undefined : saved;
    if (!this.saved) return this.pollAndDecide();

    this.seen = seen;
    for (const { name, state, zone } of seen.slices)
      this.log.sayIfNew(`slice ${name}`, {
        event: "slice",
        name,
        state,
        text: `The slice "${name}" in ${zone} is ${state}.`,
      });
    for (const { name, state } of seen.services)
      this.log.sayIfNew(`job ${name}`, { event: "job", name, state, text: `The job "${name}" is ${state}.` });
    return saved.isDeploying && decision.action === "end" ? { action: "wait" } : decision;
  }

  /** Whether the slices are back, or have turned out to be released. */
  private async attempt(recovery: Recovery): Promise<boolean> {
    if (Date.now() < this.pausedUntil) return false;
    const [saved, started] = [this.saved as BackendState, Date.now()];
    const { names } = recovery;
    try {
      await this.check(recovery, saved);
      this.log.say({ event: "recovering", text: `Bringing back ${names}.` });
      await this.stack.up(recovery.message, recovery.exclude, this.options.cancel);
      this.log.say({ event: "recovered", text: `Brought back ${names} in ${describeSeconds(secondsSince(started))}.` });
      return true;
    } catch (error) {
      const failure = Failure.from(error);
      if (failure.kind === "released") return true;
      if (!this.options.stop.aborted) this.backOff(failure);
      // If the backend does not take the note, the slice has its further attempts as after any other fault.
      if (FINAL_FAULTS.includes(failure.kind)) await this.stack.noteFault(failure.kind).catch(() => undefined);
      return false;
    } finally {
      this.saved = undefined;
    }
  }

  /** Throws unless an `up` right now would do no more than the recovery. */
  private async check({ slices, exclude }: Recovery, saved: BackendState): Promise<void> {
    const { stop, cancel } = this.options;
    const locked = new Failure({ kind: "locked", evidence: "" });
    if (saved.isDeploying) throw locked;
    const objection = this.missingPolicy(saved);
    if (objection) throw new Failure({ kind: "refused", evidence: objection });

    const plan = await this.stack.preview(exclude, cancel);
    const { resources, savedAt } = await exportState(this.stack.name, true);
    if (savedAt !== saved.savedAt) throw locked;
    const claims = slices.flatMap(({ claim }) => claim ?? []);
    const { edits, unknown } = review(plan, resources, claims, this.unknown);
    if (edits.length > 0) {
      const more = edits.length > EDITS_SHOWN ? `, and ${edits.length - EDITS_SHOWN} more` : "";
      throw new Failure({
        kind: "refused",
        evidence: `This folder is not what was deployed: an up would also ${edits.slice(0, EDITS_SHOWN).join(", ")}${more}.`,
        fix: `Check out what was deployed, or run \`${pulumiCommand(this.stack.name, "up")}\` yourself.`,
      });
    }
    for (const input of unknown) this.unknown.add(input);
    // Google's log lags, so a slice that had just begun to give itself back looked dead.
    const now = slices.some(({ releases }) => releases) ? (await poll(this.stack, saved)).slices : [];
    if (now.some(({ claim = "", state }) => state === "released" && claims.includes(claim)))
      throw new Failure({ kind: "released", evidence: "" });
    stop.throwIfAborted();
  }

  /** The history says that a deploy had the flag, and not what its value was. */
  private missingPolicy({ updates: [last] }: BackendState): string | undefined {
    const { policyPacks = [], policyPackConfigs = [] } = this.stack.policies;
    const given = { "policy-pack": policyPacks, "policy-pack-config": policyPackConfigs };
    const [flag] =
      Object.entries(given).find(([flag, paths]) => last?.environment[`pulumi.flag.${flag}`] && !paths[0]) ?? [];
    return flag && `The stack was last deployed with --${flag}; give watch the same.`;
  }

  private backOff(failure: Failure): void {
    const { kind, message } = failure;
    const { intervalSeconds, once } = this.options;
    // A lock is gone within minutes, and asking costs Google nothing.
    const pause = kind === "locked" ? 0 : Math.min(intervalSeconds * 2 ** this.misses++, LONGEST_PAUSE_SECONDS);
    this.pausedUntil = Date.now() + pause * 1000;
    if (kind === "locked") {
      const [cancel, up] = ["cancel", "up"].map((command) => pulumiCommand(this.stack.name, command));
      const text = `Another deploy has the stack. If it was killed, run \`${cancel}\` and \`${up}\`.`;
      this.log.sayIfNew("attempt", { event: "locked", text });
    } else if (kind === "refused") this.log.sayIfNew("attempt", { event: "refused", text: message });
    else {
      this.log.forget("attempt");
      const next = once ? "" : `, and the next is in ${describeSeconds(pause)}`;
      const { diagnosis: _inText, ...fault } = failure instanceof StepFailure ? failure.report : { diagnosis: "" };
      this.log.say({ event: "failed", text: `The attempt failed${next}: ${message}`, ...fault });
    }
  }

  private resume(): void {
    this.misses = this.pausedUntil = 0;
    this.unknown.clear();
    this.log.forget("attempt");
  }

  /** Ending changes nothing in the stack, so it says what is left to bill. */
  private end({ event, text }: Ending): number {
    const slices = this.seen?.slices ?? [];
    const billing = slices.filter(isBilling);
    const hourly = billing.reduce((sum, { hourlyCostUsd = NaN }) => sum + hourlyCostUsd, 0);
    const left = [
      ...billing.map(({ name, releases }) => `"${name}" still bills${releases ? " until it gives itself back" : ""}`),
      ...slices.filter(({ state }) => state === "queued").map(({ name }) => `"${name}" is queued and can come to bill`),
    ];
    const price = hourly ? `, at about ${dollars(hourly)} an hour` : "";
    const remains = left[0] && `${left.join(", ")}${price}. To end that: ${pulumiCommand(this.stack.name, "destroy")}`;
    this.log.say({ event, text: [text, remains].filter(Boolean).join("\n") });
    const isFine =
      event === "released" ? this.seen?.services.length === 0 : ["done", "destroyed", "interrupted"].includes(event);
    return isFine ? 0 : EXIT.finding;
  }
}
