// Saying whether a recovery could be made before one is needed: at the start of a watch, and after each deploy.
import { secondsSince } from "../../catalog/amounts";
import { Failure } from "../../catalog/faults/failure";
import { PREVIEW_SECONDS } from "./attempt";
import { isOwnDeploy } from "./decide";
import type { Deployed } from "./deployed";
import type { EventLog } from "./events";
import { timeLimit } from "./limits";
import type { Seen } from "./poll";
import type { BackendState } from "./stack";

/** The user may have mended the folder by then. */
const AGAIN_SECONDS = 600;

export class Proofs {
  /** The last proof, and which of the user's deploys it came after. */
  private last?: { readonly after: string; readonly at: number; readonly failure?: Failure };

  constructor(
    private readonly deployed: Deployed,
    private readonly log: EventLog,
  ) {}

  /** Does nothing while the last one stands. */
  async renew(saved: BackendState, { slices }: Seen, cancel: AbortSignal): Promise<void> {
    const { origin, updates } = saved;
    const after = updates.find((update) => !isOwnDeploy(update))?.endTime ?? "";
    const isAfterUsers =
      this.last?.after !== after || (!origin?.finishing && Date.parse(origin?.at ?? "") > this.last.at);
    const { at = 0, failure: earlier } = (!isAfterUsers && this.last) || {};
    if (at && (!earlier || secondsSince(at) < AGAIN_SECONDS)) return;

    const purpose = { claims: slices.flatMap(({ claim }) => claim ?? []), exclude: [], isFirst: false };
    const signal = AbortSignal.any([cancel, timeLimit("The preview", PREVIEW_SECONDS)]);
    const prove = () => this.deployed.prove(saved, purpose, signal).then(() => undefined, Failure.from);
    const started = Date.now();
    let failure = await prove();
    // A preview may fail by chance, and a refusal wakes somebody.
    if (failure && failure.kind !== "refused") failure = await prove();
    if (cancel.aborted || (failure && (await this.deployed.isOvertaken(saved)))) return;
    this.last = { after, at: started, failure };
    const text = failure
      ? `No slice could be brought back, if one died now. ${failure.message}`
      : "The snapshot of the project is what was deployed, so slices can be brought back whatever is edited now.";
    if (isAfterUsers) this.log.forget("proof");
    this.log.sayIfNew("proof", { event: failure ? "refused" : "proven", text });
  }
}
