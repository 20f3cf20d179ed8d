import { outlastOutage } from "../../google/outage";
import { leaseOf } from "../../google/slices/owners";
import { asksToReplace } from "../common/engine";
import { changed, storable, type Provider } from "../common/provider";
import { thisRun } from "../common/this-run";
import type { Winner } from "./candidates";
import { Searching, type SearchTerms } from "./searching";
import { backendOf, pathOfSlice } from "./slice-ref";

export interface SearchInputs extends SearchTerms {
  /** Its name in the program. */
  readonly resourceName: string;
}

export interface SearchOutputs extends Pick<SearchTerms, "google" | "label" | "tag" | "lease"> {
  readonly winner: Winner;
}

function stored({ google, label, tag, lease }: SearchInputs, winner: Winner): SearchOutputs {
  return { google: storable(google), label, tag, lease, winner };
}

const refOf = ({ google, winner }: SearchOutputs) => ({ ...winner, google });

export const searchProvider: Provider<SearchInputs & { readonly winner?: Winner }, SearchOutputs> = {
  // A preview takes the checked inputs for the outputs. So taking over a living slice shows no step as running again.
  async check(_olds, news) {
    const winner = asksToReplace(news.resourceName) ? undefined : thisRun.searches.get(news.label);
    return { inputs: { ...news, winner } };
  },
  async diff(_id, olds, news) {
    // The winner may have died while a loser of the same lease lives on, which the claim then keeps.
    if (olds.lease !== news.lease || thisRun.announced.get(pathOfSlice(refOf(olds)))) {
      thisRun.announced.set(pathOfSlice(refOf(olds)), true);
      return { changes: true, replaces: ["lease"] };
    }
    return { changes: changed(olds, stored(news, olds.winner), ["google"]).length > 0 };
  },
  create: async (inputs) => ({ id: "search", outs: stored(inputs, await new Searching(inputs).run()) }),
  update: async (_id, olds, news) => ({ outs: stored(news, olds.winner) }),
  async delete(_id, props) {
    const ref = refOf(props);
    // Without `fallbacks`, a slice that stays has passed to another resource.
    if (thisRun.announced.get(pathOfSlice(ref)) === false && !thisRun.searches.has(props.label)) return;
    const backend = backendOf(ref);
    const { settings } = await outlastOutage(() => backend.observe());
    if (leaseOf(settings, props.lease) <= props.lease) await backend.deleteOwned(props);
  },
};
