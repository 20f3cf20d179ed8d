import * as pulumi from "@pulumi/pulumi";
import type { VmApi } from "../../catalog/compute";
import type { Framework } from "../../catalog/framework-pins";
import { quote, type Problems } from "../../catalog/problems";
import { resolveSlice, type Shape, type Slice } from "../../catalog/shapes";
import type { IapRoute } from "../../remote/iap";
import type { Bastion, Host, Login } from "../../remote/request";
import type { GoogleInput } from "../common/google";

/** An object whose fields may each be an output of another resource. */
export type Inputs<T> = { readonly [Key in keyof T]: pulumi.Input<T[Key]> };

/**
 * How to reach a slice's hosts. Components give it, and it can be typed by hand for machines made elsewhere.
 * @open
 * @fix give the access of a TpuVm, as in { access: train.access }
 */
export interface SliceAccess {
  /** A plain value. Leave it out for machines that have no TPUs. */
  readonly shape?: Shape;
  /**
   * How many slices of that shape are joined here. 0 means parked: no step runs.
   * @default 1
   */
  readonly slices?: number;
  /** In worker order, one slice after another. */
  readonly hosts: pulumi.Input<readonly Inputs<Host>[]>;
  readonly user: pulumi.Input<string>;
  /**
   * The key that logs in to worker 0. It never leaves the deployer.
   * @default the keys of the deployer's SSH agent
   */
  readonly privateKey?: pulumi.Input<string | undefined>;
  /**
   * The key with which worker 0 logs in to the other hosts. It is sent there, so use one made for this slice.
   * @default the keys that worker 0 has
   */
  readonly relayKey?: pulumi.Input<string | undefined>;
  /**
   * @default the variable PULUMI_TPU_SSH_PORT, or else 22
   * @minimum 1
   * @maximum 65535
   */
  readonly port?: pulumi.Input<number>;
  /** @default none */
  readonly bastion?: Inputs<Bastion>;
  /**
   * Whether a host with no `hostKey` is an error.
   * @default true
   */
  readonly pinHostKeys?: boolean;
  /**
   * Text that changes when the hosts are made anew, so that every step runs again.
   * @default the hosts' keys, or without those their addresses
   */
  readonly incarnation?: pulumi.Input<string>;
  /**
   * The runtime that commands and checks run in.
   * @default the one in force at login, if any
   */
  readonly runtime?: {
    readonly name: string;
    readonly framework: Framework;
    /** @internal Its variables, which a job must not print if they are secrets. */
    readonly sensitive?: readonly unknown[];
    /** @internal What changes when another release of it takes over. */
    readonly release?: pulumi.Inputs;
  };
  /** @internal Set if worker 0 is reached through IAP. */
  readonly iap?: pulumi.Input<IapRoute>;
  /** @internal The nodes behind the hosts, to ask Google about after a failure. */
  readonly nodes?: readonly SliceRefInput[];
  /** @internal The component that has the first of those nodes, and that slice's number in it. */
  readonly origin?: { readonly component: string; readonly index: number };
  /** @internal How long Google lets those nodes run, if `autoRelease` has asked it for a limit. */
  readonly limitSeconds?: number;
  /** @internal How long a program has when Google takes those nodes back. Unset unless they may be spot. */
  readonly noticeSeconds?: number;
  /** @internal Which soft slice of those nodes this is. */
  readonly group?: string;
  /** @internal The names of the mounts that this access has come through. */
  readonly mounts?: readonly string[];
  /** @internal Where those nodes are or may be, which a parked slice's disks need too, and whether another owns them. */
  readonly site?: {
    readonly google: GoogleInput;
    readonly zone: string;
    readonly otherZones?: readonly string[];
    readonly borrowed?: boolean;
  };
}

/** Checks what can be checked of an access at preview, and gives its slice if it has a shape. */
export function readAccess(problems: Problems, access: SliceAccess): Slice | undefined {
  if (!access.hosts || !access.user)
    return problems.add("access has no hosts and user; give the access of a TpuVm, as in { access: train.access }.");
  const { shape, slices = 1, hosts, pinHostKeys = true } = access;
  const slice = shape && problems.attempt(() => resolveSlice(shape));
  if (!Array.isArray(hosts) || slices === 0) return slice;
  if (hosts.length === 0 || (slice && hosts.length !== slice.hosts * slices)) {
    problems.add(
      `access.hosts lists ${hosts.length}; give ${slice ? `all ${slice.hosts * slices}` : "at least one"}, in worker order.`,
    );
  }
  for (const [worker, host] of (hosts as Partial<Host>[]).entries()) {
    if (!host.address)
      problems.add(`access.hosts[${worker}] ${quote(host)} has no address; write { address, hostKey }.`);
    else if (pinHostKeys && !host.hostKey) problems.add(unpinned(worker));
  }
  return slice;
}

export function unpinned(worker: number): string {
  return `access.hosts[${worker}] has no hostKey; give what \`ssh-keyscan -t ed25519\` shows, or set pinHostKeys to false.`;
}

/** The access with its values resolved, and secret. */
export function loginOf({ hosts, user, port, privateKey, relayKey, bastion, iap }: SliceAccess): pulumi.Output<Login> {
  const login = pulumi.secret({ hosts, user, port, privateKey, relayKey, bastion, iap }) as pulumi.Output<Login>;
  return login.apply((known) => ({
    ...known,
    hosts: known.hosts.map((host) => ({ ...host, hostKey: bareKey(host.hostKey) })),
  }));
}

/** A line of ssh-keyscan or known_hosts has the host's name first. */
function bareKey(line: string | undefined): string | undefined {
  return (line && /(ssh|ecdsa)-\S+\s+AAAA\S+/.exec(line)?.[0]) || line;
}

export function incarnationOf({ incarnation, hosts }: SliceAccess): pulumi.Input<string> {
  const known = pulumi.output(hosts) as pulumi.Output<Host[]>;
  return incarnation ?? known.apply((all) => all.map((host) => host.hostKey ?? host.address).join());
}

/** A `SliceRef` as a component has it. With `fallbacks`, most of it is the search's to say. */
export interface SliceRefInput {
  readonly api?: "compute" | pulumi.Output<VmApi | undefined>;
  readonly google: GoogleInput;
  readonly zone: pulumi.Input<string>;
  readonly name: pulumi.Input<string>;
  readonly queued: pulumi.Input<boolean>;
}
