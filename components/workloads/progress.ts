import type { Problems } from "../../catalog/problems";
import { withDefaults } from "../../inputs/declaration";
import type { ProgressArgs } from "../../remote/steps";
import { checkPrinted } from "./readiness";

/**
 * The sign that a job is getting on.
 * @example { log: "step ", everySeconds: 900 }
 */
export interface Progress {
  /**
   * Plain text, which the program prints again and again on any one of its hosts.
   * @format verbatim
   * @maxBytes 1000
   */
  readonly log: string;
  /**
   * The longest time from one to the next. Leave room for evaluations and checkpoints.
   * @default 900
   * @minimum 1
   */
  readonly everySeconds?: number;
  /**
   * The longest time from each start to the first one.
   * @default no limit, as a compile is silent
   * @minimum 1
   */
  readonly firstSeconds?: number;
}

export function planProgress(problems: Problems, progress: Progress): ProgressArgs {
  const { log, everySeconds, firstSeconds } = withDefaults("Progress", progress);
  checkPrinted(problems, "progress.log", log);
  return { log, everySeconds, firstSeconds };
}
