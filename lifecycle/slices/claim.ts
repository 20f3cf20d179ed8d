import { replaceCommand } from "../../catalog/commands";
import type { Google } from "../../google/client";
import { requiresOsLogin } from "../../google/os-login";
import { readRelease } from "../../google/endings";
import { openSlice, slicePath } from "../../google/slices";
import type { SlicePlace } from "../../google/slices/backend";
import { isClaimedBy } from "../../google/slices/owners";
import { describeRelease } from "../../remote/auto-release";
import { nameOf } from "../../state/stack";
import { hasNewOrder } from "../common/entries";
import {
  changed,
  connect,
  forceUpdate,
  isKnown,
  randomMark,
  refusal,
  storable,
  type Provider,
} from "../common/provider";
import { rivalFor, thisRun } from "../common/this-run";
import { objectionToLimit } from "./auto-release";
import { placesOf, winnerOf, type Candidate } from "./candidates";
import { decide, type Decision, type Found, type Wanted } from "./claim-decision";
import { holdEntry, reconcileEntry } from "./claim-entry";
import type { ClaimProps } from "./claim-props";
import { decideAmong, objectionToEnding } from "./claim-search";
import { pathOfSlice, placeOf } from "./slice-ref";
import { subnetFor } from "./subnet";
import { isBarred, survey } from "./unreadable";

type Olds = Partial<ClaimProps>;
type Refused = Extract<Decision, { action: "refuse" }>;

/** What the two ways of checking a claim, with `fallbacks` and without, start from. */
interface Case {
  readonly olds: Olds;
  readonly saved?: ClaimProps;
  readonly wanted: ClaimProps & Wanted;
  readonly google: Google;
  /** The places that were wanted before and are not now. */
  readonly others: readonly SlicePlace[];
  read(place: SlicePlace): Promise<Found>;
}

/** What they come to. `more` goes into the claim. */
interface Finding {
  readonly decision: Exclude<Decision, Refused>;
  readonly seen: readonly Found[];
  readonly more: Olds;
  readonly notes: readonly string[];
}

const refuse = (argument: string, reason: string): Refused => ({ action: "refuse", argument, reason });

async function check(olds: Olds, news: ClaimProps) {
  const { label = randomMark(), lease = 0, places = [] } = olds;
  const given = isKnown(news.given) ? [...new Set([...(olds.given ?? []), ...(news.given ?? [])])] : news.given;
  const mayQueue = news.queued || news.candidates?.some(({ api, waits }) => waits && !api);
  const everQueued = Boolean(olds.everQueued || olds.queued || mayQueue);
  const inputs = { ...news, label, given, everQueued, entry: { drops: olds.entry?.drops ?? 0 } };
  if (!isKnown([news.google, news.name])) {
    announce(places, true);
    return { inputs: { ...inputs, lease: lease + 1, places } };
  }
  if (!news.google.project)
    return refusal("project", "No Google Cloud project is set. Run `pulumi config set gcp:project PROJECT`.");
  const [google, place, { candidates = [] }] = [connect(news.google), placeOf(news), news];
  const asked = distinct([place, ...candidates.flatMap((candidate) => placesOf(place, candidate, candidates))]);
  for (const at of asked) {
    const rival = rivalFor(slicePath(at), news.address?.urn ?? label, news.title ?? "");
    if (rival)
      return refusal(
        "nodeName",
        `The ${rival} also asks for a node "${at.name}" in ${at.zone}. Give each its own nodeName.`,
      );
  }

  const known: Case = {
    olds,
    saved: olds.google && (olds as ClaimProps),
    wanted: { ...inputs, place, stack: news.address?.stack ?? "" },
    google,
    others: distinct([...asked, ...places]).slice(asked.length),
    read: async (at) => ({ place: at, status: await openSlice(google, at, everQueued).observe() }),
  };
  const finding = await (news.candidates ? checkSearch(known, candidates, asked) : checkNode(known));
  if ("reason" in finding) return refusal(finding.argument, finding.reason);
  const { decision, seen, more } = finding;
  const kept = decision.action === "keep" ? seen.find(({ status }) => status.identity && !status.death) : undefined;
  const { afterSeconds } = news;
  const tooSoon =
    kept &&
    afterSeconds &&
    afterSeconds !== olds.afterSeconds &&
    objectionToLimit(news.name, kept.status, afterSeconds);
  if (tooSoon) return refusal("autoRelease", tooSoon);
  const isNew = !olds.label && !seen[0]?.status.id;
  if (isNew && news.needsMetadataKeys && (await requiresOsLogin(google, place.project))) {
    return refusal(
      "osLogin",
      `Project ${place.project} requires OS Login, so the hosts would ignore the slice's key. Set osLogin to the email address that you deploy as.`,
    );
  }

  for (const { place, status } of seen) if (status.death) thisRun.dead.add(slicePath(place));
  const wasCutShort = more.entry?.order?.importId && !olds.candidates;
  const comeback = decision.action === "make" && olds.releases ? await comebackOf(olds as ClaimProps) : undefined;
  const notes = [
    comeback ?? decision.note ?? [],
    ...finding.notes,
    kept?.status.phase === "unhealthy" ? unhealthyNote(kept, news) : [],
    wasCutShort ? `The slice "${news.name}" was made by a deploy that was cut short, and is kept.` : [],
  ].flat();
  // Only the preview of an update shows the notes.
  const flagged = notes.length > 0 && forceUpdate();
  return {
    inputs: { ...inputs, ...more, lease: decision.lease, madeAs: decision.madeAs, comeback, notes, ...flagged },
  };
}

async function checkNode({ olds, saved, wanted, google, others, read }: Case): Promise<Finding | Refused> {
  const { place } = wanted;
  const here = await read(place);
  const {
    found: earlier,
    dropped,
    unreadable,
    notes,
  } = await survey(olds, here.status.death || olds.candidates ? others : [], read);
  const elsewhere = earlier.findLast(({ status }) => !status.death && isClaimedBy(status.settings, wanted));
  const seen = [here, ...earlier];
  const own = decide(saved, wanted, { here: here.status, elsewhere });
  const decision = (olds.candidates && objectionToEnding(wanted, own, seen)) || own;
  if (decision.action === "refuse") return decision;

  const isKept = decision.action === "keep";
  const shortage = olds.label && !isKept && (await thisRun.shortages.get(slicePath(place))?.());
  if (shortage) return refuse("", `The slice "${place.name}" must be made again, and cannot be. ${shortage}`);
  const { subnetwork, refusal: unclear } = await subnetFor(google, wanted, isKept ? here.status.identity : undefined);
  if (unclear) return refuse("subnetwork", unclear);

  const {
    refusal: reason,
    keeps,
    ...outcome
  } = await reconcileEntry(olds, wanted, decision.action, elsewhere ?? here, earlier);
  if (reason) return refuse("nodeName", reason);
  announce([...others, place], !isKept);
  return {
    decision,
    seen,
    more: {
      ...outcome,
      subnetwork,
      unreadable,
      places: [...others.filter((other) => other !== keeps && !dropped.includes(other)), place],
    },
    notes,
  };
}

/** Every place goes into the claim before the first is tried. */
async function checkSearch(
  { olds, saved, wanted, google, others, read }: Case,
  candidates: readonly Candidate[],
  asked: readonly SlicePlace[],
): Promise<Finding | Refused> {
  const { found: seen, dropped, unreadable, notes } = await survey(olds, [...asked, ...others], read);
  // Then it is not the places that are at fault, but the credentials or the network.
  if (notes.length === seen.length) throw seen[0]?.status.death;
  const { decision, kept } = decideAmong(saved, wanted, seen);
  if (decision.action === "refuse") return decision;
  const [best] = kept;
  // A living slice stays in its subnet. For the others it is now, and not at night, that a missing one is to be found.
  const open = candidates.filter(({ zone }) => zone !== best?.place.zone);
  const [unclear] = (await Promise.all(open.map((one) => subnetFor(google, one)))).flatMap(
    ({ refusal }) => refusal ?? [],
  );
  if (unclear) return refuse("fallbacks", unclear);

  for (const found of seen) {
    announce([found.place], !kept.includes(found));
    if (!kept.includes(found)) thisRun.givenUp.add(slicePath(found.place));
    if (found.status.identity && isClaimedBy(found.status.settings, wanted)) thisRun.owned.add(slicePath(found.place));
  }
  thisRun.searches.set(wanted.label, best && best.status.phase !== "queued" ? winnerOf(best) : undefined);
  return {
    decision,
    seen,
    more: {
      ...(await holdEntry(olds, wanted, best)),
      places: [...others, ...asked].filter((place) => !dropped.includes(place)),
      unreadable,
    },
    notes,
  };
}

/** The slice is made again whether or not the log can be read. */
async function comebackOf({ google, name, label, lease }: ClaimProps): Promise<string | undefined> {
  const release = await readRelease(connect(google), google.project ?? "", label, lease).catch(() => undefined);
  return (
    release &&
    `The slice "${name}" ${describeRelease(release)} This deploy brings it back, and starts the jobs that are not done.`
  );
}

function unhealthyNote({ place, status }: Found, { address }: ClaimProps): string {
  const replace = replaceCommand(undefined, nameOf(address?.urn ?? ""));
  return (
    `The slice "${place.name}" is unhealthy (${status.state}), and still bills. This deploy waits for it, as maintenance ` +
    `and the first minutes of a preemption look the same. To give it up: ${replace}`
  );
}

function distinct(places: readonly SlicePlace[]): SlicePlace[] {
  return [...new Map(places.map((place) => [slicePath(place), place])).values()];
}

function announce(places: readonly SlicePlace[], replacing: boolean): void {
  for (const place of places) thisRun.announced.set(slicePath(place), replacing);
}

const stored = ({ notes, comeback, forPolicies, ...props }: ClaimProps): ClaimProps => ({
  ...props,
  google: storable(props.google),
});

export const claimProvider: Provider<ClaimProps> = {
  check: (olds, news) =>
    check(olds, news).catch((error: Error) =>
      refusal("zone", `The slice "${news.name}" could not be read: ${error.message}`),
    ),
  async diff(_id, olds, news) {
    const keys = news.flag
      ? (["flag"] as const)
      : (["google", "lease", "places", "tag", "given", "subnetwork", "candidates", "held", "releases"] as const);
    const readsOthers = String(olds.unreadable ?? "") !== String(news.unreadable ?? "");
    return { changes: changed(olds, stored(news), keys).length > 0 || hasNewOrder(olds, news) || readsOthers };
  },
  create: async (inputs) => ({ id: inputs.label, outs: stored(inputs) }),
  async update(_id, _olds, news) {
    if (news.comeback) console.log(news.comeback);
    return { outs: stored(news) };
  },
  async delete(_id, claim) {
    const spared = claim.tag ? thisRun.retained : thisRun.leftToProvider;
    const places = claim.places.filter((place) => !spared.has(slicePath(place)));
    const at = (place: SlicePlace) => openSlice(connect(claim.google), place, claim.everQueued ?? claim.queued);
    const failures = new Map<SlicePlace, unknown>();
    // One request may take hours to go, and another must not be granted meanwhile.
    await Promise.all(
      places.map((place) =>
        at(place)
          .deleteOwned(claim)
          .catch((error) => failures.set(place, error)),
      ),
    );
    for (const place of places) if (!failures.has(place)) await at(place).deleteSpareParts(claim);
    for (const [place, error] of failures) {
      // With fallbacks, the search has deleted the slice itself by now.
      const hasSlice = !claim.candidates && slicePath(place) === pathOfSlice(claim);
      if (hasSlice || !isBarred(error)) throw error;
      console.error(
        `warning: Google bars ${place.zone}, so it was not searched for what an earlier deploy may have left.`,
      );
    }
  },
};
