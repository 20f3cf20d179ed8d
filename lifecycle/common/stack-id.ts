import { randomMark, type Provider } from "./provider";

export const stackIdProvider: Provider<{ readonly value?: string }> = {
  check: async ({ value = randomMark() }) => ({ inputs: { value } }),
  diff: async () => ({ changes: false }),
  create: async (inputs) => ({ id: "stack", outs: inputs }),
};
