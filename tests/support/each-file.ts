// Runs before each test file.
import { join, relative } from "node:path";
import { judgeCallLog, startCallLog, stopCallLog } from "./discovery/log";
import { stopDrivers } from "./driver";

// scripts/test.mjs counts each file's runs from its record.
if (process.env.TEST_REPORTS) {
  const name = encodeURIComponent(relative(".", expect.getState().testPath!));
  process.env.SANDBOX_RUN_LOG = join(process.env.TEST_REPORTS, name);
}

afterAll(stopDrivers);

startCallLog();
afterAll(() => {
  stopCallLog();
  return judgeCallLog();
});
