// The limits that hold with no deploy there, and with a host dead. The hosts run the real start-up script and daemon.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ApiError } from "../../dist/sandbox/cloud/http";
import { COMPUTE, groupsOf, machinesOf, metadataOf, rootOf } from "../support/compute";
import { nodeNamed, requestsOf, vm, vms } from "../support/google";
import { processesOf } from "../support/jobs";
import { Project, succeeded, until } from "../support/project";

let project: Project;
beforeEach(async () => (project = await Project.open()));
afterEach(() => project.close());

const status = async () => {
  const { code, stdout } = await project.cli("status", "--json");
  return { code, ...JSON.parse(stdout) };
};
const isBilling = () => project.cloud.bill.some(({ to }) => !to);
const daemons = (program = "first-boot.pyz") => processesOf(project).filter(({ command }) => command.includes(program));
const usersScript = (root: string) =>
  existsSync(join(root, "run/startup/not-run")) && readFileSync(join(root, "run/startup/not-run"), "utf8");
const TWO_HOSTS = { ...COMPUTE, acceleratorType: "v5p-16", zone: "us-east5-a", startupScript: "echo mine" };

/** Kills a deploy while its group waits. A spare slice has half an hour, which is cut to two seconds. */
async function leaveGroup(args: object = {}): Promise<void> {
  await project.faults("slow-grant=600");
  const deploy = project.program(vms({ a: { ...TWO_HOSTS, ...args } })).begin("up", "--yes", "--skip-preview");
  await until(() => groupsOf(project).length > 0);
  await deploy.kill();
  for (const item of machinesOf(project).flatMap(({ metadata }) => metadata.items))
    if (item.key === "pulumi-tpu-limits") item.value = item.value.replace('"seconds":1800', '"seconds":2');
}

const grant = () => Object.values<any>(project.cloud.table("_groups")).forEach((life) => (life.due = 0));

test("a request that is granted after its deploy has left runs the user's script, and has its autoRelease", async () => {
  const args =
    'queue: { waitSeconds: 1 }, bootTimeoutSeconds: 2, autoRelease: { idleSeconds: 2 }, startupScript: "echo mine"';
  await project.faults("stock-out");
  await project.program(vm("a", args)).upFails("--skip-preview");
  await project.faults();
  await until(() => project.nodes[0]?.state === "READY" && usersScript(project.hostRoot()) === "echo mine");
  await until(() => requestsOf(project).length === 0);
  await until(async () => (await status()).slices[0].released?.reason === "untaken", 30);
});

test("a group that nobody waits for is reported, and deletes itself once it is granted", async () => {
  await leaveGroup();
  expect(await project.cli("status")).toMatchObject({ code: 1, text: expect.stringContaining("waits for no deploy") });
  grant();
  await until(() => groupsOf(project).length === 0);
  expect([project.cloud.bill.length > 0, isBilling()]).toEqual([true, false]);
});

test("with no right to that its hosts power off, also after a wait in the queue that has expired", async () => {
  await leaveGroup({ queue: { expireSeconds: 3 } });
  await until(async () => (await project.cli("status")).text.includes("waits for no deploy"));
  await project.faults("no-role");
  grant();
  await until(() => machinesOf(project).every(({ status }) => status === "TERMINATED"));
  expect([isBilling(), usersScript(rootOf(project, 1)), (await status()).code]).toEqual([false, "echo mine", 1]);
});

test("a slice that a deploy has taken keeps nothing of that, and a reboot does not arm it again", async () => {
  const { text } = await project.program(vms({ a: TWO_HOSTS })).up();
  expect(text).toContain("A group that waits on Compute Engine cannot expire.");
  for (const metadata of machinesOf(project).map(metadataOf))
    expect(Object.entries(metadata).filter(([key]) => /startup|pulumi/.test(key))).toEqual([
      ["startup-script", "echo mine"],
    ]);
  await until(() => daemons().length === 0);
  const [{ lastStartTimestamp }] = machinesOf(project);
  await project.faults("reboot");
  await until(() => machinesOf(project)[0].lastStartTimestamp !== lastStartTimestamp);
  await project.up("--expect-no-changes");
  expect(daemons()).toEqual([]);
});

test("afterSeconds ends joined slices whose worker 0 is dead, and a destroy that fails leaves the timer on", async () => {
  const program = vm(
    "a",
    `acceleratorType: "v4-16", zone: "us-central2-b", slices: 2, multislice: true, autoRelease: { afterSeconds: 3600 }`,
  );
  await project.program(program).up("--skip-preview");
  project.cloud.api.around = ({ method }, answer) =>
    method === "DELETE" ? Promise.reject(new ApiError(403, "No.")) : answer();
  expect((await project.begin("destroy", "--yes").ended).code).not.toBe(0);
  project.cloud.api.around = (_, answer) => answer();

  await project.faults("preempt=a-sandbox", "dead-host:0");
  // The hosts' clock cannot be moved on, so the limit is moved back, and the last daemon then starts again.
  const spec = join(
    project.hostRoot(1, nodeNamed(project, "a-sandbox-1")),
    "home/tpu/.pulumi-tpu/auto-release/spec.json",
  );
  writeFileSync(
    spec,
    readFileSync(spec, "utf8").replace(/(?<="endsAt": )\d+/, (at) => String(Number(at) - 3600)),
  );
  for (const { pid, command } of daemons("daemon.pyz"))
    if (!command.includes("units.py")) process.kill(Number(pid), "SIGKILL");
  await until(() => project.nodes.length === 0);
});

/** What the daemon on a host makes of Google's word on these silent workers. */
async function areLost(slice: string, ...workers: number[]): Promise<boolean> {
  const script = `import json, sys; sys.path.insert(0, "daemon.pyz")
from agent.autorelease import witness
print(witness.are_lost(json.load(open("spec.json")), ${JSON.stringify(workers)}))`;
  const command = ["sh", "-c", 'cd .pulumi-tpu/auto-release && exec /usr/bin/env python3 -Ic "$0"', script];
  return succeeded(await project.cli("run", "--slice", slice, "--workers", "0", "--", ...command)).stdout.includes(
    "True",
  );
}

test("a silent host is dead only by Google's word: once its heartbeat is old, or its slice has gone and is not asked for", async () => {
  const autoRelease = { idleSeconds: 3600 };
  const joined = { slices: 2, multislice: true, queue: true, capacity: "spot", autoRelease };
  await project.program(vms({ a: joined, b: { ...TWO_HOSTS, autoRelease } })).up("--skip-preview");
  const heartbeats = () =>
    Object.values<any>(project.cloud.table("_guestAttributes")).filter((all) => all["pulumi-tpu/auto-release"]);
  await until(() => heartbeats().length === 4);
  expect([await areLost("a", 1), await areLost("b", 1)]).toEqual([false, false]);

  for (const all of heartbeats()) all["pulumi-tpu/auto-release"] = JSON.stringify({ at: Date.now() / 1000 - 1000 });
  expect([await areLost("a", 1), await areLost("b", 1)]).toEqual([true, true]);
  expect(await project.cli("status")).toMatchObject({
    code: 1,
    text: expect.stringContaining("has been silent for 16 min"),
  });

  const [, request] = requestsOf(project).sort((one, other) => one.name.localeCompare(other.name));
  await project.faults("preempt=a-sandbox-1", "stock-out");
  await until(() => request.state.state === "SUSPENDED");
  expect(await areLost("a", 1)).toBe(true);
  request.state = { state: "WAITING_FOR_RESOURCES" };
  expect(await areLost("a", 1)).toBe(false);
});

test("a spare request is asked for again at its short expiry, while the first keeps its place", async () => {
  await project.faults("stock-out");
  const deploy = project.program(vm("a", 'queue: true, fallbacks: [{ zone: "us-west4-b" }]')).up("--skip-preview");
  const inZone = (letter: string) => requestsOf(project).find(({ name }) => name.includes(`us-west4-${letter}`));
  await until(() => inZone("b")?.state.state === "WAITING_FOR_RESOURCES");
  const [first, spare] = [inZone("a"), inZone("b")];
  spare.createTime = new Date(Date.now() - 3599_000).toISOString();
  await until(() => ![undefined, spare].includes(inZone("b")));
  expect(inZone("a")).toBe(first);
  await project.faults("stock-out=us-west4-a");
  await deploy;
  expect(Object.keys(project.nodes[0].metadata)).toEqual(["ssh-keys"]);
});

test("a slice that was retained by a deploy which then failed loses its timer as it leaves the stack", async () => {
  await project.program(vm("a", "autoRelease: { idleSeconds: 3600 }")).up("--skip-preview");
  const parent =
    "transforms: [({ type, props, opts }) => (/V2Vm$/.test(type) ? { props, opts: { ...opts, retainOnDelete: true } } : undefined)]";
  await project.faults("dead-host");
  await project.program(vm("a", "bootTimeoutSeconds: 1", parent)).upFails("--skip-preview");
  await project.faults();
  await project.destroy();
  expect([project.nodes.length, daemons("daemon.pyz"), Object.keys(project.nodes[0].metadata)]).toEqual([
    1,
    [],
    ["ssh-keys"],
  ]);
});
