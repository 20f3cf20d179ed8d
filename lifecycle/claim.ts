import { Failure } from "../catalog/faults/failure";
import type { Google } from "../google/client";
import { requiresOsLogin } from "../google/os-login";
import { readRelease } from "../google/releases";
import { openSlice, slicePath } from "../google/slices";
import type { SlicePlace } from "../google/slices/backend";
import { isClaimedBy } from "../google/slices/owners";
import { describeRelease } from "../remote/auto-release";
import { hasNewOrder } from "./common/entries";
import {
  changed,
  connect,
  forceUpdate,
  isKnown,
  randomMark,
  refusal,
  storable,
  type Provider,
} from "./common/provider";
import { rivalFor, thisRun } from "./common/this-run";
import { placesOf, winnerOf, type Candidate } from "./slices/candidates";
import { decide, type Decision, type Found, type Wanted } from "./slices/claim-decision";
import { holdEntry, reconcileEntry } from "./slices/claim-entry";
import type { ClaimProps } from "./slices/claim-props";
import { decideAmong, objectionToEnding } from "./slices/claim-search";
import { placeOf } from "./slices/slice-ref";
import { subnetFor } from "./slices/subnet";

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
}

const NOTHING = { phase: "gone", state: "", queued: false, settings: {}, hosts: [], disks: [] } as const;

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
  const earlier = here.status.death || olds.candidates ? await Promise.all(others.map(read)) : [];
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
    more: { ...outcome, subnetwork, places: [...others.filter((other) => other !== keeps), place] },
  };
}

/** Every place goes into the claim before the first is tried. */
async function checkSearch(
  { olds, saved, wanted, google, others, read }: Case,
  candidates: readonly Candidate[],
  asked: readonly SlicePlace[],
): Promise<Finding | Refused> {
  const barred: SlicePlace[] = [];
  // A zone that Google has never let us read has nothing of ours. It stays out of the claim, and so is never tried.
  const readIfOpen = (place: SlicePlace) =>
    read(place).catch((error: unknown): Found => {
      const wasOpen = olds.places?.some((other) => slicePath(other) === slicePath(place));
      if (wasOpen || Failure.from(error).kind !== "wrong-zone") throw error;
      barred.push(place);
      return { place, status: { ...NOTHING, death: Failure.from(error) } };
    });
  const seen = await Promise.all([...asked, ...others].map(readIfOpen));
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
      places: [...others, ...asked].filter((place) => !barred.includes(place)),
    },
  };
}

/** The slice is made again whether or not the log can be read. */
async function comebackOf({ google, name, label, lease }: ClaimProps): Promise<string | undefined> {
  const release = await readRelease(connect(google), google.project ?? "", label, lease).catch(() => undefined);
  return (
    release && `The slice "${name}" ${describeRelease(release)} This deploy brings it back, and starts its jobs again.`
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
    return { changes: changed(olds, stored(news), keys).length > 0 || hasNewOrder(olds, news) };
  },
  create: async (inputs) => ({ id: inputs.label, outs: stored(inputs) }),
  async update(_id, _olds, news) {
    if (news.comeback) console.log(news.comeback);
    return { outs: stored(news) };
  },
  async delete(_id, claim) {
    const spared = claim.tag ? thisRun.retained : thisRun.leftToProvider;
    const backends = claim.places
      .filter((place) => !spared.has(slicePath(place)))
      .map((place) => openSlice(connect(claim.google), place, claim.everQueued ?? claim.queued));
    // One request may take hours to go, and another must not be granted meanwhile.
    await Promise.all(backends.map((backend) => backend.deleteOwned(claim)));
    for (const backend of backends) await backend.deleteSpareParts(claim);
  },
};
