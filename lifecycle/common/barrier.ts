import type { Provider } from "./provider";

export const barrierProvider: Provider<object> = {
  create: async () => ({ id: "barrier", outs: {} }),
  diff: async () => ({ changes: false }),
};
