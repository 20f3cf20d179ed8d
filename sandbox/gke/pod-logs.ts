// The kubelet's /containerLogs, from which the API server gets a pod's log.
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import type { ServerResponse } from "node:http";
import { createServer, type Server } from "node:https";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Json } from "../cloud/http";
import type { ClusterState } from "./cluster-state";
import type { Keys } from "./control-plane";
import { isFinished } from "./kube";

const PORT = 16445;
const FOLLOW_MILLISECONDS = 300;

export class PodLogs {
  private server?: Server;

  constructor(private readonly cluster: ClusterState) {}

  private get address(): string {
    return this.cluster.spec.endpoint.split(":")[0];
  }

  /** Only the API server has the certificate that this asks for. */
  async start(keys: Keys): Promise<void> {
    this.server = createServer({ ...keys, ca: keys.cert, requestCert: true }, (incoming, outgoing) => {
      this.serve(new URL(incoming.url ?? "", "https://kubelet"), outgoing).catch(() => outgoing.destroy());
    });
    await once(this.server.listen(PORT, this.address), "listening");
  }

  stop(): void {
    this.server?.close();
    this.server?.closeAllConnections();
  }

  /** The node, with this as its kubelet. */
  serving(node: Json): Json {
    const addresses = [{ type: "InternalIP", address: this.address }];
    return { ...node, status: { ...node.status, addresses, daemonEndpoints: { kubeletEndpoint: { Port: PORT } } } };
  }

  private async serve({ pathname, searchParams }: URL, outgoing: ServerResponse): Promise<unknown> {
    const [, route, namespace, pod, container] = pathname.split("/");
    const file = join(this.cluster.dir, "logs", `${pod}.${container}.log`);
    if (route !== "containerLogs" || !existsSync(file)) return outgoing.writeHead(400).end("waiting to start");
    const limit = (name: string) => Number(searchParams.get(name) ?? Infinity);
    let log = readFileSync(file);
    const lines = log.toString().split(/(?<=\n)/);
    const tail = Buffer.from(lines.slice(Math.max(lines.length - limit("tailLines"), 0)).join(""));
    outgoing.writeHead(200, { "content-type": "text/plain" }).write(tail.subarray(0, limit("limitBytes")));
    for (let isLive = searchParams.get("follow") === "true"; isLive && !outgoing.closed;) {
      await sleep(FOLLOW_MILLISECONDS);
      const found = await this.cluster.kube
        .call("GET", `/api/v1/namespaces/${namespace}/pods/${pod}`)
        .catch(() => undefined);
      const { initContainerStatuses = [], containerStatuses = [] } = found?.status ?? {};
      const status = [...initContainerStatuses, ...containerStatuses].find(({ name }) => name === container);
      isLive = status?.state.running && !isFinished(found);
      const sent = log.length;
      outgoing.write((log = readFileSync(file)).subarray(sent));
    }
    return outgoing.end();
  }
}
