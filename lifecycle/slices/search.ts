import { outlastOutage } from "../../google/outage";
import { slicePath } from "../../google/slices";
import { leaseOf } from "../../google/slices/owners";
import { asksToReplace } from "../common/engine";
import { changed, isKnown, storable, type Provider } from "../common/provider";
import { thisRun } from "../common/run-record";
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

type SearchProps = SearchInputs & { readonly winner?: Winner };

/** Whether fallbacks have come to a lone request that is saved and still waits, so that there is a search to make. */
const mustGoOn = ({ candidates, winner }: SearchProps) => Array.isArray(candidates) && candidates.length > 1 && !winner;

export const searchProvider: Provider<SearchProps, SearchOutputs> = {
  // A preview takes the checked inputs for the outputs. So taking over a living slice shows no step as running again.
  async check(olds: Partial<SearchProps>, news) {
    const paths = isKnown(news.places) ? news.places.map(slicePath) : [];
    // The claim gave this lease in a deploy that may have been cut short. By now it keeps the slice that has it.
    if (olds.lease && olds.lease !== news.lease) paths.forEach(thisRun.renewLease);
    const [winner] = asksToReplace(news.resourceName)
      ? []
      : paths
          .map((path) => thisRun.at(path).search)
          .flatMap((search) => (search?.label === news.label && search.winner) || []);
    return { inputs: { ...news, winner } };
  },
  async diff(_id, olds, news) {
    const { fate, search } = thisRun.at(pathOfSlice(refOf(olds)));
    // The winner may have died while a loser of the same lease lives on, which the claim then keeps.
    if (olds.lease !== news.lease || fate === "goes") return { changes: true, replaces: ["lease"] };
    const isOpen = search !== undefined && mustGoOn({ ...news, winner: search.winner });
    return { changes: isOpen || changed(olds, stored(news, olds.winner), ["google"]).length > 0 };
  },
  create: async (inputs) => ({ id: "search", outs: stored(inputs, await new Searching(inputs).run()) }),
  update: async (_id, olds, news) => ({
    outs: stored(news, mustGoOn(news) ? await new Searching(news).run() : olds.winner),
  }),
  async delete(_id, props) {
    const ref = refOf(props);
    const { fate, search } = thisRun.at(pathOfSlice(ref));
    // A slice that stays with no search has passed to a resource of Google's provider.
    if (fate === "stays" && !search) return;
    const backend = backendOf(ref);
    const { settings } = await outlastOutage(() => backend.observe());
    // A slice with a later lease is the successor of this one.
    if (leaseOf(settings, props.lease) <= props.lease) await backend.deleteOwned(props);
  },
};
