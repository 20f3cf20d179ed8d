// The package's own providers and the sandbox's stand-ins, called in this process and all in one way.
const { nameOf } = require("../../../dist/state/stack");
const { commandProvider } = require("../../../dist/sandbox/providers/command/provider");
const { gcpProvider } = require("../../../dist/sandbox/providers/gcp/provider");
const { changedKeys, concealLike, reveal, secret } = require("./values");

/** As the SDK's host for dynamic providers calls them. It has no preview, so there the inputs are the outputs. */
function dynamic(provider) {
  const withCode = (values, { __provider }) => ({ ...values, __provider });
  return {
    async check({ oldInputs, news }) {
      const { inputs = news, failures = [] } = (await provider.check?.(oldInputs, news)) ?? {};
      if (failures.length > 0) throw new Error(failures.map(({ reason }) => reason).join("\n"));
      return withCode(inputs, news);
    },
    async diff({ id, olds, oldInputs, news }) {
      const { changes, replaces = [], deleteBeforeReplace } = (await provider.diff?.(id, olds, news)) ?? {};
      const changed = changes === undefined ? changedKeys(oldInputs, news) : changes ? [""] : [];
      return { changes: changed, replaces, deleteBeforeReplace };
    },
    async create({ news, preview }) {
      const { id, outs } = preview ? { id: "", outs: news } : await provider.create(news);
      return { id, outputs: withCode(outs, news) };
    },
    update: async ({ id, olds, news, preview }) =>
      preview ? news : withCode((await provider.update?.(id, olds, news))?.outs, news),
    delete: async ({ id, olds }) => provider.delete?.(id, olds),
    async read({ id, olds, oldInputs }) {
      const read = (await provider.read?.(id, olds)) ?? { id, props: olds };
      return read.id && { outputs: withCode(read.props, olds), inputs: withCode(read.inputs ?? oldInputs, olds) };
    },
  };
}

/** A component or a provider is only its inputs. */
const RECORD = {
  diff: ({ oldInputs, news }) => ({ changes: changedKeys(oldInputs, news), replaces: [] }),
  create: ({ news }) => ({ id: "provider", outputs: news }),
  update: ({ news }) => news,
  delete: () => undefined,
  read: ({ olds, oldInputs }) => ({ outputs: olds, inputs: oldInputs }),
};

class Providers {
  /** `lifecycle` is the package's module of that name, `find` gives the entry of a provider, and `say` prints. */
  constructor(lifecycle, isPreview, find, say) {
    Object.assign(this, { lifecycle, isPreview, find, command: commandProvider(async (_urn, line) => say(line)) });
  }

  gcp(reference) {
    gcpProvider.configure({ project: process.env.GOOGLE_PROJECT, ...reveal(reference && this.find(reference).inputs) });
    return gcpProvider;
  }

  of({ type, custom, provider, inputs }) {
    const [name] = type.split(":");
    if (!custom || name === "pulumi") return RECORD;
    if (name === "gcp") return this.gcp(provider);
    if (name === "command") return this.command;
    if (name !== "pulumi-nodejs") throw new Error(`${type} needs the engine. Use project.engine.`);
    return dynamic(this.lifecycle.providerFor(/providerFor\("(\w+)"\)/.exec(inputs.__provider)[1]));
  }

  /** `entry` is what is wanted, and `old` what the state has. */
  async call(method, entry, old) {
    const { urn, type, ignoreChanges = [], customTimeouts } = entry;
    const name = nameOf(urn);
    const [olds, oldInputs, news] = [old?.outputs, old?.inputs, entry.inputs].map((values) => reveal(values ?? {}));
    const timeoutSeconds = customTimeouts?.[method] ?? 0;
    const operation = { urn, type, name, id: old?.id, olds, oldInputs, news, ignoreChanges, timeoutSeconds };
    const provider = this.of(entry);
    if (method === "check" && !provider.check) return news;
    const answer = await provider[method]({ ...operation, preview: this.isPreview });
    return answer && JSON.parse(JSON.stringify(answer));
  }

  async check(entry, old) {
    return concealLike(await this.call("check", entry, old), entry.inputs);
  }

  /** What a provider has answered, with the secrets that the engine would mark in it. */
  outputsOf({ inputs = {}, additionalSecretOutputs = [] }, answered) {
    const outputs = concealLike(answered, inputs);
    for (const key of additionalSecretOutputs) if (key in outputs) outputs[key] = secret(outputs[key]);
    return outputs;
  }

  /** The entry as the cloud now has it, or undefined if it is gone. */
  async read(entry) {
    const found = await this.call("read", entry, entry);
    if (!found) return undefined;
    const outputs = concealLike(found.outputs, entry.outputs ?? {});
    return { ...entry, inputs: concealLike(found.inputs, entry.inputs ?? {}), outputs };
  }
}

module.exports = { Providers };
