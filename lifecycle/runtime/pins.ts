import { isDeepStrictEqual } from "node:util";
import { readReport } from "../../remote/request";
import type { LockReport } from "../../remote/steps";
import { say, warn } from "../../remote/say";
import { readEntry, type EntryAddress } from "../common/entries";
import { changed, checked, isKnown, refusal, type Checked, type Provider } from "../common/provider";
import { resolveHere, type ResolveRequest } from "./resolve";

export interface PinsProps extends Checked {
  /** The lock's step, and a mark of its triggers. */
  readonly address: EntryAddress;
  readonly mark: string;
  /** For a slice that does not bill yet. It is not saved. */
  readonly toResolve?: ResolveRequest & { readonly triggers: unknown };
  readonly previous?: LockReport;
  /** The new lock, if this machine could make it. */
  readonly resolved?: string;
}

async function lockStep({ address }: PinsProps) {
  const state = await readEntry(address, "");
  if (!state) warn("`pulumi stack export` failed, so a new lock cannot keep the versions of the last one.");
  const { stdout, triggers } = state?.entry?.outputs ?? {};
  return { previous: typeof stdout === "string" && stdout ? readReport<LockReport>(stdout) : undefined, triggers };
}

export const pinsProvider: Provider<PinsProps> = {
  // A preview calls only `check`, and it is there that a package which does not exist should show.
  async check(olds: Partial<PinsProps>, news) {
    const { address, mark, toResolve } = news;
    if (!isKnown(mark)) return { inputs: checked({ address, mark }) };
    if (mark === olds.mark) return { inputs: { address, mark, previous: olds.previous, resolved: olds.resolved } };
    const { previous, triggers } = await lockStep(news);
    // A stack from before this resource has its lock already, and keeps it whatever the index has by now.
    const isLocked = previous && isDeepStrictEqual(triggers, [toResolve?.triggers]);
    if (!toResolve || !isKnown(toResolve) || isLocked) return { inputs: { address, mark, previous } };
    const { lock, problem, leftToHosts } = await resolveHere(toResolve, previous);
    if (problem) return refusal("runtime", problem);
    if (leftToHosts) say(`Worker 0 will resolve the runtime once the slice bills, as ${leftToHosts}.`);
    return { inputs: { address, mark, previous, resolved: lock } };
  },
  diff: async (_id, olds, news) => ({ changes: changed(olds, news, ["mark"]).length > 0 }),
  create: async (inputs) => ({ id: "pins", outs: inputs }),
  update: async (_id, _olds, news) => ({ outs: news }),
};
