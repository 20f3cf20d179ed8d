import { Failure } from "../../catalog/faults/failure";
import { outlastOutage } from "../../google/outage";
import { queuePath } from "../../google/slices";
import type { SliceRequest } from "../../google/slices/backend";
import { isClaimedBy, leaseOf } from "../../google/slices/owners";
import { changed, storable, type Provider } from "../common/provider";
import { thisRun } from "../common/this-run";
import { whatIsLeft } from "./failure-report";
import { backendOf, pathOfSlice, placeOf, type SliceRef } from "./slice-ref";

export interface RequestProps extends SliceRef, SliceRequest {
  /** The claim's label, lease and network tag. */
  readonly claim: string;
  readonly lease: number;
  readonly tag?: string;
  readonly importing: boolean;
}

const claimOf = ({ claim, tag }: RequestProps) => ({ label: claim, tag });

async function ensure(props: RequestProps): Promise<void> {
  const backend = backendOf(props);
  const status = await outlastOutage(() => backend.observe());
  // A deploy that was cut short may have left the very request that is wanted, with its place in the queue.
  const ours = props.importing || isClaimedBy(status.settings, claimOf(props));
  if (status.queued && ours && !status.death && leaseOf(status.settings, props.lease) === props.lease) return;
  if (status.identity && !ours) {
    const evidence = `A slice "${props.name}" in ${props.zone} exists and is not this stack's.`;
    throw new Failure({ kind: "owner", evidence });
  }
  await backend.deleteOwned(claimOf(props));
  await backend.enqueue(props);
}

const stored = ({ settings, ...props }: RequestProps) => ({ ...props, settings: {}, google: storable(props.google) });

export const queuedRequestProvider: Provider<RequestProps> = {
  async diff(_id, olds, news) {
    const replaces = [
      ...changed(olds, news, ["zone", "name", "lease"]),
      ...(olds.google.project === news.google.project ? [] : ["google"]),
    ];
    // The claim gave this lease in a deploy that may have been cut short. By now it keeps the slice that has it.
    if (olds.lease < news.lease) thisRun.announced.set(pathOfSlice(olds), true);
    return { changes: replaces.length + changed(olds, stored(news), ["google"]).length > 0, replaces };
  },
  async create(inputs) {
    await ensure(inputs).catch(async (error: unknown) => {
      throw Failure.from(error).with({ remains: await whatIsLeft(inputs) });
    });
    return { id: queuePath(placeOf(inputs)), outs: stored(inputs) };
  },
  update: async (_id, olds, news) => ({ outs: { ...stored(news), identity: olds.identity } }),
  async delete(_id, props) {
    // With `fallbacks`, the search has taken the request over.
    if (thisRun.searches.has(props.claim)) return;
    const backend = backendOf(props);
    const status = await outlastOutage(() => backend.observe());
    // With the queue turned off after a death, the slice that is there by now is this one's successor.
    if (leaseOf(status.settings, props.lease) <= props.lease) await backend.deleteOwned(claimOf(props));
  },
};
