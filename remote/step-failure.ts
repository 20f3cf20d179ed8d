// How a failed step ends: with one line of JSON in place of its report.
import { Failure } from "../catalog/faults/failure";
import type { FailureReport } from "./steps";

const START = '{"failure":';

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

  /** As the agent prints it. */
  get line(): string {
    return JSON.stringify({ failure: this.report });
  }
}
