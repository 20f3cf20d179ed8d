// How long `watch` waits for a call.
import { describeSeconds } from "../../catalog/amounts";
import { Failure } from "../../catalog/faults/failure";

/** Gives up on `work` once `signal` is aborted, with its reason. The work itself may go on. */
export function unless<T>(signal: AbortSignal, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const giveUp = () => reject(signal.reason);
    if (signal.aborted) giveUp();
    signal.addEventListener("abort", giveUp);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", giveUp));
  });
}

/** A signal that is aborted after so long, with a failure that says what has not ended. */
export function timeLimit(what: string, seconds: number): AbortSignal {
  const limit = new AbortController();
  const evidence = `${what} has not ended in ${describeSeconds(seconds)}.`;
  setTimeout(() => limit.abort(new Failure({ kind: "timeout", evidence })), seconds * 1000).unref();
  return limit.signal;
}
