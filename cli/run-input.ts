// What passes from the user to a command that runs on the hosts: its input, and a Ctrl-C.
import { PassThrough } from "node:stream";

export const INTERRUPTED = 130;

export class RunInput {
  /** The lines for the agent. agent/steps/run.py reads them. */
  readonly lines = new PassThrough({ objectMode: true });
  isInterrupted = false;
  private pieces?: AsyncIterator<Buffer>;

  /** From now on a Ctrl-C waits for the hosts. After a second one, they end the command as the connection goes. */
  begin(): AsyncIterable<string> {
    process.once("SIGINT", () => {
      this.isInterrupted = true;
      this.lines.write("null\n");
    });
    return this.lines;
  }

  /** The host asks for each piece, and an empty one is the end. */
  sendNext(): void {
    const next = (this.pieces ??= process.stdin[Symbol.asyncIterator]()).next();
    const send = (piece?: Buffer) => this.lines.write(`${JSON.stringify(piece?.toString("base64") ?? "")}\n`);
    next.then(
      ({ value }) => send(value),
      () => send(),
    );
  }

  end(): void {
    if (this.pieces) process.stdin.destroy();
  }
}
