// Whose turn it is. Each unit has its own pause, so that one's stock-out holds no other up.
import { describeSeconds } from "../../catalog/amounts";
import { pulumiCommand } from "../../catalog/commands";
import type { Failure } from "../../catalog/faults/failure";
import { StepFailure } from "../../remote/step-failure";
import { restsUntil, type Recovery } from "./decide";
import type { EventLog } from "./events";

const LONGEST_PAUSE_SECONDS = 600;

interface Turn {
  /** Attempts in a row that have not brought it back, and when the next may start. */
  misses: number;
  pausedUntil: number;
}

export class Turns {
  private readonly turns = new Map<string, Turn>();

  constructor(
    private readonly log: EventLog,
    private readonly options: { readonly stack: string; readonly intervalSeconds: number; readonly once: boolean },
  ) {}

  private of({ unit }: Recovery): Turn {
    if (!this.turns.has(unit)) this.turns.set(unit, { misses: 0, pausedUntil: 0 });
    return this.turns.get(unit) as Turn;
  }

  /** Those that may be tried now, in their order. */
  due(recoveries: readonly Recovery[]): Recovery[] {
    return recoveries.filter((recovery) => {
      const restEnd = restsUntil(recovery, this.options.intervalSeconds);
      if (Date.now() >= restEnd) return Date.now() >= this.of(recovery).pausedUntil;
      const until = new Date(restEnd).toISOString().replace(/\.\d+/, "");
      const text = `${recovery.names} keeps dying soon after it comes back, so the next attempt waits until ${until}.`;
      this.log.sayIfNew(`attempt ${recovery.unit}`, { event: "resting", text });
      return false;
    });
  }

  /** Forgets the misses of every unit but these. */
  keepOnly(recoveries: readonly Recovery[]): void {
    for (const unit of this.turns.keys()) {
      if (recoveries.some((recovery) => recovery.unit === unit)) continue;
      this.turns.delete(unit);
      this.log.forget(`attempt ${unit}`);
    }
  }

  miss(recovery: Recovery, failure: Failure): void {
    const { kind, message } = failure;
    const { stack, intervalSeconds, once } = this.options;
    const [turn, subject] = [this.of(recovery), `attempt ${recovery.unit}`];
    // A lock is gone within minutes, and asking costs Google nothing. Whoever cancels a deploy wants the stack.
    const wanted = kind === "locked" ? 0 : kind === "cancelled" ? Infinity : intervalSeconds * 2 ** turn.misses++;
    const pause = Math.min(wanted, LONGEST_PAUSE_SECONDS);
    turn.pausedUntil = Date.now() + pause * 1000;
    if (kind === "locked") {
      const text = `Another deploy has the stack. If it was killed, run \`${pulumiCommand(stack, "cancel")}\`.`;
      this.log.sayIfNew(subject, { event: "locked", text });
    } else if (kind === "refused") this.log.sayIfNew("proof", { event: "refused", text: message });
    else {
      this.log.forget(subject);
      const next = once ? "" : `, and the next is in ${describeSeconds(pause)}`;
      const { diagnosis: _inText, ...fault } = failure instanceof StepFailure ? failure.report : { diagnosis: "" };
      this.log.say({ event: "failed", text: `The attempt failed${next}: ${message}`, ...fault });
    }
  }
}
