// One attempt at a recovery: the stack's own `up`, if its preview does no more than recover.
import { setTimeout as sleep } from "node:timers/promises";
import { secondsSince } from "../../catalog/amounts";
import { pulumiCommand } from "../../catalog/commands";
import { digest } from "../../catalog/digest";
import { Failure } from "../../catalog/faults/failure";
import { exportState, type State, type StateResource } from "../../state/stack";
import type { Recovery } from "./decide";
import { timeLimit, unless } from "./limits";
import { dependentsOf, review } from "./plan";
import type { Poller } from "./poll";
import type { BackendState, WatchedStack } from "./stack";

const EDITS_SHOWN = 3;
const PREVIEW_SECONDS = 900;
/** An `up` is then interrupted, and a request in the queue keeps its place for the next. */
const UP_SECONDS = 6 * 3600;
/** How long an `up` that was interrupted may take to finish its step. */
const LEAVING_SECONDS = 600;
/** A deploy on another machine that has saved nothing for so long may be dead. If it is not, the engine meets its lock. */
const STALE_SECONDS = 600;

/** Pulumi Cloud stamps a state with the time at which it is read, so only its contents tell whether it has changed. */
const markOf = ({ resources }: State) => digest(resources.map(({ urn, id, modified }) => [urn, id, modified]));

export class Attempt {
  private readonly interruption = new AbortController();
  private readonly exclude: string[];

  /** `unknown` has the inputs that earlier attempts for this unit could not know, and is added to. */
  constructor(
    readonly recovery: Recovery,
    private readonly stack: WatchedStack,
    private readonly saved: BackendState,
    private readonly unknown: Set<string>,
  ) {
    this.exclude = excludedBy(recovery, saved.resources);
  }

  /** Does what one Ctrl-C does. */
  interrupt(reason: unknown): void {
    this.interruption.abort(reason);
  }

  /** Throws unless an `up` right now would do no more than the recovery. */
  async check(poller: Poller, stop: AbortSignal): Promise<void> {
    const { stack, saved, recovery } = this;
    const locked = new Failure({ kind: "locked", evidence: "" });
    const isStale = saved.mayBeKilled && secondsSince(saved.savedAt ?? "") > STALE_SECONDS;
    if ((saved.isDeploying && !isStale) || saved.killed?.holdsLock) throw locked;
    const objection = stack.missingPolicy(saved);
    if (objection) throw new Failure({ kind: "refused", evidence: objection });

    const ended = AbortSignal.any([this.interruption.signal, timeLimit("The preview", PREVIEW_SECONDS)]);
    const halted = AbortSignal.any([ended, stop]);
    const plan = await unless(halted, stack.preview(this.exclude, ended));
    const now = await unless(halted, exportState(stack.name, true));
    if (markOf(now) !== markOf(saved)) throw locked;
    const claims = recovery.slices.flatMap(({ claim }) => claim ?? []);
    const { edits, unknown } = review(plan, now.resources, claims, this.unknown);
    if (edits.length > 0) throw refusalOf(edits, stack.name);
    for (const input of unknown) this.unknown.add(input);
    // Google's log lags, so a slice that had just begun to give itself back looked dead.
    const slices = recovery.slices.some(({ releases }) => releases)
      ? await unless(halted, poller.pollSlices(saved))
      : [];
    if (slices.some(({ claim = "", state }) => state === "released" && claims.includes(claim)))
      throw new Failure({ kind: "released", evidence: "" });
    halted.throwIfAborted();
  }

  /** After an interruption it throws that one's reason. A terminal's Ctrl-C, which is in `stop`, reaches the engine by itself. */
  async deploy(stop: AbortSignal): Promise<void> {
    const ended = AbortSignal.any([this.interruption.signal, timeLimit("The deploy", UP_SECONDS)]);
    const up = this.stack.up(this.recovery.message, this.exclude, ended);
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
  const graph = Object.fromEntries(saved.filter((one) => !isLock(one)).map((goal) => [goal.urn, { goal }]));
  const own = dependentsOf(rootsOf(slices), graph);
  const ofLiving = [...dependentsOf(rootsOf(unfinished), graph)].filter((urn) => !own.has(urn));
  const ofDead = dependentsOf(rootsOf(unfinished.filter(({ state }) => state !== "ready")), graph);
  return [...new Set([...rootsOf(others), ...ofLiving, ...ofDead])];
}

function refusalOf(edits: readonly string[], stack: string): Failure {
  const more = edits.length > EDITS_SHOWN ? `, and ${edits.length - EDITS_SHOWN} more` : "";
  return new Failure({
    kind: "refused",
    evidence: `This folder is not what was deployed: an up would also ${edits.slice(0, EDITS_SHOWN).join(", ")}${more}.`,
    fix: `Check out what was deployed, or run \`${pulumiCommand(stack, "up")}\` yourself.`,
  });
}
