import { join } from "node:path";
import type { Cloud } from "../cloud/cloud";
import type { Json } from "../cloud/http";
import { accountTokens } from "../cloud/rights";
import { Autoscaler } from "./autoscaler";
import { Charts } from "./charts";
import type { ClusterState } from "./cluster-state";
import { ControlPlane } from "./control-plane";
import { DevicePlugins } from "./device-plugin";
import { isFinished, podPath, type Kube } from "./kube";
import { Kubelet } from "./kubelet";
import { machineType } from "./machines";
import { PodLogs } from "./pod-logs";
import { instanceOf, nodeName, nodeOf, type Pool } from "./pools";
import { Webhooks } from "./webhooks";

const TICK_MILLISECONDS = 1000;

/** A running cluster: a real control plane, and around it the parts of GKE that are simulated. */
export class Cluster implements ClusterState {
  readonly dir: string;
  readonly charts = new Charts(this);
  private readonly controlPlane: ControlPlane;
  private readonly webhooks = new Webhooks(this);
  private readonly kubelet = new Kubelet(this);
  private readonly logs = new PodLogs(this);
  private readonly autoscaler = new Autoscaler(this);
  private readonly devicePlugins = new DevicePlugins();
  private pods = new Map<string, Json>();
  /** Each Node as it was last registered. */
  private registered = new Map<string, string>();
  private turn: Promise<unknown> = Promise.resolve();
  private due = false;
  private timer?: NodeJS.Timeout;

  /** `name` is its full name, under which the table of clusters holds its `spec`. */
  constructor(
    readonly cloud: Cloud,
    readonly name: string,
  ) {
    this.dir = join(cloud.dir, "gke", this.spec.id);
    this.controlPlane = new ControlPlane(this.dir, this.spec.endpoint);
  }

  get spec(): Json {
    return this.cloud.table("clusters")[this.name];
  }

  get kube(): Kube {
    return this.controlPlane.kube;
  }

  get pools(): Pool[] {
    const all = Object.entries(this.cloud.table<Pool>("nodePools"));
    return all.filter(([name]) => name.startsWith(`${this.name}/`)).map(([, pool]) => pool);
  }

  keep(pool: Pool): void {
    this.cloud.table("nodePools")[`${this.name}/nodePools/${pool.name}`] = pool;
  }

  forget(pool: Pool): void {
    delete this.cloud.table("nodePools")[`${this.name}/nodePools/${pool.name}`];
  }

  async start(): Promise<void> {
    await Promise.all([this.controlPlane.start(this.cloud.token, accountTokens(this.cloud)), this.kubelet.start()]);
    this.spec.masterAuth = { clusterCaCertificate: btoa(this.controlPlane.keys.cert) };
    await this.webhooks.start(this.controlPlane.keys);
    await Promise.all([this.logs.start(this.controlPlane.keys), this.charts.resume()]);
    const nodes = await this.kube.list("/api/v1/nodes");
    this.registered = new Map(nodes.map(({ metadata }) => [metadata.name, ""]));
    await this.configure();
    this.pods = await this.kube.follow("/api/v1/pods", () => this.nudge());
    this.timer = setInterval(() => this.nudge(), TICK_MILLISECONDS);
  }

  /** Brings the add-ons and nodes in line with the tables. */
  async configure(): Promise<void> {
    await this.controlPlane.setRayOperator(this.spec.addonsConfig?.rayOperatorConfig?.enabled === true);
    await this.inTurn(() => this.registerNodes());
  }

  async stop(): Promise<void> {
    clearInterval(this.timer);
    this.timer = undefined;
    await this.turn;
    await this.kubelet.stop();
    this.webhooks.stop();
    this.logs.stop();
    await this.charts.stop();
    await this.controlPlane.stop();
  }

  /** Takes the hosts of every spot pool, or of the named pool. */
  preempt(name: string | undefined): Promise<void> {
    const pools = this.pools.filter((pool) => (name ? pool.name === name : pool.config.spot));
    const nodes = pools.flatMap((pool) => pool.nodes.map((index) => nodeName(this.name, pool, index)));
    return this.kubelet.lose([...this.pods.values()].filter(({ spec }) => nodes.includes(spec.nodeName)));
  }

  /** Keeps Compute Engine's instances and the bill in line with the pools. */
  account(): void {
    const instances = this.cloud.table("_gkeInstances");
    const wanted = new Map(
      this.pools.flatMap((pool) => pool.nodes.map((index) => instanceOf(this.cloud, this.name, pool, index))),
    );
    for (const [name, instance] of Object.entries(instances)) {
      if (instance.cluster !== this.name || wanted.has(name)) continue;
      delete instances[name];
      this.cloud.charge(name, 0);
    }
    for (const [name, instance] of wanted) {
      if (!instances[name]) this.cloud.charge(name, machineType(instance.machineType.split("/").at(-1)).chips);
      instances[name] = instance;
    }
  }

  private nudge(): void {
    if (this.due || !this.timer) return;
    this.due = true;
    // A call that fails, as when a pod has just gone, is made again at the next tick.
    this.inTurn(async () => {
      this.due = false;
      await this.autoscaler.step([...this.pods.values()]);
      await this.registerNodes();
      await this.kubelet.step([...this.pods.values()]);
    }).catch(() => undefined);
  }

  private inTurn(work: () => Promise<void>): Promise<void> {
    const done = this.turn.then(work);
    this.turn = done.catch(() => undefined);
    return done;
  }

  /** GKE evicts the pods of a node that it removes, which marks them as disrupted. */
  private async drain(node: string): Promise<void> {
    const pods = [...this.pods.values()].filter((pod) => pod.spec.nodeName === node && !isFinished(pod));
    const evict = (pod: Json) =>
      this.kube.call("POST", `${podPath(pod)}/eviction`, {
        apiVersion: "policy/v1",
        kind: "Eviction",
        metadata: { name: pod.metadata.name },
      });
    await Promise.allSettled(pods.map(evict));
  }

  private async registerNodes(): Promise<void> {
    this.account();
    const made = this.pools.flatMap((pool) => pool.nodes.map((index) => nodeOf(this.name, pool, index)));
    const nodes = this.devicePlugins.show(made).map((node) => this.logs.serving(node));
    for (const name of this.registered.keys()) {
      if (nodes.some(({ metadata }) => metadata.name === name)) continue;
      await this.drain(name);
      await this.kube.call("DELETE", `/api/v1/nodes/${name}`);
      this.registered.delete(name);
    }
    for (const node of nodes) {
      const { name } = node.metadata;
      if (this.registered.get(name) === JSON.stringify(node)) continue;
      await this.kube.apply(`/api/v1/nodes/${name}`, node);
      await this.kube.apply(`/api/v1/nodes/${name}/status`, node);
      this.registered.set(name, JSON.stringify(node));
    }
  }
}
