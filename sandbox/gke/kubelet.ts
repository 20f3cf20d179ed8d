// One kubelet for all of a cluster's nodes, and the cluster's DNS records.
import type { Json } from "../cloud/http";
import type { ClusterState } from "./cluster-state";
import { packageIndexes } from "./images";
import { chipsOf, isFinished, matches, podPath } from "./kube";
import { PodNetwork } from "./network";
import { disruption, PodRun } from "./pod";
import { nodeName } from "./pools";

/** GKE takes a minute or more. Meanwhile the peers of a lost pod crash. */
const NOTICE_MILLISECONDS = 10_000;

export class Kubelet {
  private readonly network = new PodNetwork();
  private readonly runs = new Map<string, PodRun>();
  /** The pods that are being ended, and when each pod on a silent node was first missed. */
  private readonly ending = new Set<string>();
  private readonly missed = new Map<string, number>();
  private discarding: Promise<unknown> = Promise.resolve();

  constructor(private readonly cluster: ClusterState) {}

  async start(): Promise<void> {
    const { cloud, spec } = this.cluster;
    await this.network.start(spec.endpoint, await packageIndexes(), () => !cloud.fault("no-egress"));
  }

  async step(pods: readonly Json[]): Promise<void> {
    const { cloud, kube, name, pools } = this.cluster;
    const nodes = new Map(
      pools.flatMap((pool) => pool.nodes.map((index) => [nodeName(name, pool, index), { pool, index }])),
    );
    for (const [uid, run] of this.runs) {
      if (pods.some((pod) => pod.metadata.uid === uid)) continue;
      this.discarding = Promise.allSettled([this.discarding, run.discard()]);
      this.runs.delete(uid);
    }
    for (const pod of pods.filter(({ spec }) => spec.nodeName)) {
      const { uid, deletionTimestamp, deletionGracePeriodSeconds } = pod.metadata;
      const node = nodes.get(pod.spec.nodeName);
      if (node && chipsOf(pod) > 0 && !isFinished(pod) && cloud.fault("silent-node", node.index)) {
        await this.miss(pod);
      } else if (node && !deletionTimestamp && !this.missed.has(uid)) {
        if (!this.runs.has(uid) && !isFinished(pod))
          this.runs.set(uid, new PodRun(this.cluster, this.network, pod, node));
      } else if ((deletionGracePeriodSeconds !== 0 || !isFinished(pod)) && !this.ending.has(uid)) {
        this.ending.add(uid);
        // A call that fails is made again at the next step.
        void this.remove(pod, node ? (deletionGracePeriodSeconds ?? 0) : 0)
          .catch(() => undefined)
          .finally(() => this.ending.delete(uid));
      }
    }
    const running = pods.filter((pod) => pod.status.podIP && !isFinished(pod));
    if (running.length > 0) this.network.setNames(records(await kube.list("/api/v1/services"), running));
  }

  private async remove(pod: Json, graceSeconds: number): Promise<void> {
    const { kube } = this.cluster;
    const { uid } = pod.metadata;
    await this.runs.get(uid)?.end(graceSeconds);
    if (!isFinished(await kube.call("GET", podPath(pod))))
      await kube.call("PATCH", `${podPath(pod)}/status`, { metadata: { uid }, status: { phase: "Failed" } });
    await kube.call("DELETE", podPath(pod), { gracePeriodSeconds: 0, preconditions: { uid } });
  }

  /** The control plane evicts the pod of a node that it cannot reach. With no kubelet to confirm that, it stays Running. */
  private async miss(pod: Json): Promise<void> {
    const { kube } = this.cluster;
    const { uid, deletionTimestamp } = pod.metadata;
    await this.runs.get(uid)?.stop();
    if (!this.missed.has(uid)) this.missed.set(uid, Date.now());
    if (deletionTimestamp || Date.now() < (this.missed.get(uid) ?? 0) + NOTICE_MILLISECONDS) return;
    const conditions = [disruption("DeletionByTaintManager", "Taint manager: deleting due to NoExecute taint")];
    await kube.call("PATCH", `${podPath(pod)}/status`, { status: { conditions } });
    await kube.call("DELETE", podPath(pod));
  }

  /** The pods' hosts are gone without warning. The status that follows is the one that a kubelet leaves at a shutdown. */
  async lose(pods: readonly Json[]): Promise<void> {
    const running = pods.filter((pod) => !isFinished(pod));
    await Promise.all(running.map(({ metadata }) => this.runs.get(metadata.uid)?.stop()));
    const message = "Pod was terminated in response to imminent node shutdown.";
    const conditions = [disruption("TerminationByKubelet", message)];
    const status = { phase: "Failed", reason: "Terminated", message, conditions };
    const tell = (pod: Json) => this.cluster.kube.call("PATCH", `${podPath(pod)}/status`, { status });
    setTimeout(() => void Promise.allSettled(running.map(tell)), NOTICE_MILLISECONDS).unref();
  }

  async stop(): Promise<void> {
    await Promise.all([this.discarding, ...[...this.runs.values()].map((run) => run.stop())]);
    await this.network.stop();
  }
}

/** There is no proxy, so every Service resolves to its pods as a headless one does. */
function records(services: readonly Json[], pods: readonly Json[]): Record<string, string[]> {
  const names: Record<string, string[]> = {};
  for (const { metadata, spec } of services.filter(({ spec }) => spec.selector)) {
    const domain = `${metadata.name}.${metadata.namespace}.svc.cluster.local`;
    for (const pod of pods) {
      const ready = pod.status.conditions?.some(({ type, status }: Json) => type === "Ready" && status === "True");
      const selected = pod.metadata.namespace === metadata.namespace && matches(spec.selector, pod.metadata.labels);
      if (!selected || !(ready || spec.publishNotReadyAddresses)) continue;
      (names[domain] ??= []).push(pod.status.podIP);
      if (pod.spec.subdomain === metadata.name) names[`${pod.spec.hostname}.${domain}`] = [pod.status.podIP];
    }
  }
  return names;
}
