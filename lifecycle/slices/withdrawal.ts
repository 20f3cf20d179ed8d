import { openSlice, slicePath } from "../../google/slices";
import { connect, forceUpdate, isKnown, type ForcedUpdate, type Provider } from "../common/provider";
import { thisRun } from "../common/this-run";
import type { Winner } from "./candidates";
import type { SearchTerms } from "./searching";
import { pathOfSlice } from "./slice-ref";

export interface WithdrawalInputs extends Pick<SearchTerms, "google" | "label" | "tag" | "places" | "everQueued"> {
  readonly winner: Winner;
}

type Props = WithdrawalInputs & ForcedUpdate;

function losersOf({ google, winner, places }: Props) {
  return places.filter((place) => slicePath(place) !== pathOfSlice({ ...winner, google }));
}

async function withdraw(props: Props): Promise<{ outs: ForcedUpdate }> {
  const at = (place: Props["places"][number]) => openSlice(connect(props.google), place, props.everQueued);
  await Promise.all(losersOf(props).map((place) => at(place).deleteOwned(props)));
  // They cost nothing, and the claim's delete tries again.
  for (const place of props.places)
    await at(place)
      .deleteSpareParts(props)
      .catch(() => undefined);
  return { outs: { flag: props.flag } };
}

export const withdrawalProvider: Provider<Props, ForcedUpdate> = {
  async check(_olds, news) {
    const isSettled =
      isKnown(news) &&
      thisRun.announced.get(pathOfSlice({ ...news.winner, google: news.google })) === false &&
      !losersOf(news).some((place) => thisRun.owned.has(slicePath(place)));
    return { inputs: { ...news, ...(!isSettled && forceUpdate()) } };
  },
  // As it is replaced with its search, it also runs after one whose requests the claim has never seen.
  diff: async (_id, olds, news) =>
    isKnown(news.winner)
      ? { changes: Boolean(news.flag) && news.flag !== olds.flag }
      : { changes: true, replaces: ["winner"] },
  create: async (inputs) => ({ id: "withdrawal", ...(await withdraw(inputs)) }),
  update: (_id, _olds, news) => withdraw(news),
};
