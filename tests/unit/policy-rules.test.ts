import { tpuPolicies } from "../../policy/policies";
import {
  cluster,
  component,
  instance,
  node,
  pool,
  UNKNOWN,
  V5E_POD,
  violations,
  type Declared,
} from "../support/policy";

const spot = { schedulingConfig: { spot: true } };
const vm = (props: object) => component("TpuVm", "bad", { runtime: { version: "0.10.2" }, verify: {}, ...props });
const searched = (name: string, ...each: { zone?: string; capacity?: string }[]): Declared => {
  const candidates = each.map(({ zone = "us-west4-a", capacity = "spot" }) => ({
    zone,
    identity: { acceleratorType: "v5litepod-16", capacity },
  }));
  return { type: "pulumi-nodejs:dynamic/tpu:Claim", name, props: { name, candidates } };
};
const script = (text: string) => ({ metadata: { "startup-script": `#!/bin/bash\n${text}\n` } });
const limit = (maximum: number) => ({
  clusterAutoscaling: { resourceLimits: [{ resourceType: "tpu-v5-lite-podslice", maximum }] },
});

// Each row has a stack that passes, then one resource that does not.
test.each<[string, object, Declared[], Declared, string]>([
  [
    "allowed-regions",
    { regions: ["US-West4"], zones: ["us-south1-ai1b"] },
    [node("a"), node("b", { zone: "us-south1-ai1b" })],
    node("bad", { zone: "us-south1-a" }),
    'TPUs in us-south1-a are not allowed; use "us-west4" or "us-south1-ai1b".',
  ],
  ["allowed-regions", { zones: ["us-west4-a"] }, [pool("a")], cluster("bad", limit(16)), "TPUs in us-west4 are not"],
  ["allowed-regions", { regions: [] }, [], node("bad"), "are not allowed; none is."],
  [
    "allowed-types",
    { generations: ["Trillium"], types: ["v5e-16"] },
    [node("a"), instance("b")],
    node("bad", { acceleratorType: "v5litepod-32" }),
    'v5litepod-32 is not allowed; use "v6e" or "v5litepod-16".',
  ],
  ["allowed-types", { types: ["v5e-16"] }, [pool("a")], cluster("bad", limit(16)), "can make any v5e slice"],
  [
    "allowed-capacity",
    { capacities: ["spot", "reserved"] },
    [
      node("a", { schedulingConfig: { preemptible: true } }),
      pool("b", {
        nodeConfig: { ...V5E_POD, reservationAffinity: { consumeReservationType: "SPECIFIC_RESERVATION" } },
      }),
      instance("c", { scheduling: { provisioningModel: "SPOT" } }),
    ],
    pool("bad", { nodeConfig: { ...V5E_POD, flexStart: true } }),
    'Capacity "flex-start" is not allowed; use "spot" or "reserved".',
  ],
  ["allowed-capacity", { capacities: ["spot"] }, [], cluster("bad", limit(16)), 'lets any pod take "on-demand"'],
  [
    "max-chips-per-slice",
    { maxChips: 16 },
    [
      node("a", { acceleratorType: "v4-32" }),
      pool("b", { placementPolicy: undefined, nodeCount: 9 }),
      cluster("c", limit(28)),
    ],
    cluster("bad", limit(32)),
    "Auto-provisioning can make a v5e slice of 32 chips; the most allowed is 16.",
  ],
  [
    "max-chips-per-stack",
    { limits: [{ region: "us-west4", generation: "v5e", maxChips: 32 }] },
    [node("a"), node("b", { zone: "us-east5-a" }), node("c", { acceleratorType: "v6e-16" }), pool("d")],
    node("bad", { acceleratorType: "v5litepod-1" }),
    "This brings the stack to 33 v5e chips in us-west4; the most allowed is 32.",
  ],
  [
    "max-hourly-cost",
    { maxUsd: 26.88 },
    [node("a"), node("b", spot)],
    pool("bad"),
    "about $46 an hour; the budget is $26.88.",
  ],
  [
    "max-hourly-cost",
    { maxUsd: 20, prices: [{ generation: "v5e", usdPerChipHour: 0.5 }] },
    [node("a"), node("b")],
    instance("bad", { machineType: "tpu7x-standard-4t" }),
    "The price of on-demand tpu7x in us-east5-a is unknown",
  ],
  [
    "no-public-addresses",
    {},
    [node("a"), instance("b", { networkInterfaces: [{}] }), pool("c", { networkConfig: { enablePrivateNodes: true } })],
    node("bad", { networkConfigs: [{}, { enableExternalIps: true }] }),
    "public addresses",
  ],
  [
    "no-public-addresses",
    {},
    [],
    instance("bad", { networkInterfaces: [{ accessConfigs: [{}] }] }),
    "public addresses",
  ],
  [
    "no-public-addresses",
    {},
    [cluster("ml", { privateClusterConfig: { enablePrivateNodes: true } }), cluster("open"), pool("a")],
    pool("bad", { cluster: UNKNOWN }, { from: { cluster: ["open"] } }),
    "public addresses",
  ],
  ["no-public-addresses", {}, [], pool("bad"), "its cluster is not in this stack"],
  [
    "required-labels",
    { labels: ["team", "owner"] },
    [
      cluster("ml", { resourceLabels: { team: "ml" } }),
      pool("a", { nodeConfig: { ...V5E_POD, resourceLabels: { owner: "x" } } }),
    ],
    node("bad", { labels: { team: "ml", owner: "" } }),
    'It lacks the label "owner"; add it.',
  ],
  ["pinned-runtime", {}, [vm({})], vm({ runtime: {} }), "runtime.version is not set"],
  [
    "pinned-runtime",
    { versions: ["0.10.2"] },
    [vm({})],
    vm({ runtime: { version: "0.9.0" } }),
    '"0.9.0" is not allowed',
  ],
  [
    "pinned-runtime",
    {},
    [vm({ runtime: { image: "r.example:5000/a:1.2" } }), vm({ runtime: { image: "a@sha256:00" } })],
    vm({ runtime: { image: "r.example:5000/a" } }),
    "can change",
  ],
  [
    "pinned-runtime",
    { packages: true },
    [vm({ runtime: { version: "0.10.2", packages: ["flax==0.12.0"] } })],
    vm({ runtime: { version: "0.10.2", packages: ["flax>=0.12"] } }),
    'The package "flax>=0.12" has no exact version',
  ],
  [
    "pinned-runtime",
    {},
    [node("a", script('pip install "jax[tpu]==0.10.2" jaxtyping'))],
    node("bad", script("pip3 install -U \\\n  'jax[tpu]'")),
    "installs jax with no exact version",
  ],
  [
    "pinned-runtime",
    { vmImages: ["v2-alpha-tpuv5-lite"] },
    [node("a")],
    node("bad", { runtimeVersion: "x" }),
    '"x" is not',
  ],
  ["verification-enabled", {}, [vm({ verify: { whenBusy: "skip" } })], vm({ verify: { enabled: false } }), "is off"],
  ["verification-enabled", {}, [vm({ verify: undefined })], vm({ verify: { enabled: "False" } }), "is off"],
  ["verification-enabled", {}, [component("DeviceCheck", "a", {})], vm({ runtime: false }), "nothing is proven"],
  ["verification-enabled", { allowSkipWhenBusy: false }, [vm({})], vm({ verify: { whenBusy: "skip" } }), "is skipped"],
  ["verification-enabled", {}, [node("a", {}, { parent: ["tpu:index:TpuVm", "a"] })], node("bad"), "Nothing proves"],
  [
    "verification-enabled",
    { allowRawResources: true },
    [node("a")],
    component("TpuVm", "bad", {}),
    "hidden from policies",
  ],
  [
    "allowed-regions",
    { regions: ["us-west4"] },
    [],
    searched("bad", {}, { zone: "us-east5-a" }),
    "TPUs in us-east5-a are not",
  ],
  [
    "allowed-capacity",
    { capacities: ["spot"] },
    [],
    searched("bad", {}, { capacity: "on-demand" }),
    '"on-demand" is not',
  ],
  ["max-chips-per-stack", { maxChips: 16 }, [searched("a", {}, { zone: "us-east5-a" })], node("bad"), "to 32 chips"],
  [
    "max-chips-per-stack",
    { limits: [{ region: "us-east5", maxChips: 8 }] },
    [searched("a", {}, { zone: "us-west4-b" })],
    searched("bad", {}, { zone: "us-east5-a" }),
    "16 chips in us-east5",
  ],
  ["max-hourly-cost", { maxUsd: 25 }, [searched("a", {}, { capacity: "on-demand" })], node("bad"), "about $38 an hour"],
  [
    "auto-release",
    { required: true },
    [vm({ autoRelease: { whenDone: true } }), vm({ slices: 0 }), pool("a")],
    vm({}),
    "never gives",
  ],
  ["auto-release", { required: true }, [], vm({ autoRelease: { whenDone: false } }), "never gives itself back"],
  ["auto-release", { required: true }, [], node("bad"), "declare them with TpuVm"],
  ...["TpuJob", "TpuRayCluster"].map((kind): any => {
    const work = (name: string, hasQueue: boolean) => component(kind, name, { runtime: {}, provisioned: [], hasQueue });
    return ["queue", { required: true }, [work("a", true), pool("b")], work("bad", false), "give it a queue"];
  }),
  [
    "auto-release",
    { maxIdleSeconds: 600 },
    [vm({ autoRelease: { idleSeconds: 600 } })],
    vm({ autoRelease: { whenDone: true } }),
    "autoRelease.idleSeconds is not set; set it to 600 or less.",
  ],
])("%s with %j", async (rule, config, good, bad, message) => {
  expect(await violations(rule, config, ...good)).toEqual([]);
  const found = await violations(rule, config, ...good, bad);
  expect(found).toEqual([expect.stringContaining(message)]);
  expect(found[0]).toMatch(/^bad: /);
});

test("run-budget finds the watcher wherever it is declared", async () => {
  const watcher = (props: object) => component("TpuWatcher", "watch", props);
  const judge = (...stack: Declared[]) => violations("run-budget", { maxUsd: 500 }, ...stack);
  expect(await judge(vm({}), watcher({ budgetUsd: 500 }), pool("a"))).toEqual([]);
  expect(await judge(node("raw"), watcher({ budgetUsd: 500 }))).toEqual([expect.stringContaining("with TpuVm")]);
  expect(await judge(vm({ slices: 0 }))).toEqual([]);
  expect(await judge(vm({}))).toEqual([expect.stringMatching(/^bad: The stack has no watcher/)]);
  expect(await judge(watcher({ budgetUsd: 501 }), vm({}))).toEqual([expect.stringContaining("budgetUsd is 501")]);
  expect(await judge(vm({}), watcher({}))).toEqual([expect.stringContaining("budgetUsd is not set")]);
});

test("a mandatory rule allows everything until it is configured", async () => {
  const mandatory = tpuPolicies.filter(({ enforcementLevel }) => enforcementLevel === "mandatory");
  expect(mandatory).toHaveLength(10);
  for (const { name } of mandatory)
    expect(await violations(name, {}, node("a", { acceleratorType: UNKNOWN }))).toEqual([]);
});

test("the engine is told each rule's types", () => {
  expect(tpuPolicies.find(({ name }) => name === "max-chips-per-slice")?.configSchema?.properties).toMatchObject({
    maxChips: { type: "integer", minimum: 0 },
    exceptions: { type: "array", items: { properties: { reason: { type: "string" } } } },
  });
});

test("a mistyped configuration stops the stack, and does not switch the rule off", async () => {
  const config = { regoins: ["us-west4"], zones: ["us-west4"], exceptions: [{ resource: "a", expires: "31/01/2027" }] };
  const [stack, resource] = await violations("allowed-regions", config, node("a"));
  expect(stack).toContain('allowed-regions.regoins is not a key; did you mean "regions"?');
  expect(stack).toContain('allowed-regions.zones[0] "us-west4" is not a zone');
  expect(stack).toContain("allowed-regions.exceptions[0].reason is missing");
  expect(stack).toContain('expires "31/01/2027" is not a date');
  expect(resource).toMatch(/^a: .*nothing passes/);
});

describe("an exception", () => {
  const today = new Date().toISOString().slice(0, 10);
  const child = node("big-0", {}, { parent: ["tpu:index:TpuVm", "big"] });
  const under = (exception: object, ...stack: Declared[]) =>
    violations("max-chips-per-stack", { maxChips: 8, exceptions: [{ reason: "paper", ...exception }] }, ...stack);

  test("covers a component's resources, and keeps them out of the total", async () => {
    expect(await under({ resource: "big", expires: "2999-01-01" }, child, instance("small"))).toEqual([]);
    expect(await under({ resource: "big-0", stack: "dev", expires: today }, child)).toEqual([]);
  });

  test("covers no other resource or stack", async () => {
    expect(await under({ resource: "bi", expires: "2999-01-01" }, child)).toHaveLength(1);
    expect(await under({ resource: "big", stack: "prod", expires: "2999-01-01" }, child)).toHaveLength(1);
  });

  test("ends, and says so", async () => {
    expect(await under({ resource: "big", expires: "2020-01-01" }, child)).toEqual([
      expect.stringContaining('Its exception ("paper") expired on 2020-01-01.'),
    ]);
  });
});
