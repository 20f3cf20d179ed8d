// Google's provider and the sandbox's stand-in for it, behind one interface.
import { decode, encode } from "@msgpack/msgpack";
import { gcpProvider } from "../../dist/sandbox/providers/gcp/provider";
import { InitError } from "../../dist/sandbox/providers/serve";
import { API_URL, type Plugin } from "./plugin";
import { changedPaths, configOf, fieldFor, normalized, proposal, snakeCase } from "./values";

/** A resource as a program declares it. */
export interface Wanted {
  readonly type: string;
  readonly inputs: any;
  readonly ignoreChanges: readonly string[];
}

/** A resource as its provider last saw it. Each provider has its own kind of `state`. */
export interface Saved extends Wanted {
  readonly id: string;
  readonly state: any;
  /** Set if its create failed and left it behind. */
  readonly initError?: string;
}

export interface Provider {
  diff(old: Saved, wanted: Wanted): Promise<{ changes: string[]; replaces: boolean }>;
  create(wanted: Wanted): Promise<Saved>;
  read(old: Saved): Promise<Saved | undefined>;
  update(old: Saved, wanted: Wanted): Promise<Saved>;
  delete(old: Saved): Promise<void>;
}

function operation(old: Saved | undefined, { type, inputs, ignoreChanges }: Wanted) {
  const sent = (value: any) => JSON.parse(JSON.stringify(value ?? {}));
  const values = { olds: sent(old?.state), oldInputs: sent(old?.inputs), news: sent(inputs) };
  return { urn: "", name: "", type, id: old?.id ?? "", ...values, ignoreChanges, preview: false, timeoutSeconds: 0 };
}

export const standIn: Provider = {
  async diff(old, wanted) {
    const { changes, replaces } = gcpProvider.diff(operation(old, wanted));
    return { changes, replaces: replaces.length > 0 };
  },
  create: (wanted) =>
    gcpProvider.create(operation(undefined, wanted)).then(
      ({ id, outputs }) => ({ ...wanted, id, state: outputs }),
      (error) => {
        if (!(error instanceof InitError)) throw error;
        return { ...wanted, id: error.id, state: error.outputs, initError: error.message };
      },
    ),
  async read(old) {
    const found = await gcpProvider.read(operation(old, old));
    return found && { ...old, state: found.outputs };
  },
  update: async (old, wanted) => ({ ...wanted, id: old.id, state: await gcpProvider.update(operation(old, wanted)) }),
  delete: (old) => gcpProvider.delete(operation(old, old)),
};

const packed = (value: unknown) => ({ msgpack: encode(value) });

/** `gcp:compute/routerNat:RouterNat` is `google_compute_router_nat`. */
function typeOf(token: string): string {
  const [module, name] = token.split(":")[1].split("/");
  const spelled = { projects: "project", secretmanager: "secret_manager", serviceaccount: "service_account" }[module];
  const type = `${spelled ?? module}_${snakeCase(name.replace(/^iAM/, "iam").replace("IAM", "Iam"))}`;
  return `google_${type.replace("account_account", "account")}`;
}

/** Google's provider, set up as Pulumi's bridge does it. `token` is the sandbox's own. */
export async function google({ call, blockOf, settings }: Plugin, token: string): Promise<Provider> {
  const config = configOf(settings, {
    accessToken: token,
    computeCustomEndpoint: `${API_URL}/compute/v1/`,
    containerCustomEndpoint: `${API_URL}/container/v1/`,
    iamBetaCustomEndpoint: `${API_URL}/iam/v1/`,
    iamCustomEndpoint: `${API_URL}/iam/v1/`,
    monitoringCustomEndpoint: `${API_URL}/monitoring/`,
    resourceManagerCustomEndpoint: `${API_URL}/cloudresourcemanager/v1/`,
    secretManagerCustomEndpoint: `${API_URL}/secretmanager/v1/`,
    storageCustomEndpoint: `${API_URL}/storage/v1/`,
    batching: { enableBatching: false },
    pollInterval: "10ms",
    addTerraformAttributionLabel: false,
    defaultLabels: { "goog-pulumi-provisioned": "true" },
  });
  await call("Configure", { config: packed(config) });

  const stateIn = (answer: any, token: string) => normalized(blockOf(typeOf(token)), decode(answer.state.msgpack));

  async function plan(old: Saved | undefined, wanted: Wanted) {
    const type = typeOf(wanted.type);
    const schema = blockOf(type);
    const config = configOf(schema, wanted.inputs);
    await call("ValidateResourceTypeConfig", { type, config: packed(config) });
    for (const name of old ? wanted.ignoreChanges.map((key) => fieldFor(key, config)) : []) {
      if (config[name] !== null) config[name] = old?.state[name];
    }
    const request = { type, prior: packed(old?.state), config: packed(config) };
    const proposed = packed(proposal(schema, old?.state, config));
    const { planned, replaces, notes } = await call("PlanResourceChange", { ...request, proposed });
    return { ...request, planned, replaces, notes };
  }

  async function apply(old: Saved | undefined, wanted: Wanted): Promise<Saved> {
    const saved = (answer: any) => {
      const state = stateIn(answer, wanted.type);
      return { ...wanted, id: state?.id, state };
    };
    return call("ApplyResourceChange", await plan(old, wanted)).then(saved, (error) => {
      if (old || !error.answer?.state || !saved(error.answer).id) throw error;
      return { ...saved(error.answer), initError: error.message };
    });
  }

  return {
    async diff(old, wanted) {
      const { planned, replaces } = await plan(old, wanted);
      return { changes: changedPaths(old.state, decode(planned.msgpack)), replaces: replaces.length > 0 };
    },
    create: (wanted) => apply(undefined, wanted),
    async read(old) {
      const answer = await call("ReadResource", { type: typeOf(old.type), state: packed(old.state) });
      const state = stateIn(answer, old.type);
      return state ? { ...old, state } : undefined;
    },
    update: apply,
    async delete({ type, state }) {
      const none = packed(null);
      await call("ApplyResourceChange", { type: typeOf(type), prior: packed(state), planned: none, config: none });
    },
  };
}
