// What a change to a pool means for the work that is on it.
import { isDeepStrictEqual } from "node:util";
import { POOL_LABEL, readPool } from "../../google/pools";
import { unfinishedJobs } from "../../google/tenants";
import { connect } from "../common/provider";
import { lookInto, ofOthers, requireVacant, tenantsOf, type Landlord } from "./tenancy";

/** The inputs of Google's NodePool that matter here. */
export interface PoolInputs {
  readonly nodeCount?: number;
  readonly nodeLocations?: readonly string[];
  readonly version?: string;
  readonly networkConfig?: { readonly enablePrivateNodes?: boolean };
  readonly nodeConfig?: object;
}

/** Whether GKE removes nodes, or makes them again, for an update in place. Its autoscaler removes only idle ones. */
export function endsPods(before: PoolInputs, after: PoolInputs): boolean {
  const isPrivate = ({ networkConfig }: PoolInputs) => networkConfig?.enablePrivateNodes ?? false;
  return (
    (after.nodeCount !== undefined && after.nodeCount < (before.nodeCount ?? Infinity)) ||
    (before.nodeLocations ?? []).some((zone) => !after.nodeLocations?.includes(zone)) ||
    (after.version !== undefined && after.version !== before.version) ||
    isPrivate(before) !== isPrivate(after) ||
    !isDeepStrictEqual(before.nodeConfig, after.nodeConfig)
  );
}

/**
 * The value of the label that placements select, for pools whose mark is new. Another stack's job cannot be given a new
 * value from here, so for its sake the old one stays, and the job starts again on the new nodes.
 */
export async function labelToSelect(landlord: Landlord, mark: string, deployed: string | undefined, pool?: string) {
  const live = deployed || !pool ? undefined : await readPool(connect(landlord.google), pool);
  const before = deployed ?? live?.config?.labels?.[POOL_LABEL] ?? mark;
  if (before === mark) return mark;
  const selecting = (await lookInto(landlord, unfinishedJobs)).filter(
    (job) => job.nodeSelector?.[POOL_LABEL] === before,
  );
  return (await ofOthers(landlord, selecting)).length > 0 ? before : mark;
}

/**
 * Refuses to replace a pool under the work of others. Tells whether a job on it will take the new nodes as they come,
 * before the pool's check can. `selected` is the label that those will have.
 */
export async function judgeReplacement(landlord: Landlord, pool: string, selected: string): Promise<boolean> {
  await requireVacant(landlord, { pools: [pool] }, `Replacing the pool "${pool}"`);
  const onIt = (await tenantsOf(landlord, { pools: [pool] })).map(({ metadata }) => metadata.uid);
  const jobs = onIt.length > 0 ? await lookInto(landlord, unfinishedJobs) : [];
  return jobs.some(
    ({ metadata, nodeSelector }) =>
      onIt.includes(metadata.uid) && (nodeSelector?.[POOL_LABEL] ?? selected) === selected,
  );
}
