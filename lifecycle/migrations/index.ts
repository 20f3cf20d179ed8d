// What earlier releases saved, in today's form. Formats 1 and 2 have no number, so this folder, and no other code, tells
// them apart by the fields that they lack.
import { FORMAT, requireKnownFormat } from "../../state/format";
import { nameOf, type StateResource } from "../../state/stack";

/** A resource's inputs or its outputs. */
export type Stored = Readonly<Record<string, unknown>>;

/** In place of a network tag: the one that format 1 made from the node's name. */
export const TAG_BY_NAME = "by name";

const placed = (old: Stored) => (old.token ? old : { ...old, isUnmarked: true });

/** A queued slice had a `QueuedRequest` of its own, which is now a search with one candidate. */
function claim(old: Stored): Stored {
  const { zone, identity, queued, candidates, held, tag } = old;
  return {
    everQueued: Boolean(queued),
    // An output that is missing would be unknown in every preview.
    unreadable: [],
    ...old,
    ...(Boolean(queued) && { candidates: candidates ?? [{ zone, identity, waits: true }] }),
    ...(held === "queued" && { held: "" }),
    ...(!tag && { leavesToProvider: true }),
  };
}

function queuedRequest({ google, claim: label, tag, lease, zone, name, identity }: Stored): Stored {
  return { google, label, tag, lease, winner: { zone, name, queued: true, capacity: (identity as Stored).capacity } };
}

/** Only its inputs have a source. Format 1 kept one hash, and both formats hashed the files that hold credentials too. */
function copy(old: Stored): Stored {
  if (!old.source) return placed(old);
  return { ...old, contents: old.contents ?? old.hash, isUnmarked: !old.contents, hasEarlierHash: true };
}

function defaults(old: Stored): Stored {
  const values = old.values as Stored;
  return values.nodeName ? { ...old, values: { tag: TAG_BY_NAME, ...values } } : old;
}

const MIGRATIONS: Readonly<Record<string, (old: Stored) => Stored>> = {
  Attachment: placed,
  Claim: claim,
  Cleanup: placed,
  Copy: copy,
  Defaults: defaults,
  QueuedRequest: queuedRequest,
  Ready: (old) => (old.ownKey || old.borrowed ? old : { ...old, leavesToProvider: true }),
  Search: (old) => (old.claim ? queuedRequest(old) : old),
};

/** A resource that is new has saved nothing, and stays so. */
export function migrated(kind: string, saved: Stored): Stored {
  requireKnownFormat(saved, `This ${kind}`);
  return saved.format === FORMAT || Object.keys(saved).length === 0 ? saved : (MIGRATIONS[kind]?.(saved) ?? saved);
}

/** What a service's `Ending` would have, from its other children. Hosts speak of a job of format 2 by its token. */
export function endingOfFormat2({ urn, outputs }: StateResource, child: (kind: string) => StateResource | undefined) {
  const [marks, run] = [child("Notice")?.outputs?.marks, child("Cleanup")?.outputs?.token];
  return marks && run ? { name: nameOf(urn), slice: outputs?.slice, version: { marks }, run } : undefined;
}
