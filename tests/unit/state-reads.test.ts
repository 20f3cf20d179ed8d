// A backend in a folder empties a file beside the state each time it saves, so a read during a deploy can fail.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { REPO, start } from "../support/project";

/** What a read gives, with a `pulumi` that first fails so many times. */
async function read(call: string, failures: number): Promise<string> {
  const dir = mkdtempSync(join(tmpdir(), "pulumi-tpu-test-"));
  const pulumi = `#!/bin/sh
    echo >> calls
    [ $(wc -l < calls) -gt ${failures} ] || { echo "error: failed to load checkpoint: EOF" >&2; exit 255; }
    echo '{ "deployment": { "resources": [{ "urn": "saved" }] } }'`;
  writeFileSync(join(dir, "pulumi"), pulumi, { mode: 0o755 });
  const script = `Promise.resolve(require("${REPO}/dist/state/stack").${call}).then(console.log, console.log)`;
  const { text } = await start([process.execPath, "-e", script], dir, { PATH: `${dir}:/usr/bin:/bin` }).ended;
  rmSync(dir, { recursive: true });
  return text;
}

test.each(['exportStackNow("dev")', 'exportStack("dev", false)'])("%s outlasts a save", async (call) => {
  expect(await read(call, 2)).toContain("saved");
});

test("a state that stays unreadable is said to be", async () => {
  expect(await read('exportStack("dev", false)', 99)).toContain("could not be read: failed to load checkpoint: EOF");
});
