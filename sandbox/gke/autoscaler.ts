// GKE's cluster autoscaler and node auto-provisioning, for TPU pods. It moves whole slices.
import { randomBytes } from "node:crypto";
import type { Json } from "../cloud/http";
import type { ClusterState } from "./cluster-state";
import { amount, chipsOf, isFinished, matches } from "./kube";
import { chipsIn, machineFor, machineType, singleHostTopology } from "./machines";
import { admitPool, boundsOf, denial, GKE, hostsOf, nodeName, nodeOf, TPU, type Pool } from "./pools";

/** GKE waits ten minutes. */
const IDLE_MILLISECONDS = 10_000;

export class Autoscaler {
  private readonly told = new Set<string>();
  private readonly lastUsed = new Map<string, number>();

  constructor(private readonly cluster: ClusterState) {}

  async step(pods: readonly Json[]): Promise<void> {
    const active = pods.filter((pod) => !isFinished(pod));
    const taken = new Set<string>(active.map((pod) => pod.spec.nodeName));
    const waiting = active.filter(
      (pod) =>
        chipsOf(pod) > 0 &&
        !pod.spec.nodeName &&
        !pod.metadata.deletionTimestamp &&
        pod.status.conditions?.some(({ reason }: Json) => reason === "Unschedulable"),
    );
    for (const pod of waiting) {
      if (!this.claimFreeNode(pod, taken) && (await this.scaleUp(pod))) this.claimFreeNode(pod, taken);
    }
    for (const pool of this.cluster.pools) this.scaleDown(pool, taken);
  }

  private claimFreeNode(pod: Json, taken: Set<string>): boolean {
    const free = this.cluster.pools
      .flatMap((pool) => pool.nodes.map((index) => nodeOf(this.cluster.name, pool, index)))
      .find((node) => !taken.has(node.metadata.name) && fits(pod, node));
    if (free) taken.add(free.metadata.name);
    return Boolean(free);
  }

  private async scaleUp(pod: Json): Promise<boolean> {
    const { cloud, name, pools } = this.cluster;
    const suitable = pools.filter((pool) => fits(pod, nodeOf(name, pool, nextIndex(pool))));
    const pool = suitable.find((pool) => pool.nodes.length < boundsOf(pool)[1]) ?? this.provision(pod);
    const obstacle = !pool
      ? suitable.length > 0
        ? `${suitable.length} max node group size reached`
        : `${pools.length} node(s) didn't match Pod's node affinity/selector`
      : this.limitReached(pool);
    if (!pool || obstacle) {
      await this.tell(pod, "Normal", "NotTriggerScaleUp", `pod didn't trigger scale-up: ${obstacle}`);
      return false;
    }
    const denied = denial(cloud, name, pool, hostsOf(pool));
    if (denied) {
      const zones = `Node scale up in zones ${pool.locations.join()} associated with this pod`;
      const message = `${zones} failed: ${denied}. Pod is at risk of not being scheduled.`;
      await this.tell(pod, "Warning", "FailedScaleUp", message);
      return false;
    }
    const before = pool.nodes.length;
    for (let host = 0; host < hostsOf(pool); host++) pool.nodes.push(nextIndex(pool));
    this.cluster.keep(pool);
    const growth = `{${pool.name} ${before}->${pool.nodes.length} (max: ${boundsOf(pool)[1]})}`;
    await this.tell(pod, "Normal", "TriggeredScaleUp", `pod triggered scale-up: [${growth}]`);
    return true;
  }

  /** The pool that auto-provisioning would make for a pod. */
  private provision(pod: Json): Pool | undefined {
    const { cloud, name, spec } = this.cluster;
    const selector = pod.spec.nodeSelector ?? {};
    const wanted = (key: string): string | undefined => selector[`${GKE}/${key}`];
    const machine = machineFor(wanted("gke-tpu-accelerator") ?? "", chipsOf(pod));
    const topology = wanted("gke-tpu-topology");
    const allowed: string[] = spec.autoscaling?.autoprovisioningLocations ?? [];
    const zone = selector["topology.kubernetes.io/zone"] ?? allowed[0] ?? spec.locations[0];
    const zones = allowed.length > 0 ? allowed : spec.locations;
    const enabled = spec.autopilot?.enabled || (spec.autoscaling?.enableNodeAutoprovisioning && zones.includes(zone));
    if (!enabled || !machine || !topology) return undefined;
    const single = topology === singleHostTopology(machineType(machine));
    const hash = randomBytes(4).toString("hex");
    const reservation = wanted("reservation-name");
    const pool: Pool = {
      name: `nap-${machine}-${hash}`,
      hash,
      autoprovisioned: true,
      nodes: [],
      locations: [zone],
      management: { autoRepair: !wanted("gke-flex-start") },
      autoscaling: {
        enabled: true,
        maxNodeCount: single ? 1000 : chipsIn(topology) / chipsOf(pod),
        locationPolicy: "ANY",
      },
      placementPolicy: single
        ? undefined
        : { type: "COMPACT", tpuTopology: topology, policyName: wanted("placement-policy-name") },
      config: {
        machineType: machine,
        spot: wanted("gke-spot") === "true",
        flexStart: wanted("gke-flex-start") === "true",
        reservationAffinity: reservation
          ? { consumeReservationType: "SPECIFIC_RESERVATION", values: [reservation] }
          : { consumeReservationType: "NO_RESERVATION" },
        labels: Object.fromEntries(Object.entries(selector).filter(([key]) => /\/(reservation|placement)-/.test(key))),
      },
    };
    try {
      admitPool(cloud, name, pool);
    } catch {
      return undefined;
    }
    return fits(pod, nodeOf(name, pool, 0)) ? pool : undefined;
  }

  /** The limits count every node in the cluster, and bind hand-made pools too. */
  private limitReached(growing: Pool): string | undefined {
    const { pools, spec } = this.cluster;
    if (spec.autopilot?.enabled || !spec.autoscaling?.enableNodeAutoprovisioning) return undefined;
    const limit = (type: string): string | undefined =>
      spec.autoscaling.resourceLimits.find(({ resourceType }: Json) => resourceType === type)?.maximum;
    const machines = [...pools.map((pool) => [pool, pool.nodes.length] as const), [growing, hostsOf(growing)] as const]
      .map(([pool, count]) => Array.from({ length: count }, () => machineType(pool.config.machineType)))
      .flat();
    const label = machineType(growing.config.machineType).tpu?.label ?? "";
    if (growing.autoprovisioned && limit(label) === undefined) return "no.scale.up.nap.pod.tpu.no.limit.defined";
    const totals = {
      cpu: machines.reduce((sum, { cpus }) => sum + cpus, 0),
      memory: machines.reduce((sum, { memoryGib }) => sum + memoryGib, 0),
      [label]: machines.reduce((sum, { tpu, chips }) => sum + (tpu?.label === label ? chips : 0), 0),
    };
    const over = Object.entries(totals).filter(([type, total]) => total > Number(limit(type) ?? Infinity));
    return over.length > 0 ? `1 max cluster ${over.map(([type]) => type).join(", ")} limit reached` : undefined;
  }

  private scaleDown(pool: Pool, taken: Set<string>): void {
    if (!machineType(pool.config.machineType).tpu) return;
    const idle = pool.nodes.filter((index) => {
      const node = nodeName(this.cluster.name, pool, index);
      if (taken.has(node) || !this.lastUsed.has(node)) this.lastUsed.set(node, Date.now());
      return Date.now() - (this.lastUsed.get(node) ?? 0) > IDLE_MILLISECONDS;
    });
    const spare = idle.slice(0, pool.nodes.length - boundsOf(pool)[0]);
    if (spare.length < hostsOf(pool)) return;
    for (const index of spare) this.lastUsed.delete(nodeName(this.cluster.name, pool, index));
    pool.nodes = pool.nodes.filter((index) => !spare.includes(index));
    if (pool.autoprovisioned && pool.nodes.length === 0) this.cluster.forget(pool);
  }

  private async tell(pod: Json, type: "Normal" | "Warning", reason: string, message: string): Promise<void> {
    if (this.told.has(pod.metadata.uid + message)) return;
    this.told.add(pod.metadata.uid + message);
    await this.cluster.kube.tell(pod, "cluster-autoscaler", type, reason, message);
  }
}

function nextIndex({ nodes }: Pool): number {
  let index = 0;
  while (nodes.includes(index)) index++;
  return index;
}

function fits(pod: Json, node: Json): boolean {
  const tolerated = ({ key, value }: Json) =>
    pod.spec.tolerations?.some(
      (one: Json) => (one.key ?? key) === key && (one.operator === "Exists" || one.value === value),
    );
  const asked = (resource: string) =>
    pod.spec.containers.reduce((sum: number, { resources }: Json) => sum + amount(resources?.requests?.[resource]), 0);
  const terms = pod.spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  const isBarred = ({ key, operator }: Json) => operator === "DoesNotExist" && key in node.metadata.labels;
  return (
    !terms?.every(({ matchExpressions }: Json) => matchExpressions?.some(isBarred)) &&
    matches(pod.spec.nodeSelector, node.metadata.labels) &&
    node.spec.taints.every(tolerated) &&
    ["cpu", "memory", TPU].every((resource) => asked(resource) <= amount(node.status.allocatable[resource]))
  );
}
