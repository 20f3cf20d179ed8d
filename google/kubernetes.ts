// A GKE cluster's own API, called with the caller's Google credentials.
import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { request } from "node:https";
import { posix } from "node:path";
import { json, text } from "node:stream/consumers";
import retry from "p-retry";
import { Failure } from "../catalog/faults/failure";
import type { Google } from "./client";

const TIMEOUT_SECONDS = 10;

interface ClusterEndpoints {
  readonly endpoint?: string;
  readonly masterAuth?: { readonly clusterCaCertificate?: string };
  readonly controlPlaneEndpointsConfig?: {
    readonly dnsEndpointConfig?: { readonly endpoint?: string; readonly allowExternalTraffic?: boolean };
  };
}

export interface Condition {
  readonly type: string;
  readonly status: string;
  readonly message?: string;
}

export interface Metadata {
  readonly name: string;
  readonly namespace?: string;
  readonly uid: string;
  readonly labels?: Readonly<Record<string, string>>;
  readonly annotations?: Readonly<Record<string, string>>;
  readonly ownerReferences?: readonly (Omit<ObjectName, "namespace"> & { readonly controller?: boolean })[];
  readonly creationTimestamp?: string;
  readonly deletionTimestamp?: string;
}

/** What tells an object from all others in its cluster. */
export interface ObjectName {
  readonly apiVersion: string;
  readonly kind: string;
  readonly namespace?: string;
  readonly name: string;
}

export function pathOf({ apiVersion, kind, namespace, name }: ObjectName): string {
  const collection = `${kind.toLowerCase().replace(/y$/, "ie").replace(/s$/, "se")}s`;
  const root = apiVersion.includes("/") ? "apis" : "api";
  return ["", root, apiVersion, ...(namespace ? ["namespaces", namespace] : []), collection, name].join("/");
}

/** As the Kubernetes provider has it in the state. */
export function idOf({ namespace, name }: Pick<ObjectName, "namespace" | "name">): string {
  return namespace ? `${namespace}/${name}` : name;
}

/** Asks again for some seconds while the cluster is down, as GKE restarts a control plane when pools are added. */
export function patiently<T>(ask: () => Promise<T>): Promise<T> {
  return retry(ask, {
    retries: 4,
    minTimeout: 500,
    onFailedAttempt(error) {
      const { code = 500 } = Failure.from(error).parts;
      if ((code < 500 && code !== 429) || /certificate/.test(error.message)) throw error;
    },
  });
}

interface Call {
  readonly method?: "GET" | "POST" | "PATCH" | "DELETE";
  readonly body?: object;
  readonly accept?: string;
}

/** Fails an answer that stops halfway. Only a log may be silent for long. */
function impatient(response: IncomingMessage): IncomingMessage {
  const giveUp = () => response.destroy(new Error("the cluster stopped in the middle of its answer"));
  return response.setTimeout(TIMEOUT_SECONDS * 1000, giveUp);
}

export class Kubernetes {
  private constructor(
    private readonly google: Google,
    private readonly server: string | undefined,
    private readonly ca?: Buffer,
  ) {}

  /** Undefined if there is no cluster at this path. */
  static async open(google: Google, cluster: string): Promise<Kubernetes | undefined> {
    const found = await google.find<ClusterEndpoints>("container", `v1/${cluster}`);
    if (!found) return undefined;
    const dns = found.controlPlaneEndpointsConfig?.dnsEndpointConfig;
    // The DNS endpoint has a public certificate.
    if (dns?.allowExternalTraffic) return new Kubernetes(google, dns.endpoint);
    return new Kubernetes(google, found.endpoint, Buffer.from(found.masterAuth?.clusterCaCertificate ?? "", "base64"));
  }

  /** Undefined if it does not exist. */
  async find<T>(path: string, call?: Call): Promise<T | undefined> {
    const response = await this.stream(path, call);
    return response && ((await json(impatient(response))) as T);
  }

  /** Without the rest of the object, which may be large or secret. */
  async metadataOf(object: ObjectName): Promise<Metadata | undefined> {
    // A refusal comes with its reason only in the second form.
    const accept = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1, application/json";
    return (await this.find<{ metadata: Metadata }>(pathOf(object), { accept }))?.metadata;
  }

  async createUnlessThere(
    body: Pick<ObjectName, "apiVersion" | "kind"> & { metadata: Pick<ObjectName, "namespace" | "name"> },
  ): Promise<void> {
    const collection = posix.dirname(pathOf({ ...body, ...body.metadata }));
    // The provider takes over the fields of this manager, which is its own name in a create.
    await this.find(`${collection}?fieldManager=pulumi-kubernetes`, { method: "POST", body }).catch(
      (error: unknown) => {
        if (Failure.from(error).parts.code !== 409) throw error;
      },
    );
  }

  /** Adds labels and annotations to the object with this uid. */
  async mark(object: ObjectName, metadata: Pick<Metadata, "uid" | "labels" | "annotations">): Promise<void> {
    await this.find(pathOf(object), { method: "PATCH", body: { metadata } });
  }

  /** Starts to delete the object with this uid, which goes once its pods have. */
  async remove(object: ObjectName, uid: string): Promise<void> {
    const body = { propagationPolicy: "Foreground", preconditions: { uid } };
    await this.find(pathOf(object), { method: "DELETE", body });
  }

  async list<T>(path: string, selector = ""): Promise<T[]> {
    return (await this.find<{ items: T[] }>(`${path}?labelSelector=${encodeURIComponent(selector)}`))?.items ?? [];
  }

  /** The answer as it comes, or undefined if there is no such thing. */
  async stream(
    path: string,
    { method = "GET", body, accept = "*/*" }: Call = {},
  ): Promise<IncomingMessage | undefined> {
    const payload = JSON.stringify(body) ?? "";
    const call = request(`https://${this.server}${path}`, {
      ca: this.ca,
      method,
      headers: {
        authorization: await this.google.authorization(),
        accept,
        "content-type": method === "PATCH" ? "application/merge-patch+json" : "application/json",
        "content-length": Buffer.byteLength(payload),
      },
    });
    // An error that comes later reaches whoever reads the answer.
    call.on("error", () => undefined);
    const timer = setTimeout(() => call.destroy(new Error("the cluster did not answer")), TIMEOUT_SECONDS * 1000);
    const answer = once(call.end(payload), "response").finally(() => clearTimeout(timer));
    const [response] = (await answer) as [IncomingMessage];
    const code = response.statusCode ?? 0;
    if (code < 300) return response;
    const said = /"message":"((?:[^"\\]|\\.)*)"/.exec(await text(impatient(response)))?.[1]?.replaceAll('\\"', '"');
    if (code === 404) return undefined;
    const evidence = `the cluster answered with HTTP ${code}${said ? `: ${said}` : ""}`;
    throw new Failure({ kind: "unknown", code, evidence });
  }
}
