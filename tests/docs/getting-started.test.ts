// The page's own commands, in a folder that has only what the tarball installs.
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { installedProject } from "../support/installed";
import { REPO, succeeded, until, type Project } from "../support/project";

const PAGE = readFileSync(join(REPO, "docs/getting-started.md"), "utf8");

describe.each([
  ["typescript", "index.ts"],
  ["yaml", "Pulumi.dev.yaml"],
])("in %s", (form, file) => {
  let project: Project;
  beforeAll(async () => {
    project = await installedProject();
    for (const name of ["Pulumi.yaml", "index.js", "source"]) rmSync(join(project.dir, name), { recursive: true });
  });
  afterAll(() => project.close());

  /** Runs a line of the page. Nobody is there to say yes, and `npx` is not to ask a registry. */
  function follow(line: string) {
    expect(PAGE).toMatch(new RegExp(`^${line}( +#.*)?$`, "m"));
    const unattended = line
      .replace(/^pulumi up/, "$& --yes")
      .replace(/^pulumi destroy/, "$& --yes --skip-preview")
      .replace("npx", "npx --no");
    return project.start("sh", "-c", unattended).ended;
  }
  const edit = (name: string, from: string, to: string) =>
    project.file(name, readFileSync(join(project.dir, name), "utf8").replace(from, to));

  test("`init` writes a project that trains as it is, and the deploy ends in a few lines", async () => {
    succeeded(await follow(`npx pulumi-tpu init ${form}`));
    const { text } = succeeded(await follow("pulumi up"));
    const ending = text.slice(text.lastIndexOf("Diagnostics:"));
    expect(ending).toMatch(/about \$1\.92 an hour\s+Proven: 4 x TPU v5 lite, with jax/);
    expect(ending).toContain("Log in: npx pulumi-tpu ssh-config --stack sandbox && ssh train-0");
    expect(ending).toContain('The job "train" is running.');
    expect(ending.split("\n").length).toBeLessThan(32);

    const status = succeeded(await follow("npx pulumi-tpu status")).stdout;
    expect(status).toMatch(/^train +ready +v5litepod-4 +us-west4-a .* ago\n\n.*\ntrain +running +train +0 /m);
    await until(async () => /step 1000 loss/.test(succeeded(await follow("npx pulumi-tpu logs")).stdout));
    succeeded(await follow("npx pulumi-tpu cp :runs/latest.npz ."));
    expect(readFileSync(join(project.dir, "latest.npz"), "latin1")).toMatch(/^PK/);
    expect(succeeded(await project.cli("doctor")).stdout).toContain('The job "train" is running');
  });

  if (form === "yaml") {
    test("a typo that raises after JAX has started is announced as a restart, and fails the deploy", async () => {
      edit("src/train.py", "    done, weights = restore(path)", "    __import__('time').sleep(6)\n    restor(path)");
      expect((await project.engine.preview()).text).toContain(
        'The job "train" will restart, for a change to its restartOn.',
      );
      const text = await project.engine.upFails("--skip-preview");
      expect(text.slice(text.indexOf("Diagnostics:"))).toMatch(
        /error: The service "train" failed on 1 of 1 host\.\s+worker 0 \(.*\): service-crash: [^]*NameError/,
      );
      expect(text).toContain("`npx pulumi-tpu logs train --stack sandbox`");
      expect(text).not.toMatch(/python3 -|zlib/);
      expect(await project.cli("doctor")).toMatchObject({
        code: 1,
        text: expect.stringContaining('"train" is crashing'),
      });
      expect(await project.cli("status")).toMatchObject({ code: 1, text: expect.stringMatching(/train +crashing/) });
    });

    test("every command calls a preempted slice so, and `logs` says where the log has been kept", async () => {
      await project.faults("preempt");
      const results = await Promise.all(
        [["status"], ["doctor"], ["run", "true"], ["cp", ":a", "."], ["logs"]].map((args) => project.cli(...args)),
      );
      for (const { code, text } of results) expect([code, text]).toEqual([1, expect.stringContaining("is preempted")]);
      expect(results.at(-1)?.text).toMatch(/kept in gs:\/\/checkpoints-\w+\/logs\/train\//);
    });
  } else {
    test("parking says what will be lost, and is then no fault", async () => {
      const { text } = await edit(file, "slices: 1", "slices: 0").engine.preview();
      expect(text).toContain("The hosts' files will be lost");
      expect(text).toContain('The job "train" will stop');
      await project.engine.up("--skip-preview");
      const [status, run, logs] = await Promise.all([
        project.cli("status"),
        project.cli("run", "true"),
        project.cli("logs"),
      ]);
      expect(succeeded(status).stdout).toMatch(/^train +parked[^]*^train +stopped/m);
      expect(run).toMatchObject({ code: 1, text: expect.stringContaining("is parked") });
      expect(logs.text).toMatch(/is parked[^]*kept in gs:/);
    });
  }

  test("`pulumi destroy` leaves nothing", async () => {
    succeeded(await follow("pulumi destroy"));
    expect(project.cloud.inventory()).toEqual([]);
  });
});
