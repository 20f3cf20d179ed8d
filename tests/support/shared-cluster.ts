// A platform team's cluster, with the jobs of other stacks on it.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { kubeOf, NAMESPACE, QUEUES } from "./gke";
import type { Project } from "./project";

export const JOBSETS = "/apis/jobset.x-k8s.io/v1alpha2/namespaces/default/jobsets";

export const platform = (pool = "", cluster = "", rest = "") => `
const cluster = new tpu.TpuCluster("ml", { location: "europe-west4-b", jobSet: true, kueue: true, ${cluster} }).access;
const { placement } = new tpu.TpuNodePool("v5e", {
  cluster, acceleratorType: "v5e-4", zone: "europe-west4-b", slices: 4, verify: { enabled: false }, quota: { enabled: false }, ${pool}
});
exports.selector = placement.nodeSelector;
${rest}`;

/** Each job notes its start in a bucket, and one that is `long` then stays. */
export const team = (body: string) => `
const cluster = new tpu.TpuCluster("ml", { location: "europe-west4-b", existing: "ml-platform" }).access;
const placement = tpu.resolvePlacement({ acceleratorType: "v5e-4" });
const unchecked = { cluster, runtime: { image: "team/train:1" }, verify: { enabled: false } };
const job = (name, id, { long, ...args } = {}, opts) => new tpu.TpuJob(name, {
  ...unchecked, placement, stopSeconds: 1, readiness: { log: "started" },
  buckets: [{ bucket: "work", path: "/work", grantAccess: false }],
  command: "echo " + id + " >> /work/starts; echo started" + (long ? "; sleep 3600" : ""),
  ...args,
}, opts);
const queue = (name, args, opts) => new tpu.TpuQueue(name, { cluster, quotas: [{ placement, slices: 2 }], ...args }, opts);
const group = (name) => new pulumi.ComponentResource("team:index:Group", name);
${body}`;

/** The ids of the jobs that have started, once for each start. */
export function starts(project: Project): string[] {
  const file = join(project.cloud.dir, "buckets/work/starts");
  return existsSync(file) ? readFileSync(file, "utf8").trim().split("\n").sort() : [];
}

const COLLECTIONS = [
  JOBSETS,
  QUEUES,
  ...["localqueues", "resourceflavors", "workloadpriorityclasses"].map((kind) => QUEUES.replace("clusterqueues", kind)),
  ...["secrets", "configmaps", "serviceaccounts"].map((kind) => `${NAMESPACE}/${kind}`),
  ...["roles", "rolebindings"].map((kind) => `/apis/rbac.authorization.k8s.io/v1/namespaces/default/${kind}`),
  "/apis/batch/v1/namespaces/default/jobs",
  "/apis/networking.k8s.io/v1/networkpolicies",
  "/apis/ray.io/v1/rayclusters",
];

/** The uid of each object whose name matches, by its collection and name. */
export async function objectsNamed(project: Project, names: RegExp): Promise<Record<string, string>> {
  const read = async (path: string) =>
    (await kubeOf(project).list(path))
      .filter(({ metadata }) => names.test(metadata.name))
      .map(({ metadata }) => [`${path.split("/").at(-1)}/${metadata.name}`, metadata.uid]);
  return Object.fromEntries((await Promise.all(COLLECTIONS.map(read))).flat());
}
