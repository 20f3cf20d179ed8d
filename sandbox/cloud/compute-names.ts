// The full names of Compute Engine's resources, as the other services refer to them.
import type { Cloud } from "./cloud";
import type { Json } from "./http";

/** A network's, subnet's or disk's full name, from any form that Google accepts. */
export function fullName(reference: string, project: string, collection: string): string {
  return /projects\/.*/.exec(reference)?.[0] ?? `projects/${project}/${collection}/${reference.split("/").at(-1)}`;
}

export function networkName(reference: string | undefined, project: string): string {
  return fullName(reference || "default", project, "global/networks");
}

/** Every project has its default network, and the same in each region. */
export function exists(cloud: Cloud, name: string): boolean {
  return /networks\/default$/.test(name) || name in cloud.table(name.split("/").at(-2) ?? "");
}

/** The full name of the workload policy that a GKE node pool names, if it names one. */
export function policyOf(pool: string, { placementPolicy }: Json): string | undefined {
  const [, project, region] = /^projects\/([^/]+)\/locations\/([a-z]+-[a-z]+\d+)/.exec(pool) ?? [];
  const name = placementPolicy?.policyName;
  return name && `projects/${project}/regions/${region}/resourcePolicies/${name}`;
}
