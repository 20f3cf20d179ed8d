// What the sandbox refuses or leaves behind, as each provider meets it, and what our own readers make of Google's.
import { Google } from "../../dist/google/client";
import { readDisk } from "../../dist/google/disks";
import { addRule, readRule } from "../../dist/google/firewalls";
import { admits, hasNat } from "../../dist/sandbox/cloud/firewall";
import { openBench, type Bench } from "./bench";
import type { Stack } from "./stack";

let bench: Bench;
beforeAll(async () => (bench = await openBench()));
afterAll(() => bench?.close());

const TYPES = {
  network: "compute/network:Network",
  subnet: "compute/subnetwork:Subnetwork",
  router: "compute/router:Router",
  nat: "compute/routerNat:RouterNat",
  rule: "compute/firewall:Firewall",
  disk: "compute/disk:Disk",
  policy: "compute/resourcePolicy:ResourcePolicy",
  cluster: "container/cluster:Cluster",
  pool: "container/nodePool:NodePool",
};

describe.each(["google", "standIn"] as const)("under the provider %s", (side) => {
  let stack: Stack;
  beforeEach(() => (stack = bench.stacks()[side]));
  afterEach(() => bench.cloud.setFaults([]));

  const wanted = (kind: keyof typeof TYPES, inputs: object) => ({
    type: `gcp:${TYPES[kind]}`,
    inputs: { name: kind, project: stack.project, ...inputs },
    ignoreChanges: [],
  });
  const create = (kind: keyof typeof TYPES, inputs: object) => stack.provider.create(wanted(kind, inputs));
  const cluster = (location: string, more = {}) =>
    create("cluster", { location, initialNodeCount: 1, removeDefaultNodePool: true, ...more });

  test("a pool that meets a stock-out is saved without the reason, and the next plan is empty", async () => {
    await cluster("us-west4-a");
    await bench.cloud.setFaults([{ kind: "stock-out", value: "us-west4-a" }]);
    const nodeConfig = { machineType: "ct5lp-hightpu-4t" };
    const pool = await create("pool", { cluster: "cluster", location: "us-west4-a", nodeCount: 1, nodeConfig });
    expect(pool.initError).toBe('NodePool pool was created in the error state "ERROR"');
    expect(await stack.provider.diff(pool, pool)).toEqual({ changes: [], replaces: false });
    await stack.provider.update(pool, pool);
    expect(await new Google().call("container", `v1/${pool.id}`)).toMatchObject({
      status: "ERROR",
      statusMessage: expect.stringContaining("GCE_STOCKOUT"),
    });
  });

  test("a workload policy cannot be deleted while a pool names it", async () => {
    const workloadPolicy = { type: "HIGH_THROUGHPUT", acceleratorTopology: "2x2x2" };
    const policy = await create("policy", { region: "us-central1", workloadPolicy });
    await cluster("us-central1-c");
    const pool = await create("pool", {
      cluster: "cluster",
      location: "us-central1-c",
      nodeCount: 2,
      nodeConfig: { machineType: "tpu7x-standard-4t" },
      placementPolicy: { type: "", policyName: "policy", tpuTopology: "2x2x2" },
    });
    await expect(stack.provider.delete(policy)).rejects.toThrow("is already being used by");
    await stack.provider.delete(pool);
    await stack.provider.delete(policy);
  });

  test("a cluster in us-central2 needs other machines than E2, even for a default pool that is to go", async () => {
    await expect(cluster("us-central2-b")).rejects.toThrow('Invalid machine type "e2-medium" in zone "us-central2-b"');
    await cluster("us-central2-b", { nodeConfig: { machineType: "n2-standard-2" } });
  });

  test("a subnet's range cannot overlap another's in its network, even in another region", async () => {
    const { id: network } = await create("network", { autoCreateSubnetworks: false });
    await create("subnet", { network, region: "us-west4", ipCidrRange: "10.64.0.0/16" });
    const second = create("subnet", { network, region: "us-east5", ipCidrRange: "10.64.8.0/24" });
    await expect(second).rejects.toThrow("conflicts with existing subnetwork");
  });

  test("a workload policy's new name is taken for an update, which fails", async () => {
    const fields = { region: "us-central1", workloadPolicy: { type: "HIGH_THROUGHPUT", acceleratorTopology: "2x2x2" } };
    const [policy, renamed] = [await create("policy", fields), wanted("policy", { ...fields, name: "other" })];
    expect(await stack.provider.diff(policy, renamed)).toEqual({ changes: ["name"], replaces: false });
    await expect(stack.provider.update(policy, renamed)).rejects.toThrow("resourcePolicies/other' was not found");
  });

  test("a firewall rule's network is patched in place", async () => {
    await create("network", { autoCreateSubnetworks: false });
    const fields = { allows: [{ protocol: "tcp" }], sourceTags: ["a"] };
    const rule = await create("rule", { ...fields, network: "default" });
    const moved = wanted("rule", { ...fields, network: "network" });
    expect(await stack.provider.diff(rule, moved)).toEqual({ changes: ["network"], replaces: false });
    await stack.provider.update(rule, moved);
    expect(bench.cloud.table("firewalls")[rule.id].network).toBe(`projects/${stack.project}/global/networks/network`);
  });

  test("hosts get their way out and their rules from what it has made", async () => {
    const { id: network } = await create("network", { autoCreateSubnetworks: false });
    const region = "us-west4";
    const { id: subnetwork } = await create("subnet", { network, region, ipCidrRange: "10.64.0.0/16" });
    const place = { network, subnetwork, tags: ["tpu"] };
    await create("router", { network, region });
    expect([hasNat(bench.cloud, place), admits(bench.cloud, place, place, 8471)]).toEqual([false, false]);
    const everyMachine = {
      natIpAllocateOption: "AUTO_ONLY",
      sourceSubnetworkIpRangesToNat: "ALL_SUBNETWORKS_ALL_IP_RANGES",
    };
    await create("nat", { router: "router", region, ...everyMachine });
    await create("rule", { network, sourceTags: ["tpu"], allows: [{ protocol: "tcp", ports: ["8000-9000"] }] });
    const open = [8471, 22].map((port) => admits(bench.cloud, place, place, port));
    expect([hasNat(bench.cloud, place), ...open]).toEqual([true, true, false]);
  });

  test("our readers understand its disk, and copy its rule whole", async () => {
    const google = new Google();
    const disk = await create("disk", { zone: "us-west4-a", type: "pd-balanced", size: 20 });
    expect(await readDisk(google, disk.id)).toMatchObject({
      type: expect.stringMatching(/\/diskTypes\/pd-balanced$/),
      sizeGb: "20",
      labels: { "goog-pulumi-provisioned": "true" },
    });
    const denies = [{ protocol: "tcp", ports: ["22"] }];
    const { id } = await create("rule", { network: "default", sourceRanges: ["0.0.0.0/0"], denies, priority: 950 });
    const rule = { ...(await readRule(google, id)), name: "rule-kept" };
    await addRule(google, id, rule);
    expect(rule).toMatchObject({ denied: [{ IPProtocol: "tcp", ports: ["22"] }], priority: 950 });
    expect(await readRule(google, `${id}-kept`)).toEqual(rule);
  });
});
