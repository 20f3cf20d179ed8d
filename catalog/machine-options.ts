/** What a slice's hosts can be given only as they are made. Each is an argument of `TpuVm`. */
export interface MachineOptions {
  /**
   * What the service account may be used for on the hosts, as in `["devstorage.read_only"]`. Like `secureBoot`,
   * `canIpForward` and `cidrBlock`, a change applies when the slice is next made, and replaces nothing.
   * @default all that the account's roles allow
   * @example ["cloud-platform"]
   */
  readonly scopes?: readonly string[];
  /**
   * Whether the hosts boot only software that Google has signed.
   * @default false
   */
  readonly secureBoot?: boolean;
  /**
   * Whether the hosts may send and receive packets for other addresses, as routers do.
   * @default false
   */
  readonly canIpForward?: boolean;
  /**
   * The block that a node of the Cloud TPU API takes its addresses from, such as `"10.2.0.0/29"`.
   * @default Google's choice
   * @example "10.2.0.0/29"
   */
  readonly cidrBlock?: string;
}
