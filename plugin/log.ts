// The engine hides what a plugin prints, so in the plugin what providers say goes to the engine's log.
import { engineLog } from "../components/common/sdk";
import { sayThrough } from "../remote/say";

let sent: Promise<void> = Promise.resolve();

export function sayTo(engineAddress: string): void {
  const log = engineLog(engineAddress);
  sayThrough((text, isWarning) => void (sent = sent.then(() => log(isWarning ? "WARNING" : "INFO", text))));
}

/** Settles once the engine has all that was said. It may end the plugin as soon as a call has been answered. */
export const said = () => sent;
