// What a slice's resource is declared from, and what it has in common on both of Google's APIs.
import * as pulumi from "@pulumi/pulumi";
import { adviceIn, Failure } from "../../catalog/faults/failure";
import { readGoogleMessage } from "../../catalog/faults/google";
import { slicePath } from "../../google/slices";
import type { Identity } from "../../google/slices/backend";
import { CLAIM_LABEL } from "../../google/owners";
import { limitsFor, releaseTarget, withFirstBoot } from "../../google/slices/first-boot";
import { LEASE_LABEL } from "../../google/slices/owners";
import { connect } from "../../lifecycle/common/provider";
import type { Candidate } from "../../lifecycle/slices/candidates";
import type { Sighting } from "../../lifecycle/slices/claim-decision";
import { whatIsLeft } from "../../lifecycle/slices/failure-report";
import { clearLeftovers } from "../../lifecycle/slices/leftovers";
import { pathOfSlice, placeOf, type SliceRef } from "../../lifecycle/slices/slice-ref";
import type { Labels } from "../common/google";
import type { SliceRefInput } from "../hosts/access";
import type { GivenFields } from "../common/given";
import { whenKnown } from "../common/hooks";
import { hasEngine } from "../common/sdk";
import { tell } from "../common/tell";
import type { VmPlan } from "./plan";
import type { Claim } from "./slice-parts";

/** An identity whose paths are always outputs, as they need the project. */
export type GivenIdentity = GivenFields<Identity> & {
  readonly vmImage: pulumi.Output<string>;
  readonly network: pulumi.Output<string>;
  readonly subnetwork?: pulumi.Output<string | undefined>;
  readonly serviceAccount?: pulumi.Input<string>;
};

export interface NodeRequest {
  /** As the main arguments have it. */
  readonly ref: SliceRefInput & Omit<SliceRef, "google" | "name">;
  /** Only where a search makes the slice. */
  readonly candidates?: readonly GivenFields<Candidate>[];
  /** Whether a `V2Vm` makes it. Only that keeps its own labels and tags up to date. For any other slice `Ready` does. */
  readonly isVm: boolean;
  readonly plan: VmPlan;
  /** What a clash calls the component. */
  readonly title: string;
  readonly identity: GivenIdentity;
  readonly labels: Labels;
  readonly metadata: Readonly<Record<string, pulumi.Input<string>>>;
  /** The user's network tags, and the one that `rules` are for. */
  readonly tags: readonly pulumi.Input<string>[];
  readonly tag: pulumi.Output<string>;
  readonly rules: readonly pulumi.CustomResource[];
  /** The full path of a node to take over. */
  readonly importId?: string;
  readonly needsMetadataKeys: boolean;
  /** Lets a value through once the quota check has, and the runtime is known to resolve. */
  readonly hold: <T>(value: T) => pulumi.Output<pulumi.Unwrap<T>>;
}

/** With its claim, and the user's settings with that claim's marks. */
export interface ClaimedRequest extends NodeRequest {
  readonly claim: Claim;
  readonly settings: Pick<NodeRequest, "labels" | "metadata" | "tags"> & { readonly description: string };
}

/** For a resource of Google's provider that bills. */
export function billingOptions({ rules, importId, claim }: ClaimedRequest): pulumi.CustomResourceOptions {
  return {
    ...claim.optionsForResource(),
    dependsOn: [...rules],
    import: importId,
    replacementTrigger: claim.terms.lease,
    // The name is fixed, and quota may not stretch to two.
    deleteBeforeReplace: true,
  };
}

/**
 * The metadata with which it is made. A node that is asked for with no queue is granted within minutes or never, so it
 * needs limits only for `autoRelease`. A group can be granted at any time.
 */
export function metadataAtFirstBoot({ ref, plan, settings, importId }: ClaimedRequest) {
  const { autoRelease: rules, queue, login } = plan;
  if (!hasEngine() || importId || !(rules || ref.api)) return settings.metadata;
  const keptSeconds = ref.api && (queue?.expireSeconds ?? 0);
  const labels = pulumi
    .output(settings.labels)
    .apply((all) => ({ [CLAIM_LABEL]: all[CLAIM_LABEL], [LEASE_LABEL]: all[LEASE_LABEL] }) as Record<string, string>);
  const limits = pulumi.all([ref, labels]).apply(([known, labels]) => {
    const target = releaseTarget(connect((known as SliceRef).google), placeOf(known as SliceRef), { labels });
    return limitsFor(target, { rules, bootSeconds: login.bootSeconds, keptSeconds });
  });
  // A secret among the provider's settings or the labels is not in it.
  return withFirstBoot(settings.metadata, pulumi.unsecret(limits));
}

/** Hooks for its create. */
export function guardsOfCreate({ ref, tag, claim }: ClaimedRequest, parent: pulumi.Resource) {
  const known = async () => (await whenKnown(ref)) as SliceRef;
  return {
    beforeCreate: async () => makeRoom(await known(), await whenKnown(tag), claim),
    async onError(error: string) {
      await tell.warn(`${adviceIn(readGoogleMessage(error))}\n${await whatIsLeft(await known())}`.trim(), parent);
    },
  };
}

/** Makes room for a new slice. A living one that the preview has not given up is never deleted. */
async function makeRoom(ref: SliceRef, tag: string, claim: Claim): Promise<void> {
  const { unsaved, ...terms } = await whenKnown({ ...claim.terms, unsaved: claim.unsaved });
  // The provider deletes only the node of a slice that came from the queue, and its request says so a little later.
  const isGivenUp = ({ status }: Sighting) => unsaved || (status.queued && !status.id);
  const left = await clearLeftovers(connect(ref.google), { ...terms, tag }, isGivenUp);
  if (!left.some(({ place }) => slicePath(place) === pathOfSlice(ref))) return;
  throw new Failure({
    kind: "unsaved",
    evidence: `The slice "${ref.name}" of this stack exists, but is not in its state. It was left as it is.`,
    fix: `Run \`pulumi up\` again with \`pulumi\` on PATH, which takes it in${ref.api ? "" : `, or set import to "${ref.name}"`}.`,
  });
}
