// The claim outlives its slices, so it keeps what each of them has billed, for `status` and `watch --budget`.
import { endOfBill, settle, type Bill } from "../../google/slices/bills";
import { isClaimedBy } from "../../google/slices/owners";
import { lifecycleKind } from "../../state/lifecycle-types";
import { readTags, seenEnd } from "../../state/tags";
import { savedResources } from "../common/engine";
import { connect } from "../common/provider";
import type { Sighting } from "./claim-decision";
import type { ClaimProps } from "./claim-props";

/** `kept` are those of the `found` that stay. */
export async function billsOf(
  olds: Partial<ClaimProps>,
  claim: ClaimProps,
  found: readonly Sighting[],
  kept: readonly Sighting[],
) {
  const { label, google, address } = claim;
  // A slice that has come and gone since the last deploy began is known only to the `Ready` of that deploy.
  const saved = olds.label && kept.length === 0 ? await savedResources(address.stack) : [];
  const ready = saved?.find(({ type, outputs }) => lifecycleKind(type) === "Ready" && outputs?.billedTo === label);
  const known = [...(olds.bills ?? []), ...(ready?.outputs?.bill ? [ready.outputs.bill as Bill] : [])];
  const own = found.filter(({ status }) => isClaimedBy(status.settings, claim));
  return settle(known, own, kept, async (bill) => {
    if (own.some(({ status }) => status.id === bill.id && (!status.death || status.stillBills)))
      return new Date().toISOString();
    const tags = await readTags(address.stack).catch(() => ({}));
    return endOfBill(connect(google), label, bill, seenEnd(tags, label, bill.lease)?.at);
  });
}
