import type { Identity, SlicePlace } from "../../google/slices/backend";
import type { Bill } from "../../google/slices/bills";
import type { EntryAddress, EntryChange } from "../common/entries";
import type { ForcedUpdate } from "../common/provider";
import type { Candidate } from "./candidates";
import type { Fingerprint } from "./identity";
import type { NodeKind, SliceRef } from "./slice-ref";

export interface ClaimInputs extends SliceRef {
  readonly identity: Identity;
  readonly importing: boolean;
  /** Whether the deployer's key is to be in the node's metadata, with nothing there about OS Login. */
  readonly needsMetadataKeys: boolean;
  readonly tag: string;
  readonly title: string;
  readonly address: EntryAddress;
  /** Marks of the settings that the node is to have. After `check`, of all that it was ever to have. */
  readonly given: readonly string[];
  /** Set with `autoRelease`. */
  readonly releases?: boolean;
  readonly afterSeconds?: number;
  /** Only where a search makes the slice. The first is that of the main arguments. */
  readonly candidates?: readonly Candidate[];
  /** Only where no other resource shows policies today's settings: on Compute Engine, and with a search. */
  readonly forPolicies?: { readonly labels: Readonly<Record<string, string>>; readonly startupScript?: string };
}

/** With what `check` fills in. */
export interface ClaimProps extends ClaimInputs, ForcedUpdate {
  readonly label: string;
  readonly lease: number;
  /** Everywhere that this claim's node has ever been asked for, the latest last. */
  readonly places: readonly SlicePlace[];
  /** The paths of those that could not be read in this run, which nothing else in it is to touch. */
  readonly unreadable?: readonly string[];
  readonly everQueued: boolean;
  readonly madeAs?: Fingerprint;
  /** Only among its inputs, which the engine saves even if nothing else has changed. */
  readonly bills?: readonly Bill[];
  /** The subnet of a slice whose arguments name only a network. */
  readonly subnetwork?: string;
  /** The id of the last node that was seen to be in the state. */
  readonly savedNode?: string;
  readonly entry: EntryChange;
  /** Only with a search: the kind of resource that had the slice before it and is to stay in the state, if any. */
  readonly held?: NodeKind | "";
  /** Set when a living node is to be given up that the engine knows nothing of. */
  readonly unsaved?: boolean;
  /** Set while a slice that has given itself back is made again, to say so. */
  readonly comeback?: string;
  readonly notes?: readonly string[];
  /** Set by a migration, where Google's provider deletes the node. */
  readonly leavesToProvider?: boolean;
}
