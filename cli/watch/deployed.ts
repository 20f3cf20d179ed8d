// The snapshot from which `watch` recovers, and the proof that it is what was deployed.
import { pulumiCommand } from "../../catalog/commands";
import { Failure } from "../../catalog/faults/failure";
import type { Origin } from "../../state/origin";
import { WorkingFolder, type Copy } from "./copies";
import { hasSucceeded, isOwnDeploy } from "./decide";
import { claimsAtWork, editsIn, type Unfinished } from "./review";
import { markOfState, type BackendState, type WatchedStack } from "./stack";

const EDITS_SHOWN = 3;
/** By so much may the clock of Pulumi Cloud differ from a deployer's. */
const SKEW_SECONDS = 60;

export interface Purpose extends Unfinished {
  /** The URNs that its `up` is to leave out. */
  readonly exclude: string[];
}

export class Deployed {
  /** The likeliest first. */
  private copies: Copy[];
  /** The last that has passed, and when the deploy before that began. */
  private proven?: Copy;
  private provenAfter?: string;
  /** When the deploys began after which the folder was last copied, and last asked for its paths. */
  private takenAfter?: string;
  private askedAfter?: string;
  /** The last refusal of each copy, which stands for as long as the state does. */
  private readonly refusals = new WeakMap<Copy, { readonly of: string; readonly failure: Failure }>();

  /** A `TpuWatcher` has one copy and no folder. */
  constructor(
    private readonly stack: WatchedStack,
    private readonly source: WorkingFolder | Copy,
  ) {
    this.copies = source instanceof WorkingFolder ? [] : [source];
  }

  /** Copies the folder as soon as a deploy shows in the state, since the user may edit it again before that has ended. */
  follow({ origin }: BackendState): void {
    if (!(this.source instanceof WorkingFolder)) return;
    const isNews = !origin?.finishing && origin?.at !== this.takenAfter;
    this.takenAfter = origin?.at;
    if (!isNews && this.copies.length > 0) return;
    try {
      this.keep(this.source.take(this.copies), this.proven);
    } catch (error) {
      // The copies that are there may still do. If they do not, the proof says what is wrong with the folder.
      if (this.copies.length === 0) throw error;
    }
  }

  /** The history says that a deploy had the flag, and not what its value was. */
  missingPolicy({ updates: [last] }: BackendState): string | undefined {
    const { policyPacks, policyPackConfigs } = this.source instanceof WorkingFolder ? this.source.itself : this.source;
    const given = { "policy-pack": policyPacks, "policy-pack-config": policyPackConfigs };
    const [flag] =
      Object.entries(given).find(([flag, paths]) => last?.environment[`pulumi.flag.${flag}`] && !paths[0]) ?? [];
    return flag && `The stack was last deployed with --${flag}; give watch the same.`;
  }

  /** A copy whose `up` would deploy no edit. If there is none, it throws what is wrong with the likeliest. */
  async prove(saved: BackendState, purpose: Purpose, signal: AbortSignal): Promise<Copy> {
    const objection = this.missingPolicy(saved);
    if (objection) throw new Failure({ kind: "refused", evidence: objection });
    const failures = new Map<Copy | undefined, Failure>();
    try {
      for await (const copy of this.candidates(saved, signal)) {
        if (failures.has(copy)) continue;
        const failure = await this.review(copy, saved, purpose, signal).catch(Failure.from);
        signal.throwIfAborted();
        if (failure) failures.set(copy, failure);
        else {
          this.provenAfter = saved.origin?.at;
          return (this.proven = this.keep(copy));
        }
      }
    } catch (error) {
      signal.throwIfAborted();
      failures.set(this.copies[0], Failure.from(error).with({ kind: "refused" }));
    }
    // A preview that has passed before and fails now, as in an outage, says nothing about the folder.
    const lapse = failures.get(this.proven);
    throw lapse && lapse.kind !== "refused" ? lapse : failures.get(this.copies[0]);
  }

  /** Whether a deploy has begun since that state, which would look like an edit. So it is if that cannot be told. */
  isOvertaken(saved: BackendState): Promise<boolean> {
    return this.stack.hasChangedSince(saved).catch(() => true);
  }

  /** Those that are kept, then the folder as it is now, and then that with the paths that its program reads. */
  private async *candidates({ origin }: BackendState, signal: AbortSignal): AsyncGenerator<Copy> {
    const { source } = this;
    yield* [...this.copies];
    if (!(source instanceof WorkingFolder)) return;
    const anew = () => this.keep(source.take(this.copies), this.proven);
    const { digest } = anew();
    yield this.copies[0] as Copy;
    if (this.askedAfter === `${origin?.at} ${digest}`) return;
    source.learn(await this.stack.readsOf(source.itself, signal));
    this.askedAfter = `${origin?.at} ${anew().digest}`;
    yield this.copies[0] as Copy;
  }

  private async review(copy: Copy, saved: BackendState, purpose: Purpose, signal: AbortSignal) {
    const of = JSON.stringify([markOfState(saved), saved.updates[0]?.endTime, purpose]);
    if (this.refusals.get(copy)?.of === of) return this.refusals.get(copy)?.failure;
    const steps = await this.stack.review(copy, purpose.exclude, signal);
    // A copy that has passed since the last deploy stands for that deploy's folder.
    const standsFor = copy === this.proven && this.provenAfter === saved.origin?.at ? saved.origin : copy;
    const isSame = isOriginOf(saved, standsFor);
    const edits = editsIn(steps, saved.resources, isSame ? leftToDo(saved, purpose) : undefined);
    if (edits.length === 0) return undefined;
    const failure = this.refusalOf(edits, saved, isSame);
    this.refusals.set(copy, { of, failure });
    return failure;
  }

  private refusalOf(edits: readonly string[], saved: BackendState, isSame: boolean): Failure {
    const more = edits.length > EDITS_SHOWN ? `, and ${edits.length - EDITS_SHOWN} more` : "";
    const [up, destroy] = ["up", "destroy"].map((word) => `\`${pulumiCommand(this.stack.name, word)}\``);
    const refuse = (reason: string, fix: string) => {
      const evidence = `${reason}: an up would also ${edits.slice(0, EDITS_SHOWN).join(", ")}${more}.`;
      return new Failure({ kind: "refused", evidence, fix });
    };
    if (saved.isDestroying) return refuse("A destroy has begun", `Finish it with ${destroy}, or run ${up}.`);
    if (isUnfinished(saved) && (isSame || !(this.source instanceof WorkingFolder)))
      return refuse("The last deploy has not finished", `Run ${up}.`);
    return this.source instanceof WorkingFolder
      ? refuse(
          "This folder is not what was deployed",
          `Check out what was deployed, or run ${up} yourself. If the program reads a file that git ignores, name it with --include.`,
        )
      : refuse(
          "The snapshot is not what was deployed",
          `Move what the program takes from the environment into the stack's configuration, name the other files that it reads in include, and run ${up}.`,
        );
  }

  /**
   * Gives the first, and discards all but these. Pulumi's other commands then run in a copy too, so that no edit of the
   * folder can break them.
   */
  private keep(first: Copy, second?: Copy): Copy {
    const kept = [...new Set([first, second ?? first])];
    process.chdir((second ?? first).folder);
    for (const copy of this.copies) if (!kept.includes(copy)) copy.discard?.();
    this.copies = kept;
    return first;
  }
}

/** A deploy of `watch` has passed a review, and a refresh brings no edit. */
function leftToDo(saved: BackendState, { claims, isFirst }: Unfinished): Unfinished | undefined {
  const { origin, resources, isRefreshed } = saved;
  if (!origin || !isUnfinished(saved)) return undefined;
  const hasNoEdit = origin.finishing || (isRefreshed && hasSucceeded(saved));
  return { isFirst, claims: hasNoEdit ? claims : claimsAtWork(claims, resources, origin.at) };
}

function isUnfinished(saved: BackendState): boolean {
  return (
    !hasSucceeded(saved) || saved.isRefreshed || saved.resources.some(({ pendingReplacement }) => pendingReplacement)
  );
}

/** Whether the last deploy came from the same files. One with `--target` may have passed the origin by. */
function isOriginOf({ origin, updates }: BackendState, { mark }: Pick<Origin, "mark"> = {}): boolean {
  const users = updates.find((update) => !isOwnDeploy(update));
  const isPassedBy = Date.parse(users?.startTime ?? "") - SKEW_SECONDS * 1000 > Date.parse(origin?.at ?? "");
  return mark !== undefined && origin?.mark === mark && !isPassedBy;
}
