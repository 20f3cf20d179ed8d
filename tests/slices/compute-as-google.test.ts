// What Compute Engine does that the Cloud TPU API does not: hosts that exist while they wait, and creates that are tried again.
import { enter, lifeOf } from "../../dist/sandbox/cloud/groups/life";
import { ApiError } from "../../dist/sandbox/cloud/http";
import { COMPUTE, groupsOf, machinesOf } from "../support/compute";
import { vms } from "../support/google";
import { Project, succeeded, until } from "../support/project";

let project: Project;
beforeEach(async () => (project = await Project.open()));
afterEach(() => project.close());

const slice = (args: object = {}) => project.program(vms({ a: { ...COMPUTE, ...args } }));
const TWO_HOSTS = { acceleratorType: "v5p-16", zone: "us-east5-a" };
const status = async () => JSON.parse((await project.cli("status", "--json")).stdout);
const hoursAgo = (hours: number) => new Date(Date.now() - hours * 3_600_000).toISOString();
const borrow = (args: object) =>
  project.program(`
    const access = tpu.existingTpuVm("a-sandbox", ${JSON.stringify({ ...COMPUTE, ...TWO_HOSTS, addKey: true, ...args })});
    new tpu.SliceCommand("hello", { access, script: "true" });`);

test("six hours in the queue count neither against afterSeconds nor as cost", async () => {
  await project.faults("slow-grant=600");
  const deploy = slice({ queue: true, autoRelease: { afterSeconds: 4 * 3600 } }).up("--skip-preview");
  await until(() => groupsOf(project).length > 0);
  for (const made of [...groupsOf(project), ...machinesOf(project)]) made.creationTimestamp = hoursAgo(6);
  lifeOf(project.cloud, groupsOf(project)[0]).due = 0;
  await deploy;
  const { endsAt } = project.resources().find(({ urn }) => urn.endsWith("::a-0-ready")).outputs.releaseTarget;
  expect(endsAt).toBeGreaterThan(Date.now() / 1000 + 3 * 3600);
  expect((await status()).slices[0].costUsd).toBeLessThan(5);
});

test("with no queue, the wait before an ordinary grant is no stock-out, and one that lasts is", async () => {
  await project.faults("slow-grant=600");
  expect(await slice({ ...TWO_HOSTS, bootTimeoutSeconds: 4 }).upFails()).toMatch(/Waiting for resources[^]*stockout/);
  expect(groupsOf(project)).toEqual([]);
  await project.faults("slow-grant=2");
  await slice(TWO_HOSTS).up("--skip-preview");
});

test("a create that fails and is tried again wins no search", async () => {
  await project.faults("stock-out");
  const deploy = slice({ queue: true, fallbacks: [{ api: "tpu", zone: "us-east5-a" }] }).up("--skip-preview");
  await until(() => groupsOf(project).length > 0);
  enter(project.cloud, groupsOf(project)[0], "failing", 600);
  await project.faults("stock-out=us-east5-b");
  await deploy;
  expect([groupsOf(project), project.nodes.length]).toEqual([[], 1]);
});

test.each([
  ["quota=4", "quota", { quota: { enabled: false } }],
  ["bad-group=reservation", "reservation", { capacity: "reserved", reservation: "big" }],
  ["bad-group=permission", "permission", {}],
  ["bad-group=policy", "org-policy", {}],
])("%s, which Google lists after a stock-out, ends a wait in the queue", async (fault, kind, args) => {
  await project.faults(fault);
  expect(await slice({ ...TWO_HOSTS, queue: { waitSeconds: 5 }, ...args }).upFails("--skip-preview")).toContain(
    `${kind}: `,
  );
  expect(groupsOf(project)).toEqual([]);
});

test.each([
  ["the provider", {}],
  ["a search", { fallbacks: [{ capacity: "spot" }] }],
])("through %s, a v6e-8 gets one thread for each core, and a reservation is bound to", async (_, more) => {
  const reserved = { capacity: "reserved", reservation: "big", autoRelease: { afterSeconds: 3600 } };
  await slice({ acceleratorType: "v6e-8", ...reserved, ...more }).up("--skip-preview");
  expect(machinesOf(project)).toMatchObject([
    { advancedMachineFeatures: { threadsPerCore: 1 }, scheduling: { provisioningModel: "RESERVATION_BOUND" } },
  ]);
});

test("too many operations at once are waited out, and keys that come late are not crowded out", async () => {
  let refusals = 7;
  const details = [{ reason: "CONCURRENT_OPERATIONS_QUOTA_EXCEEDED" }];
  project.cloud.api.around = async ({ path }, answer) => {
    if (path.endsWith("/setMetadata") && refusals-- > 0) throw new ApiError(403, "Rate Limit Exceeded", { details });
    return answer();
  };
  await slice().up("--skip-preview");
  await project.destroy();
  await project.faults("slow-keys=4");
  await slice({ bootTimeoutSeconds: 30 }).up("--skip-preview");
});

test("a host that has been stopped cannot start again, so its slice is replaced", async () => {
  await slice().up("--skip-preview");
  const [{ id }] = groupsOf(project);
  await project.cli("run", "--", "poweroff");
  await until(() => machinesOf(project)[0].status === "TERMINATED");
  expect(await project.cli("status")).toMatchObject({ code: 1, text: expect.not.stringContaining("instances start") });
  succeeded(await project.cli("watch", "--once"));
  expect(groupsOf(project)).toMatchObject([{ id: expect.not.stringMatching(id) }]);
});

test("an operation that fails for a reason of its own ends no search", async () => {
  const failure = { status: "DONE", httpErrorStatusCode: 503, error: { errors: [{ code: "SOMETHING_NEW" }] } };
  project.cloud.api.around = async ({ method, path }, answer) =>
    method === "POST" && path.endsWith("us-east5-b/instanceGroupManagers") ? { ...failure, selfLink: "" } : answer();
  await slice({ fallbacks: [{ zone: "us-east5-a" }] }).up("--skip-preview");
  expect(groupsOf(project)).toMatchObject([{ zone: expect.stringContaining("us-east5-a") }]);
});

test("a regional group whose hosts have names of their own can be borrowed, and one with no guest attributes says so", async () => {
  await slice(TWO_HOSTS).up("--skip-preview");
  const [groups, lives] = [project.cloud.table("instanceGroupManagers"), project.cloud.table("_groups")];
  const [[zonal, group]] = Object.entries<any>(groups);
  const regional = (text: string) => text.replace("zones/us-east5-a", "regions/us-east5");
  [groups[regional(zonal)], lives[regional(zonal)]] = [group, lives[zonal]];
  Object.assign(group, { selfLink: regional(group.selfLink), baseInstanceName: "other", zone: undefined });
  for (const table of [groups, lives]) delete table[zonal];
  const switches = machinesOf(project).map(({ metadata }) =>
    metadata.items.find(({ key }: any) => key === "enable-guest-attributes"),
  );

  for (const item of switches) item.value = "FALSE";
  expect(await borrow({ bootTimeoutSeconds: 20 }).upFails("--stack", "other")).toContain("enable-guest-attributes");
  await borrow({ pinHostKeys: false }).up("--stack", "other");
});
