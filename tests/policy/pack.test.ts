import { tpuPolicies } from "../../policy/policies";
import { Project } from "../support/project";

const PACK = ["--policy-pack", "node_modules/pulumi-tpu/policy", "--policy-pack-config", "policy.json"];

const CONFIG = {
  all: "mandatory",
  "allowed-regions": { regions: ["us-west4"] },
  "allowed-types": { generations: ["v5e"] },
  "allowed-capacity": { capacities: ["spot"] },
  "max-chips-per-slice": { maxChips: 4 },
  "max-chips-per-stack": { maxChips: 12 },
  "max-hourly-cost": { maxUsd: 6 },
  "auto-release": { required: true },
  "required-labels": { labels: ["team"] },
};

const RAW = `const { V2Vm } = require("@pulumi/gcp/tpu");
  const raw = (name, args) => new V2Vm(name, {
    name, zone: "us-west4-a", acceleratorType: "v5litepod-4", runtimeVersion: "v2-alpha-tpuv5-lite",
    schedulingConfig: { spot: true }, labels: { team: "ml" }, ...args,
  });`;

let project: Project;
beforeAll(async () => (project = await Project.open()));
afterAll(() => project.close());

/** The names of the resources that each rule refused. */
function refusals(text: string): Record<string, string[]> {
  const found: Record<string, string[]> = {};
  for (const [, rule, name] of text.matchAll(/\[mandatory\] +([\w-]+) +\(.*: ([\w-]+)\)/g)) {
    found[rule] = [...new Set([...(found[rule] ?? []), name.replace(/-0(-claim)?$/, "")])].sort();
  }
  return found;
}

test("every rule blocks a bad stack, on components and on raw resources", async () => {
  await project.faults("quota=v6e:0", "quota=ct6e:0");
  project.file("policy.json", JSON.stringify(CONFIG)).program(`${RAW}
    const bad = { acceleratorType: "v6e-16", zone: "us-east5-a" };
    const off = { quota: { enabled: false }, verify: { enabled: false } };
    new tpu.TpuVm("vm", { ...bad, ...off });
    new tpu.TpuVm("queued", { ...bad, ...off, queue: true });
    new tpu.TpuVm("group", { ...bad, ...off, api: "compute" });
    new tpu.TpuVm("search", { ...bad, ...off, fallbacks: [{ zone: "us-east5-b" }, { api: "compute" }] });
    raw("raw", {
      ...bad, schedulingConfig: {}, labels: {}, networkConfig: { enableExternalIps: true },
      metadata: { "startup-script": "pip install 'jax[tpu]'" },
    });`);
  const { code, text } = await project.pulumi("preview", ...PACK);
  expect(code).not.toBe(0);
  // The next two tests have the rule that needs the whole stack, and the one for GKE alone.
  const rules = tpuPolicies.filter(({ name }) => !["run-budget", "queue"].includes(name));
  expect(refusals(text)).toEqual(
    Object.fromEntries(rules.map(({ name }) => [name, ["group", "queued", "raw", "search", "vm"]])),
  );
  expect(text).toContain("This brings the stack to 80 chips");
  expect(text).not.toContain("to 96 chips");
  expect(text).not.toContain("cannot be shown to comply");
});

test("run-budget blocks a stack that has no watcher", async () => {
  project.file("policy.json", JSON.stringify({ "run-budget": { maxUsd: 100 } }));
  project.program('new tpu.TpuVm("vm", { acceleratorType: "v5e-1", zone: "us-west4-a", runtime: false });');
  expect(await project.engine.previewFails(...PACK)).toContain("add a TpuWatcher with budgetUsd 100 or less");
});

test("queue blocks a job and Ray that have none, and passes a job that has one", async () => {
  project.file("policy.json", JSON.stringify({ queue: { required: true } })).program(`
    const cluster = new tpu.TpuCluster("ml", { location: "us-west4", autopilot: true, jobSet: true, kueue: true }).access;
    const placement = tpu.resolvePlacement({ acceleratorType: "v5e-4" });
    const { name: queue } = new tpu.TpuQueue("lab", { cluster, quotas: [{ placement, slices: 1 }] });
    new tpu.TpuJob("queued", { cluster, placement, queue, command: "true" });
    new tpu.TpuJob("bare", { cluster, placement, command: "true" });
    new tpu.TpuRayCluster("ray", { cluster, workers: [{ placement }] });`);
  expect(refusals(await project.engine.previewFails(...PACK)).queue).toEqual(["bare", "ray"]);
});

test("every rule passes a good stack that is exactly at its limits", async () => {
  await project.faults("quota=12");
  const exceptions = [{ resource: "raw", reason: "It has a DeviceCheck of its own", expires: "2999-01-01" }];
  project.file(
    "policy.json",
    JSON.stringify({
      ...CONFIG,
      "verification-enabled": { exceptions },
      "auto-release": { required: true, exceptions },
    }),
  ).program(`${RAW}
    const good = {
      acceleratorType: "v5e-4", zone: "us-west4-a", capacity: "spot", externalIps: false,
      runtime: { version: "0.10.2" }, labels: { team: "ml" }, autoRelease: { whenDone: true },
    };
    new tpu.TpuVm("vm", good);
    new tpu.TpuVm("queued", { ...good, queue: true });
    raw("raw");`);
  expect((await project.engine.preview(...PACK)).text).toMatch(/✅ pulumi-tpu@v\d/);
});

test("raw queued resources, node pools, inline pools and instances are judged too, each once", async () => {
  const config = { "max-chips-per-slice": { maxChips: 4 }, "max-chips-per-stack": { maxChips: 16 } };
  project.file("policy.json", JSON.stringify(config));
  const ofChips = (chips: number) =>
    project.program(`
      const gcp = require("@pulumi/gcp");
      const [zone, machineType] = ["us-east5-a", "ct6e-standard-${chips}t"];
      const node = { acceleratorType: "v6e-${chips}", runtimeVersion: "v2-alpha-tpuv6e" };
      const pool = { nodeCount: 1, nodeConfig: { machineType } };
      new gcp.tpu.V2QueuedResource("queued", { zone, tpu: { nodeSpecs: [{ parent: zone, node }] } });
      new gcp.container.NodePool("pool", { cluster: "theirs", location: zone, ...pool });
      new gcp.container.Cluster("inline", { location: zone, nodePools: [pool] });
      new gcp.compute.Instance("instance", { zone, machineType, bootDisk: {}, networkInterfaces: [] });`);
  const { text } = await ofChips(8).pulumi("preview", ...PACK);
  expect(refusals(text)["max-chips-per-slice"]).toEqual(["inline", "instance", "pool", "queued"]);
  expect(text).toContain("This brings the stack to 32 chips");
  expect(refusals((await ofChips(4).engine.preview(...PACK)).text)).toEqual({});
});

test("a team's own pack fails closed on a value that the preview does not know, and finds a group's template", async () => {
  project.file("pack/PulumiPolicy.yaml", "runtime: nodejs\n").file("pack/package.json", '{ "version": "1.0.0" }');
  project.file(
    "pack/index.js",
    `const { PolicyPack } = require("@pulumi/policy");
    const config = { "max-chips-per-slice": { enforcementLevel: "mandatory", maxChips: 4 } };
    new PolicyPack("team", { policies: require("pulumi-tpu/policy").tpuPolicies }, config);`,
  );
  project.program(`${RAW}
    const { InstanceTemplate } = require("@pulumi/gcp/compute/instanceTemplate");
    const { InstanceGroupManager } = require("@pulumi/gcp/compute/instanceGroupManager");
    raw("later", { acceleratorType: raw("first").id.apply(() => "v5litepod-4") });
    for (const [name, machineType] of [["tpus", "ct6e-standard-8t"], ["web", "e2-small"]]) {
      const instanceTemplate = new InstanceTemplate(name, { machineType, disks: [] }).id;
      new InstanceGroupManager(name, { zone: "us-east5-a", baseInstanceName: name, targetSize: 2, versions: [{ instanceTemplate }] });
    }`);
  const { text } = await project.pulumi("preview", "--policy-pack", "pack");
  expect(refusals(text)).toEqual({ "max-chips-per-slice": ["later", "tpus"] });
  expect(text).toContain("It cannot be shown to comply: acceleratorType is not known until the update");
});

test("with no preview, a running total stops the spending at the limit", async () => {
  await project.faults();
  project.file("policy.json", JSON.stringify({ "max-chips-per-stack": { maxChips: 4 } }));
  project.program(`${RAW} raw("second", { description: raw("first").id });`);
  expect(refusals(await project.engine.upFails("--skip-preview", ...PACK))).toEqual({
    "max-chips-per-stack": ["second"],
  });
  expect(project.nodes.map(({ name }) => name.split("/").at(-1))).toEqual(["first"]);
});
