// The way from a component in a stack's state to its object in a GKE cluster.
import { withEnvironment } from "../auth/settings";
import { InputError, list } from "../catalog/problems";
import { Kubernetes } from "../google/kubernetes";
import { servicesIn } from "../state/service-record";
import { nameOf, type StateResource } from "../state/stack";
import type { StackGoogle } from "./stack-google";

export function jobsIn(resources: readonly StateResource[]): StateResource[] {
  return resources.filter(({ type }) => type === "tpu:index:TpuJob");
}

/** The URN of the job with this name, or of the only one. Undefined where a service is meant. */
export function chooseJob(resources: readonly StateResource[], name: string | undefined): string | undefined {
  const [services, jobs] = [servicesIn(resources), jobsIn(resources).map(({ urn }) => urn)];
  const isService = services.some((service) => [undefined, service.name, service.placed?.name].includes(name));
  if (jobs.length === 0 || isService) return undefined;
  const [found, another] = jobs.filter((urn) => name === undefined || nameOf(urn) === name);
  if (found && !another) return found;
  const problem = found ? "The stack has several jobs" : `The stack has no job "${name}"`;
  throw new InputError([`${problem}; name ${list([...jobs.map(nameOf), ...services.map(({ name }) => name)])}.`]);
}

/** The component's child of this kind. Undefined if it has not been made, or its cluster is gone. */
export async function inCluster(
  { resources, google }: { readonly resources: readonly StateResource[]; readonly google: StackGoogle },
  urn: string,
  kind: string,
) {
  // After the deploy that has imported it, it is the child of the component's claim.
  const family = [urn, ...resources.filter(({ parent }) => parent === urn).map((child) => child.urn)];
  const saved = resources.find(({ parent = "", type }) => family.includes(parent) && type.endsWith(`:${kind}`));
  if (!saved) return undefined;
  const provider = resources.find((other) => saved.provider === `${other.urn}::${other.id}`);
  const [given, location, clusterName] = String(provider?.inputs?.clusterIdentifier).split("/");
  if (!clusterName) throw new Error("it is behind a Kubernetes provider of your own");
  const configured = resources.findLast(({ type }) => type === "pulumi:providers:gcp")?.inputs?.project;
  const project = given || String(configured ?? withEnvironment({}).project);
  const path = `projects/${project}/locations/${location}/clusters/${clusterName}`;
  const cluster = await google.ask(urn, project, (client) => Kubernetes.open(client, path));
  const [namespace = "", name = ""] = saved.id?.split("/") ?? [];
  return cluster && { cluster, namespace, name, inputs: saved.inputs };
}
