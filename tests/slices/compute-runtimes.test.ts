import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { groupsOf, machinesOf, metadataOf, rootOf } from "../support/compute";
import { Project, succeeded } from "../support/project";

let project: Project;
beforeEach(async () => (project = await Project.open()));
afterEach(() => project.close());

const vm = (args: string, more = "") =>
  project.program(`const vm = new tpu.TpuVm("train", { ${args} }); exports.devices = vm.devices; ${more}`);

test("TPU7x takes Compute Engine by itself, and its hosts are proven in the order of their metadata", async () => {
  await vm('acceleratorType: "tpu7x-16", zone: "us-central1-c", iap: true').up();
  expect(project.outputs().devices).toMatchObject({ proven: true, kind: "TPU7x", local: 8, global: 16 });
  const [{ properties }] = Object.values<any>(project.cloud.table("instanceTemplates"));
  expect(properties.disks).toMatchObject([
    { initializeParams: { diskType: "hyperdisk-balanced", sourceImage: expect.stringContaining("tpu7x") } },
  ]);
  expect(metadataOf(properties)["ssh-keys"]).toBeUndefined();
  const { stdout } = succeeded(await project.cli("run", "--workers", "1", "--", "sh", "-c", "echo $GCE_METADATA_IP"));
  expect(stdout).toContain(`[1] ${machinesOf(project)[1].networkInterfaces[0].networkIP}:`);
  await project.preview("--expect-no-changes");
  await project.preview("--refresh", "--expect-no-changes");
  succeeded(await project.cli("doctor"));

  succeeded(await project.start("ssh-keygen", "-t", "ed25519", "-N", "", "-f", "own-key").ended);
  for (const { metadata } of machinesOf(project)) {
    const keys = metadata.items.find(({ key }: any) => key === "ssh-keys");
    keys.value += `\ntpu:${readFileSync(join(project.dir, "own-key.pub"), "utf8")}`;
  }
  const { opened } = project.cloud.table("_iap");
  const group = ["--name", "train-sandbox", "--zone", "us-central1-c", "--api", "compute", "--iap"];
  const examined = await project.cli("doctor", ...group, "--user", "tpu", "--key", "own-key");
  expect(succeeded(examined).stdout).toContain("Proven: 16 x TPU7x");
  expect(project.cloud.table("_iap").opened).toBeGreaterThan(opened);
});

test("torch_xla learns its slice from the runtime's variables", async () => {
  await vm('api: "compute", acceleratorType: "v6e-4", zone: "us-east5-b", runtime: { framework: "torch_xla" }').up();
  expect(project.outputs().devices).toMatchObject({ proven: true, global: 4 });
  const script = "from torch_xla._internal import tpu; print(tpu.version(), tpu.worker_id(), tpu.get_worker_ips())";
  const { stdout } = succeeded(await project.cli("run", "--", "python", "-c", script));
  // torch_xla calls a slice's only host localhost, whatever its address.
  expect(stdout).toContain("6 0 ['localhost']");
});

test("a JAX that cannot read Compute Engine's metadata starts all the same, in any later shell", async () => {
  await vm('api: "compute", acceleratorType: "v5p-16", zone: "us-east5-a", runtime: { version: "0.6.2" }').up();
  expect(project.outputs().devices).toMatchObject({ proven: true, global: 8 });
  const script = "import jax; jax.distributed.initialize(); print('devices', jax.device_count())";
  const { stdout } = succeeded(await project.cli("run", "--", "python", "-c", script));
  expect(stdout.match(/devices 8/g)).toHaveLength(2);
});

test("one host, given by its machine type, gets Docker for its image, and keeps its disk through a preemption", async () => {
  const args = 'acceleratorType: "ct6e-standard-4t", api: "compute", zone: "us-east5-b", capacity: "spot"';
  const disk = 'new tpu.SliceMount("data", { access: vm.access, disk: { sizeGb: 10 } });';
  await vm(`${args}, runtime: { image: "team/jax:1", version: "0.10.2" }`, disk).up();
  expect(project.outputs().devices).toMatchObject({ proven: true, kind: "TPU v6 lite", global: 4 });
  const notes = () => join(rootOf(project), "mnt/data/notes");
  writeFileSync(notes(), "kept");
  const [{ id }] = groupsOf(project);
  await project.faults("preempt");
  await project.up();
  expect(groupsOf(project)[0].id).not.toBe(id);
  expect(readFileSync(notes(), "utf8")).toBe("kept");
  await project.preview("--refresh", "--expect-no-changes");
  await project.destroy();
  expect(project.cloud.inventory()).toEqual([]);
});
