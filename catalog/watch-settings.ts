// What `watch` and a `TpuWatcher` both take, as people type it.
import { quote, type Problems } from "./problems";

const SECONDS: Readonly<Record<string, number>> = { d: 86_400, h: 3600, m: 60, s: 1 };
const AMOUNT = /(\d+(?:\.\d+)?) *(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)[ ,]*/g;

/** Reads `36h`, `1 day 12 hours` or `2027-01-15 08:00`, and gives the time in milliseconds since 1970. */
export function readDeadline(problems: Problems, argument: string, typed: string, now = Date.now()) {
  const text = typed.trim().toLowerCase();
  const amounts = [...text.matchAll(AMOUNT)].map(
    ([, count, unit = ""]) => Number(count) * (SECONDS[unit.charAt(0)] ?? 0),
  );
  if (text && !text.replace(AMOUNT, "")) return now + 1000 * amounts.reduce((sum, seconds) => sum + seconds);
  // A day alone would be read as UTC, and a day with a time as local.
  const time = /^\d{4}-\d\d-\d\d/.test(text) && Date.parse(text.length === 10 ? `${text}T00:00` : text.toUpperCase());
  return time || problems.add(`${argument} ${quote(typed)} is not a time; write it like 36h or "2027-01-15 08:00".`);
}

export function readBudget(problems: Problems, typed: string): number | undefined {
  const [, digits] = /^\$?(\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?) *(?:\$|usd)?$/i.exec(typed.trim()) ?? [];
  const amount = Number(digits?.replaceAll(",", ""));
  return amount || problems.add(`--budget ${quote(typed)} is not an amount above 0; give US dollars, such as 500.`);
}

/** The address is a secret, so the problem does not quote it. */
export function checkWebhook(problems: Problems, argument: string, typed: string): void {
  const url = URL.canParse(typed.trim()) ? new URL(typed.trim()) : undefined;
  if (!url || !/^https?:$/.test(url.protocol))
    problems.add(`${argument} is not an address; give one that starts with https://.`);
  else if (url.username)
    problems.add(`${argument} has a user and a password in it; give one with a token in its path.`);
}
