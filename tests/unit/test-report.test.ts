import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { REPO } from "../support/releases";

const runs = mkdtempSync(join(tmpdir(), "pulumi-tpu-test-"));
afterAll(() => rmSync(runs, { recursive: true }));

function read(pattern?: string) {
  const assertionResults = [
    { fullName: "a slice is kept", status: "passed" },
    { fullName: "a job is stopped", status: "pending" },
  ];
  const file = { name: "/checkout/tests/a.test.ts", startTime: 0, endTime: 2000, assertionResults };
  const args = [JSON.stringify({ testResults: [file] }), { root: "/checkout", runs, pattern }];
  const script = `import { readJest } from "./scripts/test-report.mjs";
    console.log(JSON.stringify(readJest(...${JSON.stringify(args)})));`;
  return JSON.parse(
    execFileSync(process.execPath, ["--input-type=module", "-e", script], { cwd: REPO, encoding: "utf8" }),
  );
}

test("a skipped test counts as failed, unless -t has left it out", () => {
  expect([read(), read("SLICE"), read("job")].flat()).toMatchObject([
    { passed: 1, failed: 1 },
    { passed: 1, failed: 0 },
    { passed: 0, failed: 1 },
  ]);
});

test("a file has its seconds, and its runs through the engine and below it", () => {
  writeFileSync(join(runs, encodeURIComponent("tests/a.test.ts")), "engine\nbelow\nengine\n");
  expect(read()).toMatchObject([{ name: "tests/a.test.ts", seconds: 2, engine: 2, below: 1 }]);
});
