import { sliceOfMachine } from "../../catalog/hardware";
import type { Need, Platform } from "../../catalog/quota";
import { capacityOf as capacityOfInstance } from "../slices/compute-status";
import type { Instance } from "../slices/compute-types";
import { capacityOf, sliceOfNode } from "../slices/tpu-api-status";
import type { Node, NodeSpec, QueuedResource } from "../slices/tpu-api-types";
import type { QuotaSource, Reading } from "./source";

/** Something that exists and holds quota: a node, a queued request, or one VM of a node pool. */
export interface QuotaUsage extends Pick<Need, "platform" | "slice" | "slices" | "capacity" | "location"> {
  readonly kind: "node" | "queued request" | "node pool" | "instance";
  /** As in `Need.names`. */
  readonly name: string;
  readonly state: string;
  readonly addresses: number;
}

export interface ProjectUsage {
  readonly all: readonly QuotaUsage[];
  /** Places that did not answer, and may hold more. */
  readonly unreachable: readonly string[];
}

/** All that holds a platform's quota in the project, in every zone. */
export function readUsage(source: QuotaSource, platform: Platform): Promise<Reading<ProjectUsage>> {
  return platform === "tpu-vm"
    ? source.read("the project's TPU nodes", () => listNodes(source))
    : source.read("the project's TPU instances", () => listInstances(source));
}

const last = (path: string) => path.slice(path.lastIndexOf("/") + 1);

async function listNodes(source: QuotaSource): Promise<ProjectUsage> {
  type Page = { nodes?: Node[]; queuedResources?: QueuedResource[]; unreachable?: string[] };
  const lists = await Promise.all([
    source.pages<Page>("tpu", "v2", "locations/-/nodes"),
    // Only this version tells flex-start from on-demand.
    source.pages<Page>("tpu", "v2alpha1", "locations/-/queuedResources"),
  ]);
  const pages = lists.flat();
  const requests = pages.flatMap((page) => page.queuedResources ?? []);
  // Names may spell the project as its number or as its id.
  const place = (name = "") => name.slice(name.indexOf("/locations/"));
  const requested = new Map(requests.map(({ name }) => [place(name), 0]));
  const nodes = pages
    .flatMap((page) => page.nodes ?? [])
    .flatMap((node) => {
      const addresses = node.networkEndpoints?.filter(({ accessConfig }) => accessConfig?.externalIp).length ?? 0;
      const soFar = requested.get(place(node.queuedResource));
      if (soFar === undefined) return usage(node.name, node, { kind: "node", state: node.state, addresses });
      requested.set(place(node.queuedResource), soFar + addresses);
      return [];
    });
  const queued = requests.flatMap((request) =>
    (request.tpu?.nodeSpec ?? []).flatMap(({ node, multiNodeParams }, index) =>
      usage(request.name, node, {
        kind: "queued request",
        state: request.state?.state,
        slices: multiNodeParams?.nodeCount,
        capacity: node && capacityOf(node, request),
        addresses: index === 0 ? requested.get(place(request.name)) : 0,
      }),
    ),
  );
  return { all: [...nodes, ...queued], unreachable: pages.flatMap((page) => page.unreachable ?? []).map(last) };
}

function usage(
  fullName: string,
  node: NodeSpec | undefined,
  known: Partial<QuotaUsage> & Pick<QuotaUsage, "kind">,
): QuotaUsage[] {
  const slice = node && sliceOfNode(node);
  if (!slice) return [];
  const { kind, state = "UNKNOWN", slices = 1, addresses = 0 } = known;
  const capacity = known.capacity ?? capacityOf(node);
  const location = fullName.split("/")[3] ?? "";
  return [{ platform: "tpu-vm", kind, name: last(fullName), location, slice, slices, capacity, state, addresses }];
}

async function listInstances(source: QuotaSource): Promise<ProjectUsage> {
  type Page = { items?: Record<string, { instances?: Instance[] }>; unreachables?: string[] };
  const query = { filter: 'machineType eq ".*/(ct[0-9]|tpu).*"', returnPartialSuccess: "true" };
  const pages = await source.pages<Page>("compute", "v1", "aggregated/instances", query);
  const instances = pages.flatMap((page) => Object.values(page.items ?? {})).flatMap((zone) => zone.instances ?? []);
  const all = instances.flatMap((instance): QuotaUsage[] => {
    const slice = sliceOfMachine(last(instance.machineType));
    if (!slice || ["TERMINATED", "STOPPED", "SUSPENDED"].includes(instance.status)) return [];
    const { "goog-k8s-cluster-name": cluster, "goog-k8s-node-pool-name": pool } = instance.labels ?? {};
    const group = instance.metadata?.items?.find(({ key }) => key === "created-by")?.value;
    const configs = instance.networkInterfaces?.flatMap(({ accessConfigs }) => accessConfigs ?? []) ?? [];
    return [
      {
        platform: "gke",
        kind: pool ? "node pool" : "instance",
        name: pool ? `${cluster}/${pool.replace(/^nap-.*/, "nap")}` : last(group ?? instance.name),
        location: last(instance.zone),
        slice,
        slices: 1 / slice.hosts,
        capacity: capacityOfInstance(instance),
        state: instance.status,
        addresses: configs.filter(({ natIP }) => natIP).length,
      },
    ];
  });
  return { all, unreachable: pages.flatMap((page) => page.unreachables ?? []).map(last) };
}
