import fc from "fast-check";
import { versionProblem } from "../../dist/catalog/gke";
import { allocatable } from "../../dist/catalog/machines";
import { InputError } from "../../dist/catalog/problems";
import { resolveSlice } from "../../dist/catalog/shapes";
import { together } from "../../dist/components/gke/agent-jobs";
import { planCluster } from "../../dist/components/gke/cluster-plan";
import { GCLOUD_PLUGIN, kubeconfigFor } from "../../dist/components/gke/kubeconfig";
import { slug } from "../../dist/components/gke/names";
import { resolvePlacement } from "../../dist/components/gke/placement";
import { capacityConfig, placementPolicy, planPool } from "../../dist/components/gke/pool-plan";
import { planRay } from "../../dist/components/ray/plan";
import * as simulated from "../../sandbox/gke/machines";
import { planned } from "../support/plan";

const V5E = { acceleratorType: "v5e", topology: "4x4", zone: "us-west4-a" };
const access = { name: "ml", location: "us-west4" };
const pool = (args: object) =>
  planned("TpuNodePoolArgs", { ...V5E, cluster: access, ...args }, (problems, read) =>
    planPool(problems, read, "v5e-dev"),
  );
const cluster = (args: object) =>
  planned("TpuClusterArgs", { location: "us-west4", ...args }, (problems, read) => planCluster(problems, read, "ml"));
const placement = resolvePlacement(V5E);
const ray = (args: object, name = "ray") =>
  planned("TpuRayClusterArgs", { cluster: access, workers: [{ placement }], ...args }, (problems, read) =>
    planRay(problems, read, name),
  );

describe("a node pool", () => {
  test.each([
    [{ bootDiskType: "hyperdisk-newer" }, '"hyperdisk-newer" is not known to boot'],
    [
      {
        acceleratorType: "v4",
        topology: "2x2x2",
        zone: "us-central2-b",
        capacity: "flex-start",
        autoscaling: { maxSlices: 1 },
      },
      "not known to be offered for v4",
    ],
  ])("is only warned of what the catalogue does not know: %j", (args, words) => {
    expect(pool(args).warnings).toEqual([expect.stringContaining(words)]);
  });

  test("each slice of several hosts is a pool, and those that must stay are not autoscaled", () => {
    expect(pool({ autoscaling: { minSlices: 1, maxSlices: "2" } }).pools).toMatchObject([
      { name: "v5e-dev-0", size: { nodeCount: 4 } },
      { name: "v5e-dev-1", size: { initialNodeCount: 0, autoscaling: { minNodeCount: 0, maxNodeCount: 4 } } },
    ]);
    expect(placementPolicy(pool({}))).toEqual({ type: "COMPACT", tpuTopology: "4x4" });
  });

  test("single hosts share one pool with no topology, counted for each zone", () => {
    const plan = pool({ topology: "2x2", slices: 6, zone: "us-west4-b, US-WEST4-A" });
    expect(plan).toMatchObject({ zones: ["us-west4-a", "us-west4-b"], pools: [{ size: { nodeCount: 3 } }] });
    expect(placementPolicy(plan)).toBeUndefined();
    const { autoscaling } = pool({ topology: "2x2", autoscaling: { maxSlices: 5 } }).pools[0].size;
    expect(autoscaling).toMatchObject({ totalMinNodeCount: 0, totalMaxNodeCount: 5 });
  });

  test("TPU7x gets a workload policy and, like v6e, a Hyperdisk", () => {
    const plan = pool({ acceleratorType: "tpu7x", topology: "2x2x2", zone: "us-central1-c" });
    expect(placementPolicy(plan)).toEqual({ type: "", policyName: "v5e-dev-2x2x2", tpuTopology: "2x2x2" });
    const disks = [plan, pool({ acceleratorType: "v6e" }), pool({})].map(({ bootDiskType }) => bootDiskType);
    expect(disks).toEqual(["hyperdisk-balanced", "hyperdisk-balanced", "pd-balanced"]);
  });

  const specific = (path: string) => ({
    reservationAffinity: {
      consumeReservationType: "SPECIFIC_RESERVATION",
      key: "compute.googleapis.com/reservation-name",
      values: [path],
    },
  });
  const shared = "projects/owner/reservations/big";
  const link = "https://www.googleapis.com/compute/v1/projects/owner/zones/us-west4-a/reservations/big";
  test.each([
    [{}, {}],
    [{ capacity: "Preemptible" }, { spot: true }],
    [{ capacity: "reserved", reservation: " big " }, specific("big")],
    [
      { capacity: "reserved", reservation: `${shared}/reservationBlocks/b1` },
      specific(`${shared}/reservationBlocks/b1`),
    ],
    [{ capacity: "reserved", reservation: link }, specific(shared)],
    [
      { capacity: "flex-start", autoscaling: { maxSlices: 1 }, maxRunSeconds: 3600 },
      { flexStart: true, maxRunDuration: "3600s", reservationAffinity: { consumeReservationType: "NO_RESERVATION" } },
    ],
  ])("%j is paid for as GKE wants it", (args, config) => expect(capacityConfig(pool(args))).toEqual(config));

  test.each([
    [{ zone: ["us-west4-a", "us-west4-b"] }, "a slice of 4 hosts lives in one; give one zone"],
    [{ capacity: "spot", reservation: "big" }, 'reservation "big" does not go with capacity "spot"; set capacity'],
    [{ capacity: "reserved" }, "needs a reservation on GKE"],
    [
      { capacity: "flex-start", slices: 2 },
      "a fixed size (slices 2), as its nodes come only when pods ask; use autoscaling",
    ],
    [{ cpus: 112 }, "cpus 112 is more than a ct5lp-hightpu-4t node can give; use 109 or less"],
    [{ memory: "180Gi" }, 'memory "180Gi" is more than a ct5lp-hightpu-4t node can give; use "171Gi" or less'],
    [{ memory: 180 }, "memory 180 is not an amount of memory; give it with a unit"],
    [{ slices: 1, autoscaling: { maxSlices: 2 } }, "slices 1 does not go with autoscaling"],
    [{ autoscaling: { minSlices: 3, maxSlices: 2 } }, "autoscaling.minSlices 3 is not allowed"],
    [{ autoscaling: { maxNodes: 2 } }, "autoscaling.maxNodes is not an argument"],
    [{ acceleratorType: "v2-32", topology: undefined }, "is not offered on GKE; use TpuVm"],
    [{ acceleratorType: "v6e", bootDiskType: "pd-ssd" }, 'cannot boot a ct6e-standard-4t; use "hyperdisk-balanced"'],
    [{ topology: "2x2", slices: 3, zone: ["us-west4-a", "us-west4-b"] }, "cannot be spread evenly over 2 zones"],
    [{ runtime: { image: "train:1", packages: ["flax"] } }, "runtime.packages does not go with runtime.image"],
    [{ name: "My Pool" }, 'such as "my-pool"'],
    [{ labels: { Team: "ml" } }, 'labels has "Team"'],
  ])("%j is refused with the fix", (args, message) => expect(() => pool(args)).toThrow(message));

  test("every problem is told at once", () => {
    expect(() => pool({ cpus: 500, zone: "nowhere", runtime: { version: 0.1 }, slice: 2 })).toThrow(/^4 problems/);
  });
});

describe("a placement", () => {
  test("what it asks for by default fits every machine as the sandbox's own account of GKE has it", () => {
    const shapes = ["v3-8", "v3-32", "v4-8", "v5e-1", "v5e-4", "v5e-8", "v5p-8", "v6e-1", "v6e-4", "v6e-8", "tpu7x-8"];
    for (const acceleratorType of shapes) {
      const { shape, resources } = resolvePlacement({ acceleratorType });
      const node = simulated.allocatable(simulated.machineType(shape.machineType));
      expect(parseInt(node.cpu) / 1000).toBeCloseTo(allocatable(shape.machineType).cpus, 2);
      expect(parseInt(resources.limits.memory) + 3).toBeLessThan(parseInt(node.memory) / 1024);
      expect(simulated.machineFor(shape.gkeAccelerator, shape.chipsPerHost)).toBe(shape.machineType);
    }
  });

  test("without a pool it tells GKE what to make, and never names a pool", () => {
    const reservation = "projects/owner/reservations/big";
    const args = { acceleratorType: "tpu7x-16", capacity: "reserved", reservation } as const;
    expect(() => resolvePlacement(args)).toThrow(InputError);
    expect(resolvePlacement({ ...args, workloadPolicy: "ours" }).nodeSelector).toEqual({
      "cloud.google.com/gke-tpu-accelerator": "tpu7x",
      "cloud.google.com/gke-tpu-topology": "2x2x2",
      "cloud.google.com/placement-policy-name": "ours",
      "cloud.google.com/reservation-name": "big",
      "cloud.google.com/reservation-project": "owner",
    });
  });
});

describe("a cluster", () => {
  const limits = (...autoProvisioning: object[]) => {
    return Object.fromEntries(cluster({ autoProvisioning }).limits!.map((one) => [one.resourceType, one.maximum]));
  };

  test("its limits count whole machines on top of the system pool, and chips by label", () => {
    expect(limits({ ...V5E, slices: 2 }, { ...V5E, topology: "2x2", capacity: "spot" })).toEqual({
      cpu: 3 * 8 + 9 * 112,
      memory: 3 * 32 + 9 * 202,
      "tpu-v5-lite-podslice": 36,
    });
    expect(limits(V5E)["tpu-v5-lite-podslice"]).toBe(17);
  });

  test.each([
    [{ existing: "theirs", privateNodes: true }, '"privateNodes" cannot be set on an existing cluster'],
    [{ version: 1.3 }, "put it in quotes"],
    [{ location: "europe" }, "is not a region or a zone"],
    [{ autoProvisioning: [{ ...V5E, zone: "us-east5-a" }] }, "is outside the cluster's region"],
    [
      { version: "1.31", autoProvisioning: [{ ...V5E, acceleratorType: "v6e" }] },
      "too old for v6e with auto-provisioning",
    ],
    [{ systemPool: { machineType: "ct5lp-hightpu-4t" } }, "is not a machine without TPUs"],
  ])("%j is refused with the fix", (args, message) => expect(() => cluster(args)).toThrow(message));

  test.each([
    ["1.34", "tpu7x-8", "on-demand", "Autopilot", undefined],
    ["1.34.1-gke.2541000", "tpu7x-8", "on-demand", "Autopilot", "1.34.1-gke.3084001"],
    ["1.34.0-gke.999", "tpu7x-8", "on-demand", "pool", "1.34.0-gke.2201000"],
    ["1.31.2-gke.1115000", "v6e-4", "on-demand", "pool", undefined],
    ["1.30.9-gke.1", "v6e-4", "flex-start", "pool", "1.33.0-gke.1712000"],
  ] as const)("GKE %s with %s, %s, by %s needs %s", (version, acceleratorType, capacity, source, needed) => {
    const problem = versionProblem(version, resolveSlice({ acceleratorType }) as any, capacity, source);
    expect(/needs "(.*)"/.exec(problem ?? "")?.[1]).toBe(needed);
  });

  test("its DNS endpoint is reached without the cluster's own authority", () => {
    const { clusters } = JSON.parse(
      kubeconfigFor({ name: "ml", caCertificate: "ca", dnsEndpoint: "ml.gke.goog" }, GCLOUD_PLUGIN),
    );
    expect(clusters[0].cluster).toEqual({ server: "https://ml.gke.goog" });
  });
});

describe("a Ray cluster", () => {
  test("a name too long for the headless Service is refused, but only where there is one", () => {
    expect(ray({}, "r".repeat(41)).name).toHaveLength(41);
    expect(() => ray({}, "r".repeat(42))).toThrow(/42 characters, too many for the headless Service.*at most 41/);
    const workers = [{ placement: resolvePlacement({ acceleratorType: "v5e-4" }) }];
    expect(ray({ workers }, "r".repeat(53)).name).toHaveLength(53);
  });

  test.each([
    [{ workers: [] }, "workers is not a list of groups"],
    [{ workers: [{ placement: V5E }] }, "workers[0].placement is not a placement"],
    [{ workers: [{ placement }, { placement }] }, 'two groups named "v5e-4x4"'],
    [
      { workers: [{ placement: { ...placement, maxSlices: 1 }, slices: 2 }] },
      "more than the 1 that the placement can have",
    ],
    [{ workers: [{ placement, multislice: true, autoscaling: { maxSlices: 2 } }] }, "multislice needs a fixed number"],
    [{ runtime: { version: "0.4.13", python: "3.9" } }, "Ray has no image with Python 3.9"],
    [{ buckets: [{ bucket: "data", path: "data" }] }, 'buckets[0].path "data" is not a folder of its own'],
    [{ buckets: [{ bucket: "gs://data/a,b", path: "/data" }] }, "is not a bucket"],
  ])("mistake %# is refused with the fix", (args, message) => expect(() => ray(args)).toThrow(message));
});

test("any text makes a valid name, and texts that had to be cut stay apart", () => {
  const valid = (text: string) => expect(slug(text, 36)).toMatch(/^[a-z]([-a-z0-9]{0,34}[a-z0-9])?$/);
  fc.assert(fc.property(fc.string({ unit: "grapheme", maxLength: 60 }), valid), { seed: 1 });
  expect(slug(`${"a".repeat(40)}-dev`, 36)).not.toBe(slug(`${"a".repeat(40)}-prod`, 36));
});

test("slices are proven together only if each is, and share only the counts that they agree on", () => {
  const slice = (global: number) => ({
    proven: true,
    local: 4,
    global,
    hosts: [{ worker: 0, host: "a", local: 4, global }],
  });
  expect(together([slice(4), slice(8)])).toEqual({
    proven: true,
    local: 4,
    hosts: [...slice(4).hosts, ...slice(8).hosts],
  });
  expect(together([slice(4), { proven: false, reason: "busy", hosts: [] }])).toMatchObject({
    proven: false,
    reason: "busy",
  });
});
