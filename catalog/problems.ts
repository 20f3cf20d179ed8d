import { closest, distance } from "fastest-levenshtein";

/** Bad input. Each problem gives the argument, the value and a fix. */
export class InputError extends Error {
  override readonly name = "InputError";

  constructor(readonly problems: readonly string[]) {
    super(
      problems.length === 1
        ? problems.join("")
        : [`${problems.length} problems:`, ...problems.map((problem) => `  - ${problem}`)].join("\n"),
    );
  }
}

/** Gathers what is wrong with some input, so that the user hears all of it at once. */
export class Problems {
  readonly warnings: string[] = [];
  private readonly errors: string[] = [];
  private readonly refused = new Set<string>();

  /** `names` is for arguments whose values came from elsewhere, such as a file, and gives what to call them. */
  constructor(private readonly names: Readonly<Record<string, string>> = {}) {}

  nameOf(argument: string): string {
    return this.names[argument] ?? argument;
  }

  /** For an argument that is then left out, so that nothing goes on to call it missing. */
  refuse(argument: string, problem: string): undefined {
    this.refused.add(argument);
    return this.add(problem);
  }

  hasRefused(...args: string[]): boolean {
    return args.some((argument) => this.refused.has(argument));
  }

  add(problem: string): undefined {
    this.errors.push(problem);
    return undefined;
  }

  warn(warning: string): void {
    this.warnings.push(warning);
  }

  /** Runs a step that may throw an `InputError`, and keeps its problems. `prefix` is the path to their arguments. */
  attempt<T>(step: () => T, prefix = ""): T | undefined {
    try {
      return step();
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      this.errors.push(...error.problems.map((problem) => prefix + problem));
      return undefined;
    }
  }

  /** Throws if anything was wrong. Otherwise no part of the result was left undefined by a problem. */
  settle<T>(result: T | undefined): T {
    if (this.errors.length > 0) throw new InputError(this.errors);
    return result as T;
  }

  /** Reads one of a few words, in any letter case and with `_` or a space for `-`. */
  choice<T extends string>(
    argument: string,
    value: unknown,
    choices: readonly T[],
    aliases: Readonly<Record<string, T>> = {},
  ): T | undefined {
    const plain = (text: string) => tidy(text).replace(/[-_ ]/g, "");
    const spellings = [...choices.map((choice) => [choice, choice] as const), ...Object.entries(aliases)];
    const found = spellings.find(([spelling]) => plain(spelling) === plain(String(value)));
    return found ? found[1] : this.add(`${argument} ${quote(value)} is not known; use ${list(choices)}.`);
  }

  /** Reads true or false, also as text. */
  flag(argument: string, value: unknown, fallback: boolean): boolean {
    return this.choice(argument, value ?? fallback, ["true", "false"]) === "true";
  }

  /** Reads a whole number within bounds. Stack files often hold numbers as text. */
  count(argument: string, value: unknown, least: number, most = Number.MAX_SAFE_INTEGER): number | undefined {
    const number = typeof value === "string" && value.trim() !== "" ? Number(value) : value;
    if (typeof number === "number" && Number.isInteger(number) && number >= least && number <= most) return number;
    const range = most === Number.MAX_SAFE_INTEGER ? `${least} or more` : `from ${least} to ${most}`;
    return this.add(`${argument} ${quote(value)} is not allowed; use a whole number, ${range}.`);
  }

  /** Refuses mistyped keys, which JavaScript and YAML would pass over in silence. */
  knownKeys(prefix: string, value: object | undefined, keys: readonly string[]): void {
    for (const key of Object.keys(value ?? {})) {
      if (keys.includes(key)) continue;
      this.add(`${prefix}${key} is not an argument; ${suggestKey(key, keys, (guess) => prefix + guess)}`);
    }
  }
}

/** Text as typed or pasted, in lower case, with plain hyphens and no stray spaces. */
export function tidy(text: string): string {
  return text
    .normalize("NFKC")
    .replace(/[\u200b-\u200d\ufeff]/g, "")
    .replace(/[\u2010-\u2015\u2212]/g, "-")
    .trim()
    .toLowerCase();
}

/** A value as an error shows it. */
export function quote(value: unknown): string {
  if (typeof value === "object" && value !== null && "apply" in value) return "(an Output; give a plain value)";
  const text = typeof value === "object" || typeof value === "string" ? shallowJson(value) : String(value);
  return text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE)}...` : text;
}

const LONGEST_QUOTE = 200;

/** An object may hold an Output, a resource or itself. */
function shallowJson(value: unknown): string {
  try {
    return JSON.stringify(value, (_key, inner) => (inner?.__pulumiOutput || inner?.__pulumiResource ? "..." : inner));
  } catch {
    return "{...}";
  }
}

/** `"a", "b" or "c"` */
export function list(values: readonly unknown[], conjunction = "or"): string {
  const quoted = values.map(quote);
  return quoted.length < 2 ? quoted.join("") : `${quoted.slice(0, -1).join(", ")} ${conjunction} ${quoted.at(-1)}`;
}

/** `1 host`, `4 hosts` */
export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** The candidate that a typing mistake was aiming at, if any is close. */
export function nearest(typed: string, candidates: readonly string[]): string | undefined {
  if (candidates.length === 0) return undefined;
  const lower = candidates.map((candidate) => candidate.toLowerCase());
  const best = closest(typed.toLowerCase(), lower);
  return distance(typed.toLowerCase(), best) <= Math.max(2, typed.length / 3)
    ? candidates[lower.indexOf(best)]
    : undefined;
}

/** Words that gcloud, SkyPilot and XPK have for our keys. */
const OTHER_WORDS: readonly (readonly [RegExp, string])[] = [
  [/spot|preempt|reserved|provisioning_?model/i, "capacity"],
  [/runtime_?version|^image/i, "vmImage"],
  [/region|location/i, "zone"],
  [/region|zone/i, "location"],
  [/^(num|count|replicas)/i, "slices"],
  [/^(tpu|type$|accelerator|device)/i, "acceleratorType"],
];
const MOST_KEYS_LISTED = 8;

/** The end of a sentence about a key that is not known. `spell` writes a key as the user would. */
export function suggestKey(typed: string, keys: readonly string[], spell: (key: string) => string): string {
  const plain = (key: string) => key.toLowerCase().replace(/[-_ ]/g, "");
  const guess =
    nearest(typed, keys) ??
    keys.find((key) => typed.length > 3 && plain(key).startsWith(plain(typed))) ??
    OTHER_WORDS.find(([words, key]) => words.test(typed) && keys.includes(key))?.[1];
  if (guess) return `did you mean ${spell(guess)}?`;
  if (keys.length <= MOST_KEYS_LISTED) return `use ${list(keys)}.`;
  return "docs/api.md lists those that there are.";
}
