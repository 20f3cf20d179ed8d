// Who holds quota, and the refusal of what would go over a limit.
import type { Cloud } from "../cloud";
import { ApiError, type Json } from "../http";
import { acceleratorOf } from "../tpu/accelerators";
import { ADDRESSES, limitOf, machineMetric, METRICS, nodeMetric, type Scope } from "./metrics";

export interface Draw {
  readonly project: string;
  readonly zone: string;
  readonly metric: string;
  readonly family?: string;
  readonly amount: number;
}

const regionOf = (zone: string) => zone.replace(/-[^-]+$/, "");

/** What a node takes. `request` is its queued resource, which holds quota in every state, failed and suspended too. */
export function nodeDraws(name: string, node: Json, request?: Json): Draw[] {
  const [, project = "", , zone = ""] = name.split("/");
  const { prefix, hosts, chips, cores } = acceleratorOf(node, zone);
  const { spot, preemptible, reserved } = node.schedulingConfig ?? {};
  const transient = spot || preemptible || request?.spot || request?.provisioningModel === "FLEX_START";
  if (reserved || request?.reservationName || request?.guaranteed?.reserved) return [];
  return [{ project, zone, metric: nodeMetric(prefix, hosts, Boolean(transient)), amount: chips * cores }];
}

export function addressDraws(name: string, amount: number): Draw[] {
  const [, project = "", , zone = ""] = name.split("/");
  return amount > 0 ? [{ project, zone, metric: ADDRESSES, amount }] : [];
}

/** What a Compute Engine instance takes. Its `selfLink` gives its project and zone. */
export function instanceDraws(instance: Json): Draw[] {
  const name = /projects\/.*/.exec(instance.selfLink)?.[0] ?? "";
  const [, project = "", , zone = ""] = name.split("/");
  const addresses = addressDraws(name, instance.networkInterfaces?.[0]?.accessConfigs?.length ?? 0);
  const [, machineType, chips] = /((?:ct\d|tpu)[^/]*-(\d+)t)$/.exec(instance.machineType ?? "") ?? [];
  if (!machineType || instance.reservationAffinity?.consumeReservationType === "SPECIFIC_RESERVATION") return addresses;
  const spot = ["SPOT", "FLEX_START"].includes(instance.scheduling?.provisioningModel);
  return [...addresses, { project, zone, ...machineMetric(machineType, spot), amount: Number(chips) }];
}

/** Every Compute Engine instance, GKE's nodes among them. */
export function instances(cloud: Cloud): Json[] {
  const nodes = Object.values(cloud.table("_gkeInstances")).map(({ cluster, ...instance }) => instance);
  return [...Object.values(cloud.table("instances")), ...nodes];
}

/** An instance that waits has nothing yet. */
const holdsQuota = ({ status }: Json) => status !== "PENDING";

function draws(cloud: Cloud): Draw[] {
  const requests = cloud.table("queuedResources");
  return [
    ...Object.values(cloud.table("nodes")).flatMap((node) => [
      ...(node.queuedResource in requests ? [] : nodeDraws(node.name, node)),
      ...addressDraws(node.name, node.networkConfig?.enableExternalIps ? acceleratorOf(node, "").hosts : 0),
    ]),
    ...Object.values(requests).flatMap((request) => nodeDraws(request.name, request.tpu.nodeSpec[0].node, request)),
    ...instances(cloud).filter(holdsQuota).flatMap(instanceDraws),
  ];
}

function total(
  all: readonly Draw[],
  { project, metric, family }: Omit<Draw, "zone" | "amount">,
  place: string,
): number {
  return all
    .filter((draw) => draw.project === project && draw.metric === metric && draw.family === family)
    .filter(({ zone }) => zone === place || regionOf(zone) === place)
    .reduce((sum, { amount }) => sum + amount, 0);
}

export function usageOf(cloud: Cloud, project: string, metric: string, place: string): number {
  return total(draws(cloud), { project, metric }, place);
}

/** Google's words for the first limit that more draws would break, if any. */
export function shortage(cloud: Cloud, wanted: readonly Draw[]): string | undefined {
  const all = [...draws(cloud), ...wanted];
  for (const draw of wanted) {
    const metric = METRICS.find(({ name }) => name === draw.metric) ?? {
      name: draw.metric,
      scopes: ["region" as Scope],
    };
    for (const scope of metric.scopes) {
      const place = scope === "zone" ? draw.zone : regionOf(draw.zone);
      const limit = limitOf(cloud, metric, scope, place, draw.family);
      if (limit < 0 || total(all, draw, place) <= limit) continue;
      if (metric.name === ADDRESSES)
        return `You have reached IN_USE_ADDRESSES limit. Limit: ${limit} in region ${place}.`;
      const [service = "", name = ""] = metric.name.split("/");
      if (!service.startsWith("tpu"))
        return `Quota '${name.toUpperCase()}' exceeded. Limit: ${limit}.0 in ${scope} ${place}.`;
      const id = `${name.replace(/-/g, "").toUpperCase()}PerProjectPer${scope === "zone" ? "Zone" : "Region"}ForTPUAPI`;
      return `Quota limit '${id}' has been exceeded. Limit: ${limit} in ${scope} ${place}.`;
    }
  }
  return undefined;
}

/** Refuses a new node, or a request for one, that does not fit. */
export function requireQuota(cloud: Cloud, name: string, node: Json, request?: Json): void {
  const hosts = node.networkConfig?.enableExternalIps ? acceleratorOf(node, "").hosts : 0;
  const description = shortage(cloud, [...nodeDraws(name, node, request), ...addressDraws(name, hosts)]);
  if (!description) return;
  const details = [{ "@type": "type.googleapis.com/google.rpc.QuotaFailure", violations: [{ description }] }];
  throw new ApiError(429, description, { details });
}
