// A VM is a tree of processes that sees a disk of its own, the system's programs, and nothing of the user's.
import { cpSync, existsSync, mkdirSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import type { Cloud } from "../cloud/cloud";
import { metadataOf, pathOf } from "../cloud/groups/instances";
import type { Json } from "../cloud/http";
import { requireBucketRole, tokenFor } from "../cloud/rights";
import { serveState, stateBucketOf } from "../cloud/state-bucket";
import { SETTINGS, SYSTEM } from "../gke/container";
import { Daemon, removeFolder } from "../gke/processes";
import { podTools } from "../gke/tools";
import { write } from "../hosts/hardware";
import { indexSettings } from "../hosts/image";
import { serveMetadata } from "../hosts/metadata";
import { CACHE } from "../tools/cache";
import { ASSETS } from "../tools/programs";
import { installImage } from "./image";
import { VmNetwork } from "./network";

const BIN = "/.image/bin";
const SCRIPT = "/.image/startup-script";
const NPM_CACHE = join(CACHE, "npm-cache");

export class Vm {
  isHalted = false;

  private constructor(
    readonly daemon: Daemon,
    private readonly close: () => void,
  ) {}

  static async boot(cloud: Cloud, instance: Json): Promise<Vm> {
    const root = join(cloud.dir, "vms", instance.id);
    const [{ email = "" } = {}] = instance.serviceAccounts ?? [];
    // It runs on for a moment after it has been deleted.
    const now = () => cloud.table("instances")[pathOf(instance)] ?? instance;
    const token = tokenFor(cloud, email);
    const [tools, image] = await Promise.all([podTools(), installImage(cloud, root, BIN)]);
    const state = await serveState(cloud, () => requireBucketRole(cloud, email, stateBucketOf(cloud)));
    const metadata = await serveMetadata("127.0.0.1", 0, {
      attributes: () => metadataOf(now()),
      account: { email, token: JSON.stringify({ access_token: token, expires_in: 3599, token_type: "Bearer" }) },
      others: { instance: "attributes/", "project/project-id": pathOf(instance).split("/")[1] ?? "" },
      powerOff: () => void (now().status = "TERMINATED"),
    });
    const { port } = metadata.address() as { port: number };
    const endpoints = {
      ...cloud.env,
      STORAGE_EMULATOR_HOST: new URL(state.url).host,
      GCE_METADATA_HOST: `127.0.0.1:${port}`,
    };
    const network = await VmNetwork.open(cloud, instance, Object.values(endpoints), image.indexes);
    const passed = Object.entries({ ...indexSettings(), NODE_EXTRA_CA_CERTS: process.env.NODE_EXTRA_CA_CERTS ?? "" });
    const env = {
      ...Object.fromEntries(passed.filter(([name, value]) => value && !/_proxy$/i.test(name))),
      ...endpoints,
      ...image.env,
      HTTPS_PROXY: network.proxy,
      NO_PROXY: "127.0.0.1,localhost",
      npm_config_cache: NPM_CACHE,
      // The stand-ins of the engine and of the provider take these, as the real ones take the image's defaults.
      PULUMI_HOME: "/.image/pulumi",
      PULUMI_IGNORE_AMBIENT_PLUGINS: "true",
      PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION: "true",
      PULUMI_TPU_SANDBOX: cloud.dir,
      PULUMI_TPU_SANDBOX_URL: cloud.api.url,
      PULUMI_TPU_SANDBOX_TOKEN: token,
      SANDBOX_ENGINE: process.env.SANDBOX_ENGINE ?? "",
    };
    write(join(root, SCRIPT), metadataOf(instance)["startup-script"] ?? "");
    cpSync(join(cloud.dir, "pulumi/plugins"), join(root, ".image/pulumi/plugins"), {
      recursive: true,
      verbatimSymlinks: true,
    });
    const written = [join(cloud.dir, "projects"), NPM_CACHE, network.folder];
    for (const folder of [...written, join(root, "tmp")]) mkdirSync(folder, { recursive: true });
    const certificates = passed.map(([, value]) => value).filter((value) => value.startsWith("/"));
    const engine = ["bin/pulumi", "language-host", "backend/.pulumi/stacks"].map((path) => join(cloud.dir, path));
    const borrowed = [...SYSTEM, ...SETTINGS, CACHE, ...ownCode(), ...image.folders, ...certificates];
    const mounts = [
      ...["--bind", root, "/", "--proc", "/proc", "--dev", "/dev"],
      ...borrowed.filter(existsSync).flatMap((path) => ["--ro-bind", path, path]),
      // The cache holds every sandbox, with its hosts and its buckets.
      ...["--tmpfs", dirname(cloud.dir)],
      ...engine.flatMap((path) => ["--ro-bind", path, path]),
      ...written.flatMap((path) => ["--bind", path, path]),
    ];
    const isolation = ["--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--hostname", instance.name];
    const variables = ["--clearenv", ...Object.entries(env).flatMap((pair) => ["--setenv", ...pair])];
    const command = [join(tools, "bwrap"), ...mounts, ...isolation, "--chdir", "/", ...variables, "--"];
    const daemon = new Daemon([...command, ...network.before(["/bin/sh", SCRIPT])], `${root}.console`);
    return new Vm(daemon, () => [state, metadata, network].forEach((server) => server.close()));
  }

  /** As a cut of its power does. */
  async halt(): Promise<void> {
    await this.daemon.stop();
    if (!this.isHalted) this.close();
    this.isHalted = true;
  }

  static async wipe(cloud: Cloud, id: string): Promise<void> {
    await removeFolder(join(cloud.dir, "vms", id));
  }
}

/** The sandbox's own stand-ins run inside it too, and so do the official providers that it has found. */
function ownCode(): string[] {
  const own = realpathSync(dirname(ASSETS));
  const modules = own.split("/").map((_, at, parts) => `${parts.slice(0, at + 1).join("/")}/node_modules`);
  const found = modules.filter(existsSync).flatMap((path) => [realpathSync(path)]);
  return [...found, own, join(homedir(), ".pulumi/plugins")];
}
