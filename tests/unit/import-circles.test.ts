import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { write } from "../../dist/sandbox/hosts/hardware";
import { REPO, start } from "../support/project";

/** The first line of each complaint that the lint's rules for imports have about these files. */
async function complaints(files: Record<string, string>): Promise<string[]> {
  const dir = mkdtempSync(join(tmpdir(), "pulumi-tpu-imports-"));
  for (const [name, text] of Object.entries(files)) write(join(dir, name), text);
  const command = [join(REPO, "node_modules/.bin/depcruise"), "--config", join(REPO, ".dependency-cruiser.js")];
  const { code, text } = await start([...command, ...Object.keys(files)], dir, { ...process.env, NO_COLOR: "1" }).ended;
  rmSync(dir, { recursive: true });
  expect(code).toBeGreaterThan(0);
  return text.match(/(?<=error ).*\S/g)!.sort();
}

test("the lint finds a circle that only types close, and blames no file outside it", async () => {
  const found = await complaints({
    "sandbox/a.ts": 'import { b } from "./b";',
    "sandbox/b.ts": 'import type { A } from "./a";',
    "sandbox/outside.ts": 'import { b } from "./b";',
  });
  expect(found).toEqual(["no import circles: sandbox/a.ts →"]);
});

test("the lint holds each layer to what it may import", async () => {
  const found = await complaints({
    "index.ts": "",
    "catalog/shapes.ts": "",
    "lifecycle/migrations/old.ts": 'import "../../catalog/shapes"; import "../../index";',
    "sandbox/cloud/a.ts": 'import type { Slice } from "../../catalog/shapes";',
    "state/stack.ts": 'import "@pulumi/pulumi";',
    "stacks/own-name.ts": 'import "pulumi-tpu";',
  });
  expect(found).toEqual([
    expect.stringMatching(/free of Pulumi: state\/stack\.ts/),
    expect.stringMatching(/^lifecycle may import only .*: lifecycle\/migrations\/old\.ts → index\.ts$/),
    "sandbox may import only sandbox: sandbox/cloud/a.ts → catalog/shapes.ts",
    expect.stringMatching(/^stacks may import only .*: stacks\/own-name\.ts/),
  ]);
});
