// How a failed step ends: with one line of JSON in place of its report.
import { Failure } from "../catalog/faults/failure";
import { HOST_FAULTS } from "../catalog/faults/hosts";
import type { FailureReport } from "./steps";

const START = '{"failure":';
const LAST_LINES = 5;

/** A step that the hosts could not do. It has the kind of the fault that its diagnosis names first. */
export class StepFailure extends Failure {
  constructor(readonly report: FailureReport) {
    super({ kind: report.kind, evidence: report.diagnosis });
  }

  /** The failure among some lines of output, if one of them is whole. */
  static in(printed: string): StepFailure | undefined {
    const line = printed.split("\n").findLast((line) => line.startsWith(START));
    try {
      return line ? new StepFailure((JSON.parse(line) as { failure: FailureReport }).failure) : undefined;
    } catch {
      return undefined;
    }
  }

  /** For an agent that has ended with no line of its own. It shows the end of what was printed, but for any JSON. */
  static unreported(title: string, kind: string, evidence: string, printed: readonly string[]): StepFailure {
    const fix = HOST_FAULTS[kind]?.fix;
    const last = printed.filter((line) => line.trim() && !line.startsWith("{")).slice(-LAST_LINES);
    const lines = [`${title} failed.`, `worker 0: ${kind}: ${evidence}`, ...last.map((line) => `  | ${line}`)];
    const diagnosis = [...lines, ...(fix ? [`  Fix: ${fix}`] : [])].join("\n");
    return new StepFailure({ kind, hosts: [0], evidence, fix, diagnosis });
  }

  /** As the agent prints it. */
  get line(): string {
    return JSON.stringify({ failure: this.report });
  }
}
