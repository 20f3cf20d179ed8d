// How long `watch` may go on, and for how much.
import { describeSeconds } from "../../catalog/amounts";
import { Failure } from "../../catalog/faults/failure";
import { quote, type Problems } from "../../catalog/problems";

const SECONDS: Readonly<Record<string, number>> = { d: 86_400, h: 3600, m: 60, s: 1 };
const AMOUNT = /(\d+(?:\.\d+)?) *(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)[ ,]*/g;

/** Reads `36h`, `1 day 12 hours` or `2027-01-15 08:00`, and gives the time in milliseconds since 1970. */
export function readDeadline(problems: Problems, typed: string, now = Date.now()): number | undefined {
  const text = typed.trim().toLowerCase();
  const amounts = [...text.matchAll(AMOUNT)].map(
    ([, count, unit = ""]) => Number(count) * (SECONDS[unit.charAt(0)] ?? 0),
  );
  if (text && !text.replace(AMOUNT, "")) return now + 1000 * amounts.reduce((sum, seconds) => sum + seconds);
  // A day alone would be read as UTC, and a day with a time as local.
  const time = /^\d{4}-\d\d-\d\d/.test(text) && Date.parse(text.length === 10 ? `${text}T00:00` : text.toUpperCase());
  return time || problems.add(`--deadline ${quote(typed)} is not a time; write it like 36h or "2027-01-15 08:00".`);
}

export function readBudget(problems: Problems, typed: string): number | undefined {
  const [, digits] = /^\$?(\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?) *(?:\$|usd)?$/i.exec(typed.trim()) ?? [];
  const amount = Number(digits?.replaceAll(",", ""));
  return amount || problems.add(`--budget ${quote(typed)} is not an amount above 0; give US dollars, such as 500.`);
}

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
