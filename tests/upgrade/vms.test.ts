// What a release deployed opens with today's code: nothing is replaced, restarted or run again.
import { chmodSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { foreignNode, nodeIds, nodeNamed, vm } from "../support/google";
import { copiesOf, homeFile, IDLE, unitsOn } from "../support/jobs";
import { Project, succeeded } from "../support/project";
import { install, RELEASES } from "../support/releases";
import { upgrade } from "../support/upgrade";

const PROGRAM = `
  const quota = { enabled: false };
  const train = new tpu.TpuVm("train", {
    acceleratorType: "v4-16", zone: "us-central2-b", sshSourceRanges: ["203.0.113.0/24"], startupScript: "true",
    runtime: { packages: ["six", "Idna"], env: { Z: "1", A: pulumi.secret("hunter2") } },
  });
  const soft = new tpu.SoftSlices("soft", { access: train.access, into: "v4-8", verify: { enabled: false } });
  const code = new tpu.SliceFiles("code", { access: train.access, source: "src" });
  const bucket = new (require("@pulumi/gcp/storage/bucket").Bucket)("runs", { location: "us-central2", forceDestroy: true });
  const runs = new tpu.SliceMount("runs", { access: train.access, bucket: bucket.url, path: "~/runs" });
  new tpu.SliceCommand("once", { access: soft.groups[1].access, script: "echo ran >> ~/once", triggers: [code.hash] });
  new tpu.SliceService("job", {
    access: runs.access, directory: code.path, command: ["./job.sh", runs.path], restartOn: [code.hash], env: { Y: "1", B: runs.path },
  });

  const queued = new tpu.TpuVm("queued", {
    acceleratorType: "v5e-1", zone: "us-west4-a", queue: true, capacity: "spot", runtime: false, labels: { a: "b" }, quota,
  });
  const data = new tpu.SliceMount("data", { access: queued.access, path: "data", disk: { sizeGb: 10 } });
  new tpu.SliceService("writer", { access: data.access, command: "echo started >> ~/starts; exec sleep 9999", env: { OUT: data.path } });`;

const STACK_FILE = `
config:
  tpu:network: { region: us-west4, sshSourceRanges: [203.0.113.0/24] }
  tpu:vms:
    train: { acceleratorType: v5e-1, zone: us-west4-a, runtime: false, metadata: { a: b }, protect: false }
`;

describe.each(RELEASES)("from release %s", (release) => {
  let project: Project;
  beforeEach(async () => void (project = await Project.open("", release)));
  afterEach(() => project.close());

  test("slices, a runtime, soft slices, files, mounts, a command and services", async () => {
    project.program(PROGRAM).file("src/job.sh", "#!/bin/sh\necho started >> ~/starts\nexec sleep 9999\n");
    project.file("src/.env", "TOKEN=1");
    const checkOutUnder = (umask: number) => {
      chmodSync(join(project.dir, "src/job.sh"), 0o777 & ~umask);
      chmodSync(join(project.dir, "src/.env"), 0o666 & ~umask);
    };
    checkOutUnder(0o002);
    await project.engine.up("--skip-preview");
    const [train, queued] = ["train", "queued"].map((name) => nodeNamed(project, `${name}-sandbox`));
    const observed = () => ({
      nodes: project.nodes.map(({ id, tags, dataDisks, metadata }) => ({ id, tags, dataDisks, metadata })),
      starts: [
        homeFile(project, "starts", 0, train),
        homeFile(project, "starts", 1, train),
        homeFile(project, "starts", 0, queued),
      ],
      once: homeFile(project, "once", 1, train),
      env: homeFile(project, "code/.env", 1, train),
      mounts: unitsOn(project, train).length,
    });
    const before = structuredClone(observed());
    expect(before).toMatchObject({ starts: Array(3).fill("started\n"), once: "ran\n", env: "TOKEN=1" });

    // The colleague who upgrades has another umask.
    checkOutUnder(0o022);
    expect(await upgrade(project)).toEqual([]);
    expect(observed()).toEqual(before);
    const { text } = await project.preview();
    for (const waiting of ['release has mounted "runs"', 'release started the job "job"', 'are not copied: ".env"'])
      expect(text).toContain(waiting);
    const active = await project.cli("run", "--slice", "train", "--", "systemctl", "is-active", "pulumi-tpu-job");
    expect(succeeded(active).stdout.match(/\] active/g)).toHaveLength(2);
    // The first release's services publish nothing, so those are read over SSH.
    const { slices } = JSON.parse(succeeded(await project.cli("status", "--json")).stdout);
    expect(slices.flatMap(({ services }: any) => services.map(({ state }: any) => state))).toEqual([
      "running",
      "running",
    ]);
    await project.destroy();
    expect(project.cloud.inventory()).toEqual([]);
  });

  test("a destroy with no deploy before it spares a retained node, and one that another has made since", async () => {
    const retain =
      "({ type, props, opts }) => (/V2Vm$/.test(type) ? { props, opts: { ...opts, retainOnDelete: true } } : undefined)";
    await project
      .program(`${vm("kept", "", `transforms: [${retain}]`)}; ${vm("lost")}; ${vm("plain")}`)
      .engine.up("--skip-preview");
    await project.faults("vanish=lost-sandbox");
    await foreignNode(project, "lost-sandbox");
    const { "plain-sandbox": _deleted, ...spared } = nodeIds(project);
    await install(project.dir);
    // The first release left a node to Google's provider, which would delete it by name.
    if (release === RELEASES[0]) {
      expect((await project.pulumi("destroy", "--yes", "--skip-preview")).text).toContain(
        "is no longer the one that this stack made",
      );
      succeeded(await project.pulumi("state", "delete", "--yes", "--target-dependents", project.urn("lost-0")));
    }
    await project.engine.destroy();
    expect(nodeIds(project)).toEqual(spared);
  });

  test("fallbacks and autoRelease, added in the deploy that upgrades, keep living slices and replace a dead one", async () => {
    const program = (more: string) => `
      const { access } = ${vm("plain", more)};
      new tpu.SliceService("job", { access, command: ${IDLE} });
      ${vm("queued", `queue: true, ${more}`)};
      ${vm("dead", `capacity: "spot", ${more}`)};`;
    await project.program(program("")).engine.up("--skip-preview");
    await project.faults("preempt=dead-sandbox");
    const [{ "dead-sandbox": dead, ...living }, jobs] = [nodeIds(project), copiesOf(project).map(({ pid }) => pid)];
    await install(project.dir);
    project.program(program('fallbacks: [{ zone: "us-west4-b" }], autoRelease: { idleSeconds: 3600 }'));
    await project.engine.up("--skip-preview");
    const after = nodeIds(project);
    expect(after).toEqual({ ...living, "dead-sandbox": expect.not.stringMatching(dead) });
    await project.up();
    expect([nodeIds(project), copiesOf(project).map(({ pid }) => pid)]).toEqual([after, jobs]);
    await project.faults("vanish=plain-sandbox", "stock-out=us-west4-a");
    succeeded(await project.cli("watch", "--once"));
    expect([nodeNamed(project, "plain-sandbox").name.split("/")[3], copiesOf(project).length]).toEqual([
      "us-west4-b",
      1,
    ]);
    await project.destroy();
    expect(project.cloud.inventory()).toEqual([]);
  });

  test("a parked slice stays parked, and comes back with its disk and its job", async () => {
    const program = (slices: number) => `
      const { access } = ${vm("train", `slices: ${slices}`)};
      const data = new tpu.SliceMount("data", { access, disk: { sizeGb: 10 } });
      new tpu.SliceService("job", { access: data.access, command: ${IDLE} });`;
    const notes = () => join(project.hostRoot(), "mnt/data/notes");
    await project.program(program(1)).engine.up("--skip-preview");
    writeFileSync(notes(), "kept");
    await project.program(program(0)).engine.up("--skip-preview");

    expect(await upgrade(project)).toEqual([]);
    expect([project.nodes, project.cloud.bill.length]).toEqual([[], 1]);
    await project.program(program(1)).up();
    expect([readFileSync(notes(), "utf8"), copiesOf(project).length]).toEqual(["kept", 1]);
  });

  test("a stack file", async () => {
    project.file("index.js", 'module.exports = require("pulumi-tpu/stacks");').file("Pulumi.sandbox.yaml", STACK_FILE);
    await project.engine.up("--skip-preview");
    const { id } = project.nodes[0];
    expect(await upgrade(project, { needsEngine: true })).toEqual([]);
    expect(project.nodes).toMatchObject([{ id }]);
    expect(succeeded(await project.cli("run", "--", "echo", "here")).stdout).toContain("here");
    await project.engine.destroy();
    expect(project.cloud.inventory()).toEqual([]);
  });
});
