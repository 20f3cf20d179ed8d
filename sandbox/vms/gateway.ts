// Runs inside a VM's network. It passes some ports on to the sockets that lead out, and then starts the VM's own command.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { splice } from "../gke/network";

const [folder = "", ports = "", program = "", ...args] = process.argv.slice(2);

const servers = ports.split(",").map((port) =>
  createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    const exit = connect({ path: join(folder, port), allowHalfOpen: true });
    exit.write((client.localAddress ?? "").padEnd(16));
    splice(client, exit);
  }).listen(Number(port), "0.0.0.0"),
);
void Promise.all(servers.map((server) => once(server, "listening"))).then(() =>
  spawn(program, args, { stdio: "inherit" }),
);
