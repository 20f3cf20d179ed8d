// A host's own metadata server, from which JAX learns the slice. Sources: JAX's cloud_tpu_cluster.py, torch_xla's
// _internal/tpu.py, and a real v4-256's `tpu-env`.
import { once } from "node:events";
import { createServer, type Server } from "node:http";
import { text } from "node:stream/consumers";

const INSTANCE = "/computeMetadata/v1/instance/";
const ATTRIBUTES = "/computeMetadata/v1/instance/attributes/";
const ACCOUNT = "/computeMetadata/v1/instance/service-accounts/default/";
/** With their limits. Source: Google's compute/docs/metadata/manage-guest-attributes. */
const GUEST_ATTRIBUTE = /^\/computeMetadata\/v1\/instance\/guest-attributes\/([\w-]+\/[\w-]{1,128})$/;

export interface TpuHost {
  readonly name: string;
  readonly id: string;
  readonly zone: string;
  readonly acceleratorType: string;
  readonly topology: string;
  readonly worker: number;
  readonly addresses: readonly string[];
}

/** What the Cloud TPU API adds to a node's own metadata. */
export function tpuAttributes(host: TpuHost): Record<string, string> {
  const { name, id, zone, acceleratorType, topology, worker, addresses } = host;
  const env = { ACCELERATOR_TYPE: acceleratorType, NODE_ID: name, TOPOLOGY: topology, WORKER_ID: worker, ZONE: zone };
  return {
    "accelerator-type": acceleratorType,
    "instance-id": name,
    "agent-worker-number": String(worker),
    "worker-network-endpoints": addresses.map((address, at) => `${id}:${at}:${address}`).join(),
    "tpu-env": asTpuEnv(env),
  };
}

/** What Compute Engine adds. It has other keys in `tpu-env`, and bare names for the workers. Source: users' hosts. */
export function computeAttributes(
  host: Omit<TpuHost, "name" | "id" | "addresses"> & { names: readonly string[] },
): Record<string, string> {
  const { zone, acceleratorType, topology, worker, names } = host;
  const env = {
    TPU_ACCELERATOR_TYPE: acceleratorType,
    NODE_ID: 0,
    TOPOLOGY: topology,
    TPU_WORKER_ID: worker,
    ZONE: zone,
  };
  return {
    "accelerator-type": acceleratorType,
    "agent-worker-number": String(worker),
    "worker-network-endpoints": names.join(),
    "tpu-env": asTpuEnv(env),
  };
}

function asTpuEnv(values: object): string {
  return Object.entries(values)
    .map(([key, value]) => `${key}: '${value}'\n`)
    .join("");
}

/** What a metadata server asks of its machine. */
export interface MetadataSource {
  attributes(): Readonly<Record<string, string>>;
  reaches?(address: string, port: number): boolean;
  /** Keeps a guest attribute, and gives the HTTP status. */
  publish?(path: string, value: string): number;
  resolve?(name: string): string | undefined;
  readonly account?: Readonly<Record<string, string>>;
  /** What stands directly under `instance/`. */
  instance?(): Readonly<Record<string, string>>;
  /** By their whole paths after the version. */
  readonly others?: Readonly<Record<string, string>>;
  powerOff?(): void;
}

/** The sandbox's own paths, `/firewall?to=ADDRESS&port=PORT`, `/dns?name=NAME` and `/power-off`, stand for the machine. */
export async function serveMetadata(address: string, port: number, source: MetadataSource): Promise<Server> {
  const { attributes, reaches = () => true, publish: write = () => 403, resolve = () => undefined } = source;
  const { account = {}, instance = () => ({}), others = {}, powerOff } = source;
  const server = createServer(async (request, response) => {
    const { url = "", headers, method } = request;
    const { pathname, searchParams: query } = new URL(url, "http://host");
    const under = (folder: string, values: Readonly<Record<string, string>>) =>
      pathname.startsWith(folder) ? values[pathname.slice(folder.length)] : undefined;
    const value =
      under(ATTRIBUTES, attributes()) ??
      under(ACCOUNT, account) ??
      under(INSTANCE, instance()) ??
      under("/computeMetadata/v1/", others);
    const guest = method === "PUT" && GUEST_ATTRIBUTE.exec(pathname)?.[1];
    response.shouldKeepAlive = false;
    if (pathname === "/firewall") response.end(String(reaches(query.get("to") ?? "", Number(query.get("port")))));
    else if (pathname === "/dns") response.end(resolve(query.get("name") ?? ""));
    else if (pathname === "/power-off") response.end(powerOff);
    else if (headers["metadata-flavor"] !== "Google") response.writeHead(403).end("Missing Metadata-Flavor header.");
    else if (guest)
      response
        .writeHead(
          await text(request).then(
            (body) => write(guest, body),
            () => 400,
          ),
        )
        .end();
    else response.writeHead(value === undefined ? 404 : 200, { "Metadata-Flavor": "Google" }).end(value);
  });
  await once(server.listen(port, address), "listening");
  return server;
}
