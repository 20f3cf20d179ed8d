// GKE's webhooks: one for Indexed Jobs on TPUs, the one that comes with the Ray add-on, and Autopilot's.
import { once } from "node:events";
import { createServer, type Server } from "node:https";
import { text } from "node:stream/consumers";
import type { Json } from "../cloud/http";
import type { ClusterState } from "./cluster-state";
import type { Keys } from "./control-plane";
import { chipsOf, isFinished } from "./kube";
import { chipsIn } from "./machines";
import { admitToAutopilot } from "./pod-disk";
import { GKE, TPU } from "./pools";

const PORT = 16444;

export class Webhooks {
  private server?: Server;

  constructor(private readonly cluster: ClusterState) {}

  async start(keys: Keys): Promise<void> {
    const [address] = this.cluster.spec.endpoint.split(":");
    this.server = createServer(keys, async (incoming, outgoing) => {
      const review: Json = await text(incoming).then(JSON.parse).catch(() => undefined); // prettier-ignore
      if (!review?.request) return outgoing.writeHead(400).end();
      const { uid, object } = review.request;
      const verdict = await this.admit(object).then(
        () => ({ allowed: true, patchType: "JSONPatch", patch: Buffer.from(patchFor(object)).toString("base64") }),
        ({ message }: Error) => ({ allowed: false, status: { message } }),
      );
      const answer = { apiVersion: review.apiVersion, kind: review.kind, response: { uid, ...verdict } };
      return outgoing.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(answer));
    });
    await once(this.server.listen(PORT, address), "listening");
    const rule = (group: string, resource: string) => {
      return { apiGroups: [group], apiVersions: ["v1"], operations: ["CREATE"], resources: [resource] };
    };
    await this.cluster.kube.apply("/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/tpu", {
      apiVersion: "admissionregistration.k8s.io/v1",
      kind: "MutatingWebhookConfiguration",
      metadata: { name: "tpu" },
      webhooks: [
        {
          name: "tpu.gke.example",
          admissionReviewVersions: ["v1"],
          sideEffects: "None",
          timeoutSeconds: 30,
          clientConfig: { url: `https://${address}:${PORT}/`, caBundle: btoa(keys.cert) },
          rules: [rule("", "pods"), rule("batch", "jobs"), rule("ray.io", "rayclusters")],
        },
      ],
    });
  }

  stop(): void {
    this.server?.close();
    this.server?.closeAllConnections();
  }

  private async admit(object: Json): Promise<void> {
    if (object.kind === "RayCluster") return checkRayCluster(object);
    if (object.kind === "Job") return placeJob(object);
    if (this.cluster.spec.autopilot?.enabled) admitToAutopilot(object);
    const isRay = object.metadata.labels?.["app.kubernetes.io/name"] === "kuberay";
    if (isRay && chipsOf(object) > 0) await this.placeRayWorker(object);
  }

  /** Gives a worker the first free place in the first slice of its group that has one. */
  private async placeRayWorker(pod: Json): Promise<void> {
    const { namespace, labels } = pod.metadata;
    const [ray, group] = [labels["ray.io/cluster"], labels["ray.io/group"]];
    const hosts = hostsOf(pod);
    const selector = `ray.io/cluster=${ray},ray.io/group=${group}`;
    const others = await this.cluster.kube.list(`/api/v1/namespaces/${namespace}/pods?labelSelector=${selector}`);
    const taken = others
      .filter((other) => !isFinished(other) && !other.metadata.deletionTimestamp)
      .map((other) => `${other.metadata.labels.replicaIndex}-${envOf(other, "TPU_WORKER_ID")}`);
    let place = 0;
    const nameOf = (at: number) => `${group}-${Math.floor(at / hosts)}-${at % hosts}`;
    while (taken.includes(nameOf(place))) place++;
    const replica = Math.floor(place / hosts);
    const [slice, subdomain] = [`${group}-${replica}`, `${ray}-headless`.slice(-50)];
    labels.replicaIndex = slice;
    setEnv(pod, { TPU_WORKER_ID: String(place % hosts), TPU_NAME: slice });
    if (envOf(pod, "MEGASCALE_NUM_SLICES")) {
      const coordinator = `${group}-0-0.${subdomain}`;
      setEnv(pod, {
        MEGASCALE_SLICE_ID: `${replica}`,
        MEGASCALE_PORT: "8081",
        MEGASCALE_COORDINATOR_ADDRESS: coordinator,
      });
    }
    if (hosts === 1) return;
    setEnv(pod, { TPU_WORKER_HOSTNAMES: hostnames(slice, hosts, subdomain) });
    const term = (...matchExpressions: Json[]) => ({
      requiredDuringSchedulingIgnoredDuringExecution: [
        { topologyKey: `${GKE}/gke-nodepool`, labelSelector: { matchExpressions } },
      ],
    });
    const same = { key: "ray.io/cluster", operator: "In", values: [ray] };
    const replicaIs = (operator: string) => ({ key: "replicaIndex", operator, values: [slice] });
    const affinity = { podAffinity: term(replicaIs("In"), same), podAntiAffinity: term(replicaIs("NotIn"), same) };
    Object.assign(pod.spec, { hostname: nameOf(place), subdomain, affinity });
  }
}

/** GKE may write these into each pod instead. In the Job they are the harder case, as a copy of it inherits them. */
function placeJob({ metadata, spec: { completionMode, parallelism, template } }: Json): void {
  const { subdomain } = template.spec;
  if (completionMode !== "Indexed" || !subdomain || parallelism < 2 || chipsOf(template) === 0) return;
  const index = { fieldRef: { fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']" } };
  setEnv(template, { TPU_WORKER_ID: index, TPU_WORKER_HOSTNAMES: hostnames(metadata.name, parallelism, subdomain) });
}

function checkRayCluster({ spec }: Json): void {
  for (const { template, numOfHosts = 1 } of spec.workerGroupSpecs ?? []) {
    if (chipsOf(template) === 0) continue;
    if (!template.spec.nodeSelector?.[`${GKE}/gke-tpu-topology`]) throw new Error("Failed to validate RayCluster");
    if (numOfHosts !== hostsOf(template)) {
      throw new Error("Number of workers in worker group not equal to specified topology");
    }
  }
}

function hostsOf(pod: Json): number {
  return Math.max(1, chipsIn(pod.spec.nodeSelector?.[`${GKE}/gke-tpu-topology`] ?? "1") / chipsOf(pod));
}

function hostnames(prefix: string, hosts: number, subdomain: string): string {
  return Array.from({ length: hosts }, (_, index) => `${prefix}-${index}.${subdomain}`).join();
}

function tpuContainer(pod: Json): Json {
  return pod.spec.containers.find(({ resources }: Json) => resources?.limits?.[TPU]);
}

function envOf(pod: Json, wanted: string): string | undefined {
  return tpuContainer(pod)?.env?.find(({ name }: Json) => name === wanted)?.value;
}

/** Values that the user set are kept. An object says where a value comes from. */
function setEnv(pod: Json, values: Record<string, string | object>): void {
  const env: Json[] = (tpuContainer(pod).env ??= []);
  const missing = Object.entries(values).filter(([name]) => !env.some((variable) => variable.name === name));
  env.push(
    ...missing.map(([name, value]) => (typeof value === "string" ? { name, value } : { name, valueFrom: value })),
  );
}

function patchFor(object: Json): string {
  return JSON.stringify(["metadata", "spec"].map((key) => ({ op: "replace", path: `/${key}`, value: object[key] })));
}
