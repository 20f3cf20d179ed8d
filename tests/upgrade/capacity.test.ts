// The ways to get, keep and give back a slice that came with 0.2.0, as that release deployed them.
import { appendFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { lifeOf } from "../../dist/sandbox/cloud/groups/life";
import { groupsOf, machinesOf, metadataOf, partsOf, rootOf } from "../support/compute";
import { nodeIds, nodeNamed, vm } from "../support/google";
import { homePath, IDLE, processesOf } from "../support/jobs";
import { Project, succeeded, until } from "../support/project";
import { install, releasesFrom } from "../support/releases";
import { upgrade } from "../support/upgrade";

describe.each(releasesFrom("0.2.0"))("from release %s", (release) => {
  let project: Project;
  beforeEach(async () => void (project = await Project.open("", release)));
  afterEach(() => project.close());

  const jobs = () => processesOf(project).flatMap(({ pid, command }) => (command.startsWith("sleep 86399") ? pid : []));
  const status = async () => JSON.parse((await project.cli("status", "--json")).stdout).slices;
  const once = async () => succeeded(await project.cli("watch", "--once")).text;

  test("a group on Compute Engine and a search keep their slices, jobs and timers", async () => {
    const v6e = 'acceleratorType: "v6e-1", zone: "us-east5-a"';
    const kept = "autoRelease: { idleSeconds: 3600 }";
    const group = `api: "compute", acceleratorType: "v5p-16", zone: "us-east5-c", externalIps: false, iap: true, ${kept}`;
    project.program(`
      const slices = {
        group: ${vm("group", group)},
        search: ${vm("search", `${v6e}, capacity: "spot", fallbacks: [{ zone: "us-east5-b" }], ${kept}`)},
      };
      for (const [name, { access }] of Object.entries(slices))
        new tpu.SliceService(name + "-job", { access, command: ${IDLE}, readiness: { seconds: 1 } });`);
    await project.faults("stock-out=us-east5-a");
    // Release 0.2.0 fails if it reads the "Waiting for resources" that comes before every grant, so its calls arrive later.
    const isWaiting = () => groupsOf(project).some((group) => lifeOf(project.cloud, group).errors);
    project.cloud.api.around = (_request, answer) => until(() => !isWaiting()).then(answer);
    await project.engine.up("--skip-preview");
    const observed = () => ({
      nodes: project.nodes.map(({ name, id, metadata }) => ({ name, id, metadata })),
      groups: groupsOf(project).map(({ id }) => id),
      machines: machinesOf(project).map((machine) => [machine.id, metadataOf(machine)]),
      parts: partsOf(project),
      jobs: jobs(),
      timers: [rootOf(project), project.hostRoot()].map((root) =>
        readFileSync(join(root, "etc/systemd/system/pulumi-tpu.auto-release.service"), "utf8"),
      ),
    });
    const before = structuredClone(observed());
    expect(before).toMatchObject({ nodes: [{ name: expect.stringContaining("us-east5-b") }], jobs: { length: 3 } });

    // The first zone has stock again, which is no reason to move.
    await project.faults();
    expect(await upgrade(project)).toEqual([]);
    expect(observed()).toEqual(before);
    expect(await status()).toMatchObject(Array(2).fill({ state: "ready", services: [{ state: "running" }] }));
    await project.destroy();
    expect(project.cloud.inventory()).toEqual([]);
  });

  test("a slice that has released itself stays released, and its job done", async () => {
    project.program(`
      const { access } = ${vm("train", 'capacity: "spot", autoRelease: { whenDone: true }')};
      new tpu.SliceService("job", { access, command: "until [ -e end ]; do sleep 0.2; done", readiness: { seconds: 1 } });`);
    await project.engine.up("--skip-preview");
    // Release 0.2.0 makes the lock in a session whose failure it ignores, and its daemon gives no slice back without one.
    const lock = join(project.hostRoot(), "var/lib/pulumi-tpu/deploys.lock");
    mkdirSync(dirname(lock), { recursive: true });
    appendFileSync(lock, "");
    writeFileSync(homePath(project, "end"), "");
    await until(() => project.nodes.length === 0);

    await install(project.dir);
    expect(await status()).toMatchObject([
      { state: "released", released: { reason: "done" }, services: [{ state: "done" }] },
    ]);
    expect(await once()).toContain("Every job is done");
    expect((await project.engine.preview()).text).toMatch(/gave itself back/);
    expect((await project.preview()).text).toContain('Every job on "train" is done');
    await project.destroy();
    expect([project.cloud.inventory(), project.cloud.bill.length]).toEqual([[], 1]);
  });

  test("a stack under `watch` is recovered as before, but for the slice whose work that release saw done", async () => {
    const spot = (name: string) => `${vm(name, `nodeName: "${name}", capacity: "spot"`)}.access`;
    project.program(`
      new tpu.SliceService("short", { access: ${spot("a")}, command: "until [ -e end ]; do sleep 0.2; done", readiness: { seconds: 1 } });
      new tpu.SliceService("long", { access: ${spot("b")}, command: ${IDLE}, readiness: { seconds: 1 } });`);
    await project.engine.up("--skip-preview");
    writeFileSync(homePath(project, "end", 0, nodeNamed(project, "a")), "");
    await until(async () => (await once()).includes('"short" is done'));
    await project.faults("preempt=b");
    expect(await once()).toContain('Brought back "b"');
    const before = [nodeIds(project), jobs()];

    expect(await upgrade(project)).toEqual([]);
    expect([nodeIds(project), jobs()]).toEqual(before);
    await project.faults("preempt");
    expect(await once()).toContain('Brought back "b"');
    expect([["a", "b"].map((name) => nodeNamed(project, name).state), jobs().length]).toEqual([
      ["PREEMPTED", "READY"],
      1,
    ]);
  });
});
