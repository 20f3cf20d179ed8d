// The real thing: etcd, the API server, the scheduler, the controller manager and KubeRay.
import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Json } from "../cloud/http";
import { need, run } from "../tools/programs";
import { Kube } from "./kube";
import { GATEWAY } from "./network";
import { Daemon } from "./processes";
import { controlPlaneTools, kubeRay } from "./tools";

/** With no real kubelet to send heartbeats, the node controllers would evict every pod. */
const CONTROLLERS = [
  "job",
  "cronjob",
  "deployment",
  "replicaset",
  "statefulset",
  "daemonset",
  "endpoint",
  "endpointslice",
  "garbagecollector",
  "namespace",
  "persistentvolume-binder",
  "podgc",
  "serviceaccount",
  "ttl-after-finished",
];

export interface Keys {
  readonly cert: string;
  readonly key: string;
}

/** One cluster's control plane. It keeps its data in `dir`, and listens on a loopback address of its own. */
export class ControlPlane {
  kube!: Kube;
  keys!: Keys;
  private readonly daemons: Daemon[] = [];
  private operator?: Daemon;

  constructor(
    private readonly dir: string,
    private readonly endpoint: string,
  ) {}

  /**
   * `userToken` is the sandbox's Google token, which makes its bearer an administrator as IAM would. The other `accounts`
   * are known by their email, and have only what RBAC gives them.
   */
  async start(userToken: string, accounts: readonly (readonly [token: string, email: string])[]): Promise<void> {
    const bin = await controlPlaneTools();
    const [address = "", port] = this.endpoint.split(":");
    const [cert, key] = [this.file("cluster.crt"), this.file("cluster.key")];
    mkdirSync(this.dir, { recursive: true, mode: 0o700 });
    if (!existsSync(cert)) await makeCertificate(cert, key, address);
    this.keys = { cert: readFileSync(cert, "utf8"), key: readFileSync(key, "utf8") };
    const token = randomBytes(24).toString("hex");
    const users = [`${token},gke,gke,system:masters`, `${userToken},user,user,system:masters`];
    users.push(...accounts.map(([own, email]) => `${own},${email},${email}`));
    writeFileSync(this.file("tokens.csv"), users.join("\n"));
    const entry = { name: "gke", endpoint: this.endpoint, certificate: this.keys.cert };
    writeFileSync(this.file("kubeconfig"), kubeconfig([entry], { token }));
    this.kube = new Kube(this.endpoint, token, this.keys.cert);

    // Sockets in the cluster's own folder, since etcd would ask nothing of another user on a port.
    for (const stale of ["etcd:1", "etcd:2"]) rmSync(this.file(stale), { force: true });
    this.run(join(bin, "etcd"), {
      "data-dir": "etcd",
      "listen-client-urls": "unix://etcd:1",
      "advertise-client-urls": "unix://etcd:1",
      "listen-peer-urls": "unix://etcd:2",
      "unsafe-no-fsync": true,
    });
    const server = this.run(join(bin, "kube-apiserver"), {
      "etcd-servers": "unix://etcd:1",
      "bind-address": address,
      "secure-port": port,
      "advertise-address": GATEWAY.apiServer,
      "endpoint-reconciler-type": "none",
      "service-cluster-ip-range": "10.96.0.0/16",
      "tls-cert-file": cert,
      "tls-private-key-file": key,
      "token-auth-file": "tokens.csv",
      "authorization-mode": "RBAC",
      "service-account-issuer": "https://kubernetes.default.svc",
      "service-account-key-file": cert,
      "service-account-signing-key-file": key,
      "kubelet-client-certificate": cert,
      "kubelet-client-key": key,
      "allow-privileged": true,
      "enable-priority-and-fairness": false,
      "enable-admission-plugins": "ExtendedResourceToleration",
      "disable-admission-plugins": "TaintNodesByCondition",
    });
    await server.until(() => this.kube.call("GET", "/readyz"));
    const client = { kubeconfig: "kubeconfig", "leader-elect": false, "secure-port": 0 };
    this.run(join(bin, "kube-scheduler"), client);
    const controllers = this.run(join(bin, "kube-controller-manager"), {
      ...client,
      controllers: [...CONTROLLERS, "root-ca-cert-publisher"].join(),
      "root-ca-file": cert,
    });
    await controllers.until(() => this.kube.call("GET", "/api/v1/namespaces/default/serviceaccounts/default"));
  }

  /** As GKE's add-on does, this leaves the definitions in place when it is turned off. */
  async setRayOperator(enabled: boolean): Promise<void> {
    if (!enabled) {
      await this.operator?.stop();
      this.operator = undefined;
    } else if (!this.operator) {
      const { operator, definitions } = await kubeRay();
      const path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
      const served = () => this.kube.call("GET", "/apis/ray.io/v1").then(({ resources }) => resources.length >= 6);
      for (const file of (await served().catch(() => false)) ? [] : readdirSync(definitions)) {
        await this.kube.call("POST", path, readFileSync(join(definitions, file), "utf8"), "application/yaml");
      }
      await this.daemons[1]?.until(served);
      this.operator = this.run(operator, {
        kubeconfig: "kubeconfig",
        "enable-leader-election": false,
        "metrics-addr": 0,
        "health-probe-bind-address": 0,
      });
    }
  }

  async stop(): Promise<void> {
    this.kube?.close();
    for (const daemon of this.daemons.reverse()) await daemon.stop();
  }

  private run(program: string, flags: Record<string, Json>): Daemon {
    const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
    const daemon = new Daemon([program, ...args], this.file(`${program.split("/").at(-1)}.log`), { cwd: this.dir });
    this.daemons.push(daemon);
    return daemon;
  }

  private file(name: string): string {
    return join(this.dir, name);
  }
}

/** One certificate is the cluster's authority, serves its API and webhooks, and signs its pods' tokens. */
export async function makeCertificate(cert: string, key: string, address: string): Promise<void> {
  const names = `IP:${address},IP:${GATEWAY.apiServer},DNS:kubernetes.default,DNS:kubernetes.default.svc`;
  await run(need("openssl", "install the package openssl"), [
    ...["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "3650"],
    ...["-subj", "/CN=sandbox", "-addext", `subjectAltName=${names}`, "-keyout", key, "-out", cert],
  ]);
}

/** A kubeconfig whose current context is the last of the clusters. */
export function kubeconfig(
  clusters: readonly { name: string; endpoint: string; certificate: string }[],
  user: Json,
): string {
  return JSON.stringify({
    apiVersion: "v1",
    kind: "Config",
    clusters: clusters.map(({ name, endpoint, certificate }) => ({
      name,
      cluster: { server: `https://${endpoint}`, "certificate-authority-data": btoa(certificate) },
    })),
    users: [{ name: "user", user }],
    contexts: clusters.map(({ name }) => ({ name, context: { cluster: name, user: "user" } })),
    "current-context": clusters.at(-1)?.name,
  });
}
