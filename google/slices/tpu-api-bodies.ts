// From what is asked for to the Cloud TPU API's messages. A `V2Vm`'s inputs are made from these too, so the identity's
// paths and the settings' values, which may then be outputs, are only passed on.
import { GENERATIONS } from "../../catalog/generations";
import { resolveSlice } from "../../catalog/shapes";
import type { Identity, MachineRequest, SliceRequest } from "./backend";
import type { RequestSpec } from "./tpu-api-types";

/** A type alone stands for its usual topology, and the API takes only one of the two. */
function acceleratorOf({ acceleratorType = "", topology = "" }: Pick<Identity, "acceleratorType" | "topology">) {
  const usual = resolveSlice({ acceleratorType });
  const type = GENERATIONS[usual.generation].vm?.apiType ?? "";
  return usual.topology === topology ? { acceleratorType } : { acceleratorConfig: { type, topology } };
}

/** A field that is not set is there as undefined, so that a `V2Vm` knows to ignore its removal. */
function specOf({ identity, settings, machine = {} }: MachineRequest) {
  const { vmImage, network, subnetwork, externalIps, serviceAccount } = identity;
  return {
    ...acceleratorOf(identity),
    ...settings,
    runtimeVersion: vmImage,
    networkConfig: { network, subnetwork, enableExternalIps: externalIps, canIpForward: machine.canIpForward },
    serviceAccount: serviceAccount || machine.scopes ? { email: serviceAccount, scope: machine.scopes } : undefined,
    shieldedInstanceConfig: machine.secureBoot ? { enableSecureBoot: true } : undefined,
    cidrBlock: machine.cidrBlock,
  };
}

/** A node that is made with no queue. */
export function nodeBody(request: MachineRequest) {
  const { capacity } = request.identity;
  return { ...specOf(request), schedulingConfig: capacity === "on-demand" ? undefined : { [capacity]: true } };
}

/** A queued resource with one node. `parent` is its zone's path. */
export function requestBody(parent: string, nodeId: string, request: SliceRequest): RequestSpec {
  const { expireSeconds, maxRunSeconds, limitSeconds = maxRunSeconds, reservationMode } = request;
  const { reservation, capacity } = request.identity;
  // As gcloud's --reservation and --provisioning-model make it.
  const provisioningModel = reservationMode === "calendar" ? "RESERVATION_BOUND" : "STANDARD";
  const byCapacity = {
    "on-demand": {},
    spot: { spot: {} },
    reserved: reservation ? { reservationName: reservation, provisioningModel } : { guaranteed: { reserved: true } },
    "flex-start": { provisioningModel: "FLEX_START", runDuration: { maxRunDuration: `${limitSeconds}s` } },
  };
  return {
    tpu: { nodeSpec: [{ parent, nodeId, node: specOf(request) }] },
    queueingPolicy: { validUntilDuration: `${expireSeconds}s` },
    ...byCapacity[capacity],
  };
}
