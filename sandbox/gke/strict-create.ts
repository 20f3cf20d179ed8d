// From 4.29 on, the provider's create fails on an object that exists, and its preview passes over that. The one that builds
// here would take the object over. Source: `Creation` in pulumi-kubernetes' await.go, and `Create` in provider.go.
import type { Json } from "../cloud/http";
import { fromSdk } from "../engine/rpc";
import { openSession } from "../providers/gcp/session";
import { log } from "../providers/serve";
import type { Kube } from "./kube";

/** The answer to a create of what exists. Undefined if the real provider is to answer. */
export async function answerForExisting(request: Json, endpoint?: string): Promise<Buffer | undefined> {
  const { apiVersion, kind, metadata } = request.getProperties().toJavaScript();
  if (!endpoint || typeof metadata?.name !== "string" || /Patch::/.test(request.getUrn())) return undefined;
  const body = { endpoint, apiVersion, kind, name: metadata.name, namespace: metadata.namespace };
  const { collection } = await openSession("", 0).call("POST", "sandbox/gke/lookups", body);
  if (!collection) return undefined;
  const exists = `${collection} "${metadata.name}" already exists`;
  await log(request.getUrn(), `Retry #0; creation failed: ${exists}`, "INFO", true);
  if (request.getPreview()) {
    const { CreateResponse } = fromSdk("./proto/provider_pb");
    return Buffer.from(new CreateResponse().setProperties(request.getProperties()).serializeBinary());
  }
  throw new Error(
    `resource "${request.getUrn()}" was not successfully created by the Kubernetes API server: ${exists}`,
  );
}

/** The collection that holds an object, such as `secrets`. Undefined if the object does not exist. */
export async function collectionOf(
  kube: Kube,
  { apiVersion, kind, name, namespace }: Json,
): Promise<string | undefined> {
  const root = `/${apiVersion.includes("/") ? "apis" : "api"}/${apiVersion}`;
  try {
    const { resources } = await kube.call("GET", root);
    const served = resources.find((one: Json) => one.kind === kind && !one.name.includes("/"));
    const place = served.namespaced ? `${root}/namespaces/${namespace ?? "default"}` : root;
    return await kube.call("GET", `${place}/${served.name}/${name}`).then(() => served.name);
  } catch {
    return undefined;
  }
}
