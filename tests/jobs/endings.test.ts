// A job is done only if it has ended by itself, and then it stays done.
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { vm } from "../support/google";
import { bucketFolder, homeFile, homePath, processesOf, serviceLog } from "../support/jobs";
import { Project, succeeded, until } from "../support/project";

let project: Project;

/** A service that notes each start, and then runs the script that a test leaves for it. */
const obeying = (name: string, args = "") => `new tpu.SliceService("${name}", {
  access, readiness: { seconds: 1 }, maxRestarts: 0,
  command: "echo >> ${name}.starts; until [ -s ${name}.order ]; do sleep 0.5; done; mv ${name}.order ${name}.sh; . ./${name}.sh", ${args} });`;
const order = (name: string, script: string, workers = [0]) =>
  workers.forEach((worker) => writeFileSync(homePath(project, `${name}.order`, worker), script));
const starts = (name: string) => homeFile(project, `${name}.starts`).length;
const history = (name: string) => JSON.parse(homeFile(project, `.pulumi-tpu/services/${name}/history.json`));
const hasEnded = (name: string) => /\] (finished|failed)\n/.test(serviceLog(project, name));
const supervisorOf = (name: string, worker: number) =>
  processesOf(project).find(
    ({ root, command }) => root === project.hostRoot(worker) && command.includes(`/${name}/supervisor.pyz`),
  )!;
async function status(name: string) {
  const { slices } = JSON.parse((await project.cli("status", "--json")).stdout);
  return slices[0].services.find((service: any) => service.name === name);
}

describe("on two hosts, with no restart to spare", () => {
  // As JAX 0.10.2 prints it.
  const CAUGHT = "echo 'W1231 10:00:00.000000 41 preemption_notifier.cc:90] SIGTERM caught at 2026-12-31T10:00:00Z'";
  const NAMES = ["saved", "terminated", "signalled", "lost", "hasty", "starved", "maintained"];
  beforeAll(async () => {
    project = await Project.open(`
      const { access } = ${vm("train", 'acceleratorType: "v4-16", zone: "us-central2-b"')};
      ${NAMES.map((name) => obeying(name)).join("\n")}`);
    await project.up("--skip-preview");
  });
  afterAll(() => project.close());

  async function startsAgain(name: string) {
    await until(() => starts(name) > 1 || hasEnded(name));
    expect([starts(name), hasEnded(name)]).toEqual([2, false]);
    expect(history(name).restarts).toBe(0);
  }

  test("jobs that are deployed together each get a port of their own", () => {
    const ports = NAMES.map((name) => JSON.parse(homeFile(project, `.pulumi-tpu/services/${name}/spec.json`)).port);
    expect(new Set(ports).size).toBe(NAMES.length);
  });

  test.concurrent("a job that saves after JAX has caught SIGTERM, and exits with 0, starts again", async () => {
    order("saved", `${CAUGHT}; exit 0`, [0, 1]);
    await startsAgain("saved");
    order("saved", "exit 0", [0, 1]);
    await until(() => serviceLog(project, "saved").endsWith("finished\n"));
  });

  test.concurrent("so does one that SIGTERM ends on one host", async () => {
    order("terminated", "kill $$", [1]);
    await startsAgain("terminated");
  });

  test.concurrent("and one whose supervisor gets SIGTERM from another than systemd", async () => {
    process.kill(Number(supervisorOf("signalled", 0).pid));
    await until(() => starts("signalled") > 1, 60);
    await startsAgain("signalled");
  });

  test.concurrent("a program that fails because its peer has fallen silent has not crashed", async () => {
    const silent = Number(supervisorOf("lost", 1).pid);
    process.kill(silent, "SIGSTOP");
    order("lost", "exit 1");
    await until(() => /\] (interrupted|crashed)/.test(serviceLog(project, "lost")));
    process.kill(silent, "SIGKILL");
    await startsAgain("lost");
  });

  test.concurrent("one that asks for a restart at once, time after time, has", async () => {
    order("hasty", "cp hasty.sh hasty.order; exit 143");
    await until(() => hasEnded("hasty"));
    expect([starts("hasty"), history("hasty")]).toMatchObject([5, { crash: { status: 143 } }]);
  });

  test.concurrent("and so has one that ran out of memory, whatever it exits with", async () => {
    order("starved", `${CAUGHT}; echo 'RESOURCE_EXHAUSTED: Out of memory'; exit 143`, [1]);
    await until(() => hasEnded("starved") || starts("starved") > 1);
    expect([starts("starved"), history("starved")]).toMatchObject([1, { crash: { worker: 1 } }]);
  });

  test("`up` fails while a job has failed, and says how to start it again", async () => {
    expect(await project.upFails("--skip-preview")).toMatch(/"(\w+)" has failed[^]*pulumi-tpu restart \1/);
  });

  test("an exit with 0 after a notice of maintenance is no end, but the next is", async () => {
    await project.faults("maintenance");
    order("maintained", "exit 0", [0, 1]);
    await startsAgain("maintained");
    order("maintained", "exit 0", [0, 1]);
    await until(() => serviceLog(project, "maintained").endsWith("finished\n"));
  });
});

describe("on one spot host", () => {
  const SLICE = `const { access } = ${vm("train", 'capacity: "spot"')};`;
  beforeEach(async () => void (project = await Project.open()));
  afterEach(() => project.close());

  test("a job that has succeeded stays done on a new slice, until it is changed, replaced or renamed", async () => {
    const runs = join(bucketFolder(project, "results"), "runs");
    const use = (word: string, name = "job", opts = "") =>
      project.program(`${SLICE}
        const { path } = new tpu.SliceMount("results", { access, bucket: "results" });
        new tpu.SliceService("${name}", { access, directory: path, command: "echo ${word} >> runs" }, { ${opts} });`);
    const ran = () => readFileSync(runs, "utf8").trim().split("\n").join(" ");
    const log = () => project.cloud.table<any[]>("_logs").entries;
    const loseSlice = async () => {
      await until(async () => (await status("job"))?.state === "done");
      await project.faults("preempt");
    };
    await use("one").up("--skip-preview");
    await loseSlice();
    const { text } = await project.up();
    expect(ran()).toBe("one");
    expect(text).toContain('Every job on "train" is done, so this would rent a slice with nothing to do.');

    // By now the state knows, so the log may forget.
    await loseSlice();
    log().length = 0;
    expect(await status("job")).toMatchObject({ state: "done" });
    await project.up("--skip-preview");
    expect(ran()).toBe("one");

    const again = await project.engine.up("--replace", "**::job-service");
    expect([ran(), again.text]).toEqual(["one one", expect.stringContaining("will run again, as you have asked")]);
    await loseSlice();
    await use("two").up("--skip-preview");
    expect(ran()).toBe("one one two");
    await until(async () => (await status("job")).state === "done");
    await use("two", "aliased", 'aliases: [{ name: "job" }]').up();
    expect(ran()).toBe("one one two");
    expect((await use("two", "renamed").up()).text).toContain('"renamed" is new, and so runs even if "aliased"');
    expect(ran()).toBe("one one two two");
  });

  test("a job's time limit holds on two hosts, counts its time on a slice that is gone, and a higher one lets it go on", async () => {
    const use = (limit: number) =>
      project.program(`const { access } = ${vm("train", 'acceleratorType: "v4-16", zone: "us-central2-b", capacity: "spot"')};
        new tpu.SliceService("job", { access, command: "sleep 600", readiness: { seconds: 1 }, timeLimitSeconds: ${limit} });`);
    await use(8).up("--skip-preview");
    await until(async () => (await status("job")).state === "failed");
    expect(await project.cli("status")).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/has failed, as it has run for its\s+timeLimitSeconds of 8/),
    });
    await project.faults("preempt");
    expect(await project.upFails()).toContain("time-limit: it has run for its timeLimitSeconds of 8");
    await until(() => hasEnded("job"));
    expect(serviceLog(project, "job")).not.toContain("] running");
    expect((await use(600).up()).text).toContain('The job "job" is running.');
  });

  test("a job's state and its count of restarts survive a disk that it fills", async () => {
    await project.program(SLICE).up("--skip-preview");
    await project.faults("small-disk");
    const job = (name: string, status: number) => `new tpu.SliceService("${name}", {
      access, maxRestarts: 2, readiness: { seconds: 1 },
      command: "until [ -e /dev/null$(cat go 2>&1) ]; do sleep 0.2; done; cat /dev/zero >> filler || exit ${status}" });`;
    await project.program(`${SLICE} ${job("failing", 1)} ${job("succeeding", 0)}`).up("--skip-preview");
    succeeded(await project.ssh("touch go"));
    const states = async () => [await status("failing"), await status("succeeding")];
    await until(async () => (await states()).every(({ state }) => /failed|done/.test(state)), 120);
    expect(await states()).toMatchObject([{ state: "failed", restarts: 2 }, { state: "done" }]);
    expect((await project.ssh("head -c 99999 /dev/zero > more")).text).toContain("No space left");
  });

  test("at a notice of preemption the job saves before the shutdown, and is not started again", async () => {
    const saved = join(bucketFolder(project, "results"), "saved");
    await project
      .program(
        `${SLICE}
        const { path } = new tpu.SliceMount("results", { access, bucket: "results" });
        new tpu.SliceService("job", {
          access, directory: path, readiness: { seconds: 1 },
          command: "trap 'echo >> saved; exit 0' TERM; while true; do sleep 0.2 & wait $! || true; done",
        });`,
      )
      .up("--skip-preview");
    const preemption = project.faults("preempt", "notice=10");
    await until(() => existsSync(saved));
    expect(project.nodes[0].health).toBeUndefined();
    await until(() => serviceLog(project, "job").includes("Google is taking this host back"), 8);
    await preemption;
    expect([readFileSync(saved, "utf8"), await status("job")]).toMatchObject(["\n", { state: "stopped" }]);
  });

  test("a job that takes the place of another starts only once that has stopped", async () => {
    const job = (name: string) => `${SLICE} new tpu.SliceService("${name}", {
      access, readiness: { seconds: 1 },
      command: "echo ${name} began >> events; trap 'sleep 1; echo ${name} saved >> events; exit' TERM; while true; do sleep 0.2 & wait $! || true; done" });`;
    await project.program(job("old")).up("--skip-preview");
    await project.program(job("new")).up("--skip-preview");
    expect(homeFile(project, "events")).toBe("old began\nold saved\nnew began\n");

    succeeded(await project.ssh("systemctl stop pulumi-tpu-new"));
    expect(await project.upFails("--skip-preview")).toContain('The job "new" has been stopped.');
  });

  test("a secret is masked before a log is stored, also after it has changed", async () => {
    const folder = join(bucketFolder(project, "logs"), "job");
    const use = (token: string) =>
      project.program(`${SLICE}
        const { path } = new tpu.SliceMount("logs", { access, bucket: "logs" });
        new tpu.SliceService("job", {
          access, logDirectory: path, env: { TOKEN: pulumi.secret("${token}") }, readiness: { log: "said" },
          command: 'printf %.6s $TOKEN; sleep 0.3; echo \${TOKEN:6} was said; exec sleep 86399',
        });`);
    await use("first-canary").up("--skip-preview");
    const following = project.start(process.execPath, "node_modules/pulumi-tpu/dist/cli/main.js", "logs", "-f");
    let followed = "";
    following.child.stdout!.on("data", (text) => (followed += text));
    await until(() => followed.includes("was said"));
    await use("second-canary").up("--skip-preview");
    await until(() => followed.split("was said").length > 2);
    following.child.kill();
    const kept = () => readdirSync(folder).map((name) => readFileSync(join(folder, name), "utf8"));
    await until(() => kept().join().split("was said").length > 2);
    const seen = [followed, (await project.cli("logs")).text, serviceLog(project, "job"), kept().join()];
    expect(seen.map((text) => text.match(/\S* was said/g))).toEqual(Array(4).fill(Array(2).fill("[secret] was said")));
  });
});
