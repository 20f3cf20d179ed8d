// Whether a cluster has JobSet or Kueue, and who uses it.
import { CONTROLLERS, type ControllerName } from "../catalog/batch";
import { Failure } from "../catalog/faults/failure";
import type { Kubernetes, Metadata } from "./kubernetes";

interface WebhookConfiguration {
  readonly metadata: Metadata;
  readonly webhooks?: readonly { readonly rules?: readonly { readonly apiGroups?: readonly string[] }[] }[];
}

/**
 * The name of the controller's webhook configuration, if it is installed. Its definitions would prove nothing, as Helm
 * leaves JobSet's behind.
 */
export async function findController(cluster: Kubernetes, controller: ControllerName): Promise<string | undefined> {
  const path = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
  const sees = ({ webhooks = [] }: WebhookConfiguration, name: ControllerName) =>
    webhooks
      .flatMap(({ rules = [] }) => rules.flatMap(({ apiGroups = [] }) => apiGroups))
      .some((group) => CONTROLLERS[name].api.startsWith(`${group}/`));
  // Kueue's webhooks see JobSets too.
  const isIts = (found: WebhookConfiguration) =>
    sees(found, controller) && (controller === "kueue" || !sees(found, "kueue"));
  return (await cluster.list<WebhookConfiguration>(path)).find(isIts)?.metadata.name;
}

/** Why the controller's webhook does not answer, if it does not. Nothing is stored. */
export async function whySilent(cluster: Kubernetes, controller: ControllerName): Promise<string | undefined> {
  const { api, sample } = CONTROLLERS[controller];
  const body = { apiVersion: api, kind: sample.kind, metadata: { generateName: "pulumi-tpu-" }, spec: {} };
  try {
    const answer = await cluster.stream(`/apis/${api}/${sample.path}?dryRun=All`, { method: "POST", body });
    return answer?.resume() ? undefined : `the cluster does not serve ${api}`;
  } catch (error) {
    const { code = 500, evidence } = Failure.from(error).parts;
    // A refusal is an answer.
    return code < 500 ? undefined : evidence;
  }
}

/** The names of the queues or the JobSets that are there, and not on their way out. */
export async function usersOf(cluster: Kubernetes, controller: ControllerName): Promise<string[]> {
  const { api, serves } = CONTROLLERS[controller];
  const objects = await cluster.list<{ metadata: Metadata }>(`/apis/${api}/${serves}`);
  return objects.flatMap(({ metadata: { namespace, name, deletionTimestamp } }) =>
    deletionTimestamp ? [] : [namespace ? `${namespace}/${name}` : name],
  );
}
