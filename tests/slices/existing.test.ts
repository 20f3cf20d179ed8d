import { readFileSync } from "node:fs";
import { join } from "node:path";
import { generateKeyPair } from "../../remote/keys";
import { foreignNode, nodeNamed, requestsOf, vms } from "../support/google";
import { Project, until } from "../support/project";

let project: Project;
beforeEach(async () => (project = await Project.open()));
afterEach(() => project.close());

const own = generateKeyPair();
const metadata = { "ssh-keys": `me:${own.publicKey}`, theirs: "kept" };

test("a slice held elsewhere is installed and proven through the user's agent, and left as it was", async () => {
  const node = await foreignNode(project, "held", {
    acceleratorType: "v4-16",
    runtimeVersion: "tpu-ubuntu2204-base",
    metadata,
  });
  project.file("key", own.privateKey);
  const socket = join(project.dir, "agent");
  const agent = project.start("ssh-agent", "-D", "-a", socket);
  try {
    project.sandbox.env.SSH_AUTH_SOCK = socket;
    await until(async () => (await project.start("sh", "-c", "ssh-add - < key").ended).code === 0);
    project.program(`
      const held = tpu.existingTpuVm("held", { acceleratorType: "v4-16", zone: "us-west4-a", sshUser: "me" });
      const runtime = new tpu.TpuRuntime("jax", { access: held, verify: { enabled: false } });
      exports.devices = new tpu.DeviceCheck("check", { access: runtime.access }).devices;`);
    await project.up();
    expect(project.outputs().devices).toMatchObject({ proven: true, kind: "TPU v4", local: 4, global: 8 });
    const authorized = () => readFileSync(join(project.hostRoot(1), "home/me/.ssh/authorized_keys"), "utf8");
    expect(authorized()).toContain("pulumi-tpu");
    await project.preview("--expect-no-changes");
    await project.destroy();
    expect(authorized()).not.toContain("pulumi-tpu");
    expect(project.nodes).toMatchObject([{ id: node.id, state: "READY" }]);
    expect(project.cloud.api.calls.filter(({ method }) => ["PATCH", "DELETE"].includes(method))).toEqual([]);
  } finally {
    agent.child.kill();
  }
});

test("addKey adds one line to the metadata and takes it out again, and a wrong shape is named", async () => {
  const node = await foreignNode(project, "held", { metadata });
  const existing = (type: string) =>
    project.program(`tpu.existingTpuVm("held", { acceleratorType: "${type}", zone: "us-west4-a", addKey: true });`);
  expect(await existing("v5e-4").upFails()).toContain('Set acceleratorType to "v5litepod-1"');
  await existing("v5e-1").up();
  expect(node.metadata).toEqual({
    theirs: "kept",
    "ssh-keys": expect.stringMatching(/^me:.*\ntpu:ssh-ed25519 [^\n]*$/),
  });
  await project.preview("--expect-no-changes");
  await project.destroy();
  expect(node.metadata).toEqual(metadata);
});

test("import takes a node over without replacing it, or says what to set first", async () => {
  const plain = await foreignNode(project, "plain", { runtimeVersion: "tpu-ubuntu2204-base" });
  const keyed = await foreignNode(project, "keyed", { metadata });
  const queued = await foreignNode(project, "queued", {}, true);
  const each = {
    a: { nodeName: "plain", vmImage: "tpu-ubuntu2204-base" },
    b: { nodeName: "keyed", metadata: { theirs: "kept" } },
    c: { nodeName: "queued", capacity: "spot", queue: true },
  };
  const refusal = await project.program(vms({ a: { import: "plain" }, c: { import: "queued" } })).previewFails();
  expect(refusal).toMatch(/would replace it\. Set (vmImage: "tpu-ubuntu2204-base"|capacity: "spot", queue: true)\./);

  await project
    .program(
      vms(Object.fromEntries(Object.entries(each).map(([name, args]) => [name, { ...args, import: args.nodeName }]))),
    )
    .engine.up("--skip-preview");
  await project.program(vms(each)).preview("--expect-no-changes");
  expect(project.nodes.map(({ id }) => id)).toEqual([plain.id, keyed.id, queued.id]);
  expect(nodeNamed(project, "keyed").metadata).toEqual({
    theirs: "kept",
    "ssh-keys": expect.stringMatching(/^me:.*\ntpu:/),
  });
  expect(requestsOf(project)).toHaveLength(1);
  await project.destroy();
  expect(project.cloud.inventory()).toEqual([]);
});
