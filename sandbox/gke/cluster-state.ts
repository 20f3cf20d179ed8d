import type { Cloud } from "../cloud/cloud";
import type { Json } from "../cloud/http";
import type { Kube } from "./kube";
import type { Pool } from "./pools";

/** What the simulated parts of a cluster, such as its kubelet and its autoscaler, see of it. */
export interface ClusterState {
  readonly cloud: Cloud;
  /** The cluster's full name. */
  readonly name: string;
  readonly dir: string;
  /** The cluster in the field names of GKE's API. */
  readonly spec: Json;
  readonly kube: Kube;
  readonly pools: Pool[];
  /** Stores a new or changed pool. */
  keep(pool: Pool): void;
  forget(pool: Pool): void;
}
