// The engine shows what a dynamic provider prints, but hides what a plugin does. Providers print what they wait for and
// what goes on billing, so in the plugin their lines go to the engine's log.
import { format } from "node:util";
import { engineLog } from "../components/common/sdk";

let sent: Promise<void> = Promise.resolve();

export function sendConsoleTo(engineAddress: string): void {
  const log = engineLog(engineAddress);
  console.log =
    console.warn =
    console.error =
      (...parts: unknown[]) => {
        const [, warning, text = ""] = /^(warning: )?(.*)/s.exec(format(...parts)) ?? [];
        sent = sent.then(() => log(warning ? "WARNING" : "INFO", text));
      };
}

/** Settles once the engine has all that was printed. It may end the plugin as soon as a call has been answered. */
export function printed(): Promise<void> {
  return sent;
}
