import { execFileSync } from "node:child_process";
import { lstatSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { diskImage } from "../../dist/sandbox/cloud/storage";
import { Project, until } from "../support/project";

const PATH = `/mnt/it's "$(my)" 100% data`;
const program = (vm = "", disk = "sizeGb: 10", more = "") => `
  const { access } = new tpu.TpuVm("train", {
    acceleratorType: "v5e-4", zone: "us-west4-a", capacity: "spot", runtime: false, quota: { enabled: false }, ${vm}
  });
  const data = new tpu.SliceMount("data", { access, path: ${JSON.stringify(PATH)}, disk: { ${disk} } });
  ${more}`;

// One disk, taken through its life in order.
let project: Project;
let uuid: string;
beforeAll(async () => void (project = await Project.open()));
afterAll(() => project.close());

const disks = () => Object.keys(project.cloud.table("disks"));
const blkid = (tag: string) =>
  execFileSync("/sbin/blkid", ["-p", "-o", "value", "-s", tag, diskImage(project.cloud, disks()[0])], {
    encoding: "utf8",
  }).trim();
const notes = (worker = 0, node = project.nodes[0]) => join(project.hostRoot(worker, node), PATH, "notes");

test("a blank disk is formatted and mounted, and a bucket in another region gets a warning", async () => {
  const bucket = `
    const far = new (require("@pulumi/gcp/storage/bucket").Bucket)("far", { name: "far", location: "europe-west4" });
    new tpu.SliceMount("far", { access, bucket: far.url, readOnly: true });`;
  const { text } = await project.program(program("", undefined, bucket)).up();
  expect(text).toContain('The bucket "far" is in europe-west4 and the slice is in us-west4.');
  expect(Object.values(project.cloud.table("disks"))).toMatchObject([{ type: "pd-balanced", sizeGb: "10" }]);
  expect(blkid("TYPE")).toBe("ext4");
  uuid = blkid("UUID");
  writeFileSync(notes(), "kept");
});

test("the disk is no drift on the node, which keeps it through an update and a reboot", async () => {
  const { id } = project.nodes[0];
  await project.program(program('labels: { team: "a" }', "sizeGb: 12")).up("--refresh");
  expect(project.nodes).toMatchObject([{ id, labels: { team: "a" }, dataDisks: [{ mode: "READ_WRITE" }] }]);
  const header = execFileSync("/sbin/dumpe2fs", ["-h", diskImage(project.cloud, disks()[0])], { stdio: "pipe" });
  expect(String(header)).toMatch(new RegExp(`Block count: +${(12 * 2 ** 30) / 4096}\\n`));
  expect(lstatSync(join(project.hostRoot(), "mnt/far")).isSymbolicLink()).toBe(false);
  await project.preview("--refresh", "--expect-no-changes");
  await project.faults("reboot");
  await until(() => project.nodes[0].state === "READY");
  expect(readFileSync(notes(), "utf8")).toBe("kept");
});

test("a change that would replace the disk is refused", async () => {
  const text = await project.program(program("", "sizeGb: 11")).previewFails();
  expect(text).toContain("disk.sizeGb 11 would replace the disk and lose its data; use 12 or more.");
});

test("a parked slice keeps its disk, and a queued slice of four hosts can then share it", async () => {
  const readers = `
    const pod = new tpu.TpuVm("pod", {
      acceleratorType: "v5e-16", zone: "us-west4-a", queue: {}, runtime: false, quota: { enabled: false },
    });
    new tpu.SliceMount("shared", { access: pod.access, path: ${JSON.stringify(PATH)}, disk: data.diskId });`;
  await project.program(program("slices: 0", "sizeGb: 12")).up();
  expect([project.nodes.length, disks().length]).toEqual([0, 1]);
  await project.program(program("slices: 0", "sizeGb: 12", readers)).up();
  expect(project.nodes).toMatchObject([{ queuedResource: expect.any(String), dataDisks: [{ mode: "READ_ONLY" }] }]);
  expect(readFileSync(notes(3), "utf8")).toBe("kept");
  await project.program(program("slices: 0", "sizeGb: 12")).up();
});

test("the preview warns of a disk that is to be on more hosts than its type allows", async () => {
  const wide = `
    const wide = new tpu.TpuVm("wide", { acceleratorType: "v5e-64", zone: "us-west4-a", quota: { enabled: false } });
    new tpu.SliceMount("shared", { access: wide.access, disk: data.diskId });`;
  const { text } = await project.program(program("slices: 0", "sizeGb: 12", wide)).preview();
  expect(text).toMatch(
    /is a pd-balanced, .* 10 machines at most, and it is to be on 16\..* Use a pd-ssd disk or a bucket/,
  );
});

test("a slice that replaces a preempted one gets the disk, which is not formatted again", async () => {
  await project.program(program("", "sizeGb: 12")).up();
  await project.faults("preempt");
  await project.up();
  expect([blkid("UUID"), readFileSync(notes(), "utf8")]).toEqual([uuid, "kept"]);
});

test("destroy leaves nothing, also straight after a preemption", async () => {
  await project.faults("preempt");
  await project.destroy();
  expect(project.cloud.inventory()).toEqual([]);
});
