import { bundleFor } from "../../dist/remote/bundle";

// A pod gets the agent in a variable, and Linux starts no program with a longer one.
test("the agent for pods fits in 128 KiB", () => {
  expect(`PULUMI_TPU_AGENT=${bundleFor("pods")}`.length).toBeLessThan(128 * 1024);
});
