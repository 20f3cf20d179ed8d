import { truncateSync } from "node:fs";
import { join } from "node:path";
import { vm } from "../support/google";
import { Project } from "../support/project";
import { watchedProject } from "../support/watcher";

let project: Project;
afterEach(() => project.close());

test("a state on the local disk is refused, with the commands that move it", async () => {
  project = await Project.open('new tpu.TpuWatcher("watch");');
  expect(await project.previewFails()).toMatch(/on this machine's disk.*pulumi login gs:/s);
});

test("the preview refuses a snapshot that would be too large, hold credentials or lack a late component's files", async () => {
  const slice = `const { access } = ${vm("train")};`;
  project = await watchedProject(`${slice}
    new tpu.TpuWatcher("watch", { include: [process.env.INCLUDED] });
    pulumi.output(0).apply(() => void new tpu.SliceFiles("code", { access, source: "built" }));`);
  project.file(".gitignore", "built/\nweights.bin").file("built/train.py", "").file(".env", "").file("weights.bin", "");
  truncateSync(join(project.dir, "weights.bin"), 300 * 2 ** 20);
  const including = (path: string) => ((project.sandbox.env.INCLUDED = path), project);
  expect(await including("package.json").engine.previewFails()).toContain(
    'would lack "built/train.py"; add "built" to',
  );
  expect((await including("built").preview()).text).toContain('reads "INCLUDED" from the environment');

  project.program(`${slice} new tpu.TpuWatcher("watch", { include: [process.env.INCLUDED] });`);
  expect(await including(".env").previewFails()).toContain('never holds credentials, and ".env" would be in it');
  expect(await including("weights.bin").previewFails()).toContain('largest files are "weights.bin" (300.0 MiB)');
});

test("a watcher that cannot start fails the deploy with its cause", async () => {
  project = await watchedProject('new tpu.TpuWatcher("watch", { externalIp: false });');
  const text = await project.engine.upFails("--skip-preview");
  expect(text).toMatch(/has not started. `npm` ended with status.*Fix: .*a way out to the internet/s);
  await project.engine.destroy();
  expect(project.cloud.inventory()).toEqual([]);
});
