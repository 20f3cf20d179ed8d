// Which of a claim's slices stay, by `decide`. It only compares what it is given.
import { slicePath } from "../../google/slices";
import { isClaimedBy } from "../../google/slices/owners";
import { candidateOf, type Candidate } from "./candidates";
import { decide, decideAnew, objectionTo } from "./claim-decision";
import type { Decision, LastDeploy, Sighting, Wanted } from "./claim-decision";

export type Among<T> = T & Pick<Wanted, "isSearched"> & { readonly candidates: readonly Candidate[] };

export interface ClaimChoice {
  readonly decision: Decision;
  /** The living slice that the decision is about. */
  readonly best?: Sighting;
  /** The living slices and requests that stay, the best first. There are several only while a search is unfinished. */
  readonly kept: readonly Sighting[];
}

export interface Objection {
  readonly argument: string;
  readonly reason: string;
}

const isGranted = ({ status }: Sighting) => status.phase !== "queued";

/** `asked` has what is at the candidates' places, and `others` what is at those that the claim asked for before. */
export function choose(
  saved: Among<LastDeploy> | undefined,
  wanted: Among<Wanted>,
  asked: readonly Sighting[],
  others: readonly Sighting[],
): ClaimChoice | Objection {
  // After its first deploy a search passes over a name that another has, as nobody may be there to hear of it.
  const mayPassOver = saved && wanted.candidates.length > 1;
  const [objection] = asked.flatMap(({ place, status }) => objectionTo(status, { ...wanted, place }) ?? []);
  if (objection && !mayPassOver) return { argument: "nodeName", reason: objection };

  const isOwn = ({ place, status }: Sighting) =>
    isClaimedBy(status.settings, wanted) || (wanted.importing && slicePath(place) === slicePath(wanted.place));
  const own = [...asked, ...others.toReversed()].filter(isOwn);
  const living = own.filter(({ status }) => !status.death);
  const judged = living.map((found) => ({ found, decision: decideAbout(saved, wanted, found) }));
  const leaseOf = ({ decision }: (typeof judged)[number]) => (decision.action === "keep" ? decision.lease : undefined);
  const rank = (one: (typeof judged)[number]) =>
    (leaseOf(one) === undefined ? 4 : leaseOf(one) === saved?.lease ? 0 : 2) + (isGranted(one.found) ? 0 : 1);
  const [first, second] = judged.sort((a, b) => rank(a) - rank(b));
  if (!first) return { decision: decideAnew(saved, wanted, own[0]), kept: [] };

  const { found: best, decision } = first;
  // Only a search with a choice has the resource that withdraws a second request.
  if (second && saved && saved.candidates.length > 1 && wanted.candidates.length === 1)
    return cannotGiveUp(second.found, "Let a deploy with fallbacks finish");
  // The old resource would leave the state only after the new one is made, too late to stop the jobs before their slice.
  if (decision.action === "replace" && isGranted(best) && saved && saved.isSearched !== wanted.isSearched)
    return cannotGiveUp(best, "Switch those in a deploy whose arguments describe that slice");
  const kept = judged.filter((one) => leaseOf(one) !== undefined && leaseOf(one) === leaseOf(first));
  // A slice that is being given up may have a lower lease than a request that is.
  const lease = Math.max(...judged.map((one) => one.decision.lease));
  return {
    decision: decision.action === "replace" ? { ...decision, lease } : decision,
    best,
    kept: kept.map((one) => one.found),
  };
}

/** Judges a living slice as if its own candidate were the main arguments, now and at the last deploy. */
function decideAbout(saved: Among<LastDeploy> | undefined, wanted: Among<Wanted>, found: Sighting): Decision {
  const { place } = found;
  const before = saved && { ...saved, ...candidateOf(saved.name, saved.candidates, found) };
  const candidate = place.project === wanted.place.project && candidateOf(wanted.place.name, wanted.candidates, found);
  return decide(before, candidate ? { ...wanted, place, identity: candidate.identity } : wanted, found);
}

function cannotGiveUp({ place, status }: Sighting, fix: string): Objection {
  const reason =
    `"${place.name}" (${status.identity?.capacity}, in ${place.zone}) would be given up, which cannot go with turning ` +
    `queue or fallbacks on or off. ${fix}, or deploy with slices: 0 first.`;
  return { argument: "", reason };
}
