// Data outlives compute, and credentials stay where they are.
import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { vm } from "../support/google";
import { bucketFolder, copiesOf, homeFile, homePath, IDLE } from "../support/jobs";
import { Project, succeeded } from "../support/project";

let project: Project;
beforeEach(async () => void (project = await Project.open()));
afterEach(() => project.close());

const SLICE = `const { access } = ${vm("train")};`;
const JOB = `new tpu.SliceService("job", { access: data.access, command: ${IDLE}, readiness: { seconds: 1 } });`;

test("only a destroy deletes a mount's disk, unless it is overridden", async () => {
  const mount = (name: string, opts = "") =>
    project.program(
      `${SLICE} const data = new tpu.SliceMount("${name}", { access, disk: { sizeGb: 10 } }, { ${opts} }); ${JOB}`,
    );
  const disks = () => Object.keys(project.cloud.table("disks"));
  await mount("data").up("--skip-preview");
  const [made, jobs] = [disks(), copiesOf(project)];
  const refusal = /The disk "data-\w+" would be deleted[^]*PULUMI_TPU_OVERRIDE=data/;

  expect(await mount("renamed").previewFails()).toMatch(refusal);
  expect(await project.program(SLICE).previewFails()).toMatch(refusal);
  await mount("data-moved", 'aliases: [{ name: "data" }]').preview();
  // With no TpuVm left to remember the disk, it is the update that refuses.
  expect(await project.program("").engine.upFails("--skip-preview")).toMatch(refusal);
  expect([disks(), project.nodes.length, jobs.length]).toEqual([made, 1, 1]);

  project.sandbox.env.PULUMI_TPU_OVERRIDE = "data";
  await project.program(SLICE).up();
  expect(disks()).toEqual([]);
});

test.each([
  ["one that Pulumi names", ""],
  ["one with a name of its own, which is deleted first", 'name: "checkpoints"'],
])("a mounted bucket is not replaced: %s", async (_kind, name) => {
  const use = (location: string) =>
    project.program(`${SLICE}
      const bucket = new (require("@pulumi/gcp/storage/bucket").Bucket)("checkpoints", { location: "${location}", forceDestroy: true, ${name} }, { deleteBeforeReplace: ${Boolean(name)} });
      new tpu.SliceMount("runs", { access, bucket: bucket.url, path: "~/runs" });`);
  expect((await use("us-east1").preview()).text).toContain(
    "The new bucket is in us-east1 and the slice is in us-west4.",
  );
  await project.up("--skip-preview");
  const [bucket] = Object.keys(project.cloud.table("buckets"));
  writeFileSync(homePath(project, "runs/step"), "1000");

  use("us-west4");
  for (const text of [await project.previewFails(), await project.upFails("--skip-preview")])
    expect(text).toContain(`The mounted bucket "${bucket}" would be replaced`);
  expect(readFileSync(join(project.cloud.dir, "buckets", bucket, "step"), "utf8")).toBe("1000");
});

test("copies that share a folder stay whole, and names need not be UTF-8", async () => {
  const bucket = bucketFolder(project, "shared");
  await project
    .program(
      `new tpu.SliceMount("shared", { access: ${vm("train", 'acceleratorType: "v5e-16"')}.access, bucket: "shared", path: "~/shared" });`,
    )
    .up("--skip-preview");
  const files = { a: randomBytes(6e6), b: randomBytes(6e6) };
  for (const [name, bytes] of Object.entries(files)) project.file(name, bytes);
  (await Promise.all(["a", "b"].map((name) => project.cli("cp", name, ":shared/")))).forEach(succeeded);
  expect(readdirSync(bucket)).toEqual(["a", "b"]);
  expect(Object.entries(files).map(([name, bytes]) => readFileSync(join(bucket, name)).equals(bytes))).toEqual([
    true,
    true,
  ]);

  const names = ["caf\xe8", "caf\xe9"];
  const at = (folder: string, name: string) => Buffer.from(join(project.dir, folder, name), "latin1");
  mkdirSync(join(project.dir, "odd"));
  for (const name of names) writeFileSync(at("odd", name), name);
  succeeded(await project.cli("cp", "odd", "0:odd"));
  succeeded(await project.cli("cp", ":odd", "back"));
  expect(names.map((name) => readFileSync(at("back", name), "utf8"))).toEqual(names);
});

test("files with credentials are copied only if asked for, and the preview says that a job keeps its old code", async () => {
  const use = (exclude: string) =>
    project.program(`${SLICE}
      const code = new tpu.SliceFiles("code", { access, source: "src", exclude: [${exclude}] });
      new tpu.SliceService("job", { access, directory: code.path, command: ${IDLE}, readiness: { seconds: 1 } });`);
  project.file("src/train.py", "1").file("src/.env", "TOKEN=canary");
  const { text } = await use("").up();
  expect(existsSync(homePath(project, "code/.env"))).toBe(false);
  expect(text).toContain('are not copied: ".env"');

  const asked = await use('"!/.env"').up();
  expect(homeFile(project, "code/.env")).toBe("TOKEN=canary");
  expect(asked.text).toContain('The files of the job "job" change, and it goes on with its old code');
});
