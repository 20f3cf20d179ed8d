import { generateKeyPair } from "../../remote/keys";
import { vms } from "../support/google";
import { Project } from "../support/project";

let project: Project;
beforeEach(async () => (project = await Project.open()));
afterEach(() => project.close());

test("a private slice in a shared VPC is proven through a bastion, under OS Login", async () => {
  const network = `const net = new tpu.TpuNetwork("net", { region: "us-central2", project: "host-project", sshSourceRanges: ["203.0.113.0/24"] });`;
  await project.faults("os-login");
  await project.program(network).up();
  expect(await project.program(network + vms({ a: {} })).upFails()).toContain("requires OS Login");

  const key = generateKeyPair();
  const [internal, external] = [project.fleet.newAddress("internal"), project.fleet.newAddress("external")];
  const only = (kind: string) => Object.keys(project.cloud.table(kind))[0];
  const place = () => ({ network: only("networks"), subnetwork: only("subnetworks"), tags: [] });
  await project.fleet.boot([
    { id: "bastion", worker: -1, internal, external, place, sshKeys: () => [`jump:${key.publicKey}`] },
  ]);
  const bastion = {
    host: external,
    user: "jump",
    privateKey: key.privateKey,
    hostKey: `ssh-ed25519 ${project.fleet.hostKey("bastion")}`,
  };
  project.program(`${network}
    exports.devices = new tpu.TpuVm("train", {
      acceleratorType: "v4-16", zone: "us-central2-b", network: net.network, subnetwork: net.subnetwork, externalIps: false,
      osLogin: "deployer@example.com", bastion: ${JSON.stringify(bastion)},
    }).devices;`);
  await project.engine.up("--skip-preview");
  expect(project.outputs().devices).toMatchObject({ proven: true, global: 8 });
  expect(project.nodes[0].networkEndpoints.filter(({ accessConfig }: any) => accessConfig)).toEqual([]);
  expect(Object.keys(project.cloud.table("firewalls"))).toEqual(
    Array(3).fill(expect.stringMatching(/^projects\/host-project\//)),
  );
  expect(project.stateText()).not.toContain("PRIVATE KEY");
  await project.preview("--expect-no-changes");
  await project.destroy();
  expect(project.cloud.inventory()).toEqual([]);
});

test("hosts with no way out are named as such", async () => {
  await project.faults("deployer=10.128.0.9");
  const text = await project.program(vms({ a: { externalIps: false, runtime: {} } })).upFails();
  expect(text).toMatch(/worker 0 .*: no-egress: [^]*Fix: .*TpuNetwork/);
});

test("sshSourceRanges shuts out everybody else, even on the default network", async () => {
  project.program(vms({ a: { sshSourceRanges: ["203.0.113.0/24"], bootTimeoutSeconds: 5 } }));
  await project.faults("deployer=198.51.100.7");
  expect(await project.upFails()).toMatch(/worker 0 at \S+ does not answer SSH[^]*sshSourceRanges/);
  await project.faults("deployer=203.0.113.7");
  await project.program(vms({ a: { sshSourceRanges: ["203.0.113.0/24"] } })).up();
});

test("hosts whose keys cannot be read are an error, unless the user opts out", async () => {
  await project.faults("no-host-keys");
  expect(await project.program(vms({ a: {} })).upFails()).toMatch(/host keys cannot be read[^]*pinHostKeys/);
  await project.program(vms({ a: { pinHostKeys: false } })).up();
});
