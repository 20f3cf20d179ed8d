import { say } from "../remote/say";
import { GoogleError } from "./client";
import { poll } from "./poll";

/** Long enough for a laptop to find its network again, and short enough that a lost one is noticed the same hour. */
export const OUTAGE_SECONDS = 1800;

/** Repeats a read for as long as waiting may cure its failure. It is for the middle of a deploy, and never for a preview. */
export async function outlastOutage<T>(read: () => Promise<T>, seconds = OUTAGE_SECONDS): Promise<T> {
  let failure: GoogleError | undefined;
  const answer = await poll(seconds, async () => {
    try {
      return { value: await read() };
    } catch (error) {
      if (!(error instanceof GoogleError && error.retryable)) throw error;
      if (!failure) {
        say(
          `Google cannot be read: ${error.parts.evidence}\nTrying again for up to ${Math.round(seconds)} s. ` +
            "If you leave now, what exists can go on billing until you run this command again.",
        );
      }
      return void (failure = error);
    }
  });
  if (answer) return answer.value;
  throw (failure as GoogleError).with({
    subject: `Google could not be read for ${Math.round(seconds)} s:`,
    fix: "Run the command again once Google's API can be reached.",
  });
}
