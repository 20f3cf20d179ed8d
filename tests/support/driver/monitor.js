// What a program registers its resources with. It turns each request into an entry of the state, as source_eval.go does.
const messages = require("@pulumi/pulumi/proto/resource_pb");
const { InvokeResponse } = require("@pulumi/pulumi/proto/provider_pb");
const { nameOf } = require("../../../dist/state/stack");
const { struct } = require("../../../dist/sandbox/engine/rpc");
const { apart } = require("./program");
const { reveal } = require("./values");

const FEATURES = ["secrets", "deletedWith", "replaceWith", "aliasSpecs", "transforms", "resourceHooks", "errorHooks"];
const STACK = "pulumi:pulumi:Stack";

/** The options that a transform sees, with those that a child takes from its parent. */
function optionsOf(request, parent = {}) {
  return new messages.TransformResourceOptions()
    .setProtect(request.hasProtect() ? request.getProtect() : parent.protect)
    .setRetainOnDelete(request.hasRetainondelete() ? request.getRetainondelete() : parent.retainOnDelete)
    .setDeletedWith(request.getDeletedwith() || parent.deletedWith)
    .setDeleteBeforeReplace(request.getDeletebeforereplacedefined() ? request.getDeletebeforereplace() : undefined)
    .setImport(request.getImportid())
    .setDependsOnList(request.getDependenciesList())
    .setIgnoreChangesList(request.getIgnorechangesList())
    .setReplaceOnChangesList(request.getReplaceonchangesList())
    .setReplaceWithList(request.getReplaceWithList())
    .setReplacementTrigger(request.getReplacementTrigger())
    .setAdditionalSecretOutputsList(request.getAdditionalsecretoutputsList())
    .setAliasesList(request.getAliasesList())
    .setCustomTimeouts(request.getCustomtimeouts())
    .setProvider(request.getProvider())
    .setVersion(request.getVersion())
    .setHooks(request.getHooks());
}

/** The fields of an entry that come from its options. */
function fieldsOf(options) {
  const [hooks, trigger] = [options.getHooks(), options.getReplacementTrigger()?.toJavaScript()];
  const timeouts = Object.entries(options.getCustomTimeouts()?.toObject() ?? {}).filter(([, text]) => text);
  return {
    protect: options.getProtect(),
    retainOnDelete: options.getRetainOnDelete(),
    deletedWith: options.getDeletedWith() || undefined,
    importID: options.getImport() || undefined,
    dependencies: options.getDependsOnList(),
    ignoreChanges: options.getIgnoreChangesList(),
    replaceOnChanges: options.getReplaceOnChangesList(),
    replaceWith: options.getReplaceWithList(),
    replacementTrigger: trigger,
    additionalSecretOutputs: options.getAdditionalSecretOutputsList(),
    customTimeouts: Object.fromEntries(timeouts.map(([key, text]) => [key, Number(/^(\d+)s$/.exec(text)[1])])),
    resourceHooks: {
      BeforeCreate: hooks?.getBeforeCreateList(),
      BeforeUpdate: hooks?.getBeforeUpdateList(),
      AfterCreate: hooks?.getAfterCreateList(),
      OnError: hooks?.getOnErrorList(),
    },
  };
}

class Monitor {
  /** The registrations that have not been answered. */
  pending = new Set();
  /** By URN, each resource's own transforms and then those of its parents. */
  #transforms = new Map();
  #defaultProviders = new Map();

  /** `prefix` is what every URN of the stack begins with. */
  constructor(prefix, steps, callbacks) {
    Object.assign(this, { prefix, steps, callbacks, state: steps.state });
  }

  /** A later SDK asks this first, and then asks for each feature if the answer is gRPC's UNIMPLEMENTED. */
  getDeploymentInfo(_request, reply) {
    reply({ code: 12 });
  }

  supportsFeature(request, reply) {
    reply(null, new messages.SupportsFeatureResponse().setHassupport(FEATURES.includes(request.getId())));
  }

  registerResourceHook(request, reply) {
    reply(null, this.callbacks.addHook(request));
  }

  registerErrorHook = this.registerResourceHook;

  /** Once the run has failed, the program gets no more answers. */
  registerResource(request, reply) {
    const done = apart(() => this.#register(request))
      .catch((error) => void this.steps.errors.push(error))
      .then((entry) => {
        this.pending.delete(done);
        if (!entry) return;
        const response = new messages.RegisterResourceResponse().setUrn(entry.urn).setId(entry.id);
        reply(null, response.setObject(struct(entry.custom ? entry.outputs : {})));
      });
    this.pending.add(done);
  }

  registerResourceOutputs(request, reply) {
    this.#entry(request.getUrn()).outputs = request.getOutputs().toJavaScript();
    reply(null, this.state.save());
  }

  invoke(request, reply) {
    const provider = this.steps.providers.gcp(request.getProvider());
    provider
      .invoke(request.getTok(), reveal(request.getArgs().toJavaScript()))
      .then((result) => reply(null, new InvokeResponse().setReturn(struct(result))), reply);
  }

  #entry(urn) {
    return this.state.news.find((entry) => entry.urn === urn);
  }

  #urn(parent, type, name) {
    const above = parent?.split("::")[2];
    return `${this.prefix}::${above && above !== STACK ? `${above}$` : ""}${type}::${name}`;
  }

  async #register(request) {
    const [type, name, custom] = [request.getType(), request.getName(), request.getCustom()];
    const parent = request.getParent() || undefined;
    const urn = this.#urn(parent, type, name);
    this.#transforms.set(urn, [...request.getTransformsList(), ...(this.#transforms.get(parent) ?? [])]);
    let wanted = { inputs: request.getObject().toJavaScript(), options: optionsOf(request, this.#entry(parent)) };
    for (const transform of this.#transforms.get(urn))
      wanted = await this.callbacks.transform(transform, request, wanted);

    const { inputs, options } = wanted;
    const hasProvider = custom && !type.startsWith("pulumi:");
    const provider = hasProvider ? options.getProvider() || (await this.#defaultFor(type, options)) : undefined;
    const byProperty = request.getPropertydependenciesMap().toArray();
    const propertyDependencies = Object.fromEntries(byProperty.map(([key, [urns = []]]) => [key, urns]));
    const entry = { urn, custom, type, parent, provider, inputs, propertyDependencies, ...fieldsOf(options) };
    const deleteBeforeReplace = options.hasDeleteBeforeReplace() ? options.getDeleteBeforeReplace() : undefined;
    return this.steps.register(entry, { aliases: this.#aliases(entry, options), deleteBeforeReplace });
  }

  /** The URNs that a resource may have had: its own aliases, and those that follow from its parent's. */
  #aliases({ urn, type, parent }, options) {
    const formerly = (now) => [...this.state.aliased].find(([, one]) => one === now)?.[0];
    const own = options.getAliasesList().map((alias) => {
      const spec = alias.getSpec();
      if (!spec) return alias.getUrn();
      const above = spec.getParenturn() ? (formerly(spec.getParenturn()) ?? spec.getParenturn()) : parent;
      return this.#urn(spec.getNoparent() ? undefined : above, spec.getType() || type, spec.getName() || nameOf(urn));
    });
    const was = formerly(parent);
    if (!was) return own;
    const under = (name) => (name.startsWith(nameOf(parent)) ? name.replace(nameOf(parent), nameOf(was)) : name);
    return [...own, ...[urn, ...own].map((one) => this.#urn(was, type, under(nameOf(one))))];
  }

  #defaultFor(resourceType, options) {
    const [type, version] = [`pulumi:providers:${resourceType.split(":")[0]}`, options.getVersion()];
    const urn = this.#urn(undefined, type, version ? `default_${version.replaceAll(".", "_")}` : "default");
    if (!this.#defaultProviders.has(urn)) {
      const none = fieldsOf(new messages.TransformResourceOptions());
      const entry = { urn, custom: true, type, inputs: version ? { version } : {}, ...none };
      const registered = this.steps.register(entry, { aliases: [] });
      this.#defaultProviders.set(
        urn,
        registered.then(() => `${urn}::${entry.id}`),
      );
    }
    return this.#defaultProviders.get(urn);
  }
}

module.exports = { Monitor };
