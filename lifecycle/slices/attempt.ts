// One candidate of a search, from asking Google for it until it is granted or given up.
import { secondsSince } from "../../catalog/amounts";
import { Failure } from "../../catalog/faults/failure";
import { GoogleError } from "../../google/client";
import { isRunning, type ClaimMarks, type SliceBackend, type SlicePlace } from "../../google/slices/backend";
import type { SliceRequest, SliceStatus } from "../../google/slices/backend";
import { isClaimedBy, leaseOf, ownerOf } from "../../google/slices/owners";
import { limitsIn } from "../../google/slices/first-boot";
import type { ReleaseRules } from "../../remote/auto-release";
import type { Candidate } from "./candidates";
import { Refusal, Wait, WAIT_ON } from "./wait";

export interface Terms extends ClaimMarks {
  readonly lease: number;
  readonly expireSeconds: number;
  readonly bootSeconds: number;
  readonly autoRelease?: ReleaseRules;
  /** Set if the slice that is there is to be taken over, and so need not bear the claim's marks yet. */
  readonly importing?: boolean;
}

/** The kind of refusal that is no word on the candidate, which is asked for again once its place is clear. */
export const ASK_AGAIN = "ask-again";
/** The expiry of a request that only a running deploy is to wait for. A shorter one would cost it its place too often. */
export const SPARE_QUEUE_SECONDS = 3600;

const FOR_ONE_CANDIDATE = ["stockout", "quota", "ip-quota", "reservation", "not-admitted", "wrong-zone", "preemption"];
/** The google.rpc codes PERMISSION_DENIED and UNAUTHENTICATED, and the HTTP statuses that Compute Engine has for them. */
const DENIED = [7, 16, 403, 401];

/** A call that is refused for a reason that we do not know would be refused anywhere. An operation that fails may not. */
function judged(error: unknown): Failure {
  const failure = Failure.from(error);
  const { kind, code } = failure.parts;
  const isOfOperation = code !== undefined && !(error instanceof GoogleError);
  const hasFailedLate = kind === "unknown" && isOfOperation && !DENIED.includes(code);
  return FOR_ONE_CANDIDATE.includes(kind) || hasFailedLate ? new Refusal(failure.parts) : failure;
}

export class Attempt extends Wait {
  /** Whether it is the one request that may be left in a queue. Any other soon expires, and goes if nobody takes it. */
  isChosen = false;
  private isMaking = async () => false;

  constructor(
    readonly candidate: Candidate,
    readonly place: SlicePlace,
    backend: SliceBackend,
    private readonly terms: Terms,
  ) {
    super(backend, { ...terms, waits: candidate.waits });
  }

  /** Whether it stands in a queue, with no machines yet. */
  get isWaiting(): boolean {
    return this.candidate.waits && !this.isGranted;
  }

  /** Goes on from what an earlier deploy has left. */
  resume(status: SliceStatus): void {
    this.status = status;
    this.isChosen = this.candidate.waits && limitsIn(status.settings)?.spare?.from !== 0;
  }

  async ask(request: SliceRequest): Promise<void> {
    const { backend, candidate } = this;
    const send = async () => {
      if ((await this.observe()).identity) return;
      if (candidate.waits) await backend.enqueue(request);
      else this.isMaking = await backend.create(request);
    };
    await this.patiently(send, false).catch((error: unknown) => {
      // A call whose answer was lost is sent again, and then meets what it has made.
      if (Failure.from(error).parts.code !== 409) throw error instanceof Refusal ? error : judged(error);
    });
  }

  /** Whether the slice is there to be kept. Throws a `Refusal` if it never will be. */
  async hasWon(): Promise<boolean> {
    const { bootSeconds } = this.terms;
    // Only the operation has the reason why a node has gone.
    const isMaking = await this.patiently(this.isMaking).catch((error: unknown) => Promise.reject(judged(error)));
    const { expires } = this.status ?? {};
    const { phase, state } = await this.look(isMaking && this.seconds < bootSeconds).catch((error: unknown) => {
      const hasLapsed = error instanceof Refusal && !this.isChosen && expires && secondsSince(expires) >= 0;
      const isStillWanted = hasLapsed && this.terms.expireSeconds > SPARE_QUEUE_SECONDS;
      throw isStillWanted ? new Refusal({ kind: ASK_AGAIN, evidence: "Its short expiry has passed." }) : error;
    });
    if (isRunning(phase) || phase === "stopped") return true;
    if (!this.isGranted || this.secondsToBoot > 0) return false;
    throw new Failure({ kind: "timeout", evidence: `It is still ${state} after ${bootSeconds} s.`, fix: WAIT_ON });
  }

  withdraw(): Promise<void> {
    return this.backend.deleteOwned(this.terms);
  }

  protected override async observe(): Promise<SliceStatus> {
    const status = await this.backend.observe();
    if (!status.identity) return status;
    if (isClaimedBy(status.settings, this.terms)) {
      // The next deploy would read the older lease back, and take it for a reason to replace the slice.
      if (leaseOf(status.settings, this.terms.lease) === this.terms.lease) return status;
      throw new Refusal({ kind: ASK_AGAIN, evidence: "The call of a deploy that was cut short has only now arrived." });
    }
    if (this.terms.importing) return status;
    const evidence = `The name "${this.place.name}" is taken there, by ${ownerOf(status.settings) ?? "somebody else"}.`;
    throw new Refusal({ kind: "owner", evidence });
  }
}
