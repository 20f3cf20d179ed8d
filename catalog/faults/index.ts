import { DEPLOY_FAULTS } from "./deploy";
import type { Diagnosis, Faults } from "./fault";
import { RELAYED_GOOGLE_FAULTS } from "./google-relayed";
import { HOST_FAULTS } from "./hosts";
import { JOB_FAULTS } from "./jobs";
import { evidenceAt, Matcher } from "./matcher";
import { MEMORY_FAULTS } from "./memory";
import { isNoise } from "./noise";
import { POD_FAULTS } from "./pods";
import { PROGRAM_FAULTS } from "./programs";
import { PROJECT_FAULTS } from "./project";
import { refined } from "./refine";
import { SCHEDULING_FAULTS } from "./scheduling";
import { STAGE_FAULTS } from "./stages";

/** The whole catalogue, by where a fault shows. */
export const FAULTS_BY_PLACE: Readonly<Record<string, Faults>> = {
  "In your program": { ...PROGRAM_FAULTS, ...STAGE_FAULTS },
  "On a host": { ...HOST_FAULTS, ...MEMORY_FAULTS },
  "In commands, files, mounts and services": JOB_FAULTS,
  "In a pod": { ...SCHEDULING_FAULTS, ...POD_FAULTS },
  "In Google's errors": { ...RELAYED_GOOGLE_FAULTS, ...PROJECT_FAULTS },
  "In other Pulumi and Terraform programs": DEPLOY_FAULTS,
};

export const FAULTS: Faults = Object.assign({}, ...Object.values(FAULTS_BY_PLACE));

/** How many characters are searched at once. */
export const PIECE = 2 ** 16;
/** More than any message and its line, so that one which lies across two pieces is whole in one of them. */
const MARGIN = 2 ** 11;

const CHECKED = Object.keys({ ...PROGRAM_FAULTS, ...HOST_FAULTS, ...MEMORY_FAULTS, ...JOB_FAULTS, ...POD_FAULTS });
const VERDICT = new RegExp(`: (${CHECKED.join("|")}): (?<=\\bworkers? \\d.{0,190})`, "g");
const ADVICE = new Set(Object.values(FAULTS).flatMap(({ cause, fix }) => [cause, fix]));

/** Names the faults in a log of any length, and holds only a piece of it at a time. */
export class LogReader {
  private readonly matcher = new Matcher(FAULTS, (line, at) => isNoise(line, at) || isAdvice(line));
  private readonly verdicts = new Map<string, string>();
  private carried = "";
  private from = 0;
  private unread = "";

  add(text: string): void {
    this.unread += text;
    while (this.unread.length >= PIECE) this.readPiece(MARGIN);
  }

  /** The faults that the log shows, likeliest first. */
  end(): Diagnosis[] {
    this.readPiece(0);
    // A check's own verdict rests on the hosts' facts, so it comes before any words.
    const verdicts = Object.entries(FAULTS).flatMap(([kind, { cause, fix }]) => {
      const evidence = this.verdicts.get(kind);
      return evidence ? [{ kind, evidence, cause, fix }] : [];
    });
    const all = [...verdicts, ...this.matcher.found.sort((a, b) => doubt(a.kind) - doubt(b.kind))].map(refined);
    return all.filter(({ kind }, at) => all.findIndex((other) => other.kind === kind) === at);
  }

  /** What starts in the last `margin` characters is left for the next piece, which has how it goes on. */
  private readPiece(margin: number): void {
    const text = plainText(this.carried + this.unread.slice(0, PIECE));
    const to = Math.max(this.from, text.length - margin);
    this.matcher.read({ text, from: this.from, to });
    for (const { 1: kind = "", index } of text.matchAll(VERDICT))
      if (index < to && !this.verdicts.has(kind)) this.verdicts.set(kind, evidenceAt(text, index));
    this.from = Math.min(to, MARGIN);
    this.carried = text.slice(to - this.from);
    this.unread = this.unread.slice(PIECE);
  }
}

/** The faults that a pasted log shows, likeliest first. */
export function explain(pasted: string): Diagnosis[] {
  const reader = new LogReader();
  reader.add(pasted);
  return reader.end();
}

/** Higher for a kind that is less likely to be the cause. Among equals, the catalogue's order decides. */
export function doubt(kind: string): number {
  const { symptom, secondhand, vague, harmless } = FAULTS[kind] ?? {};
  return [symptom, secondhand, vague, harmless].lastIndexOf(true);
}

/** Our own advice quotes faults. */
function isAdvice(line: string): boolean {
  return ADVICE.has(line.slice(line.indexOf(": ") + 1).trim());
}

/** Without what terminals, JSON and word processors do to a log. */
function plainText(pasted: string): string {
  return (
    pasted
      // eslint-disable-next-line no-control-regex
      .replace(/(\x1b|\\u001b)\[[\d;?]{0,40}[a-z]/gi, "")
      .replace(/\r\n?|\\n/g, "\n")
      .replace(/[\u2018\u2019]|\\'|\\u0027|&#39;/g, "'")
      .replace(/[\u201c\u201d]|\\"|&quot;/g, '"')
  );
}
