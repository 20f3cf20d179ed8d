// Tries a slice's candidates until one is granted. The claim has every place already, so a search may be cut short anywhere.
import { describeSeconds, secondsSince } from "../../catalog/amounts";
import { Failure } from "../../catalog/faults/failure";
import { googleFault } from "../../catalog/faults/google";
import { plural } from "../../catalog/problems";
import { platformOf } from "../../catalog/quota";
import { resolveSlice } from "../../catalog/shapes";
import { Google } from "../../google/client";
import { poll } from "../../google/poll";
import { roomFor } from "../../google/quota/room";
import { QuotaSource } from "../../google/quota/source";
import { openSlice, slicePath } from "../../google/slices";
import type { NodeSettings, SlicePlace, SliceRequest, SliceStatus } from "../../google/slices/backend";
import { limitsFor, releaseTarget, withFirstBoot } from "../../google/slices/first-boot";
import { leaseOf } from "../../google/slices/owners";
import { say } from "../../remote/say";
import { interrupted } from "../common/interrupt";
import { connect, type GoogleProps } from "../common/provider";
import { thisRun } from "../common/run-record";
import { Attempt, ASK_AGAIN, SPARE_QUEUE_SECONDS, type Terms } from "./attempt";
import { candidateOf, describeCandidate, placesOf, winnerOf, type Candidate, type Winner } from "./candidates";
import type { Sighting } from "./claim-decision";
import { whatIsLeft } from "./failure-report";
import { clearLeftovers, type ClaimedPlaces } from "./leftovers";
import { subnetFor } from "./subnet";
import { FIRST_REMINDER_SECONDS, Refusal } from "./wait";

export interface SearchTerms extends Terms, ClaimedPlaces {
  readonly google: GoogleProps;
  readonly name: string;
  readonly candidates: readonly Candidate[];
  readonly settings: NodeSettings;
  /** How long a candidate that waits has to itself, before the next is tried beside it. */
  readonly headStartSeconds: number;
  readonly waitSeconds: number;
  /** How long to wait for Google's word on quota. Unset if the check is off, or the claim has made it. */
  readonly quotaSeconds?: number;
}

export class Searching {
  private readonly google: Google;
  private readonly began = Date.now();
  private readonly answers: string[] = [];
  private untried: Candidate[];
  private open: Attempt[] = [];
  private reminderSeconds = 0;
  private quota?: QuotaSource;

  constructor(private readonly terms: SearchTerms) {
    this.google = connect(terms.google);
    this.untried = [...terms.candidates];
  }

  private get hasChoice(): boolean {
    return this.terms.candidates.length > 1;
  }

  /** Other requests may still be open when it returns, so that the winner need not wait for their withdrawal. */
  async run(): Promise<Winner> {
    try {
      await this.resume();
      return (await poll(Infinity, () => this.step(), interrupted)) as Winner;
    } catch (error) {
      const { parts } = Failure.from(error);
      const subject = `The slice "${this.terms.name}" could not be had.`;
      throw new Failure({ ...parts, remains: await this.leave() }).with({ subject });
    }
  }

  /** Takes up what earlier deploys have left of this lease, and deletes the rest. */
  private async resume(): Promise<void> {
    const { name, lease, candidates } = this.terms;
    const mayStay = ({ place, status }: Sighting) =>
      leaseOf(status.settings, lease) === lease && thisRun.at(slicePath(place)).fate !== "goes";
    const candidateFor = (found: Sighting) => (mayStay(found) ? candidateOf(name, candidates, found) : undefined);
    for (const found of await clearLeftovers(this.google, this.terms, (found) => !candidateFor(found)))
      this.begin(candidateFor(found) as Candidate, found.place).resume(found.status);
  }

  private async step(): Promise<Winner | undefined> {
    for (const attempt of this.open) {
      const hasWon = await this.unlessRefused(attempt, () => attempt.hasWon());
      // With no choice to make, the search is saved as soon as Google has admitted it, so that no wait can lose it.
      if (!hasWon && (this.hasChoice || hasWon === undefined)) continue;
      this.tell(attempt.candidate, `granted, as "${attempt.place.name}".`);
      return winnerOf({ place: attempt.place, status: attempt.status as SliceStatus });
    }
    const isPatient = ({ isWaiting, seconds }: Attempt) => isWaiting && seconds >= this.terms.headStartSeconds;
    const hasTriedAll = this.untried.length === 0;
    while (this.untried[0] && this.open.every(isPatient)) {
      interrupted.throwIfAborted();
      await this.ask(this.untried.shift() as Candidate);
    }
    if (this.open.length === 0) throw this.noneLeft();
    if (hasTriedAll && this.open.every(({ isWaiting }) => isWaiting)) this.waitOn();
    return undefined;
  }

  private async ask(candidate: Candidate): Promise<void> {
    const { name, candidates, bootSeconds } = this.terms;
    const [claimed, taken] = [this.terms.places.map(slicePath), this.open.map(({ place }) => slicePath(place))];
    const places = placesOf({ project: this.terms.google.project ?? "", name }, candidate, candidates);
    const place = places.find((place) => !taken.includes(slicePath(place)));
    if (!place) return this.note(candidate, "skipped, as another request has its name.");
    if (!claimed.includes(slicePath(place)))
      return this.note(
        candidate,
        "wrong-zone: Google says that the zone does not exist or is barred to this project, or gives no answer about it.",
      );
    const shortage = await this.shortageOf(candidate);
    if (shortage) return this.note(candidate, `skipped, as quota is short. ${shortage}`);
    const { subnetwork = candidate.identity.subnetwork, refusal } = await subnetFor(this.google, candidate);
    if (refusal) return this.note(candidate, `skipped. ${refusal}`);

    const attempt = this.begin(candidate, place);
    attempt.isChosen = candidate.waits && !this.open.some(({ isChosen }) => isChosen);
    const request = { ...candidate.booking, identity: { ...candidate.identity, subnetwork }, ...this.endOf(attempt) };
    if (!candidate.waits) this.tell(candidate, `asking, for up to ${describeSeconds(bootSeconds)}.`);
    await this.unlessRefused(attempt, () => attempt.ask(request));
    if (candidate.waits && this.open.includes(attempt)) this.tell(candidate, "in the queue.");
  }

  /** What ends a request, and its slice, if this deploy is killed. */
  private endOf({ candidate, place, isChosen }: Attempt): Pick<SliceRequest, "settings" | "expireSeconds"> {
    const { settings, autoRelease: rules, bootSeconds, expireSeconds } = this.terms;
    const isQueued = candidate.waits && !place.api;
    // A group cannot expire, so it is its hosts that find out that they have come too late.
    const keptSeconds = !isChosen ? 0 : isQueued ? undefined : expireSeconds;
    if (keptSeconds === undefined && !rules) return { settings, expireSeconds };
    const target = releaseTarget(this.google, place, settings, isQueued ? place.name : undefined);
    const metadata = withFirstBoot(settings.metadata, limitsFor(target, { rules, bootSeconds, keptSeconds }));
    return {
      settings: { ...settings, metadata },
      expireSeconds: isChosen ? expireSeconds : Math.min(expireSeconds, SPARE_QUEUE_SECONDS),
    };
  }

  private begin(candidate: Candidate, place: SlicePlace): Attempt {
    const attempt = new Attempt(candidate, place, this.at(place), this.terms);
    const order = (one: Attempt) => this.terms.candidates.indexOf(one.candidate);
    this.open = [...this.open, attempt].sort((a, b) => order(a) - order(b));
    this.untried = this.untried.filter((other) => other !== candidate);
    return attempt;
  }

  /** What a refused attempt leaves behind holds its name and its quota, so it goes before the next is made. */
  private async unlessRefused<T>(attempt: Attempt, action: () => Promise<T>): Promise<T | undefined> {
    try {
      return await action();
    } catch (error) {
      if (!this.hasChoice && Failure.from(error).kind !== ASK_AGAIN) throw error;
      if (!(error instanceof Refusal))
        throw Failure.from(error).with({ subject: `With ${describeCandidate(attempt.candidate)}:` });
      this.note(attempt.candidate, `${error.kind}: ${error.parts.evidence}`);
      await attempt.withdraw();
      this.open = this.open.filter((other) => other !== attempt);
      if (error.kind === ASK_AGAIN) this.untried.unshift(attempt.candidate);
      return undefined;
    }
  }

  private async shortageOf({ api = "tpu", zone, identity }: Candidate): Promise<string | undefined> {
    const { google, quotaSeconds } = this.terms;
    if (!quotaSeconds) return undefined;
    // A client keeps what it has read, and since the gate's reading the dead slice has gone.
    this.quota ??= new QuotaSource(new Google(this.google.settings), google.project ?? "", quotaSeconds);
    const { acceleratorType = "", topology, chipsPerHost, capacity, externalIps } = identity;
    const slice = resolveSlice({ acceleratorType, topology, chipsPerHost });
    const need = { platform: platformOf(api), slice, slices: 1, capacity, location: zone, externalIps };
    const { verdict, reason } = await roomFor(this.quota, need);
    return verdict === "short" ? reason : undefined;
  }

  private waitOn(): void {
    const { name, waitSeconds } = this.terms;
    const waited = secondsSince(this.began);
    const requests = plural(this.open.length, "request");
    if (waited >= waitSeconds)
      throw new Failure(
        googleFault("queued-resource", `After ${waitSeconds} s, Google has granted none of ${requests}.`),
      );
    if (waited < this.reminderSeconds) return;
    this.reminderSeconds = Math.max(FIRST_REMINDER_SECONDS, waited * 2);
    say(
      `${name}: Waiting up to ${describeSeconds(waitSeconds - waited)} for Google to grant one of ${requests}, which ` +
        "can take hours. Leaving with one Ctrl-C is safe: the first keeps its place, and bills once it is granted.",
    );
  }

  private noneLeft(): Failure {
    const evidence = ["Every candidate has been tried:", ...this.answers.map((answer) => `  ${answer}`)].join("\n");
    const waitsInAll = this.terms.candidates.every(({ waits }) => waits);
    const more = waitsInAll ? "or add fallbacks" : "add fallbacks, or set queue to wait in all of them";
    return new Failure({ kind: "stockout", evidence, fix: `Run \`pulumi up\` again later, ${more}.` });
  }

  /** With nobody there to choose, several requests could all be granted. So one stays at most. Gives what is left. */
  private async leave(): Promise<string> {
    const waiting = this.open.filter(({ isWaiting, status }) => isWaiting && status && !status.death);
    const stays =
      this.open.find(({ isGranted }) => isGranted) ?? waiting.find(({ isChosen }) => isChosen) ?? waiting[0];
    await Promise.allSettled(this.open.filter((attempt) => attempt !== stays).map((attempt) => attempt.withdraw()));
    const { google, everQueued: queued } = this.terms;
    const left = await Promise.all(this.open.map(({ place }) => whatIsLeft({ ...place, google, queued })));
    if (left.length > 0) return left.join("\n");
    return this.untried.length === 0 ? "No slice or request is left, so nothing bills." : "";
  }

  private at(place: SlicePlace) {
    return openSlice(this.google, place, this.terms.everQueued);
  }

  private note(candidate: Candidate, answer: string): void {
    this.answers.push(`${describeCandidate(candidate)}: ${answer}`);
    this.tell(candidate, answer);
  }

  /** With one candidate the search says nothing, as `Ready` reports on the wait. */
  private tell(candidate: Candidate, text: string): void {
    if (this.hasChoice) say(`${this.terms.name}: ${describeCandidate(candidate)}: ${text}`);
  }
}
