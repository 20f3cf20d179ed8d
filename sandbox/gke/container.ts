// A container is a process of this machine, which sees only a root of its own with the system's programs in it.
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Json } from "../cloud/http";
import { fitChips, write } from "../hosts/hardware";
import { indexSettings } from "../hosts/image";
import { CACHE } from "../tools/cache";
import { describeTopology } from "../tools/libtpu";
import { ASSETS } from "../tools/programs";
import { NO_METADATA, SHARED_CACHES } from "../tools/python";
import { STAND_IN_INDEX } from "../tools/simulated-libtpu";
import { pullImage } from "./images";
import { chipsIn, machineType } from "./machines";
import { GATEWAY } from "./network";
import { expand, refusesWrites, variablesOf, volumeFolder, Waiting, type PodSetting } from "./pod-inputs";
import { topologyOf, TPU } from "./pools";
import { Daemon } from "./processes";
import { podTools } from "./tools";

export const SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/sys"];
export const SETTINGS = ["alternatives", "ld.so.cache", "passwd", "group", "ssl", "pki", "pip.conf"].map(
  (name) => `/etc/${name}`,
);
const HARDWARE = "/.hardware";
const MESSAGE_BYTES = 4096;

/** Pods share these with each other, which spares each of them a gigabyte and the time to compile it. */
const CACHES = { ...SHARED_CACHES, PYTHONPYCACHEPREFIX: join(CACHE, "bytecode") };

/** Ray would otherwise size itself for the node that it is told about, with a process for each of 90 CPUs. */
const SMALL_RAY = {
  RAY_enable_worker_prestart: "0",
  RAY_prestart_worker_first_driver: "0",
  RAY_DEFAULT_OBJECT_STORE_MAX_MEMORY_BYTES: "100000000",
  RAY_USAGE_STATS_ENABLED: "0",
  // This machine may be far slower than a node.
  RAY_agent_register_timeout_ms: "300000",
  RAY_worker_register_timeout_seconds: "300",
  RAY_health_check_timeout_ms: "120000",
  // A raylet dies if its agent takes 15 seconds to start, and the pod starts again only once this wait is over.
  RAY_raylet_start_wait_time_s: "90",
};

export class Container {
  private constructor(
    private readonly spec: Json,
    private readonly root: string,
    /** It outlives the pod. */
    private readonly log: string,
    private readonly prefix: readonly string[],
    private readonly env: Record<string, string>,
  ) {}

  static async create(setting: PodSetting, spec: Json): Promise<Container> {
    const { cluster, pod } = setting;
    if (cluster.cloud.fault("no-image"))
      throw new Waiting("ImagePullBackOff", `Back-off pulling image "${spec.image}"`);
    const [image, tools, own] = await Promise.all([pullImage(spec.image), podTools(), variablesOf(setting, spec)]);
    const root = join(setting.dir, spec.name);
    // A pod on the host's network still gets an address of its own here, with its node's name and its node's DNS.
    const { hostNetwork, dnsPolicy, nodeName } = pod.spec;
    const hostname = hostNetwork ? nodeName : (pod.spec.hostname ?? pod.metadata.name);
    const knowsCluster = !hostNetwork || dnsPolicy === "ClusterFirstWithHostNet";
    const domains = [`${pod.metadata.namespace}.svc.`, "svc.", ""].map((prefix) => `${prefix}cluster.local`);
    write(
      join(root, "etc/resolv.conf"),
      `nameserver ${GATEWAY.router}\nsearch ${knowsCluster ? domains.join(" ") : "google.internal"}\noptions ndots:5\n`,
    );
    write(join(root, "etc/hosts"), `127.0.0.1 localhost\n${pod.status.podIP} ${hostname}\n`);
    const log = join(cluster.dir, "logs", `${pod.metadata.name}.${spec.name}.log`);
    for (const file of [log, `${root}.message`]) write(file, "");
    for (const dir of [join(root, "tmp"), join(root, "root"), ...Object.values(CACHES)])
      mkdirSync(dir, { recursive: true });

    const passed = Object.entries(indexSettings()).filter(([name]) => !/_proxy$/i.test(name));
    const chip = join(ASSETS, "chip");
    const env: Record<string, string> = {
      ...Object.fromEntries(passed),
      ...CACHES,
      ...NO_METADATA,
      GCE_METADATA_IP: GATEWAY.router,
      ...SMALL_RAY,
      ...(spec.resources?.limits?.[TPU] && (await attachChips(setting, join(root, HARDWARE), own))),
      UV_LINK_MODE: "symlink",
      PATH: `${image.bin}:/usr/local/bin:/usr/bin:/bin:${tools}`,
      HOME: "/root",
      HOSTNAME: hostname,
      KUBERNETES_SERVICE_HOST: GATEWAY.apiServer,
      KUBERNETES_SERVICE_PORT: "443",
      KUBERNETES_SERVICE_PORT_HTTPS: "443",
      ...own,
      PYTHONPATH: [own.PYTHONPATH ?? [], chip].flat().join(":"),
      PULUMI_TPU_ROOT: HARDWARE,
    };
    const certificates = passed.map(([, value]) => value).filter((value) => value.startsWith("/"));
    const borrowed = [
      ...SYSTEM,
      ...SETTINGS,
      ...image.folders,
      join(tools, ".."),
      chip,
      STAND_IN_INDEX,
      ...certificates,
    ];
    const mounts = [
      ...["--bind", root, "/", "--proc", "/proc", "--dev", "/dev"],
      ...["--bind", `${root}.message`, spec.terminationMessagePath],
      ...borrowed.filter(existsSync).flatMap((path) => ["--ro-bind", path, path]),
      ...Object.values(CACHES).flatMap((path) => ["--bind", path, path]),
    ];
    for (const { name, mountPath, subPath = "", readOnly } of spec.volumeMounts ?? []) {
      const source = join(await volumeFolder(setting, name), subPath);
      if (!existsSync(source)) mkdirSync(source, { recursive: true });
      mounts.push(readOnly || refusesWrites(setting, name) ? "--ro-bind" : "--bind", source, mountPath);
    }
    const isolation = ["--unshare-pid", "--unshare-ipc", "--unshare-uts", "--die-with-parent", "--cap-drop", "ALL"];
    const where = ["--hostname", hostname, "--chdir", spec.workingDir ?? "/root"];
    // The pod's variables are for the pod alone, not for the programs that confine it.
    const variables = ["--clearenv", ...Object.entries(env).flatMap((pair) => ["--setenv", ...pair])];
    const prefix = [...setting.enter, join(tools, "bwrap"), ...mounts, ...isolation, ...where, ...variables, "--"];
    return new Container(spec, root, log, prefix, own);
  }

  start(signal: AbortSignal): Daemon {
    const { command = [], args = [] } = this.spec;
    const words = [...command, ...args].map((word) => expand(word, this.env));
    // No image's own entry point is known.
    return this.exec(words.length > 0 ? words : ["sleep", "infinity"], this.log, signal);
  }

  async isReady(signal: AbortSignal): Promise<boolean> {
    const { exec, httpGet } = this.spec.readinessProbe;
    const port = this.spec.ports?.find(({ name }: Json) => name === httpGet?.port)?.containerPort ?? httpGet?.port;
    const command = exec?.command ?? (httpGet && ["wget", "-qO-", `http://localhost:${port}${httpGet.path}`]);
    return !command || (await this.exec(command, `${this.root}.probe.log`, signal).exited) === 0;
  }

  /** The termination message. */
  lastWords(main: Daemon, exitCode: number): string {
    const written = readFileSync(`${this.root}.message`).subarray(-MESSAGE_BYTES).toString();
    const fromLog = exitCode !== 0 && this.spec.terminationMessagePolicy === "FallbackToLogsOnError";
    return written || (fromLog ? main.tail(MESSAGE_BYTES / 2) : "");
  }

  private exec(command: readonly string[], log: string, signal: AbortSignal): Daemon {
    const daemon = new Daemon([...this.prefix, ...command], log, { env: { PATH: "/usr/bin:/bin" } });
    const stop = () => void daemon.stop();
    if (signal.aborted) stop();
    signal.addEventListener("abort", stop);
    void daemon.exited.then(() => signal.removeEventListener("abort", stop));
    return daemon;
  }
}

/**
 * Does the device plugin's work, and gives its variables. As libtpu does, the chips know of no hosts but those in
 * `TPU_WORKER_HOSTNAMES`.
 */
async function attachChips({ cluster, pod, pool, index }: PodSetting, root: string, own: Record<string, string>) {
  const { tpu, chips: count } = machineType(pool.config.machineType);
  if (!tpu) return {};
  const topology = topologyOf(pool);
  const { kind, hosts } = await describeTopology(`${tpu.libtpu}:${topology}`);
  // libtpu describes a 2x4 as one host, where GKE also has it as two.
  const split = hosts.length * count < chipsIn(topology);
  const devices = split ? [0, 1].map((half) => hosts.flat().filter(([, y = 0]) => y >> 1 === half)) : hosts;
  const env = {
    TPU_ACCELERATOR_TYPE: `${tpu.prefix}-${chipsIn(topology) * tpu.cores}`,
    TPU_TOPOLOGY: topology,
    TPU_WORKER_ID: own.TPU_WORKER_ID ?? "0",
    TPU_WORKER_HOSTNAMES: own.TPU_WORKER_HOSTNAMES ?? "localhost",
  };
  // Other slices reach a single host at its own address.
  const isJoinedAlone = own.MEGASCALE_NUM_SLICES && !own.TPU_WORKER_HOSTNAMES;
  const addresses: string[] = isJoinedAlone ? [pod.status.podIP] : env.TPU_WORKER_HOSTNAMES.split(",");
  const members = addresses.map((address, at) => ({ address, devices: devices[at] ?? [] }));
  const slice = { kind, worker: Number(env.TPU_WORKER_ID), members };
  const has = (fault: string) => Boolean(cluster.cloud.fault(fault, devices.length > 1 ? slice.worker : index));
  const present = has("no-chip") ? 0 : count - Number(has("missing-chip"));
  fitChips(root, { count, pciDevice: tpu.pci, driver: tpu.driver, slice }, present);
  if (has("wrong-sum")) write(join(root, "etc/wrong-sum"), "");
  return env;
}
