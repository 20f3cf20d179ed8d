// Finds what Compute Engine has at a place. We make zonal groups, and others also make regional ones and lone instances.
import { regionOf } from "../../catalog/zones";
import type { Google } from "../client";
import { pathIn } from "../operations";
import type { SlicePlace } from "./backend";
import { metadataOf } from "./compute-status";
import type { Found, Group, Instance, Machine, ManagedInstance } from "./compute-types";

export const zonePath = ({ project, zone }: SlicePlace) => `projects/${project}/zones/${zone}`;

export function groupPath(place: SlicePlace): string {
  return `${zonePath(place)}/instanceGroupManagers/${place.name}`;
}

export async function readPlace(google: Google, place: SlicePlace): Promise<Found> {
  const { project, zone, name } = place;
  const find = <T>(path: string) => google.find<T>("compute", `v1/${path}`);
  const zonal = await find<Group>(groupPath(place));
  if (zonal) return readGroup(google, place, zonal);
  const lone = await find<Instance>(`${zonePath(place)}/instances/${name}`);
  if (lone) return { instances: [lone] };
  const regional = await find<Group>(`projects/${project}/regions/${regionOf(zone)}/instanceGroupManagers/${name}`);
  const found = regional && (await readGroup(google, place, regional));
  // Its hosts may be in another zone of the region.
  return found?.instances.length ? found : { instances: [] };
}

async function readGroup(google: Google, place: SlicePlace, group: Group): Promise<Found> {
  const policy = !group.status?.appliedAcceleratorTopologies?.[0] && group.resourcePolicies?.workloadPolicy;
  const [template, instances, asked] = await Promise.all([
    google.find<{ properties: Machine }>("compute", `v1/${pathIn(group.instanceTemplate)}`),
    instancesOf(google, place, group),
    policy ? google.find<{ workloadPolicy?: Policy }>("compute", `v1/${pathIn(policy)}`) : undefined,
  ]);
  return { group, template: template?.properties, instances, topology: asked?.workloadPolicy?.acceleratorTopology };
}

interface Policy {
  readonly acceleratorTopology?: string;
}

/** Hosts are named after their group, unless whoever made it has named each. */
async function instancesOf(google: Google, place: SlicePlace, group: Group): Promise<Instance[]> {
  const named = async (pattern: string) => {
    const query = { filter: `name eq "${pattern}"`, maxResults: "500" };
    const alike = await google.list<Instance>("compute", `v1/${zonePath(place)}/instances`, "items", { query });
    return alike.filter((one) => metadataOf(one)["created-by"]?.endsWith(`/instanceGroupManagers/${place.name}`));
  };
  const usual = await named(`${group.baseInstanceName}-.*`);
  if (usual.length >= (group.targetSize ?? 0) || group.currentActions?.creating) return usual;
  const names = (await managedBy(google, group)).map(({ instance }) => instance.split("/").at(-1));
  return names.length > usual.length ? named(`(${names.join("|")})`) : usual;
}

export async function managedBy(google: Google, { selfLink }: Group): Promise<readonly ManagedInstance[]> {
  const path = `v1/${pathIn(selfLink)}/listManagedInstances`;
  const found = await google.find<{ managedInstances?: ManagedInstance[] }>("compute", path, { method: "POST" });
  return found?.managedInstances ?? [];
}
