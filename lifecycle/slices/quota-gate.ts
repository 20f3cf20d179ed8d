import { raised, type Need } from "../../catalog/quota";
import { checkQuota, type QuotaResult } from "../../google/quota/check";
import { checkChoices } from "../../google/quota/room";
import { QuotaSource } from "../../google/quota/source";
import { slicePath } from "../../google/slices";
import { changed, connect, isKnown, type GoogleProps, type Provider } from "../common/provider";
import { thisRun } from "../common/run-record";

/** What the program sends. None of it reaches state: `check` puts a `QuotaGateOutputs` in its place. */
export interface QuotaGateInputs {
  readonly google: GoogleProps;
  /** With `areChoices` the needs are a slice's candidates, of which the ledger has none. */
  readonly entry: { readonly needs: readonly Need[]; readonly ledger: string; readonly areChoices?: boolean };
  readonly options: { readonly strict: boolean; readonly timeoutSeconds: number };
}

export interface QuotaGateOutputs {
  readonly project?: string;
  readonly needs: readonly Need[];
  readonly result: QuotaResult;
}

type Props = Partial<QuotaGateInputs & QuotaGateOutputs>;

/** With `afresh`, all of the needs are checked, and not only those that have grown. */
async function checkNeeds(olds: Props, asked: QuotaGateInputs, afresh = false): Promise<QuotaResult> {
  const { google, entry, options } = asked;
  const replaced = olds.project === google.project ? (olds.needs ?? []) : [];
  const raises = raised(afresh ? [] : replaced, entry.needs);
  if (raises.length === 0) return olds.result ?? { verdict: "enough" };
  if (!google.project) return { verdict: "unknown", reason: "No project is set; set gcp:project." };
  const source = new QuotaSource(connect(google), google.project, options.timeoutSeconds);
  const declared = { needs: JSON.parse(entry.ledger) as Need[], replaced, afresh };
  const result = await (entry.areChoices
    ? checkChoices(source, entry.needs, declared)
    : checkQuota(source, raises, declared));
  if (result.verdict !== "unknown" || !options.strict) return result;
  return { verdict: "short", reason: `Quota is unknown, and the check is strict. ${result.reason}` };
}

/** Only a slice's claim finds out that it must be made again, after the gate has let it through. */
function offerToClaims(olds: Props, asked: QuotaGateInputs): void {
  let result: Promise<QuotaResult> | undefined;
  const shortage = async () => {
    const { verdict, reason } = await (result ??= checkNeeds(olds, asked, true));
    return verdict === "short" ? reason : undefined;
  };
  const project = asked.google.project ?? "";
  for (const { platform, location: zone, names = [] } of asked.entry.needs) {
    const api = platform === "tpu-vm" ? "tpu" : "compute";
    for (const name of names) thisRun.offerQuota(slicePath({ api, project, zone, name }), shortage);
  }
}

const DEFERRED: QuotaResult = {
  verdict: "unknown",
  reason: "The project or its provider is not known in the preview; quota is checked during the update.",
};

const saved = (inputs: Props) => ({ ...inputs, savedAt: Date.now() });

// The work is in `check`: it runs in a preview, never under mocks, and sees what was last deployed.
export const quotaGateProvider: Provider<Props> = {
  check: async (olds, news) => {
    const asked = news as QuotaGateInputs;
    const result = isKnown(asked.google) ? await checkNeeds(olds, asked) : DEFERRED;
    if (result.verdict === "short") return { failures: [{ property: "", reason: result.reason ?? "" }] };
    if (isKnown(asked.google) && !asked.entry.areChoices) offerToClaims(olds, asked);
    const { project } = asked.google;
    return { inputs: { ...(project && { project }), needs: asked.entry.needs, result } };
  },
  diff: async (_id, olds, news) => ({ changes: changed(olds, news, ["project", "needs", "result"]).length > 0 }),
  create: async (inputs) => ({ id: "quota", outs: saved(inputs) }),
  update: async (_id, _olds, news) => ({ outs: saved(news) }),
};
