// The wait for the one slice that a stack has settled on, until its hosts let us in. It says what it is waiting for.
import { describeSeconds, secondsSince } from "../../catalog/amounts";
import { PROVISIONING_SECONDS } from "../../catalog/capacity";
import { Failure } from "../../catalog/faults/failure";
import { googleFault } from "../../catalog/faults/google";
import { CLAIM_LABEL } from "../../google/owners";
import { poll } from "../../google/poll";
import { commandTo } from "../../google/slices";
import type { NodeSettings, SliceStatus } from "../../google/slices/backend";
import { say } from "../../remote/say";
import { interrupted } from "../common/interrupt";
import { backendOf, placeOf, type SliceRef } from "./slice-ref";
import { FIRST_REMINDER_SECONDS, REASON_SECONDS, Refusal, Wait, WAIT_ON, type WaitTerms } from "./wait";

export interface Deadlines extends Pick<WaitTerms, "expireSeconds" | "bootSeconds"> {
  /** Unset for a slice that the stack has not put in the queue. */
  readonly waitSeconds?: number;
}

/** With where the program has the slice, for the advice to replace it. */
interface HostTerms extends Deadlines, Pick<WaitTerms, "borrowed"> {
  readonly component: string;
  readonly index: number;
  readonly settings?: NodeSettings;
}

/** A shorter wait for a ready slice's hosts is not worth a line. */
const QUIET_SECONDS = 15;

export class WaitForHosts extends Wait {
  private reminderSeconds = FIRST_REMINDER_SECONDS;

  constructor(
    private readonly ref: SliceRef,
    private readonly terms: HostTerms,
  ) {
    const backend = backendOf(ref);
    super(backend, { ...terms, waits: terms.waitSeconds !== undefined || !backend.waitsForEver });
  }

  /** Whether it goes on waiting for capacity after the deploy has left. */
  private get mayStay(): boolean {
    return !this.endsTheWait || this.terms.waitSeconds !== undefined;
  }

  private get waitSeconds(): number {
    return this.terms.waitSeconds ?? (this.mayStay ? PROVISIONING_SECONDS : this.terms.bootSeconds);
  }

  async untilGranted(): Promise<void> {
    const { waitSeconds, mayStay } = this;
    const isGranted = async () => {
      const { phase, state } = await this.lookAndTell();
      if (phase !== "queued" || !mayStay || this.seconds < waitSeconds) return this.isGranted || undefined;
      const limit = this.endsTheWait ? " It does not expire while no deploy runs." : "";
      const evidence = `It is still ${state} after ${waitSeconds} s, and keeps its place in the queue.${limit}`;
      throw new Failure(googleFault("queued-resource", evidence));
    };
    await poll(Infinity, isGranted, interrupted).catch(async (error: unknown) => {
      const isLeft = error === interrupted.reason && !mayStay;
      if (isLeft || (error instanceof Refusal && !this.status?.death))
        await this.backend.deleteOwned({ label: this.terms.settings?.labels?.[CLAIM_LABEL] ?? "" });
      throw isLeft ? new Failure({ kind: "interrupted", evidence: "The wait was interrupted." }) : error;
    });
  }

  /** Asks about the ready slice until there is an answer. `otherwise` says what was missing at the deadline. */
  async until<T>(
    purpose: string,
    ask: (status: SliceStatus) => Promise<T | undefined>,
    otherwise: () => Failure,
  ): Promise<T> {
    let quietUntil = Date.now() + QUIET_SECONDS * 1000;
    const askIfReady = async () => {
      const status = await this.lookAndTell();
      if (status.phase !== "ready") return undefined;
      const found = await this.patiently(() => ask(status));
      if (found === undefined && Date.now() > quietUntil) {
        this.tell(status, this.secondsToBoot, purpose);
        quietUntil = Infinity;
      }
      return found;
    };
    const answer = await poll(this.secondsToBoot, askIfReady, interrupted);
    if (answer !== undefined) return answer;
    const missing = this.status?.phase === "ready" ? otherwise() : this.notReady();
    throw missing.with({ subject: `${this.terms.bootSeconds} s have passed.` });
  }

  private notReady(): Failure {
    const { ailment, state } = this.status ?? {};
    if (!ailment) return new Failure({ kind: "timeout", evidence: `It is ${state}.`, fix: WAIT_ON });
    const { component, index, borrowed } = this.terms;
    const replace = borrowed ? "have its owner replace it" : `add --replace '**::${component}-${index}'`;
    return ailment.with({ fix: `${WAIT_ON} If it stays so, ${replace}.` });
  }

  private async lookAndTell(): Promise<SliceStatus> {
    const last = this.status;
    const status = await this.look();
    const { phase, state, death, obstacle } = status;
    if (phase === "stopped") {
      const fix = `Run \`${commandTo("start", placeOf(this.ref))}\`.`;
      throw new Failure({ kind: "stopped", evidence: `It is ${state}.`, fix });
    }
    const isDue = phase === "queued" && this.seconds > this.reminderSeconds;
    if (isDue) this.reminderSeconds *= 2;
    const isNews = last ? state !== last.state || obstacle?.kind !== last.obstacle?.kind : phase !== "ready";
    if (!isDue && !isNews) return status;

    const grant = this.mayStay ? "Google to grant it, which can take hours" : "its machines";
    if (phase === "ready") say(`${this.ref.name}: ${state}`);
    else if (death) this.tell(status, REASON_SECONDS, "Google's reason for ending it");
    else if (phase === "queued") this.tell(status, Math.max(0, this.waitSeconds - this.seconds), grant);
    else this.tell(status, this.secondsToBoot, phase === "unhealthy" ? "it to recover" : "it to be ready");
    return status;
  }

  private tell(status: SliceStatus, seconds: number, purpose: string): void {
    const { phase, state, since, expires, obstacle, death, isProvisioning } = status;
    const whileQueued = this.mayStay
      ? `it keeps its place${this.endsTheWait ? " with no expiry" : ""}, and bills once it is granted`
      : "one Ctrl-C withdraws it";
    const whileAlive =
      phase === "queued" ? whileQueued : "the next `pulumi up` waits on, and it bills whenever it is ready";
    const why = phase === "queued" && obstacle && !isProvisioning ? ` Google says: ${obstacle.parts.evidence}` : "";
    const age = phase === "queued" && since ? ` In the queue for ${describeSeconds(secondsSince(since))}.` : "";
    const expiry = expires ? ` It expires in ${describeSeconds(-secondsSince(expires))}.` : "";
    say(
      `${this.ref.name}: ${state}.${age}${expiry}${why} Waiting up to ${describeSeconds(Math.round(seconds))} for ${purpose}. ` +
        `Leaving is safe: ${death ? "it does not bill" : whileAlive}.`,
    );
  }
}
