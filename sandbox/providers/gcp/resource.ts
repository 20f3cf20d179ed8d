import type { Json } from "../../cloud/http";

/** The provider's way to the simulated APIs. A path starts with the API's segment: `tpu/v2alpha1/projects/...`. */
export interface Session {
  /** The provider's project, for resources that name none. */
  readonly project: string;
  /** Throws an error with a `code` on failure. Like the real provider, it retries 429 and 5xx until its deadline. */
  call(method: string, path: string, body?: Json): Promise<Json>;
  /** Polls an operation until it is done (`done`, or `status: "DONE"`), and throws its error if it has one. */
  wait(path: string): Promise<Json>;
}

/** One resource type of the simulated `gcp` provider. Inputs and outputs are plain values under Pulumi's names. */
export interface GcpResource {
  /** Input paths whose change replaces the resource, such as `nodeConfig.spot`. Others update it in place. */
  readonly replaces: readonly string[];
  /** Inputs whose change replaces it only for some values. */
  readonly replacesWhen?: Readonly<Record<string, (old: Json, wanted: Json) => boolean>>;
  /** Set for a type whose new `name` the real provider takes for an update, which then fails. */
  readonly updatesName?: boolean;
  /** Inputs whose letter case the real provider pays no heed to. */
  readonly caseless?: readonly string[];
  /** What an input that is left out is taken to be. */
  readonly defaults?: Json;
  /** Blocks of which only some fields are simulated. The rest keep the values that they were given. */
  readonly partial?: readonly string[];
  /** The input that holds its Google Cloud labels, if the provider adds its own there. */
  readonly labels?: string;
  /** Inputs that the cloud fills in when they are left out, so that leaving them out is no change. */
  readonly computed?: readonly string[];
  /** Outputs beyond the inputs, which are unknown in the preview of a create. */
  readonly outputs?: readonly string[];
  /** Set for a type that has no `name`, and so is given none. */
  readonly unnamed?: boolean;
  create(inputs: Json, session: Session): Promise<string>;
  /** The resource as the cloud has it, or undefined if it is gone. A 404 means gone too. */
  read(id: string, session: Session): Promise<Json | undefined>;
  update?(id: string, olds: Json, inputs: Json, session: Session): Promise<void>;
  /** A 404 counts as done. */
  delete(id: string, olds: Json, session: Session): Promise<void>;
}

/** One `get...` function of the simulated provider. */
export type GcpFunction = (args: Json, session: Session) => Promise<Json>;
