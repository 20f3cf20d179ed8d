// A slice of the Cloud TPU API that is asked for in one place and with no queue, and so can be the provider's own resource.
import type { V2Vm, V2VmArgs } from "@pulumi/gcp/tpu";
import type * as pulumi from "@pulumi/pulumi";
import type { MachineRequest } from "../../google/slices/backend";
import { nodeBody } from "../../google/slices/tpu-api-bodies";
import { nodeTypeOf } from "../../lifecycle/slices/claim-entry";
import type { SliceRef } from "../../lifecycle/slices/slice-ref";
import { entryAddress } from "../common/entry-claim";
import { hooksFor, whenKnown } from "../common/hooks";
import { cloudTpu } from "../common/libraries";
import { hasEngine } from "../common/sdk";
import { hidingFirstImport } from "./imports";
import { explainLongCreate } from "./long-create";
import { billingOptions, guardsOfCreate, metadataAtFirstBoot, type ClaimedRequest } from "./node-request";

/** The provider patches the first three, and a change to another comes with a new lease. */
const FOLLOWED = ["description", "labels", "tags", "acceleratorType", "acceleratorConfig", "runtimeVersion"];

export function declareVm(name: string, parent: pulumi.Resource, request: ClaimedRequest): V2Vm {
  const { ref, plan, identity } = request;
  const settings = { ...request.settings, metadata: metadataAtFirstBoot(request) };
  const guards = guardsOfCreate(request, parent);
  let endNotice = () => {};
  const hooks = hooksFor(name, {
    async beforeCreate() {
      await guards.beforeCreate();
      endNotice = explainLongCreate((await whenKnown(ref)) as SliceRef, plan.login.bootSeconds, parent);
    },
    afterCreate: async () => endNotice(),
    onError: (error) => (endNotice(), guards.onError(error)),
  });
  const body = nodeBody({ ...plan.booking, identity, settings } as unknown as MachineRequest);
  const { serviceAccount: account } = body;
  const args = {
    ...body,
    name: request.hold(ref.name),
    project: ref.google.project,
    zone: ref.zone,
    serviceAccount: account && { email: account.email, scopes: account.scope },
  };
  return new (cloudTpu().V2Vm)(name, args as V2VmArgs, {
    ...billingOptions(request),
    // The provider would replace the node for an edit of the other fields, or for a value that Google has filled in, so
    // the claim decides which edits matter. It would send `metadata` whole and so undo `gcloud ssh`, so `Ready` patches
    // that. A `SliceMount` attaches the disks. Only whole properties are ignored: for a path inside one, the engine
    // carries the old value into a replacement.
    ignoreChanges: [...Object.keys(body).filter((key) => !FOLLOWED.includes(key)), "dataDisks", "networkConfigs"],
    customTimeouts: { create: `${plan.login.bootSeconds}s` },
    hooks,
    // The claim has the same transform for a node that it takes in.
    transforms:
      request.importId && hasEngine()
        ? [hidingFirstImport(ref, plan.login.bootSeconds, entryAddress(name, nodeTypeOf(ref), parent))]
        : [],
  });
}
