import { changed, isKnown, type Provider } from "../common/provider";

export interface SpellingProps {
  readonly meaning: string;
  /** As JSON, since the engine would not keep the order of an object's keys. */
  readonly text: string;
}

export const spellingProvider: Provider<SpellingProps> = {
  check: async (olds: Partial<SpellingProps>, { meaning, text }) => ({
    inputs: { meaning, text: isKnown(meaning) && olds.meaning === meaning ? (olds.text ?? text) : text },
  }),
  diff: async (_id, olds, news) => ({ changes: changed(olds, news, ["meaning"]).length > 0 }),
  create: async (inputs) => ({ id: "spelling", outs: inputs }),
  update: async (_id, _olds, news) => ({ outs: news }),
};
