import type * as pulumi from "@pulumi/pulumi";
import type { Capacity } from "../../catalog/capacity";
import type { VmApi } from "../../catalog/compute";
import type { MachineOptions } from "../../catalog/machine-options";
import type { Shape } from "../../catalog/shapes";
import type { Bastion } from "../../remote/request";
import type { Inputs } from "../hosts/access";
import type { VerifyOptions } from "../hosts/verify";
import type { QuotaOptions } from "../quota/options";
import type { RuntimeArgs } from "../runtime/plan";

/** Waiting in Google's queue for capacity. */
export interface QueueOptions {
  /**
   * When a request that has not been served is dropped, so that none is granted unwatched days later. On Compute Engine
   * only a running deploy can do that, and a group that is granted later gives itself back.
   * @default 86400
   * @minimum 1
   */
  readonly expireSeconds?: number;
  /**
   * How long one `pulumi up` waits. The request stays in the queue after that, and the next `up` waits on.
   * @default until the request expires, and six hours more for one that Google is provisioning
   */
  readonly waitSeconds?: number;
}

/**
 * Another way to get the slice. What it leaves out is as in the main arguments.
 * @fix write { zone: "us-east5-a" } or { capacity: "on-demand" }
 */
export interface Fallback {
  /**
   * @default the main one
   * @format zone
   */
  readonly zone?: string;
  /**
   * @default the main one
   * @format capacity
   */
  readonly capacity?: Capacity;
  /** @default the main one, if the capacity is `reserved` */
  readonly reservation?: string;
  /** @default the main one */
  readonly api?: VmApi;
}

/**
 * When a slice deletes itself, which is as soon as one of these conditions is met.
 * @fix write { whenDone: true } or { idleSeconds: 1800 }
 */
export interface AutoRelease {
  /**
   * Once every `SliceService` that is not in the background is done or has failed for good. It waits for a deploy
   * that has succeeded, for `run` and `cp`, and for whatever holds the chips.
   * @default false
   */
  readonly whenDone?: boolean;
  /**
   * Once no job has run, nothing has held a chip, and no login or deploy has been open, on any host for so long.
   * @default never
   * @minimum 1
   */
  readonly idleSeconds?: number;
  /**
   * So long after its machines began to run, whatever runs on them. A value that would end a living slice at once is refused.
   * @default never
   * @minimum 1
   */
  readonly afterSeconds?: number;
}

/** How the deployer logs in to a slice. */
export interface LoginArgs {
  /**
   * The user on the hosts, who has the runtime.
   * @default "tpu"
   */
  readonly sshUser?: string;
  /**
   * Log in through OS Login, as this account: the email address that the `gcp` provider signs in with.
   * @default a key in the node's metadata
   * @format account
   * @needsValue
   */
  readonly osLogin?: pulumi.Input<string>;
  /**
   * A jump host, for a slice with no external addresses.
   * @default none
   * @fix write { host, user, hostKey }
   */
  readonly bastion?: Inputs<Bastion>;
  /**
   * Reach worker 0 through Google's Identity-Aware Proxy, so that a slice with no external addresses needs no bastion.
   * @default false
   */
  readonly iap?: boolean;
  /**
   * Whether hosts must show the keys that they published in their guest attributes.
   * @default true
   */
  readonly pinHostKeys?: boolean;
  /**
   * How long a slice may take from being granted to answering SSH.
   * @default 1200
   * @minimum 1
   */
  readonly bootTimeoutSeconds?: number;
}

export interface TpuVmArgs extends Shape, LoginArgs, MachineOptions {
  /**
   * Such as `us-west4-a`.
   * @format zone
   * @fix give one string, and put other zones in fallbacks, as in [{ zone: "us-east5-a" }]
   */
  readonly zone: string;
  /**
   * Which of Google's APIs makes the slice: the Cloud TPU API, or Compute Engine, which has v5p, v6e and TPU7x.
   * @default it is "tpu" where that offers the generation, and else "compute"
   */
  readonly api?: VmApi;
  /** @default the `gcp` provider's */
  readonly project?: pulumi.Input<string>;
  /**
   * How many slices of this shape. 0 parks the stack: nothing bills, and the lock and the key are kept.
   * @default 1
   * @maximum 256
   */
  readonly slices?: number;
  /**
   * Whether the slices work as one, so that JAX sees the devices of all of them.
   * @default false
   */
  readonly multislice?: boolean;
  /**
   * @default "on-demand"
   * @format capacity
   */
  readonly capacity?: Capacity;
  /**
   * For `reserved` capacity: the reservation's name, or its full path if it is another project's.
   * @default any of the project's own
   */
  readonly reservation?: string;
  /**
   * `calendar` for a `reservation` that was requested in calendar mode, and `standard` for one that refuses the provisioning
   * model RESERVATION_BOUND. It applies to the next request that is made, and replaces no slice.
   * @default a long reservation, which is RESERVATION_BOUND on Compute Engine and STANDARD on the Cloud TPU API
   */
  readonly reservationMode?: "calendar" | "standard";
  /**
   * For `flex-start` capacity: how long the slice runs before Google ends it.
   * @default 604800: the most that Google allows
   * @minimum 1
   * @maximum 604800
   */
  readonly maxRunSeconds?: number;
  /**
   * For `spot` capacity on Compute Engine: ask for two minutes' notice before a preemption's shutdown. It applies to the
   * next slice that is made. Google has it in preview, and does not say whether TPU machines take it.
   * @default false
   */
  readonly preemptionNotice?: boolean;
  /**
   * Wait in Google's queue when no slice is free, instead of failing.
   * @default only for flex-start and for a named reservation, which cannot be had otherwise
   */
  readonly queue?: boolean | QueueOptions;
  /**
   * What to try, in order, when the main arguments get no slice. With `queue` it waits in all of them at once.
   * @default none
   * @example [{ zone: "us-east5-a" }]
   */
  readonly fallbacks?: readonly Fallback[];
  /**
   * When a slice gives itself back, with no deploy running. `pulumi up` makes it again.
   * @default never
   */
  readonly autoRelease?: AutoRelease;
  /**
   * The software on the hosts. `false` installs and proves nothing.
   * @default JAX, at the package's default version
   */
  readonly runtime?: RuntimeArgs | false;
  /** @default the check is on */
  readonly verify?: VerifyOptions;
  /** @default the check is on */
  readonly quota?: QuotaOptions;
  /**
   * The hosts' operating system, which the Cloud TPU API calls `runtimeVersion`. On Compute Engine it is one of Google's
   * TPU image families, or any image's path.
   * @default Google's choice for the generation at first; after that, the image last deployed
   */
  readonly vmImage?: string;
  /**
   * Each host's boot disk on Compute Engine. A change applies when the slice is next made, and replaces nothing.
   * @default 200
   * @minimum 20
   * @maximum 65536
   */
  readonly bootDiskSizeGb?: number;
  /**
   * The first node's name. Further slices add `-1`, `-2` and so on.
   * @default the component's name and the stack's, as in `train-dev`
   */
  readonly nodeName?: string;
  /**
   * Take over a running node, by name or full path, as the first slice. Remove this once it is deployed.
   * @default none
   * @format node
   */
  readonly import?: string;
  /**
   * A network's name, or its path or link, as for a shared VPC.
   * @default "default"
   * @fix give a name, or a TpuNetwork's outputs, as in { network: net.network, subnetwork: net.subnetwork }
   */
  readonly network?: pulumi.Input<string>;
  /** @default the network's only subnet in the zone's region, or else the one named `default` */
  readonly subnetwork?: pulumi.Input<string>;
  /**
   * Whether hosts have external addresses. Without them they need NAT, as a `TpuNetwork` has, or a private index.
   * @default true
   */
  readonly externalIps?: boolean;
  /**
   * The only addresses that may open SSH to the hosts, such as `["203.0.113.0/24"]`.
   * @default whoever the network's own rules let in
   * @example ["203.0.113.0/24"]
   */
  readonly sshSourceRanges?: readonly pulumi.Input<string>[];
  /**
   * Whether to add a firewall rule that lets the hosts reach each other.
   * @default true
   */
  readonly firewall?: boolean;
  /**
   * The email address of the account that the hosts run as.
   * @default the project's Compute Engine account
   */
  readonly serviceAccount?: pulumi.Input<string>;
  /**
   * Text for the slice's description, after the line that says whose it is.
   * @default none
   * @format verbatim
   * @maxBytes 300
   */
  readonly description?: string;
  /** @default none */
  readonly labels?: Readonly<Record<string, pulumi.Input<string>>>;
  /**
   * Network tags.
   * @default only the one that the firewall rules use
   */
  readonly tags?: readonly pulumi.Input<string>[];
  /**
   * Keys given under `ssh-keys` are added to the slice's own.
   * @default none
   * @maxBytes 262144
   */
  readonly metadata?: Readonly<Record<string, pulumi.Input<string>>>;
  /**
   * Runs as root at each boot. The install does not wait for it.
   * @default none
   * @format verbatim
   * @maxBytes 262144
   */
  readonly startupScript?: pulumi.Input<string>;
}
