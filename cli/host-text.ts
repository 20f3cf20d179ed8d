// Text that comes from a host. It is shown behind the host's number, and cannot move the cursor to get out from there.
import { once } from "node:events";
import { stripVTControlCharacters } from "node:util";
import { paint } from "./output";

const COLOURS = ["cyan", "green", "yellow", "magenta", "blue"] as const;

/** Without escape sequences, other control characters, and the marks that turn text around. */
export function harmless(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\t\n]|[\u2028-\u202e\u2066-\u2069]/gu, "");
}

/** A progress bar ends its lines with a carriage return. */
function linesOf(text: string): string[] {
  return text.replace(/\r?\n$|\r$/, "").split(/\r\n?|\n/);
}

/** Prints some lines of one of so many hosts. */
export async function printLines(stream: NodeJS.WriteStream, worker: number, hosts: number, text: string) {
  const number = `[${String(worker).padStart(String(hosts - 1).length)}]`;
  const label = paint(COLOURS[worker % COLOURS.length] ?? "cyan", number, stream);
  const lines = linesOf(text).map((line) => `${label} ${harmless(line)}\n`);
  if (!stream.write(lines.join(""))) await once(stream, "drain");
}

/** Where `logs` puts the hosts' lines. For `--json` without `--follow`, it keeps them in `lines` for the end. */
export function logPrinter(hosts: number, { json, follow }: { readonly json?: boolean; readonly follow?: boolean }) {
  // Whoever reads the output, such as `head`, may have seen enough.
  process.stdout.on("error", () => process.exit());
  const lines: object[] = [];
  async function emit(worker: number, text: string): Promise<void> {
    if (!json) return printLines(process.stdout, worker, hosts, text);
    for (const line of linesOf(text)) {
      if (follow) console.log(JSON.stringify({ worker, text: line }));
      else lines.push({ worker, text: line });
    }
  }
  return { lines, emit };
}
