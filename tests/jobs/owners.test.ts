// Services, mounts and files are changed or deleted only by their owner, and a move leaves one copy.
import { existsSync } from "node:fs";
import { nodeNamed, vm } from "../support/google";
import { bucketFolder, copiesOf, homeFile, homePath, IDLE, unitsOn } from "../support/jobs";
import { Project } from "../support/project";

let project: Project;
beforeEach(async () => void (project = await Project.open()));
afterEach(() => project.close());

const OTHER = ["--stack", "other"];
const PARENT = 'const parent = new pulumi.ComponentResource("test:index:Team", "team");';

test("a second stack on the same hosts is refused each name that the first has, and its destroy harms nothing", async () => {
  bucketFolder(project, "runs");
  const parts = (source: string) => `
    new tpu.SliceFiles("code", { access, source: "${source}" });
    new tpu.SliceMount("runs", { access, bucket: "runs" });
    new tpu.SliceService("job", { access, command: ${IDLE}, env: { JOB: "${source}" } });`;
  project.file("ours/a.py", "ours").file("theirs/b.py", "theirs");
  await project.program(`const { access } = ${vm("held")}; ${parts("ours")}`).up();
  const [before, units] = [copiesOf(project), unitsOn(project)];
  const borrowed = '{ acceleratorType: "v5e-1", zone: "us-west4-a", addKey: true }';
  project.program(`const access = tpu.existingTpuVm("held-sandbox", ${borrowed}); ${parts("theirs")}`);
  const text = await project.engine.upFails(...OTHER, "--skip-preview", "--continue-on-error");
  for (const other of ['SliceFiles "code"', 'SliceMount "runs"', 'SliceService "job"'])
    expect(text).toContain(`owner: the ${other} of stack organization/test/sandbox`);
  await project.destroy(...OTHER);
  expect([copiesOf(project), unitsOn(project)]).toEqual([before, units]);
  expect(["a.py", "b.py"].map((name) => homeFile(project, `code/${name}`))).toEqual(["ours", ""]);
});

test.each([
  ["services", `new tpu.SliceService("job", { access, command: ${IDLE} }, opts)`, "this name"],
  [
    "mounts",
    'new tpu.SliceMount(opts ? "a" : "b", { access, bucket: "runs", path: opts ? "~/x" : "x/" }, opts)',
    "this path",
  ],
  [
    "files",
    'new tpu.SliceFiles(opts ? "a" : "b", { access, source: "src", destination: "~/x" }, opts)',
    'the file "a.py"',
  ],
])("two %s that want one place are refused at preview", async (_kind, make, what) => {
  project
    .file("src/a.py", "")
    .program(`const { access } = ${vm("a")}; ${PARENT} for (const opts of [undefined, { parent }]) ${make};`);
  expect(await project.previewFails()).toContain(`Another component has ${what}`);
});

test("a new parent with no alias keeps the job running, on its mount and its files", async () => {
  bucketFolder(project, "runs");
  const program = (opts: string) => `
    const { access } = ${vm("a")}; ${PARENT}
    const code = new tpu.SliceFiles("code", { access, source: "src" }, ${opts});
    const runs = new tpu.SliceMount("runs", { access, bucket: "runs", path: "~/runs" }, ${opts});
    new tpu.SliceService("job", { access, directory: code.path, command: ${IDLE}, env: { OUT: runs.path } }, ${opts});`;
  await project.file("src/a.py", "code").program(program("{}")).up();
  const before = copiesOf(project);
  await project.program(program("{ parent }")).up();
  expect([copiesOf(project), homeFile(project, "code/a.py")]).toEqual([before, "code"]);
  expect(unitsOn(project)).toEqual(["pulumi-tpu-job.service", "runs.mount"]);
});

test("a renamed job runs once under its new name, with an alias or without", async () => {
  const named = (name: string, opts = "", job = "first") =>
    project.program(
      `new tpu.SliceService("${name}", { access: ${vm("a")}.access, command: ${IDLE}, env: { JOB: "${job}" } }, { ${opts} });`,
    );
  await named("one").up();
  await named("two", 'aliases: [{ name: "one" }]').up();
  expect(unitsOn(project)).toEqual(["pulumi-tpu-two.service"]);
  await named("two", "", "second").up();
  expect(copiesOf(project)).toMatchObject([{ job: "second" }]);
  await named("three", "", "second").up();
  expect([copiesOf(project).length, unitsOn(project)]).toEqual([1, ["pulumi-tpu-three.service"]]);
});

test("a job, its files and its disk move to another slice, and nothing of them stays behind", async () => {
  const on = (slice: string) =>
    project.program(`
      const slices = { a: ${vm("a")}, b: ${vm("b")} }, { access } = slices.${slice};
      const code = new tpu.SliceFiles("code", { access, source: "src" });
      const data = new tpu.SliceMount("data", { access, disk: { sizeGb: 10 }, path: "~/data" });
      new tpu.SliceService("job", { access: data.access, directory: code.path, command: ${IDLE} });`);
  project.file("src/a.py", "");
  await on("a").up();
  await on("b").up();
  const [a, b] = ["a", "b"].map((name) => nodeNamed(project, `${name}-sandbox`));
  expect(copiesOf(project)).toMatchObject([{ node: "b-sandbox" }]);
  expect(
    [a, b].map((node) => [
      node.dataDisks.length,
      unitsOn(project, node).length,
      existsSync(homePath(project, "code", 0, node)),
    ]),
  ).toEqual([
    [0, 0, false],
    [1, 2, true],
  ]);
  await project.preview("--expect-no-changes");
});

test("a job and its files that move to a parked slice leave the old one, and arrive once it has hosts", async () => {
  const on = (slice: string, slices: number) =>
    project.program(`
      const slices = { a: ${vm("a")}, b: ${vm("b", `slices: ${slices}`)} };
      const { access } = slices.${slice}, code = new tpu.SliceFiles("code", { access, source: "src" });
      new tpu.SliceService("job", { access, directory: code.path, command: ${IDLE} });`);
  const hasFiles = (name: string) => existsSync(homePath(project, "code", 0, nodeNamed(project, `${name}-sandbox`)));
  project.file("src/a.py", "");
  await on("a", 0).up();
  expect(hasFiles("a")).toBe(true);
  await on("b", 0).up();
  expect(hasFiles("a")).toBe(false);
  expect(copiesOf(project)).toEqual([]);
  await project.preview("--expect-no-changes");
  await on("b", 1).up();
  expect(hasFiles("b")).toBe(true);
  await on("b", 0).up();
  await project.destroy();
  expect(project.cloud.inventory()).toEqual([]);
});
