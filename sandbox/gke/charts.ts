// The real JobSet and Kueue controllers with their webhooks, which come and go as their Helm charts would have them.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parse, parseAllDocuments } from "yaml";
import { ApiError, type Json } from "../cloud/http";
import type { ClusterState } from "./cluster-state";
import { Daemon } from "./processes";
import { CHARTS, chartTools, podTools, type Chart } from "./tools";

const DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const WEBHOOKS = "/apis/admissionregistration.k8s.io/v1";
const KINDS = ["mutating", "validating"];
const PORTS = { jobset: 16446, kueue: 16447 };
const API_VERSIONS = { jobset: "config.jobset.x-k8s.io/v1alpha1", kueue: "config.kueue.x-k8s.io/v1beta2" };
/** Kueue's chart has these, among others whose kinds the sandbox lacks. Its webhooks for the last three fail open if they are off. */
const FRAMEWORKS = ["batch/job", "jobset.x-k8s.io/jobset", "pod", "deployment", "statefulset"];

export class Charts {
  private readonly daemons = new Map<Chart, Daemon>();

  constructor(private readonly cluster: ClusterState) {}

  /** The values of each release. */
  private get releases(): Partial<Record<Chart, Json>> {
    return (this.cluster.cloud.table("_gkeCharts")[this.cluster.name] ??= {});
  }

  async resume(): Promise<void> {
    for (const chart of Object.keys(this.releases) as Chart[]) await this.start(chart);
  }

  /** It returns before the webhooks answer, as Helm may. */
  async install(chart: Chart, version: string = CHARTS[chart].version, values: Json = {}): Promise<void> {
    if (version !== CHARTS[chart].version)
      throw new ApiError(400, `The sandbox has only ${chart} ${CHARTS[chart].version}.`);
    const { kube } = this.cluster;
    const dir = await chartTools(chart);
    this.releases[chart] = values;
    for (const [name, text] of definitionsIn(dir)) {
      let { status } = await kube.apply(`${DEFINITIONS}/${name}`, text);
      while (!status?.conditions?.some(({ type, status }: Json) => type === "Established" && status === "True"))
        ({ status } = await sleep(100).then(() => kube.call("GET", `${DEFINITIONS}/${name}`)));
    }
    const documents = parseAllDocuments(readFileSync(join(dir, "webhook/manifests.yaml"), "utf8"));
    for (const [index, document] of documents.entries()) {
      const { webhooks, ...configuration } = document.toJS();
      const name = `${chart}-${KINDS[index]}-webhook-configuration`;
      const served = {
        ...configuration,
        metadata: { name },
        webhooks: webhooks.map((hook: Json) => this.served(chart, hook)),
      };
      await kube.apply(`${WEBHOOKS}/${KINDS[index]}webhookconfigurations/${name}`, served);
    }
    await this.start(chart);
  }

  /** Kueue's chart has its definitions among its templates, so they go too, with all their objects. */
  async uninstall(chart: Chart): Promise<void> {
    const remove = (path: string) => this.cluster.kube.call("DELETE", path).catch(() => undefined);
    delete this.releases[chart];
    for (const kind of KINDS)
      await remove(`${WEBHOOKS}/${kind}webhookconfigurations/${chart}-${kind}-webhook-configuration`);
    await this.daemons.get(chart)?.stop();
    for (const [name] of chart === "kueue" ? definitionsIn(await chartTools(chart)) : [])
      await remove(`${DEFINITIONS}/${name}`);
  }

  async stop(): Promise<void> {
    await Promise.all([...this.daemons.values()].map((daemon) => daemon.stop()));
  }

  forget(): void {
    delete this.cluster.cloud.table("_gkeCharts")[this.cluster.name];
  }

  private get address(): string {
    return this.cluster.spec.endpoint.split(":")[0];
  }

  private kueueSettings(): Json {
    const given = this.releases.kueue.managerConfig?.controllerManagerConfigYaml;
    return given ? parse(given) : { integrations: { frameworks: FRAMEWORKS } };
  }

  /** A webhook as its chart has it, at the controller's own address. */
  private served(chart: Chart, { clientConfig, ...hook }: Json): Json {
    const url = `https://${this.address}:${PORTS[chart]}${clientConfig.service.path}`;
    const served = { ...hook, clientConfig: { url, caBundle: this.cluster.spec.masterAuth.clusterCaCertificate } };
    const [, kind] = /^[mv](pod|deployment|statefulset)\./.exec(hook.name) ?? [];
    if (!kind) return served;
    const own = { matchExpressions: [{ key: "jobset.sigs.k8s.io/jobset-name", operator: "Exists" }] };
    if (chart === "jobset") return { ...served, objectSelector: own };
    return {
      ...served,
      failurePolicy: this.kueueSettings().integrations.frameworks.includes(kind) ? "Fail" : "Ignore",
    };
  }

  private async start(chart: Chart): Promise<void> {
    const { dir } = this.cluster;
    await this.daemons.get(chart)?.stop();
    for (const end of ["crt", "key"]) writeFileSync(join(dir, `tls.${end}`), readFileSync(join(dir, `cluster.${end}`)));
    const settings = {
      ...(chart === "kueue" && { ...this.kueueSettings(), featureGates: { VisibilityOnDemand: false } }),
      apiVersion: API_VERSIONS[chart],
      kind: "Configuration",
      webhook: { host: this.address, port: PORTS[chart], certDir: dir },
      internalCertManagement: { enable: false },
      leaderElection: { leaderElect: false },
      metrics: { bindAddress: "0" },
      health: { healthProbeBindAddress: "0" },
    };
    writeFileSync(join(dir, `${chart}.json`), JSON.stringify(settings));
    const flags = [
      "--kubeconfig=kubeconfig",
      `--config=${chart}.json`,
      ...(chart === "jobset" ? ["--metrics-bind-address=0"] : []),
    ];
    const program = join(await chartTools(chart), "controller");
    // Kueue insists on a certificate at this path, even with its metrics off.
    const view = ["--dev-bind", "/", "/", "--tmpfs", "/etc", "--ro-bind", dir, "/etc/kueue/metrics/certs"];
    const confine = chart === "kueue" ? [join(await podTools(), "bwrap"), ...view, "--die-with-parent", "--"] : [];
    this.daemons.set(chart, new Daemon([...confine, program, ...flags], join(dir, `${chart}.log`), { cwd: dir }));
  }
}

/** By name. A file's is `group_plural.yaml`. */
function definitionsIn(dir: string): [string, string][] {
  const folder = join(dir, "crd/bases");
  return readdirSync(folder).map((file) => [
    file.replace(/^(.*)_(.*)\.yaml$/, "$2.$1"),
    readFileSync(join(folder, file), "utf8"),
  ]);
}
