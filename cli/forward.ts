import { once } from "node:events";
import { createServer, type AddressInfo, type Socket } from "node:net";
import { pipeline } from "node:stream";
import type { Command } from "commander";
import type { Client, ClientChannel } from "ssh2";
import { Failure } from "../catalog/faults/failure";
import { InputError, Problems } from "../catalog/problems";
import { dial } from "../remote/dial";
import { print } from "./output";
import { explainLoss, SLICE_OPTION, sliceFor, STACK_OPTION, type SliceOptions } from "./reach";
import { openStack } from "./stack-google";

interface Options extends SliceOptions {
  readonly worker: string;
  readonly localPort?: string;
  readonly json?: boolean;
}

const LOOPBACK = "127.0.0.1";

export function forwardCommand(program: Command): void {
  program
    .command("forward")
    .summary("reach a port of a host, such as Jupyter's, on this machine")
    .description(
      "Listens on this machine's loopback, and passes each connection over SSH to a port of one host, until Ctrl-C. " +
        "It needs no firewall rule, and goes through IAP or a bastion as a deploy does.",
    )
    .argument("<port>", "the port on the host")
    .option("--worker <number>", "the host", "0")
    .option("--local-port <port>", "the port on this machine, or 0 for any that is free (default: the same)")
    .option(...STACK_OPTION)
    .option(...SLICE_OPTION)
    .option("--json", "print the address as JSON, once it listens")
    .action(forward);
}

async function forward(typed: string, options: Options): Promise<void> {
  const resources = await openStack(options.stack);
  const { name, login } = await sliceFor(resources, options);
  const problems = new Problems();
  const port = problems.count("The port", typed, 1, 65_535) ?? 0;
  const worker = problems.count("--worker", options.worker, 0, login.hosts.length - 1) ?? 0;
  const localPort = problems.settle(problems.count("--local-port", options.localPort ?? port, 0, 65_535));
  const hosts = login.hosts.slice(worker, worker + 1);

  const serve = async (client: Client) => {
    const pass = async (socket: Socket) => {
      socket.on("error", () => undefined);
      // A program may listen on the host's loopback alone, or on its internal address alone.
      const channel = await open(client, "localhost", port).catch(() => open(client, hosts[0]?.address ?? "", port));
      pipeline(socket, channel, socket, () => undefined);
    };
    const server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) =>
      pass(socket).catch(() => {
        console.error(`warning: Nothing answers on port ${port} of worker ${worker}.`);
        socket.destroy();
      }),
    );
    await once(server.listen(localPort, LOOPBACK), "listening").catch(({ code }: NodeJS.ErrnoException) => {
      throw new InputError([
        `Port ${localPort} of this machine cannot be had (${code}); choose another with --local-port.`,
      ]);
    });
    const address = `${LOOPBACK}:${(server.address() as AddressInfo).port}`;
    print(
      { address, worker, port },
      options,
      () => `Port ${port} of worker ${worker} is at http://${address}, until Ctrl-C.`,
    );
    await new Promise<void>((resolve) => client.on("close", resolve));
    throw new Failure({ kind: "host-down", evidence: `The connection to worker ${worker} was lost.` });
  };
  await dial({ ...login, hosts }, serve).catch(explainLoss(resources, { ...options, slice: name }));
}

function open(client: Client, address: string, port: number): Promise<ClientChannel> {
  return new Promise((resolve, reject) =>
    client.forwardOut(LOOPBACK, 0, address, port, (error, channel) => (error ? reject(error) : resolve(channel))),
  );
}
