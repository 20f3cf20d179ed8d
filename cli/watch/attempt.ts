// One attempt at a recovery: an `up` from a snapshot, if its preview shows no edit.
import { setTimeout as sleep } from "node:timers/promises";
import { secondsSince } from "../../catalog/amounts";
import { Failure } from "../../catalog/faults/failure";
import type { StateResource } from "../../state/stack";
import type { Copy } from "./copies";
import type { Recovery } from "./decide";
import type { Deployed } from "./deployed";
import { timeLimit, unless } from "./limits";
import type { Poller } from "./poll";
import { dependentsOf } from "./review";
import type { BackendState, WatchedStack } from "./stack";

export const PREVIEW_SECONDS = 900;
/** An `up` is then interrupted, and a request in the queue keeps its place for the next. */
const UP_SECONDS = 6 * 3600;
/** How long an `up` that was interrupted may take to finish its step. */
const LEAVING_SECONDS = 600;
/** A deploy on another machine that has saved nothing for so long may be dead. If it is not, the engine meets its lock. */
const STALE_SECONDS = 600;

export class Attempt {
  private readonly interruption = new AbortController();
  private readonly exclude: string[];

  constructor(
    readonly recovery: Recovery,
    private readonly stack: WatchedStack,
    private readonly saved: BackendState,
  ) {
    this.exclude = excludedBy(recovery, saved.resources);
  }

  /** Does what one Ctrl-C does. */
  interrupt(reason: unknown): void {
    this.interruption.abort(reason);
  }

  /** Gives the copy from which an `up` right now would do no more than the recovery, or throws. */
  async check(deployed: Deployed, poller: Poller, stop: AbortSignal): Promise<Copy> {
    const { saved, recovery, exclude } = this;
    const locked = new Failure({ kind: "locked", evidence: "" });
    const isStale = saved.mayBeKilled && secondsSince(saved.savedAt ?? "") > STALE_SECONDS;
    if ((saved.isDeploying && !isStale) || saved.killed?.holdsLock) throw locked;

    const ended = AbortSignal.any([this.interruption.signal, timeLimit("The preview", PREVIEW_SECONDS)]);
    const halted = AbortSignal.any([ended, stop]);
    const claims = recovery.slices.flatMap(({ claim }) => claim ?? []);
    const proof = deployed.prove(saved, { claims, exclude, isFirst: recovery.isFirst }, ended);
    const [outcome] = await unless(halted, Promise.allSettled([proof]));
    if (await unless(halted, deployed.isOvertaken(saved))) throw locked;
    if (outcome.status === "rejected") throw outcome.reason;
    // Google's log lags, so a slice that had just begun to give itself back looked dead.
    const slices = recovery.slices.some(({ releases }) => releases)
      ? await unless(halted, poller.pollSlices(saved))
      : [];
    if (slices.some(({ claim = "", state }) => state === "released" && claims.includes(claim)))
      throw new Failure({ kind: "released", evidence: "" });
    halted.throwIfAborted();
    return outcome.value;
  }

  /** After an interruption it throws that one's reason. A terminal's Ctrl-C, which is in `stop`, reaches the engine by itself. */
  async deploy(copy: Copy, stop: AbortSignal): Promise<void> {
    const ended = AbortSignal.any([this.interruption.signal, timeLimit("The deploy", UP_SECONDS)]);
    const { message, slices, isFirst } = this.recovery;
    const finishing = isFirst ? slices.map(({ name }) => name) : [];
    const up = this.stack.up(copy, { message, exclude: this.exclude, finishing }, ended);
    const halted = AbortSignal.any([ended, stop]);
    await unless(halted, up).catch(async (error: unknown) => {
      if (!halted.aborted) throw error;
      const left = sleep(LEAVING_SECONDS * 1000, false, { ref: false });
      if (!(await Promise.race([left, up.then(() => true).catch(() => false)]))) throw error;
    });
  }
}

/**
 * The URNs that an `up` must leave out in order to bring only this unit back. Without its `Claim` and its `Ready`, another
 * slice is neither made again nor held. One whose own recovery is open also has steps that would run, and could fail.
 */
export function excludedBy({ others, unfinished, slices }: Recovery, saved: readonly StateResource[]): string[] {
  const rootsOf = (some: Recovery["slices"]) => some.flatMap(({ claim, ready }) => [claim ?? [], ready ?? []].flat());
  // Every slice of a `TpuVm` installs the lock that the first has made, and needs nothing else of that one.
  const isLock = ({ urn }: StateResource) => /tpu:index:TpuVm\$command:remote:Command::.*-lock$/.test(urn);
  const graph = saved.filter((one) => !isLock(one));
  const own = dependentsOf(rootsOf(slices), graph);
  const ofLiving = [...dependentsOf(rootsOf(unfinished), graph)].filter((urn) => !own.has(urn));
  const ofDead = dependentsOf(rootsOf(unfinished.filter(({ state }) => state !== "ready")), graph);
  return [...new Set([...rootsOf(others), ...ofLiving, ...ofDead])];
}
