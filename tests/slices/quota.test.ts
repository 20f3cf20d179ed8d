import { renameSync } from "node:fs";
import { join } from "node:path";
import { Project } from "../support/project";
import { seedNode, seedRequest } from "../support/quota";

const ZONE = "us-west4-a";

/** Slices of four chips each, with no runtime. */
function slices(...args: object[]): string {
  const common = { acceleratorType: "v5litepod-4", zone: ZONE, runtime: false, firewall: false };
  return args
    .map((own, index) => `const s${index} = new tpu.TpuVm("s${index}", ${JSON.stringify({ ...common, ...own })});`)
    .concat("exports.cost = s0.hourlyCostUsd;")
    .join("\n");
}

let project: Project;
const quotaCalls = () => project.cloud.api.calls.filter(({ path }) => /quota|locations\/-|regions\/[^/]+$/i.test(path));

beforeAll(async () => (project = await Project.open()));
afterAll(() => project.close());

// Each test goes on from where the last one left the stack.

test("two slices that fit only one at a time leave nothing created and a bill of zero", async () => {
  await project.faults("quota=4");
  const text = await project.program(slices({}, {})).upFails("--skip-preview");
  expect(text).toContain("tpu.googleapis.com/tpu-v5s-litepod-serving");
  expect(text).toContain("us-west4-a: the stack needs 8 cores, the limit is 4, other usage is 0");
  expect(text).not.toMatch(/^\s+at /m);
  expect(project.cloud.inventory()).toEqual([]);
  expect(project.cloud.bill).toEqual([]);
});

test("they deploy on a quota that just fits, read once, at the team's price", async () => {
  await project.faults("quota=8");
  project.cloud.api.calls.length = 0;
  project.file("Pulumi.sandbox.yaml", "config:\n  tpu:prices: [{ generation: v5e, usdPerChipHour: 0.5 }]\n");
  const { text } = await project.engine.up("--skip-preview");
  renameSync(join(project.dir, "Pulumi.sandbox.yaml"), join(project.dir, "Pulumi.prices.yaml"));
  expect(text).toContain("1 host x 4 chips, about $2.00 an hour");
  expect(text).not.toContain("Quota is unknown");
  expect(project.outputs().cost).toBe(2);
  expect(project.nodes).toHaveLength(2);
  const fetched = quotaCalls().map(({ path, query }) => `${path}?${query}`);
  expect(fetched.length).toBeGreaterThan(0);
  expect(new Set(fetched).size).toBe(fetched.length);
});

test("on a full quota, others' usage blocks no change but a raise", async () => {
  seedNode(project.cloud, ZONE, "colleague", "v5litepod-4");
  seedRequest(project.cloud, ZONE, "forgotten", "v5litepod-1");
  project.cloud.api.calls.length = 0;
  const { steps } = await project.program(slices({ labels: { team: "ml" } }, {})).plan();
  expect(steps["s0-0"]).toBe("update");
  expect(Object.keys(steps).filter((name) => /quota|s1/.test(name))).toEqual([]);
  expect(quotaCalls()).toEqual([]);

  await project.faults("quota=16");
  const text = await project.program(slices({ slices: 2 }, {})).previewFails();
  expect(text).toContain("the stack needs 12 cores, the limit is 16, other usage is 5");
  expect(text).toContain("queued request forgotten in us-west4-a (SUSPENDED): 1 core; delete it");
  expect(text).toContain("Zones that would fit: us-west4-b");
});

test("a dead slice whose quota has gone to others is refused in the preview", async () => {
  await project.faults("quota=12", "preempt=s0-sandbox");
  const text = await project.program(slices({}, {})).previewFails();
  expect(text).toContain("the stack needs 8 cores, the limit is 12, other usage is 5");
});

test("an unknown verdict warns, or fails if strict, and the call is the provider's own", async () => {
  await project.faults("quota-api-off");
  project.cloud.api.calls.length = 0;
  const check = (strict: boolean) => `
    const { Provider } = require("@pulumi/gcp/provider");
    const provider = new Provider("other", { project: "other-project", billingProject: "payer", userProjectOverride: true });
    const args = { acceleratorType: "v6e-8", zone: "us-east5-a", strict: ${strict} };
    exports.verdict = new tpu.QuotaCheck("raw", args, { providers: [provider] }).verdict;`;
  const { text } = await project.program(check(false)).engine.preview();
  expect(text).toMatch(/warning: Quota is unknown.*gcloud services enable serviceusage/);
  expect(text).toMatch(/verdict\s*: "unknown"/);
  const callers = quotaCalls().map(({ params, headers }) => `${params.project} ${headers["x-goog-user-project"]}`);
  expect(new Set(callers)).toEqual(new Set(["other-project payer"]));

  expect(await project.program(check(true)).previewFails()).toContain("Quota is unknown, and the check is strict");
});

test("`pulumi-tpu quota` lists zones with headroom and price, those that fit first", async () => {
  await project.faults("quota=0", `quota=16@${ZONE}`, "quota=64@europe-west4-b");
  const { code, stdout } = await project.cli("quota", "V5E-8", "--json", "--prices", "Pulumi.prices.yaml");
  expect(code).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({
    need: 8,
    unit: "core",
    metric: "tpu.googleapis.com/tpu-v5s-litepod-serving",
  });
  expect(JSON.parse(stdout).zones[0]).toEqual({
    zone: "europe-west4-b",
    verdict: "enough",
    headroom: 64,
    hourlyCostUsd: 4,
  });

  const full = await project.cli("quota", "v5e-8", "--zone", ZONE);
  expect([full.code, full.stdout]).toEqual([1, expect.stringMatching(/us-west4-a +short +3 +\$9\.60/)]);
  const bad = await project.cli("quota", "tpu7x-8", "--platform", "tpu-vm", "--slices", "none");
  expect([bad.code, bad.text]).toEqual([2, expect.stringMatching(/2 problems:\n.*use "gke"/)]);
});
