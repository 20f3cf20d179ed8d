// Starts the real `kubernetes` provider, and stands between it and the engine so that it is never given a cluster
// outside the sandbox. A proxy setting would not do, as clusters on this machine's loopback are real too.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { homedir } from "node:os";
import { delimiter } from "node:path";
import { parse } from "yaml";
import type { Json } from "../cloud/http";
import { fromSdk, leaveWithEngine } from "../engine/rpc";
import { openSession } from "../providers/gcp/session";
import { UNKNOWN } from "../providers/serve";
import { answerForRelease } from "./helm-release";
import { answerForExisting } from "./strict-create";
import { kubernetesProvider } from "./tools";

const LIMITS = { "grpc.max_receive_message_length": 400 * 2 ** 20 };

/** The text of each kubeconfig that the provider might read. A setting is either the text or a path. */
function kubeconfigs(settings: readonly unknown[]): string[] {
  const given = settings
    .map((setting: Json) => setting?.value ?? setting)
    .filter((setting) => setting && setting !== UNKNOWN);
  const ambient = (process.env.KUBECONFIG || "~/.kube/config").split(delimiter);
  return [...given, ...ambient].map((setting) => {
    const path = String(setting).replace(/^~/, homedir());
    return existsSync(path) ? readFileSync(path, "utf8") : String(setting);
  });
}

/** Gives the endpoint of the first cluster that the provider is given. */
async function refuseRealClusters(request: Json): Promise<string | undefined> {
  const simulated: string[] = await openSession("", 0).call("GET", "sandbox/gke/endpoints");
  const settings = [
    request.getArgs()?.toJavaScript().kubeconfig,
    request.getVariablesMap().get("kubernetes:config:kubeconfig"),
  ];
  const clusters = kubeconfigs(settings).flatMap(
    (text) => parse(text, { logLevel: "error", merge: true })?.clusters ?? [],
  );
  const endpoints = clusters.map(({ cluster }) => {
    const found = simulated.find((endpoint) => cluster?.server === `https://${endpoint}`);
    if (found && !cluster["proxy-url"]) return found;
    throw new Error(
      `The sandbox will not reach the Kubernetes cluster at ${cluster?.server}, which it does not simulate. ` +
        "Take the kubeconfig from a cluster that is made in the sandbox.",
    );
  });
  return endpoints[0];
}

/** It serves whichever SDK the project has, so it gives that one's version, or the engine would warn at every run. */
function pluginInfo(): Buffer {
  const { version } = createRequire(`${process.cwd()}/`)("@pulumi/kubernetes/package.json");
  return Buffer.from(
    new (fromSdk("@pulumi/pulumi/proto/plugin_pb").PluginInfo)().setVersion(version).serializeBinary(),
  );
}

async function main(): Promise<void> {
  const grpc = fromSdk("@grpc/grpc-js");
  const { ResourceProviderService: service } = fromSdk("@pulumi/pulumi/proto/provider_grpc_pb");
  // Inside a pod, the provider would fall back on that pod's own cluster.
  const { KUBERNETES_SERVICE_HOST, ...env } = process.env;
  const command = ["--pdeathsig", "KILL", await kubernetesProvider(), ...process.argv.slice(2)];
  const real = spawn("setpriv", command, { stdio: ["ignore", "pipe", "inherit"], env, detached: true });
  real.on("exit", (code) => process.exit(code ?? 1));
  const port = parseInt(String(await once(real.stdout, "data")));
  const client = new grpc.Client(`127.0.0.1:${port}`, grpc.credentials.createInsecure(), LIMITS);
  const server = new grpc.Server(LIMITS);
  const asIs = (bytes: Buffer) => bytes;
  let endpoint: string | undefined;
  for (const { path, requestDeserialize } of Object.values<Json>(service)) {
    const forward = async ({ request }: Json, reply: (error: Json, answer?: Buffer) => void) => {
      try {
        if (path.endsWith("/Configure")) endpoint = await refuseRealClusters(requestDeserialize(request));
        const release = await answerForRelease(path, () => requestDeserialize(request), endpoint);
        if (release) return reply(null, release);
        const existing = path.endsWith("/Create") && (await answerForExisting(requestDeserialize(request), endpoint));
        if (existing) return reply(null, existing);
        if (path.endsWith("/GetPluginInfo")) return reply(null, pluginInfo());
        client.makeUnaryRequest(path, asIs, asIs, request, reply);
      } catch (error) {
        reply({ code: grpc.status.UNKNOWN, details: (error as Error).message });
      }
    };
    server.register(path, forward, asIs, asIs, "unary");
  }
  server.bindAsync("127.0.0.1:0", grpc.ServerCredentials.createInsecure(), (_error: unknown, bound: number) => {
    console.log(String(bound));
  });
  leaveWithEngine();
}

void main();
