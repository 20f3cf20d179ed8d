import { statusOf } from "../../dist/google/slices/compute-status";

const host = (name: string, metadata: object, status = "RUNNING") => ({
  id: name,
  name,
  zone: "us-east5-a",
  status,
  machineType: "zones/us-east5-a/machineTypes/ct5p-hightpu-4t",
  metadata: { items: Object.entries(metadata).map(([key, value]) => ({ key, value })) },
});
const numbered = (status?: string) => [
  host("a-aaaa", { "agent-worker-number": "1" }, status),
  host("a-zzzz", { "agent-worker-number": "0" }, status),
];

function observe(state: string, instances: ReturnType<typeof host>[]) {
  const status = { appliedAcceleratorTopologies: [{ state, acceleratorTopology: "2x2x2" }] };
  const parts = { instanceTemplate: "template", resourcePolicies: { workloadPolicy: "policy" } };
  return statusOf("a", { group: { id: "1", baseInstanceName: "a", targetSize: 2, status, ...parts }, instances });
}

test.each([
  ["their numbers", numbered()],
  [
    "the list of workers",
    ["a-aaaa", "a-zzzz"].map((name) => host(name, { "worker-network-endpoints": "a-zzzz,a-aaaa" })),
  ],
])("hosts are ordered by %s, and not by name", (_title, instances) => {
  expect(observe("ACTIVE", instances)).toMatchObject({
    phase: "ready",
    hosts: [{ instance: "a-zzzz" }, { instance: "a-aaaa" }],
  });
});

test("a waiting group has the topology of its policy, which its size would not tell", () => {
  const group: any = {
    targetSize: 64,
    currentActions: { creating: 64 },
    resourcePolicies: { workloadPolicy: "policy" },
  };
  const template = { machineType: "ct5p-hightpu-4t" };
  const asked = (topology: string) => statusOf("a", { group, template, topology, instances: [] }).identity?.topology;
  expect(["4x8x8", "4x4x16"].map(asked)).toEqual(["4x8x8", "4x4x16"]);
});

test.each([
  ["ACTIVATING", [], { phase: "queued" }],
  ["ACTIVATING", numbered(), { phase: "booting" }],
  ["ACTIVE", [host("a-aaaa", {}), host("a-zzzz", {})], { phase: "booting", hosts: [] }],
  ["REACTIVATING", numbered("REPAIRING"), { phase: "booting" }],
  ["FAILED", numbered(), { phase: "gone", stillBills: true }],
  ["FAILED", numbered("TERMINATED"), { phase: "gone", stillBills: false }],
])("a group that is %s (case %#) is read as it should be", (state, instances, expected) => {
  expect(observe(state, instances)).toMatchObject(expected);
});
