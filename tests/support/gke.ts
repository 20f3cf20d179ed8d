import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { createServer, type Server } from "node:https";
import { join } from "node:path";
import { Cluster } from "../../dist/sandbox/gke/cluster";
import { makeCertificate } from "../../dist/sandbox/gke/control-plane";
import { Kube } from "../../dist/sandbox/gke/kube";
import { until, type Project } from "./project";

export const NAMESPACE = "/api/v1/namespaces/default";
export const QUEUES = "/apis/kueue.x-k8s.io/v1beta2/clusterqueues";
export const RAY_CLUSTERS = "/apis/ray.io/v1/namespaces/default/rayclusters";

/**
 * For a file that talks only to GKE's own API: its clusters get no control plane, which takes seconds to start. In its
 * place is a server that has nothing.
 */
export function withoutKubernetes(): void {
  const servers = new Map<Cluster, Server>();
  Object.assign(Cluster.prototype, {
    async start(this: Cluster) {
      const [address, port] = this.spec.endpoint.split(":");
      const files = [join(this.dir, "cluster.crt"), join(this.dir, "cluster.key")] as const;
      mkdirSync(this.dir, { recursive: true });
      if (!existsSync(files[0])) await makeCertificate(...files, address);
      const [cert, key] = files.map((file) => readFileSync(file, "utf8"));
      const server = createServer({ cert, key }, (_request, response) => response.writeHead(404).end());
      await once(server.listen(port, address), "listening");
      servers.set(this, server);
      this.spec.masterAuth = { clusterCaCertificate: btoa(cert) };
      this.account();
    },
    async configure(this: Cluster) {
      this.account();
    },
    async stop(this: Cluster) {
      servers.get(this)?.close().closeAllConnections();
    },
  });
}

/** A client of the project's one cluster. */
export function kubeOf(project: Project): Kube {
  const [{ endpoint, masterAuth }] = Object.values<any>(project.cloud.table("clusters"));
  return new Kube(endpoint, project.cloud.token, atob(masterAuth.clusterCaCertificate));
}

export const CLUSTERS = "container/v1beta1/projects/sandbox-project/locations/europe-west4/clusters";

export async function google(project: Project, method: string, path: string, body?: object): Promise<any> {
  const { api, token } = project.cloud;
  const headers = { authorization: `Bearer ${token}` };
  return (await fetch(`${api.url}/${path}`, { method, headers, body: JSON.stringify(body) })).json();
}

/** Makes the cluster "theirs", outside any stack. */
export async function makeCluster(project: Project, settings: object): Promise<void> {
  const { name } = await google(project, "POST", CLUSTERS, { cluster: { name: "theirs", ...settings } });
  const operation = CLUSTERS.replace("clusters", `operations/${name}`);
  await until(async () => (await google(project, "GET", operation)).status === "DONE");
}

const KINDS = [
  ...["pods", "services", "secrets", "configmaps", "serviceaccounts", "nodes", "namespaces"].map(
    (kind) => `/api/v1/${kind}`,
  ),
  ...["roles", "rolebindings"].map((kind) => `/apis/rbac.authorization.k8s.io/v1/${kind}`),
  "/apis/batch/v1/jobs",
  "/apis/networking.k8s.io/v1/networkpolicies",
  "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations",
];

/** All that "theirs" is and holds, with the collections at `more`. */
export async function everything(project: Project, more: string[] = []) {
  const kube = kubeOf(project);
  const objects = (await Promise.all([...KINDS, ...more].map((path) => kube.list(path)))).flat();
  const names = objects.map(({ metadata }) => `${metadata.name} ${metadata.uid}`);
  return { names, inventory: project.cloud.inventory(), cluster: await google(project, "GET", `${CLUSTERS}/theirs`) };
}

/** The node pools that have TPUs, as the API has them. */
export function tpuPools(project: Project): any[] {
  return Object.values<any>(project.cloud.table("nodePools")).filter(({ config }) => /\dt$/.test(config.machineType));
}

export async function rayWorkers(kube: Kube): Promise<any[]> {
  return kube.list(`${NAMESPACE}/pods?labelSelector=ray.io/node-type=worker`);
}

/** What a report of `slices` proven slices of `hosts` hosts must say. */
export function proven(hosts: number, slices = 1) {
  const counts = { local: 4, global: 4 * hosts };
  return {
    proven: true,
    platform: "tpu",
    kind: "TPU v5 lite",
    ...counts,
    hosts: Array.from({ length: hosts * slices }, (_, index) => ({ worker: index % hosts, ...counts })),
  };
}

const SUBMIT = `
import json, os, sys, time, urllib.request
address, name, script, wanted = sys.argv[1:]
def call(path, body=None):
    headers = {"Authorization": "Bearer " + os.environ["RAY_AUTH_TOKEN"], "Content-Type": "application/json"}
    request = urllib.request.Request(address + "/api/jobs/" + path, body and json.dumps(body).encode(), headers)
    return json.load(urllib.request.urlopen(request))
env = {"env_vars": {"SCRIPT": script}}
call("", {"submission_id": name, "entrypoint": 'python -uc "$SCRIPT"', "runtime_env": env})
while call(name)["status"] != "FAILED" and wanted not in call(name + "/logs")["logs"]:
    time.sleep(1)
open("/dev/termination-log", "w").write(call(name + "/logs")["logs"][-4000:])
`;

/**
 * Submits a script to Ray from a client pod, with the stack's `client` output. Gives the job's log once `wanted` is in
 * it, or the job has failed.
 */
export async function submit(project: Project, name: string, script: string, wanted: string): Promise<string> {
  const kube = kubeOf(project);
  const { address, labels, env } = project.outputs().client;
  const command = ["python", "-c", SUBMIT, address, name, script, wanted];
  const container = { name, image: "python:3.11", command, env, terminationMessagePolicy: "FallbackToLogsOnError" };
  const spec = { restartPolicy: "Never", containers: [container] };
  await kube.call("POST", `${NAMESPACE}/pods`, { metadata: { name, labels }, spec });
  const ended = async () =>
    (await kube.call("GET", `${NAMESPACE}/pods/${name}`)).status.containerStatuses?.[0].state.terminated;
  await until(ended, 600);
  return (await ended()).message;
}

export const EXPORT_CLIENT = "exports.client = { address: ray.address, labels: ray.clientLabels, env: ray.clientEnv };";
