// What a slice's resource is declared from, and what it has in common on both of Google's APIs.
import * as pulumi from "@pulumi/pulumi";
import { adviceIn, Failure } from "../../catalog/faults/failure";
import { readGoogleMessage } from "../../catalog/faults/google";
import { outlastOutage } from "../../google/outage";
import { openSlice, slicePath } from "../../google/slices";
import type { Identity } from "../../google/slices/backend";
import { isClaimedBy } from "../../google/slices/owners";
import { connect } from "../../lifecycle/common/provider";
import type { Candidate } from "../../lifecycle/slices/candidates";
import { whatIsLeft } from "../../lifecycle/slices/failure-report";
import { pathOfSlice, type SliceRef } from "../../lifecycle/slices/slice-ref";
import type { Labels } from "../common/google";
import type { SliceRefInput } from "../hosts/access";
import type { GivenFields } from "../common/given";
import { whenKnown } from "../common/hooks";
import type { VmPlan } from "./plan";
import type { Claim } from "./resources";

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
  /** Only with `fallbacks`. */
  readonly candidates?: readonly GivenFields<Candidate>[];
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

/** The user's settings, with the claim's marks. */
export interface GivenSettings extends Pick<NodeRequest, "labels" | "metadata" | "tags"> {
  readonly description: string;
}

/** For a resource of Google's provider that bills. */
export function billingOptions({ rules, importId }: NodeRequest, claim: Claim): pulumi.CustomResourceOptions {
  return {
    ...claim.optionsForResource(),
    dependsOn: [...rules],
    import: importId,
    replacementTrigger: claim.lease.apply((lease) => lease ?? 0),
    // The name is fixed, and quota may not stretch to two.
    deleteBeforeReplace: true,
  };
}

/** Hooks for its create. */
export function guardsOfCreate({ ref, tag }: NodeRequest, claim: Claim, parent: pulumi.Resource) {
  const known = async () => (await whenKnown(ref)) as SliceRef;
  return {
    beforeCreate: async () => clearLeftovers(await known(), await whenKnown(tag), claim),
    async onError(error: string) {
      await pulumi.log.warn(`${adviceIn(readGoogleMessage(error))}\n${await whatIsLeft(await known())}`.trim(), parent);
    },
  };
}

/** Deletes what earlier deploys left of this slice outside the state, if it is dead or the preview has given it up. */
async function clearLeftovers(ref: SliceRef, tag: string, claim: Claim): Promise<void> {
  const {
    label = "",
    places,
    everQueued = false,
    unsaved,
  } = await whenKnown({
    label: claim.label,
    places: claim.readablePlaces,
    everQueued: claim.everQueued,
    unsaved: claim.unsaved,
  });
  const google = connect(ref.google);
  for (const place of places) {
    const backend = openSlice(google, place, everQueued);
    const { settings, death } = await outlastOutage(() => backend.observe());
    if (!isClaimedBy(settings, { label, tag })) continue;
    if (death || unsaved) await backend.deleteOwned({ label, tag });
    else if (slicePath(place) === pathOfSlice(ref)) {
      throw new Failure({
        kind: "unsaved",
        evidence: `The slice "${ref.name}" of this stack exists, but is not in its state. It was left as it is.`,
        fix: `Run \`pulumi up\` again with \`pulumi\` on PATH, which takes it in${ref.api ? "" : `, or set import to "${ref.name}"`}.`,
      });
    }
  }
}
