import { randomBytes } from "node:crypto";
import type { Provider } from "../common/provider";

export const tokenProvider: Provider<object, { value: string }> = {
  create: async () => ({ id: "token", outs: { value: randomBytes(32).toString("hex") } }),
  diff: async () => ({ changes: false }),
};
