// The parts of Compute Engine's messages (v1) that this package uses.
import type { ComputeErrors } from "../operations";

/** What an instance and a template's `properties` both have. */
export interface Machine {
  readonly machineType: string;
  readonly labels?: Readonly<Record<string, string>>;
  readonly metadata?: {
    readonly fingerprint?: string;
    readonly items?: readonly { readonly key: string; readonly value?: string }[];
  };
  readonly tags?: { readonly fingerprint?: string; readonly items?: readonly string[] };
  readonly scheduling?: {
    readonly provisioningModel?: string;
    readonly preemptible?: boolean;
    readonly maxRunDuration?: { readonly seconds: string };
  };
  readonly reservationAffinity?: { readonly consumeReservationType?: string; readonly values?: readonly string[] };
  readonly serviceAccounts?: readonly { readonly email: string }[];
  readonly networkInterfaces?: readonly {
    readonly network?: string;
    readonly subnetwork?: string;
    readonly networkIP?: string;
    readonly accessConfigs?: readonly { readonly natIP?: string }[];
  }[];
  readonly disks?: readonly {
    readonly boot?: boolean;
    readonly source?: string;
    readonly deviceName?: string;
    readonly mode?: string;
    readonly initializeParams?: { readonly sourceImage?: string };
  }[];
}

export interface Instance extends Machine {
  readonly id: string;
  readonly name: string;
  readonly zone: string;
  readonly status: string;
  readonly creationTimestamp?: string;
  readonly lastStartTimestamp?: string;
  readonly lastStopTimestamp?: string;
  readonly resourceStatus?: { readonly scheduling?: { readonly terminationTimestamp?: string } };
  readonly labelFingerprint?: string;
}

export interface Group {
  readonly id: string;
  readonly selfLink: string;
  readonly description?: string;
  readonly creationTimestamp?: string;
  readonly baseInstanceName: string;
  readonly instanceTemplate: string;
  readonly targetSize?: number;
  readonly resourcePolicies?: { readonly workloadPolicy?: string };
  readonly currentActions?: { readonly creating?: number; readonly deleting?: number };
  readonly status?: {
    readonly isStable?: boolean;
    readonly bulkInstanceOperation?: { readonly lastProgressCheck?: { readonly error?: ComputeErrors } };
    readonly appliedAcceleratorTopologies?: readonly {
      readonly state?: string;
      readonly acceleratorTopology?: string;
      readonly stateDetails?: { readonly error?: ComputeErrors };
    }[];
  };
}

export interface ManagedInstance {
  readonly instance: string;
  readonly lastAttempt?: { readonly errors?: ComputeErrors };
}

/** What is at a place: a group with its template, or a lone instance, or nothing. */
export interface Found {
  readonly group?: Group;
  readonly template?: Machine;
  /** That of its workload policy, for as long as its status has none. */
  readonly topology?: string;
  readonly instances: readonly Instance[];
}
