// Following one slice from its request on, and telling a wait that is worth going on with from one that is not.
import { secondsSince } from "../../catalog/amounts";
import { USUAL_WAIT_SECONDS } from "../../catalog/capacity";
import { Failure } from "../../catalog/faults/failure";
import { googleFault } from "../../catalog/faults/google";
import { OUTAGE_SECONDS, outlastOutage } from "../../google/outage";
import type { SliceBackend, SliceStatus } from "../../google/slices/backend";
import { INCURABLE, WAITING } from "../../google/slices/obstacles";

export interface WaitTerms {
  /** Whether it may wait for capacity. If not, Google's first no ends the wait. */
  readonly waits: boolean;
  /** How long it may wait over all deploys, where that is ours to see to. */
  readonly expireSeconds?: number;
  readonly bootSeconds: number;
  /** Set for a slice that is not the stack's to give up. */
  readonly borrowed?: boolean;
}

/** Says that a slice will not come, or has ended. Another candidate may yet be granted. */
export class Refusal extends Failure {}

/** The engine repeats all that we say at the end, so each reminder comes after twice as long as the last. */
export const FIRST_REMINDER_SECONDS = 120;
export const WAIT_ON = "Run `pulumi up` again to wait on, or raise bootTimeoutSeconds.";
/** How long to wait for Google's reason for ending a request. */
export const REASON_SECONDS = 600;

export class Wait {
  /** What the last look found. */
  status?: SliceStatus;
  private readonly began = Date.now();
  private grantedAt?: number;
  private queuedAt?: number;

  constructor(
    protected readonly backend: SliceBackend,
    private readonly limits: WaitTerms,
  ) {}

  get seconds(): number {
    return secondsSince(this.began);
  }

  /** Whether Google has begun to make its machines. */
  get isGranted(): boolean {
    return this.status !== undefined && this.status.phase !== "queued" && !this.status.death;
  }

  /** What is left of the time from the grant until its hosts let us in. */
  protected get secondsToBoot(): number {
    return Math.max(0, this.limits.bootSeconds - (this.grantedAt ? secondsSince(this.grantedAt) : 0));
  }

  /** Whether it is we, and not Google, that must give up on a slice that does not come. */
  protected get endsTheWait(): boolean {
    return this.backend.waitsForEver && !this.limits.borrowed;
  }

  /** Throws a `Refusal` if the slice will never be ready. `isMaking` is set while a create has yet to say how it ended. */
  protected async look(isMaking = false): Promise<SliceStatus> {
    const status = (this.status = await this.patiently(() => this.observe()));
    this.grantedAt = this.isGranted ? (this.grantedAt ?? Date.now()) : undefined;
    if (!status.death) this.queuedAt = status.phase === "queued" ? Date.now() : undefined;
    const reason = status.death ? !isMaking && this.causeOf(status, status.death) : this.reasonToCancel(status);
    if (reason) throw new Refusal(reason.parts);
    return status;
  }

  protected observe(): Promise<SliceStatus> {
    return this.backend.observe();
  }

  /** Outlasts an outage of Google's API for as long as the slice may take to boot, or for longer while it is in a queue. */
  protected patiently<T>(call: () => Promise<T>, isInQueue = this.limits.waits && !this.isGranted): Promise<T> {
    return outlastOutage(call, Math.min(OUTAGE_SECONDS, isInQueue ? Infinity : this.secondsToBoot));
  }

  /** Google says why it has given up a request only once it has taken it down. Until then there is no cause. */
  private causeOf({ isEnding, state }: SliceStatus, death: Failure): Failure | undefined {
    if (!this.queuedAt) return death;
    if (isEnding && secondsSince(this.queuedAt) < REASON_SECONDS) return undefined;
    const evidence = `Google gave up its request before it was ready. It is ${state}.`;
    return death.kind === "preemption" ? new Failure(googleFault("queued-resource", evidence)) : death;
  }

  /** With no queue a stock-out ends the wait. With one, it is the obstacles that waiting will not cure, and the deadline. */
  private reasonToCancel({ phase, state, obstacle, since, isProvisioning }: SliceStatus): Failure | undefined {
    const { waits, expireSeconds = Infinity, bootSeconds } = this.limits;
    if (phase !== "queued" || !this.endsTheWait) return undefined;
    const stockOut = (evidence: string) => new Failure(googleFault("stockout", evidence));
    if (!waits && this.seconds >= bootSeconds) return stockOut(`It is still ${state} after ${bootSeconds} s.`);
    // Its obstacle is then that of an earlier try.
    if (isProvisioning) return undefined;
    if (obstacle && (INCURABLE.includes(obstacle.kind) || (!waits && obstacle.kind !== WAITING))) return obstacle;
    if (obstacle && !waits && this.seconds >= Math.min(USUAL_WAIT_SECONDS, bootSeconds / 4))
      return stockOut(obstacle.parts.evidence);
    if (!waits || !since || secondsSince(since) < expireSeconds) return undefined;
    const why = obstacle ? ` Google says: ${obstacle.parts.evidence}` : "";
    const fix = "Run `pulumi up` to wait again, raise queue.expireSeconds, or try another zone.";
    return new Failure({ kind: "queued-resource", evidence: `It has waited its ${expireSeconds} s.${why}`, fix });
  }
}
