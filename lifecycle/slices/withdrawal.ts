import { openSlice, slicePath } from "../../google/slices";
import { isReview } from "../../state/origin";
import { connect, forceUpdate, isKnown, type ForcedUpdate, type GoogleProps, type Provider } from "../common/provider";
import { thisRun } from "../common/run-record";
import type { Winner } from "./candidates";
import type { ClaimedPlaces } from "./leftovers";
import { pathOfSlice } from "./slice-ref";

export interface WithdrawalInputs extends ClaimedPlaces {
  readonly google: GoogleProps;
  readonly winner: Winner;
}

type Props = WithdrawalInputs & ForcedUpdate;

function losersOf({ google, winner, places }: Props) {
  return places.filter((place) => slicePath(place) !== pathOfSlice({ ...winner, google }));
}

async function withdraw(props: Props): Promise<{ outs: ForcedUpdate }> {
  const at = (place: Props["places"][number]) => openSlice(connect(props.google), place, props.everQueued);
  await Promise.all(losersOf(props).map((place) => at(place).deleteOwned(props)));
  // Templates and policies cost nothing, so a failure here is left for the claim's delete.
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
      thisRun.at(pathOfSlice({ ...news.winner, google: news.google })).fate === "stays" &&
      !losersOf(news).some((place) => thisRun.at(slicePath(place)).isOwn);
    return { inputs: { ...news, ...(!isSettled && !isReview() && forceUpdate()) } };
  },
  // This is replaced whenever the search is. A new search may leave requests that did not exist when the claim was checked.
  diff: async (_id, olds, news) =>
    isKnown(news.winner)
      ? { changes: Boolean(news.flag) && news.flag !== olds.flag }
      : { changes: true, replaces: ["winner"] },
  create: async (inputs) => ({ id: "withdrawal", ...(await withdraw(inputs)) }),
  update: (_id, _olds, news) => withdraw(news),
};
