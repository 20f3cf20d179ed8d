import { join } from "node:path";
import { shellWord, sshAlias } from "../catalog/commands";
import { leaderOf } from "../remote/dial";
import { sshPort, type Bastion, type Host, type Login } from "../remote/request";
import type { StackSlice } from "./slice-record";

/** OpenSSH's settings for a stack's hosts. */
export interface SshFiles {
  /** The name to give `ssh`, for each host of each slice. */
  readonly aliases: readonly string[];
  /** Contents by name: `config`, `hosts`, `known_hosts`, `follow` and the keys. */
  readonly files: Readonly<Record<string, string>>;
}

/** One word of an ssh_config. */
export function configWord(text: string): string {
  return /^[\w@:/.,+-]+$/.test(text) ? text : `"${text.replace(/["\\]/g, "\\$&")}"`;
}

/**
 * The files that make `ssh train-0` work, once they are in `folder`. `cli` starts this package's command line, and `again`
 * is where and with what words it writes these files anew.
 */
export function sshFilesFor(
  slices: readonly StackSlice[],
  folder: string,
  cli: readonly string[] = [],
  again?: { readonly folder: string; readonly words: readonly string[] },
): SshFiles {
  const files = { hosts: "", known_hosts: "" } as Record<string, string>;
  const path = (name: string) => configWord(join(folder, name).replaceAll("%", "%%"));

  function add(alias: string, keyName: string, target: Bastion, jump?: string, proxy?: string): string {
    if (target.privateKey) files[keyName] = `${target.privateKey.trim()}\n`;
    const pinned = target.hostKey && /(ssh|ecdsa)-\S+\s+\S+/.exec(target.hostKey)?.[0];
    if (pinned) files.known_hosts += `${alias} ${pinned}\n`;
    const settings = {
      HostName: configWord(target.host),
      User: configWord(target.user),
      Port: sshPort(target),
      ProxyJump: jump,
      ProxyCommand: proxy,
      ...(target.privateKey && { IdentityFile: path(keyName), IdentitiesOnly: "yes" }),
      HostKeyAlias: alias,
      UserKnownHostsFile: path("known_hosts"),
      StrictHostKeyChecking: pinned ? "yes" : "accept-new",
      ServerAliveInterval: 30,
    };
    const lines = Object.entries(settings).flatMap(([name, value]) => (value ? [`  ${name} ${value}\n`] : []));
    files.hosts += `Host ${alias}\n${lines.join("")}\n`;
    return alias;
  }

  const aliases = slices.flatMap(({ name, login }) => {
    const base = sshAlias(name);
    const jump = login.bastion && add(`${base}-bastion`, `${base}.bastion.key`, { port: login.port, ...login.bastion });
    const alone = (worker: number): Login => ({ ...login, hosts: login.hosts.slice(worker, worker + 1) });
    const proxyTo = ({ instance = "" }: Host) =>
      login.iap &&
      [
        ...cli,
        "tunnel",
        "--project",
        login.iap.project,
        "--zone",
        login.iap.zone,
        "--port",
        `${sshPort(login)}`,
        instance,
      ]
        .map(shellWord)
        .join(" ")
        .replaceAll("%", "%%");
    return login.hosts.map((host, worker) =>
      add(`${base}-${worker}`, `${base}.key`, leaderOf(alone(worker)), jump, proxyTo(host)),
    );
  });
  const command = again && `cd ${shellWord(again.folder)} && ${[...cli, ...again.words].map(shellWord).join(" ")}`;
  // If the stack cannot be read, ssh goes on with what it has.
  files.follow = `${command ?? ":"} </dev/null >/dev/null 2>&1\n`;
  // ssh runs the command as it reads this line, and only then reads the hosts.
  const patterns = slices.map(({ name }) => `${sshAlias(name)}-*`).join();
  const script = shellWord(join(folder, "follow")).replaceAll("%", "%%");
  files.config = `Match originalhost ${patterns} exec "sh ${script}"\nMatch all\nInclude ${configWord(join(folder, "hosts"))}\n`;
  return { aliases, files };
}
