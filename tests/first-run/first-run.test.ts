import { readdirSync, readFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { pulumiCli } from "../../dist/sandbox/tools/pulumi";
import { afterCalls, isDelete } from "../support/direct";
import { foreignNode } from "../support/google";
import { Project, succeeded, until } from "../support/project";
import { expectToReplay, live, readReport, WHERE } from "./support";

// Every run shares the project with somebody else's node, which must come through them all as it was.
let project: Project;
let theirs: string;
const CANARIES = ["canary-node", "canary-team", "canary-value", "canary-secret", "canary@example.com"];

beforeAll(async () => {
  project = await Project.open();
  const node = await foreignNode(project, "canary-node", {
    labels: { "canary-team": "canary-value" },
    metadata: { "startup-script": "login canary-secret" },
    serviceAccount: { email: "canary@example.com" },
  });
  theirs = JSON.stringify(node);
});
afterAll(() => project.close());
afterEach(() => project.faults());

function expectOnlyTheirs(): void {
  expect(project.cloud.inventory()).toEqual([JSON.parse(theirs).name]);
  expect(project.nodes.map((node) => JSON.stringify(node))).toEqual([theirs]);
}

const run = (report: string, more: string[] = [], env = {}) =>
  live(project, [...WHERE, "--yes", "--report", report, ...more], env);
const ours = () => project.nodes.find(({ name }) => name.includes("/live-"));
const failures = (report: string) => readReport(join(project.dir, report)).steps.filter(({ passed }) => !passed);

/** Runs to the end, and gives every name, address and key that the run's nodes had on the way. */
async function watch({ ended }: ReturnType<typeof run>) {
  const secrets = new Set([...CANARIES, "sandbox-project", project.cloud.token, project.dir]);
  const timer = setInterval(() => {
    for (const { name, id, labels, metadata, networkEndpoints = [] } of project.nodes) {
      const addresses = networkEndpoints.flatMap((end: any) => [end.ipAddress, end.accessConfig.externalIp]);
      const keys = metadata["ssh-keys"]?.match(/AAAA\S+/g) ?? [];
      for (const secret of [name.split("/").at(-1), id, labels["pulumi-tpu-claim"], ...addresses, ...keys]) {
        if (secret) secrets.add(secret);
      }
    }
  }, 50);
  return { result: await ended.finally(() => clearInterval(timer)), secrets: [...secrets] };
}

function expectStripped(report: string, secrets: string[]): void {
  const text = readFileSync(join(project.dir, report), "utf8");
  expect(secrets.filter((secret) => /^(AAAA|live-|127\.)/.test(secret)).length).toBeGreaterThanOrEqual(6);
  expect(secrets.filter((secret) => text.includes(secret))).toEqual([]);
  expect(text).not.toMatch(/AAAAC3|127\.\d+\.\d+\.\d+/);
}

test("it passes on one spot host, leaves nothing, and writes a simulated report that is stripped and replays", async () => {
  const { result, secrets } = await watch(run("passed.json"));
  expect(succeeded(result).text).toMatch(/about \$1\.92 an hour[^]*4 x TPU v5 lite[^]*PASSED \(simulated\)/);
  expectOnlyTheirs();
  expect(readdirSync(project.dir).filter((name) => name.startsWith("pulumi-tpu-live-"))).toEqual([]);

  const made = project.cloud.api.calls.filter(({ query }) => query.get("nodeId")?.startsWith("live-"));
  expect(made.map(({ body }) => body.schedulingConfig)).toMatchObject([{ spot: true }, { spot: true }]);
  const report = readReport(join(project.dir, "passed.json"));
  expect(report).toMatchObject({ simulated: true, passed: true });
  expect(report.steps).toHaveLength(12);
  expect(report.readings.map(({ summary }) => summary.phase)).toEqual(expect.arrayContaining(["ready", "gone"]));
  expectStripped("passed.json", secrets);
  await expectToReplay(report);
});

test("with a chip missing it fails, says why and leaves nothing, all without the user's backend", async () => {
  await project.faults("missing-chip");
  // The sandbox's `pulumi` forces its backend on every command, so this run gets the CLI itself.
  const PATH = [dirname(await pulumiCli()), project.sandbox.env.PATH].join(delimiter);
  // The engine keeps its logs, and when each plugin was last used, in its home whatever the backend.
  const users = () =>
    ["backend", "pulumi"].map((name) =>
      readdirSync(join(project.cloud.dir, name), { recursive: true }).filter(
        (file) => !/^logs\b|\.lastused$/.test(String(file)),
      ),
    );
  const before = users();
  const { result, secrets } = await watch(run("fault.json", [], { PATH, PULUMI_STACK: "prod" }));
  expect(result.code).toBe(1);
  expect(failures("fault.json")).toMatchObject([
    { title: "Deploy, and prove the chips", text: expect.stringMatching(/worker 0[^]*3 of 4/) },
  ]);
  expectOnlyTheirs();
  expect(users().map((files, at) => files.filter((file) => !before[at].includes(file)))).toEqual([[], []]);
  expectStripped("fault.json", secrets);
  await expectToReplay(readReport(join(project.dir, "fault.json")));
});

test("Ctrl-C while the node is being made, pressed again and again, leaves nothing", async () => {
  await project.faults("slow-boot=600");
  // Google deletes no node while it is making it, so that ends once the first delete has been refused.
  afterCalls(project, 1, isDelete, () => (project.cloud.table("_due")[ours().name] = 0));
  const { child, ended } = run("stopped.json");
  await until(ours);
  const pressing = setInterval(() => child.kill("SIGINT"), 200);
  try {
    // Google refuses the delete until the node has booted, which it does once that has been tried.
    const { name } = ours();
    await until(() => project.cloud.api.calls.some(({ method, path }) => method === "DELETE" && path.endsWith(name)));
    project.cloud.table("_due")[name] = 0;
    expect((await ended).code).toBe(1);
  } finally {
    clearInterval(pressing);
  }
  expect(failures("stopped.json")).toMatchObject([{ text: "It was stopped by Ctrl-C." }]);
  expectOnlyTheirs();
});

test("the time limit ends a step that would wait on", async () => {
  await project.faults("quota-hung");
  expect((await run("late.json", ["--minutes", "0.02"]).ended).code).toBe(1);
  expect(failures("late.json")).toMatchObject([{ text: "The time limit of 0.02 minutes has passed." }]);
  expectOnlyTheirs();
});
