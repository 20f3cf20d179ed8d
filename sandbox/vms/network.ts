// A VM has a network namespace with no route out. It reaches the simulated APIs, the hosts and the package indexes.
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer as createHttpServer } from "node:http";
import { connect, createServer, type AddressInfo, type Server, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Cloud } from "../cloud/cloud";
import { hasNat, type Place } from "../cloud/firewall";
import { pathOf } from "../cloud/groups/instances";
import type { Json } from "../cloud/http";
import { splice } from "../gke/network";
import { fleetOf } from "../hosts/fleet";

/** Further ports of this machine's loopback that VMs may reach, as a test's own webhook. */
export const openPorts = (cloud: Cloud) => (cloud.table<number[]>("_vms").openPorts ??= []);

export class VmNetwork {
  private constructor(
    /** A socket's path must be short. */
    readonly folder: string,
    readonly proxy: string,
    private readonly ports: readonly number[],
    private readonly servers: readonly Server[],
  ) {}

  /** `endpoints` are texts among which those on loopback are passed through. */
  static async open(cloud: Cloud, instance: Json, endpoints: readonly string[], indexes: readonly URL[]) {
    const [fleet, [nic]] = [fleetOf(cloud), instance.networkInterfaces];
    const [network = "", subnetwork = ""] = [nic.network, nic.subnetwork].map((selfLink) => pathOf({ selfLink }));
    const place: Place = { network, subnetwork, tags: instance.tags?.items ?? [] };
    const hasEgress = () => Boolean(nic.accessConfigs) || hasNat(cloud, place);
    const proxy = createHttpServer((_request, response) => response.writeHead(403).end());
    proxy.on("connect", ({ url }, client: Socket) => {
      const index = indexes.find(({ hostname, port }) => url === `${hostname}:${port || 443}`);
      if (!index || !hasEgress()) return void client.on("error", () => undefined).end("HTTP/1.1 403 Forbidden\r\n\r\n");
      client.write("HTTP/1.1 200 OK\r\n\r\n");
      splice(client, connect(Number(index.port || 443), index.hostname));
    });
    await once(proxy.listen(0, "127.0.0.1"), "listening");
    const proxyUrl = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
    const passed = [...endpoints, proxyUrl].flatMap((text) => /127\.0\.0\.1:(\d+)/.exec(text)?.[1] ?? []).map(Number);
    const ports = [...new Set([...passed, fleet.port, ...openPorts(cloud)])];

    const [folder, localAddress] = [mkdtempSync(join(tmpdir(), "pulumi-tpu-")), fleet.admitVisitor(place)];
    // Each connection starts with the address that was dialled, in a field of 16 bytes.
    const exits = ports.map((port) =>
      createServer({ allowHalfOpen: true }, (client) => {
        client
          .on("error", () => undefined)
          .once("readable", () => {
            const host = String(client.read(16)).trim();
            if (host.startsWith("127."))
              splice(client, connect({ host, port, localAddress, allowHalfOpen: true, noDelay: true }));
            else client.destroy();
          });
      }).listen(join(folder, String(port))),
    );
    return new VmNetwork(folder, proxyUrl, ports, [proxy, ...exits]);
  }

  /** A command as it is to be started inside the namespace. */
  before(command: readonly string[]): string[] {
    return [process.execPath, require.resolve("./gateway"), this.folder, this.ports.join(), ...command];
  }

  close(): void {
    for (const server of this.servers) server.close();
    rmSync(this.folder, { recursive: true, force: true });
  }
}
