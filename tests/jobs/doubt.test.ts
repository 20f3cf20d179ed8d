// Jobs stop before their mounts, and nothing is destroyed on a guess.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { foreignNode, nodeIds, vm } from "../support/google";
import { bucketFolder, copiesOf, IDLE, unitsOn } from "../support/jobs";
import { Project, until } from "../support/project";

let project: Project;
beforeEach(async () => void (project = await Project.open()));
afterEach(() => project.close());

// Nothing tells Pulumi that this job needs the mount, and its own output goes to a file.
const SAVER = `trap 'sleep 4; echo saved >> ~/runs/checkpoints; exit' TERM; while sleep 0.2; do :; done; sleep 99`;
const saving = (args: string, present = true) => `
  const { access } = ${vm("a", args)};
  if (${present}) {
    new tpu.SliceMount("runs", { access, bucket: "runs", path: "~/runs" });
    const code = new tpu.SliceFiles("code", { access, source: "src" });
    new tpu.SliceService("job", { access, directory: code.path, command: "bash job.sh > out 2>&1; true" });
  }`;

test("a job has its time to save, with its mount in place, however it comes to end", async () => {
  const checkpoints = join(bucketFolder(project, "runs"), "checkpoints");
  const saves = () => readFileSync(checkpoints, "utf8").split("saved\n").length - 1;
  writeFileSync(checkpoints, "");
  await project.file("src/job.sh", SAVER).program(saving("")).up();
  await project.program(saving("slices: 0")).up();
  expect(saves()).toBe(1);
  await project.program(saving("")).up();
  await project.program(saving('capacity: "spot"')).up();
  expect(saves()).toBe(2);
  await project.program(saving('capacity: "spot"', false)).up();
  expect([saves(), unitsOn(project)]).toEqual([3, []]);
  await project.program(saving('capacity: "spot"')).up();
  await project.destroy();
  expect(saves()).toBe(4);
});

test("a mount goes without disturbing a job that does not use it, and stays for one that does", async () => {
  for (const name of ["used", "spare"]) bucketFolder(project, name);
  const mounting = (...names: string[]) =>
    project.program(`
      const { access } = ${vm("a")};
      const mounts = ${JSON.stringify(names)}.map((name) => new tpu.SliceMount(name, { access, bucket: name }));
      new tpu.SliceService("job", { access, command: ${IDLE}, env: { OUT: "/mnt/used/x" } }, { dependsOn: mounts });`);
  await mounting("used", "spare").up();
  const before = copiesOf(project);
  expect(await mounting().upFails()).toContain('in-use: the SliceService "job" of stack');
  expect([copiesOf(project), unitsOn(project)]).toEqual([before, ["pulumi-tpu-job.service", "used.mount"]]);
});

test("a disk that cannot be unmounted stays attached, unless that is overridden or the slice goes too", async () => {
  const disks = (...names: string[]) =>
    project.program(`
      let { access } = ${vm("a", 'acceleratorType: "v5e-4"')};
      for (const [at, name] of ${JSON.stringify(names)}.entries())
        access = new tpu.SliceMount(name, { access, disk: { sizeGb: 10 + at } }).access;`);
  await disks("one", "two").up();
  await project.faults("dead-host");
  project.sandbox.env.PULUMI_TPU_OVERRIDE = "data";
  expect(await disks("one").upFails()).toContain("PULUMI_TPU_OVERRIDE=unreachable");
  expect(project.nodes[0].dataDisks).toHaveLength(2);
  project.sandbox.env.PULUMI_TPU_OVERRIDE = "data,unreachable";
  await project.up();
  delete project.sandbox.env.PULUMI_TPU_OVERRIDE;
  expect(project.nodes[0].dataDisks).toHaveLength(1);
  await project.destroy();
  expect(project.cloud.inventory()).toEqual([]);
});

test("another project would mean a blank disk, and is refused", async () => {
  const inProject = (id: string) =>
    project.program(
      `new tpu.SliceMount("data", { access: ${vm("a", `project: "${id}", slices: 0`)}.access, disk: { sizeGb: 10 } });`,
    );
  await inProject("sandbox-project").up();
  expect(await inProject("elsewhere").previewFails()).toContain("making it in elsewhere would lose its data");
});

test("a slice that became ready after its create had timed out is kept, also one that replaced a dead one", async () => {
  const late = async () => {
    await project.faults("slow-boot=6");
    await project.program(vm("a", 'capacity: "spot", bootTimeoutSeconds: 1')).upFails();
    await until(() => project.nodes[0]?.state === "READY");
    const made = nodeIds(project);
    await project.faults();
    await project.program(vm("a", 'capacity: "spot"')).up();
    expect(nodeIds(project)).toEqual(made);
  };
  await late();
  await project.faults("preempt");
  await late();
  await project.preview("--expect-no-changes");
  await project.destroy();
  expect(project.cloud.inventory()).toEqual([]);
});

test("--replace on a queued slice leaves a new one, with its job", async () => {
  bucketFolder(project, "runs");
  const work = `new tpu.SliceService("job", { access: new tpu.SliceMount("runs", { access, bucket: "runs" }).access, command: ${IDLE} });`;
  const waiting = (seconds: number) =>
    project.program(`const { access } = ${vm("a", `queue: { waitSeconds: ${seconds} }`)}; ${work}`);
  await waiting(600).up();
  const before = nodeIds(project);
  await project.faults("stock-out");
  await waiting(0).upFails("--replace", project.urn("a-0"));
  await project.faults();
  await waiting(600).up();
  expect(nodeIds(project)).toEqual({ "a-sandbox": expect.not.stringMatching(before["a-sandbox"]) });
  expect([copiesOf(project).length, unitsOn(project).length]).toEqual([1, 2]);
  await project.preview("--expect-no-changes");
  await project.destroy();
});

test("fields that Google echoes, or that an imported node came with, replace nothing", async () => {
  const networkConfig = { enableExternalIps: true, canIpForward: true, queueCount: 4 };
  await foreignNode(project, "old", { schedulingConfig: { preemptible: true }, networkConfig });
  const both = (how: string) =>
    project.program(`${vm("a", 'capacity: "spot"')}; ${vm("b", `${how}: "old", capacity: "spot"`)}`);
  await both("import").up();
  const before = nodeIds(project);
  for (const node of project.nodes) {
    node.schedulingConfig.preemptible = true;
    node.networkConfigs = [node.networkConfig];
  }
  await both("nodeName").up("--refresh");
  expect(nodeIds(project)).toEqual(before);
});
