// Who a component's pods run as.
import * as pulumi from "@pulumi/pulumi";
import type { GrantProps } from "../../lifecycle/gke/grant";
import { disposable } from "../common/component";
import { googleOf } from "../common/google";
import { kubernetes, organizations, storage } from "../common/libraries";
import { orElse } from "../common/outputs";
import { LifecycleResource } from "../common/resource";
import type { ClusterAccess } from "./access";
import { partsOfBucket, type Buckets } from "./buckets";
import type { CheckPlan } from "./check-plan";
import type { PodScope } from "./pod-runtime";
import { landlordOf } from "./tenancy";

/** The service account that a component's pods run as, and its access to their buckets by Workload Identity. */
export function declareIdentity(
  { owner, name, opts }: PodScope,
  plan: { name: string; buckets: Buckets; check: Pick<CheckPlan, "namespace"> },
  cluster: ClusterAccess,
  existing: pulumi.Input<string> | undefined,
): { serviceAccount: pulumi.Input<string>; resources: pulumi.Resource[] } {
  const { namespace } = plan.check;
  const serviceAccount = existing ?? plan.name;
  const resources: pulumi.Resource[] = [];
  if (existing === undefined) {
    resources.push(new (kubernetes().core.v1.ServiceAccount)(name, { metadata: { name: plan.name, namespace } }, opts));
  }
  const granted = plan.buckets.filter(({ grantAccess }) => grantAccess);
  if (granted.length === 0) return { serviceAccount, resources };

  const projectId = googleOf(owner, cluster.project as pulumi.Input<string> | undefined).project;
  const { number } = organizations().getProjectOutput({ projectId }, { parent: owner });
  const pool = pulumi.interpolate`projects/${number}/locations/global/workloadIdentityPools/${projectId}.svc.id.goog`;
  // Kubernetes runs a pod that names no account as this one.
  const account = orElse(serviceAccount, "default");
  const member = pulumi.interpolate`principal://iam.googleapis.com/${pool}/subject/ns/${namespace}/sa/${account}`;
  for (const { bucket, path, readOnly } of granted) {
    const role = readOnly ? "roles/storage.objectViewer" : "roles/storage.objectUser";
    const grant = { bucket: partsOfBucket(bucket).name, role, member };
    // The identity pool comes into being with a project's first cluster.
    const dependsOn = opts.provider;
    const shared = existing === undefined ? undefined : { namespace, account, workload: plan.name, readOnly };
    const props = { ...landlordOf(owner, cluster), ...grant, shared };
    const claim = new LifecycleResource<GrantProps>("Grant", `${name}:${path}`, props, [], disposable(owner));
    // Only the claim revokes it.
    const retained = { ...disposable(owner), retainOnDelete: true, dependsOn: [dependsOn ?? [], claim].flat() };
    resources.push(new (storage().BucketIAMMember)(`${name}:${path}`, grant, retained));
  }
  return { serviceAccount, resources };
}
