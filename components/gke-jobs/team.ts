// A queue's members: their namespace, their rights, and the rules that hold in it.
import * as pulumi from "@pulumi/pulumi";
import { quote, type Problems } from "../../catalog/problems";
import { checkInput } from "../../inputs/user-error";
import { disposable } from "../common/component";
import { kubernetes } from "../common/libraries";
import { tell } from "../common/tell";
import type { ClusterAccess } from "../gke/access";
import type { TpuQueueArgs } from "./queue-args";
import { admissionPolicy } from "./team-rules";

const RBAC = "rbac.authorization.k8s.io";
const READ = ["get", "list", "watch"];
const WRITE = [...READ, "create", "update", "patch", "delete"];

/** Kubernetes lets a member give a job's agents only rights that the member has, so those are here too. */
const IN_NAMESPACE = [
  { apiGroups: [""], resources: ["secrets", "configmaps", "serviceaccounts"], verbs: WRITE },
  { apiGroups: [""], resources: ["pods", "pods/log", "events", "services", "persistentvolumeclaims"], verbs: READ },
  { apiGroups: [""], resources: ["pods/portforward"], verbs: ["get", "create"] },
  { apiGroups: [RBAC], resources: ["roles", "rolebindings"], verbs: WRITE },
  { apiGroups: ["batch"], resources: ["jobs"], verbs: WRITE },
  { apiGroups: ["jobset.x-k8s.io"], resources: ["jobsets"], verbs: WRITE },
  { apiGroups: ["ray.io"], resources: ["rayclusters"], verbs: WRITE },
  { apiGroups: ["networking.k8s.io"], resources: ["networkpolicies"], verbs: WRITE },
  { apiGroups: ["kueue.x-k8s.io"], resources: ["workloads"], verbs: [...READ, "patch"] },
  { apiGroups: ["kueue.x-k8s.io"], resources: ["localqueues"], verbs: READ },
];
const IN_CLUSTER = [
  {
    apiGroups: ["kueue.x-k8s.io"],
    resources: ["clusterqueues", "resourceflavors", "workloadpriorityclasses"],
    verbs: READ,
  },
];

type Team = Pick<Required<TpuQueueArgs>, "members" | "allowHostNetwork">;

/** Undefined for a queue with no `members`. */
export function planTeam(problems: Problems, args: TpuQueueArgs, namespace: pulumi.Input<string>): Team | undefined {
  const { members, allowHostNetwork = false } = args;
  if (!members && allowHostNetwork)
    problems.add("allowHostNetwork means nothing without members; give those, or remove it.");
  if (!members) return undefined;
  if (typeof namespace === "string") checkOwnNamespace(problems, namespace);
  for (const member of members) if (typeof member === "string") readMember(problems, member);
  return { members, allowHostNetwork };
}

/** Members can read every Secret in theirs, and act as every service account. */
function checkOwnNamespace(problems: Problems, namespace: string): void {
  if (!/^(default|(kube|gke|gmp)-.*|.*-system)$/.test(namespace)) return;
  problems.add(
    `members need a namespace of their own, which "${namespace}" is not; set namespace to one such as "vision".`,
  );
}

/** GKE knows a person and a service account alike by their email. */
function readMember(problems: Problems, typed: string) {
  const [, kind = "user", email] =
    /^(?:(user|group|serviceAccount):\s*)?([^\s:@]+@[^\s:@]+)$/i.exec(typed.trim()) ?? [];
  if (!email)
    problems.add(`members has ${quote(typed)}; write it like "user:ana@example.com" or "group:vision@example.com".`);
  return { apiGroup: RBAC, kind: kind.toLowerCase() === "group" ? "Group" : "User", name: email?.toLowerCase() ?? "" };
}

interface TeamScope {
  readonly owner: pulumi.Resource;
  /** The component's name. */
  readonly name: string;
  readonly cluster: ClusterAccess;
  readonly inside: pulumi.CustomResourceOptions;
}

/** Gives the namespace, and all that must be there before a job is. */
export function declareTeam(
  { owner, name, cluster, inside }: TeamScope,
  queue: { readonly name: string; readonly namespace: pulumi.Input<string> },
  { members, allowHostNetwork }: Team,
) {
  const { core, rbac, admissionregistration: admission } = kubernetes();
  const read = <T>(check: (problems: Problems) => T) => checkInput(`TpuQueue "${name}"`, check);
  const namespace = pulumi
    .output(queue.namespace)
    .apply((known) => read((problems) => (checkOwnNamespace(problems, known), known)));
  const subjects = pulumi
    .all([...members])
    .apply((known) => read((problems) => known.map((one) => readMember(problems, one))));
  pulumi.all([subjects, cluster.features]).apply(([known, features]) => {
    if (features?.securityGroup !== false || !known.some(({ kind }) => kind === "Group")) return;
    void tell.warn("The groups among members get no rights until the cluster has a securityGroup.", owner);
  });

  // A patch makes the namespace or finds it. It holds the team's claims and Secrets, so no stack owns or deletes it.
  const kept = { ...disposable(owner), provider: inside.provider, retainOnDelete: true };
  const home = new core.v1.NamespacePatch(name, { metadata: { name: namespace } }, kept);

  const metadata = { name: `${queue.name}-rules` };
  const spec = admissionPolicy(queue.name, allowHostNetwork);
  const policy = new admission.v1.ValidatingAdmissionPolicy(name, { metadata, spec }, inside);
  const matchResources = { namespaceSelector: onlyIn(namespace) };
  const rules = new admission.v1.ValidatingAdmissionPolicyBinding(
    name,
    { metadata, spec: { policyName: metadata.name, validationActions: ["Deny"], matchResources } },
    { ...inside, dependsOn: policy },
  );

  // A Role in the namespace would be the members' to edit.
  const grant = (what: string, granted: typeof IN_NAMESPACE, where?: pulumi.Input<string>) => {
    const [own, metadata] = [`${name}-${what}`, { name: `${queue.name}-${what}` }];
    const role = new rbac.v1.ClusterRole(own, { metadata, rules: granted }, inside);
    const roleRef = { apiGroup: RBAC, kind: "ClusterRole", name: metadata.name };
    const binding = { metadata: { ...metadata, namespace: where }, roleRef, subjects };
    const Binding = where ? rbac.v1.RoleBinding : rbac.v1.ClusterRoleBinding;
    return new Binding(own, binding, { ...inside, dependsOn: [role, rules, home] });
  };
  return { home, grants: [grant("members", IN_NAMESPACE, namespace), grant("readers", IN_CLUSTER)] };
}

export function onlyIn(namespace: pulumi.Input<string>) {
  return { matchLabels: { "kubernetes.io/metadata.name": namespace } };
}
