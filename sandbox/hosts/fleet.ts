import { spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { createServer, type Server, type Socket } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Cloud, Service } from "../cloud/cloud";
import { admits, hasNat, isPrivate, type Place, type Source } from "../cloud/firewall";
import { accountOf } from "../cloud/host-account";
import { openSsh, type OpenSsh } from "../tools/openssh";
import { run } from "../tools/programs";
import { imagePrograms } from "../tools/python";
import type { Chips } from "./hardware";
import { configureServer, hostEnvironment, installImage, provideUsers } from "./image";
import { GuestAttributes } from "./guest-attributes";
import { serveMetadata } from "./metadata";
import { ancestorAmong, processAtPort, signalHosts } from "./processes";
import { runStartupScript, withoutUsersScripts } from "./startup";
import { installSystem, shutDown, startSession, startUnits } from "./system";
import { Troubles } from "./troubles";

/** A simulated machine: a folder for its root, and an OpenSSH server on loopback addresses of its own. */
export interface Machine {
  readonly id: string;
  /** The full name by which DNS and IAP know it. */
  readonly instance?: string;
  readonly lacksDocker?: boolean;
  readonly worker: number;
  readonly internal: string;
  readonly external?: string;
  place(): Place;
  /** Lines of `USER:KEY`. */
  sshKeys(): readonly string[];
  readonly chips?: Chips;
  /** What its metadata server has under `instance/attributes`. */
  attributes?(): Record<string, string>;
  /** Lays out the devices of its data disks under its root. */
  fitDisks?(root: string): void;
  /** Tells Google that it has powered itself off. */
  onPowerOff?(): void;
}

interface Host extends Machine {
  readonly root: string;
  readonly troubles: Troubles;
  readonly bootedAt: number;
  readonly listeners: Server[];
  /** A server process for each open connection. */
  readonly servers: Set<number>;
  frozen?: boolean;
  isPreempted?: boolean;
}

/** Keys reach a host a moment after it starts to answer. */
const KEYS_LATE_MS = 400;

/** The loopback address from which the IAP relay connects, and what the firewall takes it for. */
export const RELAY = { address: "127.0.0.35", source: { address: "35.235.240.1" } };

/** An address of Google's, which no rule of the user's knows. */
const VISITORS_OUTSIDE = { address: "34.0.0.1" };

export class Fleet {
  private readonly hosts = new Map<string, Host>();
  private readonly addresses = new Set<string>();
  /** Machines that are no hosts, by the loopback address from which they connect. */
  private readonly visitors = new Map<string, Place>();
  readonly guest = new GuestAttributes();
  /** Accepted connections so far, as `id` of the host. */
  readonly logins: string[] = [];

  constructor(
    private readonly cloud: Cloud,
    readonly port: number,
    private readonly server: OpenSsh,
    private readonly programs: string,
  ) {}

  rootOf(id: string): string {
    return join(this.cloud.dir, "hosts", id);
  }

  /** The bare base64, as guest attributes have it. */
  hostKey(id: string): string | undefined {
    return readFileSync(join(this.rootOf(id), "etc/ssh/host_key.pub"), "utf8").split(" ")[1];
  }

  /** What a host has written, by `namespace/key`. */
  guestAttributes(id: string): Record<string, string> {
    return (this.cloud.table<Record<string, string>>("_guestAttributes")[id] ??= {});
  }

  /** Its guest attributes that begin with `queryPath`, as the APIs list them. */
  published(id: string, queryPath = "", more: Record<string, string> = {}) {
    const key = this.guest.lacksKeys(id) ? {} : { "hostkeys/ssh-ed25519": this.hostKey(id) };
    return Object.entries({ ...key, ...more, ...this.guestAttributes(id) })
      .filter(([path]) => path.startsWith(queryPath))
      .map(([path, value]) => ({ namespace: path.split("/")[0], key: path.split("/")[1], value }));
  }

  /** The machine that is on and has this name, full or bare. */
  machineNamed(name: string): Machine | undefined {
    return [...this.hosts.values()].find(({ instance }) => `/${instance}`.endsWith(`/${name}`));
  }

  /** Random, so that sandboxes side by side do not meet. */
  newAddress(kind: "internal" | "external"): string {
    const address = `127.${randomInt(1, 120) + (kind === "external" ? 128 : 0)}.${randomInt(256)}.${randomInt(1, 255)}`;
    return this.addresses.size < this.addresses.add(address).size ? address : this.newAddress(kind);
  }

  /** Gives the address from which such a machine must connect, for the firewall to know it. */
  admitVisitor(place: Place): string {
    const address = this.newAddress("internal");
    this.visitors.set(address, place);
    return address;
  }

  async boot(machines: readonly Machine[]): Promise<void> {
    for (const machine of machines) {
      const root = this.rootOf(machine.id);
      const key = join(root, "etc/ssh/host_key");
      const fresh = !existsSync(key);
      mkdirSync(join(root, "etc/ssh"), { recursive: true });
      if (fresh) await run("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-C", "host", "-f", key]);
      installImage(root, machine.internal);
      await installSystem(root, this.programs, machine.lacksDocker);
      machine.fitDisks?.(root);
      const troubles = new Troubles(root, machine.chips, this.programs);
      const host = {
        ...machine,
        root,
        troubles,
        bootedAt: fresh ? Date.now() : 0,
        listeners: [],
        servers: new Set<number>(),
      };
      this.hosts.set(machine.id, host);
      const late = fresh && this.cloud.fault("slow-keys");
      if (late) this.cloud.later(Number(late.value ?? 5) * 1000, this.guest.writeKeysLater(machine.id));
      await this.applyFaults(host);
    }
  }

  async halt(ids: readonly string[], disks: "keep" | "wipe"): Promise<void> {
    const hosts = ids.flatMap((id) => this.hosts.get(id) ?? []);
    for (const id of ids) this.hosts.delete(id);
    this.stop(hosts);
    if (disks === "keep") return;
    await Promise.all(ids.map((id) => rm(this.rootOf(id), { recursive: true, force: true, maxRetries: 5 })));
  }

  /** What comes before a preemption, with the fault `notice`. Source: Google's compute/docs/instances/spot. */
  async giveNotice(ids: readonly string[], askedSeconds = 0): Promise<void> {
    const notice = this.cloud.fault("notice");
    const hosts = notice ? ids.flatMap((id) => this.hosts.get(id) ?? []) : [];
    for (const host of hosts) host.isPreempted = true;
    if (hosts.length > 0) await sleep(Number(notice?.value ?? askedSeconds) * 1000);
    await Promise.all(hosts.map(({ root }) => shutDown(root)));
  }

  haltAll(): Promise<void> {
    return this.halt([...this.hosts.keys()], "keep");
  }

  async applyAllFaults(): Promise<void> {
    for (const host of this.hosts.values()) await this.applyFaults(host);
  }

  private async applyFaults(host: Host): Promise<void> {
    const has = (kind: string) => Boolean(this.cloud.fault(kind, host.worker));
    await host.troubles.apply((kind) => this.cloud.fault(kind, host.worker));
    if (has("hung-host") !== Boolean(host.frozen))
      signalHosts([host.root], host.servers, host.frozen ? "SIGKILL" : "SIGSTOP");
    host.frozen = has("hung-host");
    if (has("dead-host")) return this.stop([host]);
    if (host.listeners.length > 0) return;
    for (const address of [host.internal, host.external ?? []].flat()) {
      const listener = createServer({ pauseOnConnect: true, noDelay: true }, (socket) => this.accept(host, socket));
      host.listeners.push(listener.listen(this.port, address));
      await once(listener, "listening");
    }
    const publish = (path: string, value: string) => {
      if (!this.guest.count(host.id)) return 429;
      if (this.cloud.fault("no-host-keys")) return 403;
      return ((this.guestAttributes(host.id)[path] = value), 200);
    };
    const server = await serveMetadata(host.internal, this.metadataPort, {
      attributes: () => withoutUsersScripts(host.attributes?.() ?? {}),
      reaches: (address, port) => this.reachesPort(host, address, port),
      publish,
      resolve: (name) => this.machineNamed(name)?.internal,
      account: accountOf(this.cloud),
      instance: () => ({
        preempted: host.isPreempted ? "TRUE" : "FALSE",
        "maintenance-event": has("maintenance") ? "TERMINATE_ON_HOST_MAINTENANCE" : "NONE",
      }),
      powerOff: () => void this.halt([host.id], "keep").then(host.onPowerOff),
    });
    host.listeners.push(server);
    await startUnits(host.root, this.environmentOf(host, false, false));
    runStartupScript(host.root, host.attributes?.() ?? {}, this.environmentOf(host, false, false));
  }

  private get metadataPort(): number {
    return this.port - 1;
  }

  private environmentOf({ root, internal }: Host, egress: boolean, warm: boolean): Record<string, string> {
    return hostEnvironment(root, this.programs, `${internal}:${this.metadataPort}`, egress, warm);
  }

  private reachesPort(from: Host, address: string, port: number): boolean {
    const target = [...this.hosts.values()].find((host) => host.internal === address);
    return !target || target === from || admits(this.cloud, from.place(), target.place(), port);
  }

  private stop(hosts: readonly Host[]): void {
    for (const listener of hosts.flatMap((host) => host.listeners.splice(0))) listener.close();
    const servers = new Set(hosts.flatMap((host) => [...host.servers]));
    if (hosts.length > 0)
      signalHosts(
        hosts.map((host) => host.root),
        servers,
        "SIGKILL",
      );
  }

  private accept(host: Host, socket: Socket): void {
    socket.on("error", () => undefined);
    // A firewall drops packets, so whoever it stops hears nothing.
    if (host.frozen || !this.reaches(socket, host)) return void socket.resume().unref();
    const slow = this.cloud.fault("slow-host", host.worker);
    this.cloud.later(slow ? Number(slow.value ?? 5) * 1000 : 0, () => this.serve(host, socket));
  }

  private reaches(socket: Socket, target: Host): boolean {
    if (socket.remoteAddress === RELAY.address) return admits(this.cloud, RELAY.source, target.place(), 22);
    const internal = socket.localAddress === target.internal;
    const visitor = this.visitors.get(socket.remoteAddress ?? "");
    if (visitor) return admits(this.cloud, internal ? visitor : VISITORS_OUTSIDE, target.place(), 22);
    const from = internal ? this.hostBehind(socket) : undefined;
    const address = this.cloud.fault("deployer")?.value;
    if (internal && !from && !(address && isPrivate(address))) return false;
    const source: Source = from?.place() ?? { address };
    return admits(this.cloud, source, target.place(), 22);
  }

  /** A tunnel through a bastion has no source address of its own, so it is traced to its server. */
  private hostBehind({ remoteAddress, remotePort = 0 }: Socket): Host | undefined {
    const hosts = [...this.hosts.values()];
    if (remoteAddress !== "127.0.0.1") return hosts.find((host) => host.internal === remoteAddress);
    const server = ancestorAmong(processAtPort(remotePort) ?? 0, new Set(hosts.flatMap((host) => [...host.servers])));
    return hosts.find((host) => host.servers.has(server ?? 0));
  }

  private serve(host: Host, socket: Socket): void {
    if (host.listeners.length === 0 || socket.destroyed) return void socket.destroy();
    const has = (kind: string) => Boolean(this.cloud.fault(kind, host.worker));
    const egress = !has("no-egress") && (Boolean(host.external) || hasNat(this.cloud, host.place()));
    const users = provideUsers(host.root, Date.now() - host.bootedAt < KEYS_LATE_MS ? [] : host.sshKeys());
    const config = configureServer(
      host.root,
      this.server,
      host.troubles.environment(this.environmentOf(host, egress, !has("cold-cache"))),
    );
    // Ubuntu starts sessions with a low limit on open files.
    const command = ["-c", 'ulimit -Sn 1024; exec "$@"', "sh", this.server.sshd, "-i", "-q", "-f", config];
    const [program = "", ...args] = host.troubles.around(["/bin/sh", ...command]);
    const child = spawn(program, args, {
      stdio: [socket, socket, "ignore"],
      env: { ...this.server.env, ...users },
      detached: true,
    });
    socket.destroy();
    this.logins.push(host.id);
    host.servers.add(child.pid ?? 0);
    const endSession = startSession(host.root, child.pid ?? 0);
    child.on("exit", () => (host.servers.delete(child.pid ?? 0), endSession()));
  }
}

const fleets = new WeakMap<Cloud, Fleet>();

export function fleetOf(cloud: Cloud): Fleet {
  return fleets.get(cloud) as Fleet;
}

export const hosts: Service = async (cloud) => {
  // Run as root, the server insists on this folder.
  if (process.getuid?.() === 0) mkdirSync("/run/sshd", { recursive: true });
  const port = (cloud.table<number>("_hosts").sshPort ??= randomInt(20_000, 30_000));
  const fleet = new Fleet(cloud, port, await openSsh(), await imagePrograms());
  fleets.set(cloud, fleet);
  cloud.env.PULUMI_TPU_SSH_PORT = String(port);
  cloud.onFaults(() => fleet.applyAllFaults());
  return () => fleet.haltAll();
};
