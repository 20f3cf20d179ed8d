import { underMocks } from "../support/mocks";

// A resource that changes its name, type or parent is replaced in users' stacks. So this snapshot may only gain lines,
// unless the change comes with an alias.
test("the names and types of every component's children", async () => {
  const { kept } = await underMocks(`
    const note = (resource) => setImmediate(() => resource.urn.apply((urn) => keep(urn, true)));
    const transformations = [({ resource }) => void note(resource)];
    const add = (Component, name, args) => new Component(name, args, { transformations });
    const vm = { acceleratorType: "v4-32", zone: "us-central2-b", project: "p" };

    const { access } = add(tpu.TpuVm, "vm", { ...vm, slices: 2, sshSourceRanges: ["203.0.113.0/24"] });
    add(tpu.TpuVm, "queued", { ...vm, queue: true, osLogin: "me@example.com" });
    add(tpu.TpuVm, "group", { ...vm, acceleratorType: "v5p-16", zone: "us-east5-a", api: "compute", iap: true, runtime: false });
    add(tpu.TpuVm, "searched", { ...vm, fallbacks: [{ capacity: "spot" }], autoRelease: { whenDone: true }, runtime: false });
    tpu.existingTpuVm("existing", { ...vm, addKey: true }, { transformations });
    add(tpu.TpuNetwork, "network", { region: "us-central2", project: "p", sshSourceRanges: ["203.0.113.0/24"] });
    add(tpu.QuotaCheck, "quota", vm);
    add(tpu.TpuRuntime, "runtime", { access });
    add(tpu.DeviceCheck, "check", { access });
    add(tpu.SoftSlices, "soft", { access, into: "v4-16" });
    add(tpu.SliceCommand, "command", { access, script: "true" });
    require("node:fs").mkdirSync("src");
    require("node:fs").writeFileSync("src/train.py", "");
    add(tpu.SliceFiles, "files", { access, source: "src" });
    add(tpu.SliceMount, "bucket", { access, bucket: "data" });
    add(tpu.SliceMount, "disk", { access: add(tpu.TpuVm, "one", { ...vm, acceleratorType: "v4-8", runtime: false }).access, disk: { sizeGb: 100 } });
    add(tpu.SliceService, "service", { access, command: ["true"] });

    const shape = { acceleratorType: "v5e-16", zone: "europe-west4-b" };
    const cluster = add(tpu.TpuCluster, "cluster", { location: "europe-west4", project: "p", autoProvisioning: [shape], roomForPools: [{ acceleratorType: "v5e-16" }, { acceleratorType: "tpu7x-16" }] });
    const pool = add(tpu.TpuNodePool, "pool", { ...shape, cluster: cluster.access });
    add(tpu.TpuNodePool, "tpu7x", { acceleratorType: "tpu7x-16", zone: "europe-west4-b", cluster: cluster.access });
    add(tpu.PlacementCheck, "placement", { cluster: cluster.access, placement: cluster.placements[0] });
    const batch = add(tpu.TpuCluster, "batch", { location: "europe-west4", project: "p", autopilot: true, kueue: true }).access;
    const queue = add(tpu.TpuQueue, "queue", { cluster: batch, quotas: [{ placement: pool.placement, slices: 1 }] }).name;
    add(tpu.TpuJob, "job", { cluster: batch, placement: pool.placement, queue, command: "true", env: { A: "1" } });
    add(tpu.TpuRayCluster, "ray", { cluster: cluster.access, workers: [{ placement: pool.placement }] });`);
  expect(
    Object.keys(kept)
      .map((urn: string) => urn.split("::").slice(2).reverse().join("  "))
      .sort()
      .join("\n"),
  ).toMatchSnapshot();
});
