// Serves the providers of lifecycle/ as resources of the type `tpu:lifecycle:<Kind>`.
import type * as pulumi from "@pulumi/pulumi";
import { asSpelled } from "../inputs/user-error";
import { providerFor, type ProviderName } from "../lifecycle";
import { lifecycleKind } from "../state/lifecycle-types";
import { typeOf } from "../state/stack";
import { said } from "./log";
import { markedLike, revealed } from "./secrets";

type Provider = Required<pulumi.dynamic.ResourceProvider>;
type Method = "check" | "diff" | "create" | "read" | "update" | "delete";

/** Calls a resource's provider with plain values. Undefined if it has no such method. */
async function call<Name extends Method>(urn: string, method: Name, ...args: unknown[]) {
  const provider = providerFor(lifecycleKind(typeOf(urn)) as ProviderName);
  const run = (provider as Record<string, (...args: unknown[]) => Promise<unknown>>)[method];
  return (await run?.(...args.map(revealed)).finally(said)) as Awaited<ReturnType<Provider[Name]>> | undefined;
}

export const lifecycle: Pick<pulumi.provider.Provider, Method> = {
  async check(urn, olds, news) {
    const { inputs, failures } = (await call(urn, "check", olds, news)) ?? {};
    return {
      inputs: inputs ? markedLike(news, inputs) : news,
      failures: failures?.map(({ property, reason }) => ({ property, reason: asSpelled(reason) })),
    };
  },
  diff: async (id, urn, olds, news) => (await call(urn, "diff", id, olds, news)) ?? {},
  async create(urn, inputs) {
    const { id = "", outs } = (await call(urn, "create", inputs)) ?? {};
    return { id, outs: markedLike(inputs, outs) };
  },
  async read(id, urn, props) {
    const found = await call(urn, "read", id, props);
    return found ? { id: found.id, props: markedLike(props, found.props) } : { id, props };
  },
  update: async (id, urn, olds, news) => ({
    outs: markedLike(news, (await call(urn, "update", id, olds, news))?.outs),
  }),
  delete: async (id, urn, props) => void (await call(urn, "delete", id, props)),
};
