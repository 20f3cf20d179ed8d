import type * as pulumi from "@pulumi/pulumi";

/** Where a watcher's messages go: when a job is done or has failed, when the budget is reached, and when it cannot recover. */
export interface Notify {
  /**
   * Cloud Monitoring sends the mails.
   * @default none
   * @example ["ml@example.com"]
   */
  readonly emails?: readonly string[];
  /**
   * Notification channels of Cloud Monitoring in the watcher's project, such as those for Slack or PagerDuty.
   * @default none
   * @example ["projects/acme-ml/notificationChannels/123"]
   */
  readonly channels?: readonly pulumi.Input<string>[];
  /**
   * An address that gets each message as JSON, in a form that Slack takes. It is kept as a secret.
   * @default none
   */
  readonly webhook?: pulumi.Input<string>;
}

export interface TpuWatcherArgs {
  /**
   * In US dollars. When the run's slices have cost this much, their jobs are stopped and they are given back.
   * @default none
   * @minimum 1
   */
  readonly budgetUsd?: number;
  /**
   * Nothing is brought back after this. A length of time, such as `36h`, counts from the deploy that first gives it.
   * @default none
   * @example "2027-01-15 08:00"
   */
  readonly deadline?: string;
  /** @default none */
  readonly notify?: Notify;
  /**
   * The email address of an account for it, which must have [its roles](watcher.md#roles).
   * @default a new one, with just those roles
   */
  readonly serviceAccount?: pulumi.Input<string>;
  /**
   * More for its snapshot, relative to the Pulumi program: what the program reads that git ignores, or that lies outside the project.
   * @default none
   * @example ["../common"]
   */
  readonly include?: readonly string[];
  /**
   * For a state in Pulumi Cloud, the token with which it deploys. It is kept as a secret.
   * @default none
   */
  readonly pulumiAccessToken?: pulumi.Input<string>;
  /** @default the `gcp` provider's */
  readonly project?: pulumi.Input<string>;
  /**
   * Where its VM is. That need not be near a slice.
   * @default "us-central1-a"
   * @format zone
   */
  readonly zone?: string;
  /**
   * A network's name, or its path or link.
   * @default "default"
   */
  readonly network?: pulumi.Input<string>;
  /** @default the network's own in the zone's region, if it makes its subnets by itself */
  readonly subnetwork?: pulumi.Input<string>;
  /**
   * Whether it has an external address, on which no port is open. Without one it needs NAT, as a `TpuNetwork` has.
   * @default true
   */
  readonly externalIp?: boolean;
  /**
   * A stack of many slices needs [more memory](performance.md#the-watcher).
   * @default "e2-medium"
   */
  readonly machineType?: string;
  /** @default none */
  readonly labels?: Readonly<Record<string, pulumi.Input<string>>>;
  /**
   * How long a deploy waits for it to show that it works.
   * @default 1200
   * @minimum 1
   */
  readonly bootTimeoutSeconds?: number;
}
