import { connect } from "node:net";
import type { Duplex } from "node:stream";
import type { Client, ClientChannel } from "ssh2";
import { Failure } from "../catalog/faults/failure";
import { HOST_FAULTS } from "../catalog/faults/hosts";
import { closingOf } from "../catalog/iap";
import { IapError, IapTunnel } from "./iap";
import { sshPort, type Bastion, type Login } from "./request";

const ANSWER_SECONDS = 10;
/** IAP takes long to give up on a host, and to resume a tunnel that has dropped. */
const IAP_SECONDS = 60;
const KEEPALIVE_SECONDS = 3;

type LoginProblem = "refused" | "silent" | "rejected" | "host-key";

/** A login that failed. These need different cures, and the command provider tells none of them apart. */
export class LoginError extends Failure {
  /** The machine and what it did, for a finding of the doctor's. */
  readonly seen: string;

  /** Whether no wait will cure it. */
  readonly isFinal: boolean;

  constructor(
    readonly reason: LoginProblem,
    host: string,
    login: Login,
    tunnel?: IapError,
  ) {
    const worker = login.hosts.findIndex(({ address, externalAddress }) => [address, externalAddress].includes(host));
    const isBastion = host === login.bastion?.host;
    const { seen, ...verdict } = tunnel
      ? { ...tunnel.parts, seen: tunnel.parts.evidence }
      : explain(reason, login, isBastion);
    super({
      ...verdict,
      subject: `ssh: ${isBastion ? "the bastion" : `worker ${worker}`} at`,
      evidence: `${host} ${seen}.`,
    });
    this.seen = `${host} ${seen}`;
    this.isFinal = tunnel ? !closingOf(tunnel.closeCode).whileBooting : reason === "host-key";
  }
}

function explain(reason: LoginProblem, { bastion, hosts, iap }: Login, isBastion: boolean) {
  const firewall =
    !bastion && !iap && !hosts[0]?.externalAddress
      ? "It has no external address. Set iap to true, deploy from inside its network, or set bastion."
      : "Let this machine through the firewall, with sshSourceRanges for a TpuVm. If it already is, the host is down.";
  const server =
    bastion && !isBastion
      ? "Let the bastion through the firewall. If it already is, the host is down."
      : "Its SSH server is not running. Try again once it has restarted.";
  return {
    silent: {
      kind: "host-down",
      seen: `does not answer SSH within ${iap ? IAP_SECONDS : ANSWER_SECONDS} s`,
      fix: firewall,
    },
    refused: { kind: "host-down", seen: "refuses or drops SSH connections", fix: server },
    rejected: { kind: "ssh", seen: "rejects the key", fix: HOST_FAULTS.ssh?.fix },
    "host-key": {
      kind: "ssh",
      seen: "has another host key than the pinned one",
      fix: "Another machine may have its address. If it was rebuilt, give its new hostKey.",
    },
  }[reason];
}

export function loadSsh(): typeof import("ssh2") {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- loaded late, as a program never needs it
  return require("ssh2") as typeof import("ssh2");
}

/** Logs in to one machine of a login, directly or through a connection to another. The caller ends it. */
export async function logInTo(target: Bastion, login: Login, through?: Client, forwardAgent = false): Promise<Client> {
  const client = new (loadSsh().Client)();
  const [algorithm, pinned] = target.hostKey?.trim().split(/\s+/) ?? [];
  const port = sshPort(target);
  const agent = process.env.SSH_AUTH_SOCK;
  return new Promise((resolve, reject) => {
    let socket: Duplex | undefined;
    const fail = (reason: LoginProblem, tunnel?: IapError) => {
      clearTimeout(timer);
      socket?.destroy();
      reject(new LoginError(reason, target.host, login, tunnel));
    };
    const timer = setTimeout(() => fail("silent"), (login.iap ? IAP_SECONDS : ANSWER_SECONDS) * 1000);
    const start = (sock: Duplex) =>
      client.connect({
        sock: (socket = sock),
        username: target.user,
        ...(target.privateKey
          ? { privateKey: target.privateKey }
          : { agent, agentForward: forwardAgent && Boolean(agent) }),
        keepaliveInterval: KEEPALIVE_SECONDS * 1000,
        keepaliveCountMax: login.iap ? IAP_SECONDS / KEEPALIVE_SECONDS : undefined,
        algorithms: algorithm === "ssh-ed25519" ? { serverHostKey: [algorithm] } : undefined,
        hostVerifier: (key: Buffer) => !pinned || key.toString("base64") === pinned || (fail("host-key"), false),
      });
    client.on("ready", () => (clearTimeout(timer), resolve(client)));
    client.on("error", ({ level }) =>
      fail(level === "client-authentication" || level === "agent" ? "rejected" : "refused"),
    );
    client.on("close", () => fail("refused"));
    if (through)
      through.forwardOut("127.0.0.1", 0, target.host, port, (error, tunnel) =>
        error ? fail("refused") : start(tunnel),
      );
    else if (login.iap) {
      const tunnel = (socket = tunnelTo(login));
      tunnel
        .on("ready", () => start(tunnel))
        .on("error", (error) => fail("refused", error instanceof IapError ? error : undefined));
    } else start(connect({ host: target.host, port, noDelay: true }));
  });
}

/** To worker 0 of a login that has `iap`. */
export function tunnelTo(login: Login): IapTunnel {
  return new IapTunnel(login.iap as NonNullable<Login["iap"]>, login.hosts[0]?.instance ?? "", sshPort(login));
}

/** Worker 0, as the deployer dials it. */
export function leaderOf(login: Login): Bastion {
  const { hosts, user, privateKey, bastion, iap } = login;
  const [first] = hosts;
  const host = (bastion || iap ? undefined : first?.externalAddress) ?? first?.address ?? "";
  return { host, user, privateKey, hostKey: first?.hostKey, port: sshPort(login) };
}

/** Does something on a connection to worker 0, through the bastion if there is one. */
export async function dial<T>(login: Login, action: (client: Client) => Promise<T>): Promise<T> {
  const bastion = login.bastion && (await logInTo({ port: login.port, ...login.bastion }, login));
  let client: Client | undefined;
  try {
    return await action((client = await logInTo(leaderOf(login), login, bastion, login.forwardAgent)));
  } finally {
    client?.end();
    bastion?.end();
  }
}

export function openChannel(client: Client, command: string): Promise<ClientChannel> {
  return new Promise((resolve, reject) =>
    client.exec(command, (error, channel) => (error ? reject(error) : resolve(channel))),
  );
}

/** The exit code of a remote command or a process. Undefined if the connection was lost, or a signal ended it. */
export function exitOf(command: NodeJS.EventEmitter): Promise<number | undefined> {
  return new Promise((resolve) => command.on("close", (code?: number) => resolve(code ?? undefined)));
}
