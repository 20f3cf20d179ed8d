// A test file's log of calls. Every sandbox that the file opens writes to it, in this process or in another.
import { randomUUID } from "node:crypto";
import { createReadStream, existsSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { judge } from "./calls";

const LOG = join(tmpdir(), `pulumi-tpu-calls-${randomUUID()}`);

export function startCallLog(): void {
  process.env.SANDBOX_CALL_LOG = LOG;
}

export function stopCallLog(): void {
  delete process.env.SANDBOX_CALL_LOG;
}

/** Empties the log, and throws if a call in it does not match Google's discovery documents. */
export async function judgeCallLog(): Promise<void> {
  if (!existsSync(LOG)) return;
  const mismatches = new Set<string>();
  try {
    for await (const line of createInterface(createReadStream(LOG))) {
      for (const mismatch of await judge(JSON.parse(line))) mismatches.add(mismatch);
    }
  } finally {
    rmSync(LOG);
  }
  if (mismatches.size > 0)
    throw new Error(["These calls do not match Google's discovery documents:", ...mismatches].join("\n  "));
}
