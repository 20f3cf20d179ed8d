// Calls a program's transforms and hooks, which the SDK serves over gRPC.
const { promisify } = require("node:util");
const { CallbacksClient } = require("@pulumi/pulumi/proto/callback_grpc_pb");
const { CallbackInvokeRequest } = require("@pulumi/pulumi/proto/callback_pb");
const messages = require("@pulumi/pulumi/proto/resource_pb");
const { fromSdk, struct } = require("../../../dist/sandbox/engine/rpc");
const { isUnknown } = require("./values");

class Callbacks {
  #hooks = new Map();
  #client;

  constructor(isPreview) {
    this.isPreview = isPreview;
  }

  async #invoke(callback, request, Response) {
    this.#client ??= new CallbacksClient(callback.getTarget(), fromSdk("@grpc/grpc-js").credentials.createInsecure());
    const call = new CallbackInvokeRequest().setToken(callback.getToken()).setRequest(request.serializeBinary());
    const answer = await promisify(this.#client.invoke).call(this.#client, call);
    return Response.deserializeBinary(answer.getResponse_asU8());
  }

  async transform(callback, resource, { inputs, options }) {
    const request = new messages.TransformRequest().setType(resource.getType()).setName(resource.getName());
    request.setCustom(resource.getCustom()).setParent(resource.getParent());
    request.setProperties(struct(inputs)).setOptions(options);
    const response = await this.#invoke(callback, request, messages.TransformResponse);
    // The SDK would drop unknowns, which the engine sends in a form of their own.
    const unknown = Object.fromEntries(Object.entries(inputs).filter(([, value]) => isUnknown(value)));
    return { inputs: { ...response.getProperties().toJavaScript(), ...unknown }, options: response.getOptions() };
  }

  addHook(request) {
    this.#hooks.set(request.getName(), { callback: request.getCallback(), onDryRun: request.getOnDryRun?.() });
  }

  /** Runs an entry's hooks of one kind, and throws what they throw. `failure` is for `onError`, and `old` for an update. */
  async run(kind, entry, failure, old) {
    for (const name of entry.resourceHooks?.[kind[0].toUpperCase() + kind.slice(1)] ?? []) {
      const { callback, onDryRun } = this.#hooks.get(name);
      if (this.isPreview && !onDryRun) continue;
      const request = failure
        ? new messages.ErrorHookRequest().setFailedOperation(failure.operation).setErrorsList([failure.error.message])
        : new messages.ResourceHookRequest().setNewOutputs(struct(entry.outputs ?? {}));
      if (old) request.setOldInputs(struct(old.inputs)).setNewInputs(struct(entry.inputs));
      const Response = failure ? messages.ErrorHookResponse : messages.ResourceHookResponse;
      const error = (await this.#invoke(callback, request.setUrn(entry.urn), Response)).getError();
      if (error) throw new Error(error);
    }
  }

  close() {
    this.#client?.close();
  }
}

module.exports = { Callbacks };
