import { changed, type Provider } from "./provider";

export type DefaultValues = Readonly<Record<string, string>>;

export interface DefaultsProps {
  readonly named: DefaultValues;
  readonly values: DefaultValues;
  readonly among?: Readonly<Record<string, readonly string[]>>;
}

export const defaultsProvider: Provider<DefaultsProps> = {
  // A preview takes the checked inputs for the outputs, so settling the values here keeps them known.
  check: async (olds: Partial<DefaultsProps>, { named, values, among = {} }) => {
    const kept = (key: string, value = olds.values?.[key]) =>
      among[key]?.includes(value ?? "") === false ? undefined : value;
    const settled = Object.entries(values).map(([key, value]) => [key, named[key] ?? kept(key) ?? value]);
    return { inputs: { named, values: Object.fromEntries(settled) as DefaultValues } };
  },
  diff: async (_id, olds, news) => ({ changes: changed(olds, news, ["values"]).length > 0 }),
  create: async (inputs) => ({ id: "defaults", outs: inputs }),
  update: async (_id, _olds, news) => ({ outs: news }),
};
