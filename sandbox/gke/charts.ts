// The real JobSet and Kueue controllers with their webhooks, which come and go as Helm renders their own charts.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parse } from "yaml";
import { ApiError, type Json } from "../cloud/http";
import { run } from "../tools/programs";
import type { ClusterState } from "./cluster-state";
import { Daemon } from "./processes";
import { CHARTS, chartTools, helm, KUBERNETES_VERSION, podTools, type Chart } from "./tools";

const DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const WEBHOOKS = "/apis/admissionregistration.k8s.io/v1";
const PORTS = { jobset: 16446, kueue: 16447 };
/** The kinds that the sandbox makes of a chart. The controller runs beside the cluster, and so needs none of the rest. */
const COLLECTIONS: Readonly<Record<string, string>> = {
  CustomResourceDefinition: DEFINITIONS,
  MutatingWebhookConfiguration: `${WEBHOOKS}/mutatingwebhookconfigurations`,
  ValidatingWebhookConfiguration: `${WEBHOOKS}/validatingwebhookconfigurations`,
};
const SERVICE = /^( *)service:\n(?:\1 +(?:name|namespace): .*\n)+\1 +path: (.*)$/gm;

/** An object of a chart. It stays text, as a definition has a megabyte of it. */
interface Rendered {
  readonly kind: string;
  readonly name: string;
  readonly text: string;
}

export class Charts {
  private readonly daemons = new Map<Chart, Daemon>();

  constructor(private readonly cluster: ClusterState) {}

  /** The values of each release. */
  private get releases(): Partial<Record<Chart, Json>> {
    return (this.cluster.cloud.table("_gkeCharts")[this.cluster.name] ??= {});
  }

  async resume(): Promise<void> {
    for (const chart of Object.keys(this.releases) as Chart[])
      await this.start(chart, await this.render(chart, this.releases[chart]));
  }

  /** It returns before the webhooks answer, as Helm may. */
  async install(chart: Chart, version: string = CHARTS[chart].version, values: Json = {}): Promise<void> {
    if (![CHARTS[chart].version, ...CHARTS[chart].earlier].includes(version))
      throw new ApiError(400, `The sandbox has only ${chart} ${CHARTS[chart].version}.`);
    const { kube } = this.cluster;
    const objects = await this.render(chart, values, "--include-crds");
    this.releases[chart] = values;
    for (const { kind, name, text } of objects.filter(({ kind }) => kind in COLLECTIONS)) {
      const path = `${COLLECTIONS[kind]}/${name}`;
      let { status } = await kube.apply(path, this.served(chart, text));
      const isReady = () =>
        status?.conditions?.some(({ type, status }: Json) => type === "Established" && status === "True");
      while (COLLECTIONS[kind] === DEFINITIONS && !isReady())
        ({ status } = await sleep(100).then(() => kube.call("GET", path)));
    }
    await this.start(chart, objects);
  }

  /** Helm leaves the definitions in a chart's `crds` folder. Kueue's are templates, and go with all their objects. */
  async uninstall(chart: Chart): Promise<void> {
    const objects = await this.render(chart, this.releases[chart] ?? {});
    delete this.releases[chart];
    await this.daemons.get(chart)?.stop();
    for (const { kind, name } of objects.filter(({ kind }) => kind in COLLECTIONS).reverse())
      await this.cluster.kube.call("DELETE", `${COLLECTIONS[kind]}/${name}`).catch(() => undefined);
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

  private async render(chart: Chart, values: Json, ...flags: string[]): Promise<Rendered[]> {
    const file = join(this.cluster.dir, `${chart}-values.json`);
    writeFileSync(file, JSON.stringify(values));
    const where = [`--namespace=${chart}-system`, `--kube-version=${KUBERNETES_VERSION}`];
    const command = ["template", chart, join(await chartTools(chart), "chart"), ...where, `--values=${file}`, ...flags];
    const all = await run(await helm(), command, { env: { HOME: this.cluster.dir } });
    return all.split(/^---$/m).map((text) => {
      const [kind = "", name = ""] = [/^kind: (\w+)/m, /^ {2}name: ['"]?([\w.-]+)/m].map(
        (field) => field.exec(text)?.[1],
      );
      return { kind, name, text };
    });
  }

  /** With the controller's own address in place of its Service. */
  private served(chart: Chart, text: string): string {
    const authority = this.cluster.spec.masterAuth.clusterCaCertificate;
    return text.replace(SERVICE, `$1url: https://${this.address}:${PORTS[chart]}$2\n$1caBundle: ${authority}`);
  }

  private async start(chart: Chart, objects: readonly Rendered[]): Promise<void> {
    const { dir } = this.cluster;
    await this.daemons.get(chart)?.stop();
    for (const end of ["crt", "key"]) writeFileSync(join(dir, `tls.${end}`), readFileSync(join(dir, `cluster.${end}`)));
    const { data } = parse(objects.find(({ kind }) => kind === "ConfigMap")?.text ?? "");
    const given = parse(data["controller_manager_config.yaml"]);
    const settings = {
      ...given,
      ...(chart === "kueue" && { featureGates: { ...given.featureGates, VisibilityOnDemand: false } }),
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
