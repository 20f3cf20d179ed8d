// The page's own commands, in a folder that has only what the tarball installs.
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { installedProject } from "../support/installed";
import { serviceLog } from "../support/jobs";
import { REPO, succeeded, until, type Project } from "../support/project";
import { judgeCheckpoint, signalTraining } from "../support/training";

const STEPS = 5000;
const PAGE = readFileSync(join(REPO, "docs/getting-started.md"), "utf8");

describe.each([
  ["typescript", "index.ts"],
  ["yaml", "Pulumi.dev.yaml"],
])("in %s", (form, file) => {
  let project: Project;
  let frozen: number[];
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
  const log = () => serviceLog(project, "train");
  const bucket = () => Object.keys(project.cloud.table("buckets"))[0];
  const edit = (name: string, from: string, to: string) =>
    project.file(name, readFileSync(join(project.dir, name), "utf8").replace(from, to));

  test("`init` writes a project that trains, and the deploy ends in a few lines", async () => {
    succeeded(await follow(`npx pulumi-tpu init ${form}`));
    // The run is made shorter, and is frozen after its first checkpoint.
    edit(file, '"100000"', `"${STEPS}"`);
    const freeze = async () => {
      await until(() => project.nodes[0]?.state === "READY" && log().includes("step 1000 loss"), 600);
      frozen = signalTraining(project, "SIGSTOP");
    };
    const [deploy] = await Promise.all([follow("pulumi up"), freeze()]);
    const { text } = succeeded(deploy);
    const ending = text.slice(text.lastIndexOf("Diagnostics:"));
    expect(ending).toMatch(/about \$0\.98 an hour[^]*Proven: 4 x TPU v5 lite, with jax/);
    expect(ending).toContain("Log in: npx pulumi-tpu ssh-config --stack sandbox && ssh train-0");
    expect(ending).toContain('The job "train" is running.');
    expect(ending.split("\n").length).toBeLessThan(36);

    const status = succeeded(await follow("npx pulumi-tpu status")).stdout;
    expect(status).toMatch(/^train +ready +v5litepod-4 +us-east1-b .* ago\n\n.*\ntrain +running +train +0 /m);
    expect(succeeded(await follow("npx pulumi-tpu logs")).stdout).toContain("step 1000 loss");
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
      frozen.forEach((pid) => process.kill(pid, "SIGKILL"));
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

    test("every command calls a preempted slice so, and `logs` reads the bucket", async () => {
      await project.faults("preempt");
      const results = await Promise.all(
        [["status"], ["doctor"], ["run", "true"], ["cp", ":a", "."]].map((args) => project.cli(...args)),
      );
      for (const { code, text } of results) expect([code, text]).toEqual([1, expect.stringContaining("is preempted")]);
      const { text, stdout } = succeeded(await project.cli("logs", "--tail", "all"));
      expect(text).toMatch(/is preempted[^]*copy in gs:\/\/checkpoints-\w+\/logs\/train\//);
      expect(stdout).toContain("NameError");
    });
  } else {
    test("the job saves at a preemption, ends right in another zone, and gives its slice back", async () => {
      const preemption = follow(
        "npx pulumi-tpu sandbox --fault preempt --fault notice --fault stock-out=us-east1-b -- true",
      );
      const hasSigterm = (pid: number) => /^ShdPnd:\s+0*4000$/m.test(readFileSync(`/proc/${pid}/status`, "utf8"));
      await until(() => frozen.every(hasSigterm));
      signalTraining(project, "SIGCONT");
      succeeded(await preemption);
      const checkpoint = join(project.cloud.dir, "buckets", bucket(), "latest.npz");
      const { step: saved } = await judgeCheckpoint(checkpoint, 0, 1, 4);
      expect(saved % 1000).not.toBe(0);

      succeeded(await follow("pulumi up"));
      await until(() => project.nodes.length === 0);
      expect(project.cloud.bill.map(({ resource, to }) => [resource.split("/")[3], Boolean(to)])).toEqual([
        ["us-east1-b", true],
        ["us-east1-c", true],
      ]);
      const logs = join(dirname(checkpoint), "logs/train");
      const kept = readdirSync(logs).map((name) => readFileSync(join(logs, name), "utf8"));
      expect(kept.at(-1)).toContain(`starting at step ${saved} `);
      const { step, distance } = await judgeCheckpoint(checkpoint, STEPS, 1, 4);
      expect(step).toBe(STEPS);
      expect(distance).toBeLessThan(1e-5);
      expect(succeeded(await follow("npx pulumi-tpu status")).stdout).toMatch(/^train +released[^]*^train +done/m);
    });

    test("parking says what will be lost, and is then no fault", async () => {
      const { text } = await edit(file, "slices: 1", "slices: 0").engine.up();
      expect(text).toContain("The hosts' files will be lost");
      expect(text).toContain('The job "train" will stop');
      const [status, run, logs] = await Promise.all([
        project.cli("status"),
        project.cli("run", "true"),
        project.cli("logs"),
      ]);
      expect(succeeded(status).stdout).toMatch(/^train +parked[^]*^train +done/m);
      expect(run).toMatchObject({ code: 1, text: expect.stringContaining("is parked") });
      expect(logs.text).toMatch(/is parked[^]*copy in gs:/);
    });
  }

  test("`pulumi destroy` leaves the checkpoints and nothing else, and says what to do with them", async () => {
    const { text } = succeeded(await follow("pulumi destroy"));
    expect(text).toMatch(new RegExp(`stay in gs://${bucket()}[^]*To go on from them[^]*gcloud storage rm --recursive`));
    expect(project.cloud.inventory()).toEqual([bucket()]);
    expect(readdirSync(join(project.cloud.dir, "buckets", bucket()))).toContain("latest.npz");
  });
});
