// A container's variables and volumes, from the objects that its pod names.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import type { Json } from "../cloud/http";
import { write } from "../hosts/hardware";
import type { ClusterState } from "./cluster-state";
import type { Pool } from "./pools";

/** Where a pod runs. `enter` leads into its network, and `index` is its node's place in the pool. */
export interface PodSetting {
  readonly cluster: ClusterState;
  readonly pod: Json;
  readonly dir: string;
  readonly enter: readonly string[];
  readonly pool: Pool;
  readonly index: number;
}

/** Why a container cannot start yet, under the kubelet's name for it. */
export class Waiting extends Error {
  constructor(
    readonly reason: string,
    message: string,
  ) {
    super(message);
  }
}

async function dataOf({ cluster, pod }: PodSetting, kind: "secret" | "configmap", { name, optional }: Json) {
  const path = `/api/v1/namespaces/${pod.metadata.namespace}/${kind}s/${name}`;
  const { data = {} } = await cluster.kube.call("GET", path).catch(() => {
    if (optional) return {};
    throw new Waiting("CreateContainerConfigError", `${kind} "${name}" not found`);
  });
  const decode = (value: string) => Buffer.from(value, kind === "secret" ? "base64" : "utf8");
  return Object.fromEntries(Object.entries<string>(data).map(([key, value]) => [key, decode(value)]));
}

function field(pod: Json, { fieldPath }: Json): string {
  const [, path = "", key] = /^([\w.]+)(?:\['(.*)'\])?$/.exec(fieldPath) ?? [];
  return [...path.split("."), ...(key ? [key] : [])].reduce((value, part) => value?.[part], pod) ?? "";
}

/** Kubernetes puts a variable in place of `$(NAME)`, and `$` in place of `$$`. */
export function expand(text: string, env: Record<string, string>): string {
  return text.replace(/\$\$|\$\(([^)]*)\)/g, (all, name?: string) => (name === undefined ? "$" : (env[name] ?? all)));
}

export async function variablesOf(setting: PodSetting, container: Json): Promise<Record<string, string>> {
  const env: Record<string, string> = {};
  for (const { secretRef, configMapRef, prefix = "" } of container.envFrom ?? []) {
    const data = await dataOf(setting, secretRef ? "secret" : "configmap", secretRef ?? configMapRef);
    for (const [key, value] of Object.entries(data)) env[prefix + key] = String(value);
  }
  for (const { name, value = "", valueFrom = {} } of container.env ?? []) {
    const { fieldRef, secretKeyRef, configMapKeyRef } = valueFrom;
    const ref = secretKeyRef ?? configMapKeyRef;
    const found = ref
      ? (await dataOf(setting, secretKeyRef ? "secret" : "configmap", ref))[ref.key]
      : fieldRef
        ? field(setting.pod, fieldRef)
        : expand(value, env);
    if (found !== undefined) env[name] = String(found);
    else if (!ref.optional)
      throw new Waiting("CreateContainerConfigError", `couldn't find key ${ref.key} in ${ref.name}`);
  }
  return env;
}

/**
 * Google answers the writes of a pod's own identity with HTTP 412 if the bucket lacks uniform access. Here they fail as on
 * a read-only disk. So do those of a pod on the host's network, which has the node's identity unless it asks for its own. Source: the troubleshooting page of gcsfuse's CSI driver.
 */
export function refusesWrites({ cluster, pod }: PodSetting, name: string): boolean {
  const volume = pod.spec.volumes.find((other: Json) => other.name === name);
  const { bucketName, hostNetworkPodKSA } = volume.csi?.volumeAttributes ?? {};
  if (bucketName && pod.spec.hostNetwork && hostNetworkPodKSA !== "true") return true;
  const bucket = cluster.cloud.table("buckets")[bucketName];
  return Boolean(bucket) && !bucket.iamConfiguration?.uniformBucketLevelAccess?.enabled;
}

/** Fills a volume, and gives its folder on this machine. A bucket and a claim are folders that last, and any other volume is empty. */
export async function volumeFolder(setting: PodSetting, name: string): Promise<string> {
  const { cluster, pod } = setting;
  const volume = pod.spec.volumes.find((other: Json) => other.name === name);
  const { bucketName: bucket, mountOptions = "" } = volume.csi?.volumeAttributes ?? {};
  const [claim, folder = ""] = [volume.persistentVolumeClaim?.claimName, /only-dir=([^,]*)/.exec(mountOptions)?.[1]];
  const dir = bucket
    ? join(cluster.cloud.dir, "buckets", encodeURIComponent(bucket), join("/", folder))
    : claim
      ? join(cluster.dir, "claims", pod.metadata.namespace, claim)
      : join(setting.dir, "volumes", name);
  if (bucket && !(cluster.spec.autopilot?.enabled || cluster.spec.addonsConfig?.gcsFuseCsiDriverConfig?.enabled)) {
    throw new Waiting(
      "ContainerCreating",
      `driver name ${volume.csi.driver} not found in the list of registered CSI drivers`,
    );
  }
  if (bucket && pod.metadata.annotations?.["gke-gcsfuse/volumes"] !== "true") {
    throw new Waiting("ContainerCreating", "failed to find the sidecar container in Pod spec");
  }
  mkdirSync(dir, { recursive: true });
  for (const source of volume.projected?.sources ?? [volume]) {
    for (const [path, text] of await filesOf(setting, source)) write(join(dir, path), text, 0o755);
  }
  return dir;
}

async function filesOf(setting: PodSetting, source: Json): Promise<[string, string | Buffer][]> {
  const { secret, configMap, downwardAPI, serviceAccountToken } = source;
  const { metadata, spec } = setting.pod;
  if (downwardAPI) return downwardAPI.items.map(({ path, fieldRef }: Json) => [path, field(setting.pod, fieldRef)]);
  if (serviceAccountToken) {
    const path = `/api/v1/namespaces/${metadata.namespace}/serviceaccounts/${spec.serviceAccountName}/token`;
    const { status } = await setting.cluster.kube.call("POST", path, { spec: { expirationSeconds: 86400 } });
    return [[serviceAccountToken.path, status.token]];
  }
  if (!secret && !configMap) return [];
  const data = await dataOf(
    setting,
    secret ? "secret" : "configmap",
    configMap ?? { name: secret.secretName, ...secret },
  );
  return (secret ?? configMap).items?.map(({ key, path }: Json) => [path, data[key] ?? ""]) ?? Object.entries(data);
}
