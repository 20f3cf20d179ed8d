// A withdrawn key never returns, and the deployer's own keys stay with the deployer.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { generateKeyPair } from "../../remote/keys";
import { foreignNode, nodeNamed, vm } from "../support/google";
import { Project, succeeded, until } from "../support/project";

let project: Project;
beforeEach(async () => void (project = await Project.open()));
afterEach(() => project.close());

const keysOf = (name: string): string[] => nodeNamed(project, name).metadata["ssh-keys"].split("\n");

test("a removed key and a rotated one come back neither with a metadata edit nor with a new slice", async () => {
  const leaver = `leaver:${generateKeyPair().publicKey}`;
  const giving = (metadata: object) =>
    project.program(vm("a", `capacity: "spot", metadata: ${JSON.stringify(metadata)}`));
  await giving({ "ssh-keys": leaver }).up();
  const withdrawn = keysOf("a-sandbox");
  await giving({}).up("--replace", project.urn("a-key"));
  const now = keysOf("a-sandbox");
  expect([now.length, withdrawn.includes(now[0])]).toEqual([1, false]);
  await giving({ edited: "yes" }).up();
  expect(project.nodes[0].metadata).toEqual({ edited: "yes", "ssh-keys": now[0] });
  await project.faults("preempt");
  await project.up();
  expect(keysOf("a-sandbox")).toEqual(now);
});

test("a key that gcloud has added outlasts an edit of the metadata and the labels", async () => {
  await project.program(vm("a")).up();
  project.nodes[0].metadata["ssh-keys"] += "\nme:ssh-rsa AAAA";
  await project.program(vm("a", 'metadata: { edited: "yes" }, labels: { team: "ml" }')).up();
  expect(project.nodes[0]).toMatchObject({ metadata: { edited: "yes" }, labels: { team: "ml" } });
  expect(keysOf("a-sandbox")).toEqual([expect.stringMatching(/^tpu:/), "me:ssh-rsa AAAA"]);
});

test("a key that is withdrawn while its slice waits in the queue is not on the slice that comes", async () => {
  await project.faults("stock-out");
  await project
    .program(vm("a", 'queue: { waitSeconds: 0 }, metadata: { "ssh-keys": "leaver:ssh-rsa AAAA" }'))
    .upFails();
  await project.faults();
  await project.program(vm("a", "queue: true")).up();
  expect(keysOf("a-sandbox")).toEqual([expect.stringMatching(/^tpu:/)]);
});

test("on a borrowed slice the deployer's agent is not forwarded, and a rotated key leaves the hosts", async () => {
  const own = generateKeyPair();
  const metadata = { "ssh-keys": `me:${own.publicKey}` };
  await foreignNode(project, "held", { acceleratorType: "v4-16", runtimeVersion: "tpu-ubuntu2204-base", metadata });
  const socket = (project.sandbox.env.SSH_AUTH_SOCK = join(project.dir, "agent"));
  const agent = project.file("key", own.privateKey).start("ssh-agent", "-D", "-a", socket);
  try {
    await until(async () => (await project.start("sh", "-c", "ssh-add - < key").ended).code === 0);
    await project
      .program('tpu.existingTpuVm("held", { acceleratorType: "v4-16", zone: "us-west4-a", sshUser: "me" });')
      .up();
    const authorized = () =>
      readFileSync(join(project.hostRoot(1), "home/me/.ssh/authorized_keys"), "utf8").match(/ssh-.*/g);
    const [first] = authorized()!;
    await project.up("--replace", project.urn("held-key"));
    const { stdout } = succeeded(await project.cli("run", "--", "sh", "-c", "echo ${SSH_AUTH_SOCK-none}"));
    expect([stdout.match(/none/g)?.length, authorized()?.length, authorized()?.includes(first)]).toEqual([2, 1, false]);
  } finally {
    agent.child.kill();
  }
});
