import { once } from "node:events";
import { connect } from "node:net";
import { createHash, randomBytes } from "node:crypto";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { listenersOf } from "../support/sockets";
import { CLI, Project, succeeded, until } from "../support/project";

let project: Project;
beforeEach(async () => (project = await Project.open()));
afterEach(() => project.close());

const program = (args: string, script = "echo made > note") => `
  const net = new tpu.TpuNetwork("net", { region: "us-east5" });
  const { access } = new tpu.TpuVm("train", {
    acceleratorType: "v5p-16", zone: "us-east5-a", network: net.network, subnetwork: net.subnetwork, runtime: false,
    externalIps: false, iap: true, quota: { enabled: false }, ${args}
  });
  const note = new tpu.SliceCommand("note", { access, script: ${JSON.stringify(script)} });`;
const hash = (name: string) =>
  createHash("sha256")
    .update(readFileSync(join(project.dir, name)))
    .digest("hex");

test.each(["tpu", "compute"])("a private slice of the API %s is deployed and used through IAP alone", async (api) => {
  await project.program(program(`api: "${api}"`)).up();
  expect(succeeded(await project.cli("run", "--workers", "1", "cat", "note")).stdout).toBe("[1] made\n");
  await project.preview("--expect-no-changes");

  const file = join(project.dir, "ssh-config");
  succeeded(await project.cli("ssh-config", "--file", file));
  expect(succeeded(await project.start("ssh", "-F", file, "train-1", "cat note").ended).stdout).toBe("made\n");

  // The host's own SSH server is a port that is sure to answer.
  const forward = project.start(
    process.execPath,
    CLI,
    "forward",
    `${project.fleet.port}`,
    "--worker",
    "1",
    "--local-port",
    "0",
  );
  const [, port] = /127\.0\.0\.1:(\d+)/.exec(String(await once(forward.child.stdout!, "data")))!;
  const socket = connect(Number(port), "127.0.0.1");
  expect(String(await once(socket, "data"))).toMatch(/^SSH-2/);
  await (socket.destroy(), forward.child.kill(), forward.ended);

  const relay = project.cloud.table("_iap");
  await project.file("data", randomBytes(50e6)).faults("iap-drop=20");
  succeeded(await project.cli("cp", "data", "0:data"));
  expect(relay.resumed).toBe(1);
  succeeded(await project.cli("cp", "0:data", "back"));
  expect(relay.resumed).toBe(2);
  expect(hash("back")).toBe(hash("data"));

  await project.faults();
  await project.destroy();
  expect(project.cloud.inventory()).toEqual([]);
});

test("the tunnel's port is on loopback, and is open only while a step runs", async () => {
  const path = (name: string) => join(project.dir, name);
  const pause = `
    const fs = require("node:fs");
    const pauseAt = async (name) => {
      fs.writeFileSync(name, "");
      while (fs.existsSync(name)) await require("node:timers/promises").setTimeout(25);
    };
    fs.writeFileSync("pid", String(process.pid));
    exports.after = note.results.apply(() => pauseAt("after"));`;
  // Only one host pauses, as a slower one would make the file again after it has been removed.
  const script = `[ "$PULUMI_TPU_WORKER" = 0 ] || exit 0
    touch ${path("during")}; while [ -e ${path("during")} ]; do sleep 0.1; done`;
  const deploy = project.program(program("", script) + pause).engine.up("--skip-preview");
  const listenersAt = async (name: string) => {
    await until(() => existsSync(path(name)));
    const listeners = listenersOf(Number(readFileSync(path("pid"), "utf8")));
    rmSync(path(name));
    return listeners;
  };
  const [during, after] = [await listenersAt("during"), await listenersAt("after")];
  await deploy;
  // Those that stay are the SDK's own.
  expect(during.filter((address) => !after.includes(address))).toEqual([expect.stringMatching(/^127\.0\.0\.1:/)]);
});

test("a missing role and a missing firewall rule each get their cause and fix", async () => {
  await project.faults("iap-denied");
  expect(await project.program(program("")).upFails()).toMatch(
    /worker 0 [^]*4033[^]*roles\/iap.tunnelResourceAccessor/,
  );
  await project.faults();
  await project.destroy();
  project.program(program("firewall: false, bootTimeoutSeconds: 8"));
  expect(await project.upFails()).toMatch(/worker 0 [^]*4003[^]*35\.235\.240\.0\/20/);
});
