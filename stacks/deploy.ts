import { resolve } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import type { CostRange } from "../catalog/prices";
import { nearest } from "../catalog/problems";
import { TpuJob } from "../components/gke-jobs/job";
import { TpuQueue } from "../components/gke-jobs/queue";
import type { BucketMount } from "../components/gke/buckets";
import { TpuCluster } from "../components/gke/cluster";
import { TpuNodePool } from "../components/gke/node-pool";
import { resolvePlacement, type Placement } from "../components/gke/placement";
import type { QuotaOptions } from "../components/quota/options";
import { TpuRayCluster } from "../components/ray/cluster";
import { TpuNetwork } from "../components/vm/tpu-network";
import { TpuVm } from "../components/vm/tpu-vm";
import { TpuWatcher } from "../components/watcher/tpu-watcher";
import type { Cluster, Placed } from "./entries";
import { poolNames, type Environment } from "./environment";
import { CLUSTER, mostOf, RAY } from "./subjects";
import { bucketMeant, deployBuckets, deployWork, type Urls } from "./work";

export interface Adjustments {
  /** A cluster that exists already, and was read for the rules. */
  readonly existing?: TpuCluster;
  /** Arguments that replace an entry's own, to keep its secrets. */
  conceal(entry: object): object;
  /** What the rules demand of a component's quota check. */
  quotaFor(kind: string, name: string): QuotaOptions;
}

function each<T, R>(entries: Readonly<Record<string, T>>, make: (entry: T, name: string) => R): Record<string, R> {
  return Object.fromEntries(Object.entries(entries).map(([name, entry]) => [name, make(entry, name)]));
}

function adjusted<T extends { quota?: QuotaOptions }>(adjust: Adjustments, kind: string, name: string, args: T): T {
  return { ...args, ...adjust.conceal(args), quota: { ...args.quota, ...adjust.quotaFor(kind, name) } };
}

/** The stack's own network, for an entry that names no other. */
function joining(shared: TpuNetwork | undefined, { network }: { network?: string }) {
  return shared && !network ? { network: shared.network, subnetwork: shared.subnetwork } : {};
}

/** Declares the components, and gives the stack's outputs. */
export function deploy(environment: Environment, adjust: Adjustments): object {
  const network = environment.network && new TpuNetwork("network", environment.network);
  const vms = each(environment.vms, ({ protect, ...args }, name) => {
    return new TpuVm(name, { ...adjusted(adjust, "TpuVm", name, args), ...joining(network, args) }, { protect });
  });
  const buckets = deployBuckets(environment);
  const {
    cluster,
    pools = {},
    ray,
    jobs = {},
  } = environment.cluster ? deployGke(environment, environment.cluster, network, buckets, adjust) : {};
  const results = deployWork(environment, vms, buckets, adjust.conceal);
  if (environment.watcher) deployWatcher(environment, network);

  const proven = [...Object.values(vms), ...Object.values(pools)];
  const costs = [...proven, ...(cluster ? [cluster] : [])].map(({ hourlyCostUsd }) => hourlyCostUsd);
  const isFull = environment.outputs === "full";
  // Each host takes seven lines at the end of every deploy.
  const shown = (devices: TpuVm["devices"]): pulumi.Output<object> =>
    isFull ? devices : devices.apply(({ hosts: _hosts, ...rest }) => rest);
  const nodesOf = ({ devices, slices, summary }: TpuVm) => ({
    devices,
    nodeNames: slices.map(({ nodeName }) => nodeName),
    summary,
  });
  const outputs = {
    buckets: unlessEmpty(buckets),
    devices: isFull && proven.length === 1 ? proven[0]?.devices : undefined,
    hourlyCostUsd: total(costs),
    results: isFull ? unlessEmpty(results) : undefined,
    vms: isFull ? unlessEmpty(each(vms, nodesOf)) : undefined,
    cluster: cluster && { name: cluster.name, kubeconfig: cluster.kubeconfig },
    pools: unlessEmpty(each(pools, ({ devices, placement }) => ({ devices: shown(devices), placement }))),
    jobs: unlessEmpty(each(jobs, ({ name, devices }) => ({ name, devices: shown(devices) }))),
    ray: ray && { devices: shown(ray.devices), address: ray.address, submitCommand: ray.submitCommand },
  };
  return Object.fromEntries(Object.entries(outputs).filter(([, value]) => value !== undefined));
}

function deployWatcher(environment: Environment, network: TpuNetwork | undefined): void {
  const { include, ...args } = environment.watcher ?? {};
  const paths = include?.map((path) => resolve(pulumi.getRootDirectory(), path));
  // The stack's own network has a subnet only in its region, and NAT there. Every region has a zone b.
  const region = network && !args.network ? environment.network?.region : undefined;
  const inside = region && { zone: `${region}-b`, externalIp: false, ...joining(network, args) };
  new TpuWatcher("watcher", { ...inside, ...args, include: paths });
}

function deployGke(
  environment: Environment,
  entry: Cluster,
  network: TpuNetwork | undefined,
  buckets: Urls,
  adjust: Adjustments,
) {
  const { protect, ...args } = entry;
  const roomForPools =
    args.autoProvisioning &&
    Object.values(environment.pools).map((pool) => {
      const { acceleratorType, topology, chipsPerHost } = pool;
      return { acceleratorType, topology, chipsPerHost, slices: mostOf(pool) };
    });
  const cluster =
    adjust.existing ??
    new TpuCluster(
      CLUSTER,
      { ...adjusted(adjust, "TpuCluster", CLUSTER, args), ...joining(network, args), roomForPools },
      { protect },
    );
  const pools = each(environment.pools, ({ protect, ...args }, name) => {
    return new TpuNodePool(
      name,
      { ...adjusted(adjust, "TpuNodePool", name, args), cluster: cluster.access },
      { protect },
    );
  });
  const placed = <Entry extends Placed>({
    pool = poolNames(environment)[0] ?? "",
    placement: shape,
    ...rest
  }: Entry) => {
    const placement = shape ? resolvePlacement(shape) : (pools[pool]?.placement ?? cluster.placements[Number(pool)]);
    return { ...rest, placement: (rest.acceleratorType ? undefined : placement) as Placement };
  };
  const mounted = (entry: { buckets?: readonly (BucketMount & { bucket: string })[] }) => ({
    buckets: entry.buckets?.map((mount) => ({ ...mount, bucket: bucketMeant(buckets, mount.bucket) })),
  });
  const queues = each(environment.queues, ({ quotas, ...args }, name) => {
    return new TpuQueue(name, { ...args, quotas: quotas.map(placed), cluster: cluster.access });
  });
  const queueMeant = (at: string, typed: string | undefined) => {
    // Any other name is that of a queue in the cluster.
    const queue = typed && Object.hasOwn(queues, typed) ? queues[typed]?.name : typed;
    const meant = typeof queue === "string" && nearest(queue, Object.keys(queues));
    if (meant) void pulumi.log.warn(`tpu:${at}.queue "${queue}" is not in tpu:queues. Did you mean "${meant}"?`);
    return queue;
  };
  const jobs = each(environment.jobs, ({ protect, ...args }, name) => {
    const queue = queueMeant(`jobs.${name}`, args.queue);
    const source = args.source && resolve(pulumi.getRootDirectory(), args.source);
    return new TpuJob(
      name,
      { ...placed(args), ...adjust.conceal(args), ...mounted(args), queue, source, cluster: cluster.access },
      { protect },
    );
  });
  if (!environment.ray) return { cluster, pools, jobs };
  const workers = environment.ray.workers.map(placed);
  const rayArgs = {
    ...environment.ray,
    ...adjust.conceal(environment.ray),
    ...mounted(environment.ray),
    workers,
    queue: queueMeant("ray", environment.ray.queue),
    cluster: cluster.access,
  };
  return { cluster, pools, jobs, ray: new TpuRayCluster(RAY, rayArgs) };
}

function unlessEmpty<T extends object>(entries: T): T | undefined {
  return Object.keys(entries).length > 0 ? entries : undefined;
}

/** Undefined if any price is not known. */
function total(costs: readonly (CostRange | number | undefined)[]): CostRange | undefined {
  const ranges = costs.map((cost) => (typeof cost === "number" ? { min: cost, max: cost } : cost));
  const sum = (end: keyof CostRange) =>
    Math.round(ranges.reduce((all, range) => all + (range?.[end] ?? NaN), 0) * 100) / 100;
  return Number.isNaN(sum("max")) ? undefined : { min: sum("min"), max: sum("max") };
}
