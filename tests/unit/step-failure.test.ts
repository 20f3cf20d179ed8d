import { failureIn } from "../../dist/components/hosts/step-failure";
import { AGENT_COMMAND } from "../../dist/remote/bundle";
import { isCutOff } from "../../dist/remote/run-agent";
import { StepFailure } from "../../dist/remote/step-failure";

const report = {
  kind: "host-down",
  hosts: [2],
  evidence: "it is silent",
  diagnosis: "It failed.\nworker 2: host-down",
};
const { line } = new StepFailure(report);
const errorWith = (printed: string) =>
  `Process exited with status 1: running ${JSON.stringify(AGENT_COMMAND)}:\n${printed}`;

test("a step's failure is found among its progress, and shows as its diagnosis", () => {
  const failure = failureIn(errorWith(`installing\n\n${line}\nstill installing\n`), "The install");
  expect(failure).toMatchObject({ kind: "host-down", message: report.diagnosis, report });
});

test("a line that was cut short is not shown", () => {
  const { message } = failureIn(errorWith(`installing\n\n${line.slice(0, 40)}`), "The install");
  expect(message).toMatch(/^The install failed.\nworker 0: host-down: .* status 1\)\n {2}\| installing\n {2}Fix: /);
});

test("another host that is down does not count as the loss of worker 0", () => {
  expect(isCutOff(new StepFailure(report))).toBe(false);
});
