import type { Diagnosis, Faults } from "./fault";
import { runsOf, Sieve } from "./sieve";

/** A part of a log. A match counts if it starts between `from` and `to`; the rest is there for its context. */
export interface Stretch {
  readonly text: string;
  readonly from: number;
  readonly to: number;
}

interface Words {
  readonly expression: RegExp;
  readonly runs: readonly number[];
}

const LONGEST_EVIDENCE = 300;
/** How far a line is followed to each side of a match. */
const REACH = 600;

/** Finds the faults whose words are in a log, a piece at a time. */
export class Matcher {
  private readonly evidence = new Map<string, string>();
  private readonly ruledOut = new Set<string>();

  constructor(
    private readonly faults: Faults,
    private readonly isNoise: (line: string, at: number) => boolean = () => false,
  ) {}

  read(piece: Stretch): void {
    const sieve = new Sieve(piece.text);
    const places = (patterns: readonly string[]) =>
      patterns
        .map(compiled)
        .flatMap(({ expression, runs }) => (sieve.mayHave(runs) ? this.find(expression, piece) : []));
    for (const [kind, { patterns, unless = [] }] of Object.entries(this.faults)) {
      if (this.ruledOut.has(kind)) continue;
      if (places(unless).length > 0) this.ruledOut.add(kind);
      const found = this.evidence.has(kind) ? [] : places(patterns);
      if (found.length > 0) this.evidence.set(kind, evidenceAt(piece.text, Math.min(...found)));
    }
  }

  /** In the catalogue's order. */
  get found(): Diagnosis[] {
    return Object.entries(this.faults).flatMap(([kind, { cause, fix }]) => {
      const evidence = this.evidence.get(kind);
      return evidence && !this.ruledOut.has(kind) ? [{ kind, evidence, cause, fix }] : [];
    });
  }

  /** The place of the first match that is not noise, if there is one. */
  private find(expression: RegExp, { text, from, to }: Stretch): number[] {
    expression.lastIndex = from;
    for (let match; (match = expression.exec(text)) && match.index < to;) {
      // A pattern may start with the end of the line before.
      const at = match.index + match[0].search(/[^\n]/);
      const [start, end] = lineAt(text, at, REACH, REACH);
      if (!this.isNoise(text.slice(start, end), at - start)) return [at];
    }
    return [];
  }
}

/** A gap takes a whole run of spaces or none, so that a wildcard beside it has only one place to start. */
const GAP = "(?:(?<![\\s\u2502])[\\s\u2502]{1,40}(?![\\s\u2502]))";

/** A terminal or an e-mail may have wrapped a message or doubled its spaces, and Terraform draws a bar beside it. */
export function loosely(pattern: string): string {
  return pattern.replace(/\\.|\[(?:\\.|[^\]\\])*\]|\(\?<![^)]*\)| /g, (part) => {
    // Python looks behind only by a fixed number of characters.
    if (part.startsWith("(?<!")) return part.replaceAll(" ", "\\s");
    return part === " " ? GAP : part;
  });
}

const COMPILED = new Map<string, Words>();

function compiled(pattern: string): Words {
  let words = COMPILED.get(pattern);
  if (!words) {
    words = { expression: new RegExp(loosely(pattern), "gi"), runs: runsOf(pattern) };
    COMPILED.set(pattern, words);
  }
  return words;
}

/** The line at a place, or of a long line the part around it. */
export function evidenceAt(text: string, at: number): string {
  const [start, end] = lineAt(text, at, LONGEST_EVIDENCE / 2, LONGEST_EVIDENCE);
  // A slice would keep the whole piece in memory.
  return structuredClone(text.slice(start, Math.min(end, start + LONGEST_EVIDENCE)).trim());
}

function lineAt(text: string, at: number, back: number, forth: number): [start: number, end: number] {
  const first = Math.max(0, at - back);
  const length = text.slice(at, at + forth).indexOf("\n");
  return [first + text.slice(first, at).lastIndexOf("\n") + 1, at + (length < 0 ? forth : length)];
}
