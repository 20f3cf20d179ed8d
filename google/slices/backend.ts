// A slice as the rest of the package knows it, whichever of Google's APIs has it.
import type { Capacity, ReservationMode } from "../../catalog/capacity";
import type { VmApi } from "../../catalog/compute";
import type { Failure } from "../../catalog/faults/failure";
import type { MachineOptions } from "../../catalog/machine-options";
import type { Host } from "../../remote/request";

/** Where a slice is. With no `api` it is in the Cloud TPU API. */
export interface SlicePlace {
  readonly api?: VmApi;
  readonly project: string;
  readonly zone: string;
  readonly name: string;
}

/**
 * `queued` lasts until Google has granted the machines. `booting` stands for every later state that is waited out, a
 * repair included. An `unhealthy` slice bills and can be edited, but its hosts do not work.
 */
export type Phase = "queued" | "booting" | "ready" | "unhealthy" | "stopped" | "preempted" | "gone";

/** Whether a slice in this phase bills, and takes edits. */
export function isRunning(phase: Phase): boolean {
  return phase === "ready" || phase === "unhealthy";
}

/** What makes a slice the slice that it is, under the names of TpuVm's arguments. What is left out is Google's to choose. */
export interface Identity {
  readonly acceleratorType?: string;
  readonly topology?: string;
  /** Only on Compute Engine, where a 2x4 has a choice. */
  readonly chipsPerHost?: number;
  readonly vmImage: string;
  readonly capacity: Capacity;
  readonly reservation?: string;
  readonly network?: string;
  readonly subnetwork?: string;
  readonly externalIps: boolean;
  readonly serviceAccount?: string;
}

/** What can change on a running slice. */
export interface NodeSettings {
  readonly description?: string;
  readonly labels?: Readonly<Record<string, string>>;
  readonly metadata?: Readonly<Record<string, string>>;
  readonly tags?: readonly string[];
}

export interface DataDisk {
  /** As `projects/P/zones/Z/disks/NAME`. */
  readonly path: string;
  readonly readOnly: boolean;
}

/** What is at a place right now. */
export interface SliceStatus {
  readonly phase: Phase;
  /** Google's own word for it, only to be shown. Empty if nothing is there. */
  readonly state: string;
  /** Why it will never work again. Set in the phases `preempted` and `gone`. */
  readonly death?: Failure;
  /** Set while Google takes a request down, after which `death` may have a better reason. */
  readonly isEnding?: boolean;
  /** Set for a queued one whose machines Google is trying to make. That can still fail. */
  readonly isProvisioning?: boolean;
  /** Set for a dead slice whose machines still run. */
  readonly stillBills?: boolean;
  /** Where host keys take a call each: a mark that stays the same until a host is made again, restarted or readdressed. */
  readonly boots?: string;
  /** Why Google has not granted it yet, where Google says. */
  readonly obstacle?: Failure;
  /** Why it does not work for now. Set in the phase `unhealthy`. */
  readonly ailment?: Failure;
  /** Undefined if nothing is there, not even a dead slice or a request. */
  readonly identity?: Identity;
  /** Whether it was asked for through the queue. */
  readonly queued: boolean;
  /** The name of that request, which is the slice's own unless somebody else made it. */
  readonly queuedAs?: string;
  /** Unset for a request that has no machines. Unlike the name, it is new for each incarnation. */
  readonly id?: string;
  /** When its machines began to bill, or while it is queued, when it was asked for. */
  readonly since?: string;
  /** When they stopped, where Google says. */
  readonly until?: string;
  /** When Google will drop a request that is still waiting. */
  readonly expires?: string;
  /** How long Google lets its machines run, if it has a limit. */
  readonly limitSeconds?: number;
  readonly settings: NodeSettings;
  /** Each host's own, where hosts are edited one by one and so may differ. */
  readonly hostSettings?: readonly NodeSettings[];
  /** In worker order, without their keys. */
  readonly hosts: readonly Host[];
  readonly disks: readonly DataDisk[];
}

/** What tells a claim's slice from any other of the same name. */
export interface ClaimMarks {
  readonly label: string;
  /** The slice's network tag, which speaks for it if its labels were overwritten. */
  readonly tag?: string;
}

/** What goes with a request and is no part of the identity, so that an edit of it replaces nothing. */
export interface Booking {
  /** For flex-start. */
  readonly maxRunSeconds: number;
  /** The limit on its life that `autoRelease` asks of Google, where Google has one. */
  readonly limitSeconds?: number;
  /** How its reservation was made. */
  readonly reservationMode?: ReservationMode;
  /** These two are only for Compute Engine. */
  readonly bootDiskSizeGb?: number;
  readonly preemptionNotice?: boolean;
  /** Its scopes are URLs. */
  readonly machine?: MachineOptions;
}

export interface MachineRequest extends Booking {
  readonly identity: Identity;
  readonly settings: NodeSettings;
}

export interface SliceRequest extends MachineRequest {
  readonly expireSeconds: number;
}

/** The calls about the slice at one place. */
export interface SliceBackend {
  /** Whether a slice that Google cannot grant goes on waiting, and can come to bill, until it is deleted. */
  readonly waitsForEver: boolean;
  /** With `machinesOnly`, the queue is not asked, so a slice that has no machines is `gone`. */
  observe(options?: { readonly machinesOnly?: boolean }): Promise<SliceStatus>;
  /** Throws if its hosts will never publish their keys. */
  requireGuestAttributes(status: SliceStatus): Promise<void>;
  /** The same hosts, with the keys that they have published so far. */
  withHostKeys(hosts: readonly Host[]): Promise<Host[]>;
  /** The same hosts, with the names that IAP knows them by, where they have published those. */
  withInstances(hosts: readonly Host[]): Promise<Host[]>;
  /** What one host, or each, has written under a namespace of its guest attributes. */
  published(namespace: string, worker?: number): Promise<Record<string, string>[]>;
  /** Each field that `edit` gives replaces the slice's own as a whole. It is asked again after another's edit. */
  patch(edit: (settings: NodeSettings) => NodeSettings): Promise<void>;
  /** Adds or removes data disks, and gives them all. Undefined if the slice is not running. */
  editDisks(edit: (disks: readonly DataDisk[]) => readonly DataDisk[]): Promise<readonly DataDisk[] | undefined>;
  /** Returns once Google has admitted the request, long before it is served. */
  enqueue(request: SliceRequest): Promise<void>;
  /** The same with no queue. It gives a way to ask whether Google is still at it, which throws if that has failed. */
  create(request: SliceRequest): Promise<() => Promise<boolean>>;
  /** Deletes the slice if it is the claim's, and nothing else, and waits until it has gone. */
  deleteOwned(claim: ClaimMarks): Promise<void>;
  /** Deletes what the claim's slices were made from, but for what is in use or is named in `keep`. */
  deleteSpareParts(claim: ClaimMarks, keep?: readonly string[]): Promise<void>;
}
