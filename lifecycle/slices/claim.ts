import { replaceCommand } from "../../catalog/commands";
import { requiresOsLogin } from "../../google/os-login";
import { readRelease } from "../../google/endings";
import { openSlice, slicePath } from "../../google/slices";
import type { SlicePlace } from "../../google/slices/backend";
import { isClaimedBy } from "../../google/slices/owners";
import { describeRelease } from "../../remote/auto-release";
import { say, warn } from "../../remote/say";
import { isReview } from "../../state/origin";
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
import { thisRun } from "../common/run-record";
import { objectionToLimit } from "./auto-release";
import { placesOf, winnerOf, type Candidate } from "./candidates";
import { billsOf } from "./claim-bills";
import { choose, type Among, type ClaimChoice } from "./claim-choice";
import type { Sighting } from "./claim-decision";
import { holdEntry, reconcileEntry } from "./claim-entry";
import type { ClaimProps } from "./claim-props";
import { pathOfSlice, placeOf } from "./slice-ref";
import { subnetFor } from "./subnet";
import { isBarred, survey } from "./unreadable";

type Olds = Partial<ClaimProps>;

/** A slice that Google's provider makes has one candidate, that of the main arguments. */
function withCandidates<Props extends ClaimProps>(props: Props): Among<Props> {
  const { api, zone, identity, candidates = [{ api, zone, identity, waits: false } as Candidate] } = props;
  return { ...props, candidates, isSearched: props.candidates !== undefined };
}

/** For a review, which takes the slice to be as it was. Edits of its settings show in `Ready`. */
function asDeployed(olds: ClaimProps, news: ClaimProps): ClaimProps {
  const keys = ["api", "zone", "name", "queued", "identity", "candidates", "releases", "afterSeconds"] as const;
  return changed(olds, news, keys).length > 0 ? { ...olds, ...forceUpdate() } : olds;
}

async function check(olds: Olds, news: ClaimProps) {
  if (olds.label && isReview()) return { inputs: asDeployed(olds as ClaimProps, news) };
  const { label = randomMark(), lease = 0, places = [] } = olds;
  const given = isKnown(news.given) ? [...new Set([...(olds.given ?? []), ...news.given])] : news.given;
  const everQueued = Boolean(olds.everQueued || news.candidates?.some(({ api, waits }) => waits && !api));
  const inputs = { ...news, bills: olds.bills, label, given, everQueued, entry: { drops: olds.entry?.drops ?? 0 } };
  if (!isKnown([news.google, news.name])) {
    places.map(slicePath).forEach(thisRun.giveUp);
    return { inputs: { ...inputs, lease: lease + 1, places } };
  }
  if (!news.google.project)
    return refusal("project", "No Google Cloud project is set. Run `pulumi config set gcp:project PROJECT`.");
  const [google, place] = [connect(news.google), placeOf(news)];
  const wanted = withCandidates({ ...inputs, place, stack: news.address.stack });
  const asked = distinct(wanted.candidates.flatMap((candidate) => placesOf(place, candidate, wanted.candidates)));
  for (const at of asked) {
    const rival = thisRun.want(slicePath(at), news.address.urn, news.title);
    const clash = `The ${rival} also asks for a node "${at.name}" in ${at.zone}. Give each its own nodeName.`;
    if (rival) return refusal("nodeName", clash);
  }

  const others = distinct([...asked, ...places]).slice(asked.length);
  const read = async (at: SlicePlace) => ({ place: at, status: await openSlice(google, at, everQueued).observe() });
  const { found, dropped, unreadable, notes: unread } = await survey(olds, asked, others, read);
  const [here, earlier] = [found.slice(0, asked.length), found.slice(asked.length)];
  const choice = choose(olds.google && withCandidates(olds as ClaimProps), wanted, here, earlier);
  if ("reason" in choice) return refusal(choice.argument, choice.reason);
  const [decision, kept] = [choice.decision, choice.kept[0]];

  // A living slice stays in its subnet. For the others, a missing one is to be found now and not in a recovery at night.
  const subnetOf = (one: Candidate) =>
    subnetFor(google, one, one.zone === kept?.place.zone ? kept.status.identity : undefined);
  const subnets = await Promise.all(wanted.candidates.map(subnetOf));
  const [unclear] = subnets.flatMap(({ refusal }) => refusal ?? []);
  if (unclear) return refusal(subnets.length > 1 ? "fallbacks" : "subnetwork", unclear);
  const objection = await objectionTo(olds, news, choice);
  if (objection) return objection;
  const inState = wanted.isSearched ? holdEntry(olds, inputs, kept) : reconcileEntry(olds, inputs, choice, earlier);
  const { refusal: inTheWay, keeps, ...entry } = await inState;
  if (inTheWay) return refusal("nodeName", inTheWay);

  record(wanted, found, choice);
  const comeback = decision.action === "make" && olds.releases ? await comebackOf(olds as ClaimProps) : undefined;
  const leavesSearch = kept && olds.candidates && !news.candidates;
  const wasCutShort = entry.entry?.order?.importId && !leavesSearch;
  const notes = [
    comeback ?? decision.note ?? [],
    ...unread,
    kept?.status.phase === "unhealthy" ? unhealthyNote(kept, news) : [],
    wasCutShort ? `The slice "${news.name}" was made by a deploy that was cut short, and is kept.` : [],
    leavesSearch ? `The slice "${news.name}" stays as it is, though its Search leaves the state.` : [],
  ].flat();
  return {
    inputs: {
      ...inputs,
      ...entry,
      lease: decision.lease,
      madeAs: decision.madeAs,
      bills: await billsOf(olds, inputs, found, choice.kept),
      // Every place goes into the claim before the first is tried.
      places: [...others, ...asked].filter((one) => one !== keeps && !dropped.includes(one)),
      subnetwork: wanted.isSearched ? undefined : subnets[0]?.subnetwork,
      unreadable,
      comeback,
      notes,
      // Only the preview of an update shows the notes.
      ...(notes.length > 0 && forceUpdate()),
    },
  };
}

/** What stands in the way beside the slices that are there: a limit that has passed, quota, or the project's OS Login. */
async function objectionTo(olds: Olds, news: ClaimProps, { kept: [kept], best }: ClaimChoice) {
  const { google, name, afterSeconds } = news;
  const tooSoon =
    kept && afterSeconds && afterSeconds !== olds.afterSeconds && objectionToLimit(name, kept.status, afterSeconds);
  if (tooSoon) return refusal("autoRelease", tooSoon);
  const shortage = olds.label && !kept && (await thisRun.at(pathOfSlice(news)).shortage?.());
  if (shortage) return refusal("", `The slice "${name}" must be made again, and cannot be. ${shortage}`);
  const isNew = !olds.label && !best?.status.id;
  if (!isNew || !news.needsMetadataKeys || !(await requiresOsLogin(connect(google), google.project ?? "")))
    return undefined;
  return refusal(
    "osLogin",
    `Project ${google.project} requires OS Login, so the hosts would ignore the slice's key. Set osLogin to the email address that you deploy as.`,
  );
}

function record(claim: Among<ClaimProps>, all: readonly Sighting[], { kept }: ClaimChoice): void {
  for (const found of all) {
    const path = slicePath(found.place);
    if (found.status.death) thisRun.findDead(path);
    if (claim.releases) thisRun.limit(path);
    if (isClaimedBy(found.status.settings, claim)) thisRun.findOwn(path);
    const winner = found === kept[0] && found.status.phase !== "queued" ? winnerOf(found) : undefined;
    if (kept.includes(found)) thisRun.keep(path, claim.isSearched ? { label: claim.label, winner } : undefined);
    // Another claim may have its slice where this one had its own before.
    else if (thisRun.at(path).fate !== "stays") thisRun.giveUp(path);
  }
}

/** The slice is made again whether or not the log can be read. */
async function comebackOf({ google, name, label, lease }: ClaimProps): Promise<string | undefined> {
  const release = await readRelease(connect(google), google.project ?? "", label, lease).catch(() => undefined);
  return (
    release &&
    `The slice "${name}" ${describeRelease(release)} This deploy brings it back, and starts the jobs that are not done.`
  );
}

function unhealthyNote({ place, status }: Sighting, { address }: ClaimProps): string {
  const replace = replaceCommand(undefined, nameOf(address.urn));
  return (
    `The slice "${place.name}" is unhealthy (${status.state}), and still bills. This deploy waits for it, as maintenance ` +
    `and the first minutes of a preemption look the same. To give it up: ${replace}`
  );
}

function distinct(places: readonly SlicePlace[]): SlicePlace[] {
  return [...new Map(places.map((place) => [slicePath(place), place])).values()];
}

const stored = ({ notes, comeback, forPolicies, bills, ...props }: ClaimProps): ClaimProps => ({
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
    if (news.comeback) say(news.comeback);
    return { outs: stored(news) };
  },
  async delete(_id, claim) {
    const isSpared = claim.leavesToProvider ? "isLeftToProvider" : "isRetained";
    const places = claim.places.filter((place) => !thisRun.at(slicePath(place))[isSpared]);
    const at = (place: SlicePlace) => openSlice(connect(claim.google), place, claim.everQueued);
    const failures = new Map<SlicePlace, unknown>();
    const remove = (place: SlicePlace) => at(place).deleteOwned(claim);
    // One request may take hours to go, and another must not be granted meanwhile.
    await Promise.all(places.map((place) => remove(place).catch((error) => failures.set(place, error))));
    for (const place of places) if (!failures.has(place)) await at(place).deleteSpareParts(claim);
    for (const [place, error] of failures) {
      // A search has deleted the slice itself by now.
      const hasSlice = !claim.candidates && slicePath(place) === pathOfSlice(claim);
      if (hasSlice || !isBarred(error)) throw error;
      warn(`Google bars ${place.zone}, so it was not searched for what an earlier deploy may have left.`);
    }
  },
};
