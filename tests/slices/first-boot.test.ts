// The limits that hold with no deploy there, and with a host dead. The hosts run the real start-up script and daemon.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ApiError } from "../../dist/sandbox/cloud/http";
import { COMPUTE, groupsOf, machinesOf, metadataOf, rootOf } from "../support/compute";
import { nodeNamed, requestsOf, vm, vms } from "../support/google";
import { processesOf } from "../support/jobs";
import { Project, until } from "../support/project";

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
