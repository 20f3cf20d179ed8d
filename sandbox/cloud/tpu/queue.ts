import type { Cloud, Service } from "../cloud";
import { ApiError, page, refuseUnknownFields, type ApiRequest, type Fields, type Json } from "../http";
import { admit, NODE_FIELDS, refuse } from "./admission";
import { create, enter, NO_CAPACITY, STEP_MS } from "./life";
import { begin, clock, finish, found, listed, LOCATION, parentOf } from "./operations";

const V2_FIELDS: Fields = {
  tpu: { nodeSpec: { parent: true, nodeId: true, node: NODE_FIELDS } },
  queueingPolicy: { validUntilDuration: true, validUntilTime: true },
  reservationName: true,
  spot: {},
  guaranteed: { minDuration: true },
};
const ALPHA_FIELDS: Fields = {
  ...V2_FIELDS,
  guaranteed: { minDuration: true, reserved: true },
  provisioningModel: true,
  runDuration: { maxRunDuration: true },
};
const WEEK_SECONDS = 7 * 24 * 3600;
/** As Google's refusal lists them. With `force`, an active request can be deleted too. */
const DELETABLE = ["ACCEPTED", "WAITING_FOR_RESOURCES", "SUSPENDED", "FAILED"];

const nodeNameOf = (request: Json): string =>
  `${request.tpu.nodeSpec[0].parent}/nodes/${request.tpu.nodeSpec[0].nodeId}`;
const hasPassed = (since: string, duration?: string) =>
  Date.now() > Date.parse(since) + parseFloat(duration ?? "") * 1000;

function check(cloud: Cloud, { body, params }: ApiRequest): void {
  refuseUnknownFields(body, params.version === "v2" ? V2_FIELDS : ALPHA_FIELDS, "queued_resource");
  if (body.tpu?.nodeSpec?.length !== 1) refuse("exactly one node_spec is simulated");
  if (body.spot && (body.guaranteed || body.reservationName)) refuse("spot cannot be guaranteed or reserved");
  if (params.version !== "v2" && body.spot && body.provisioningModel !== "SPOT")
    refuse("spot needs provisioning model SPOT");
  if (body.runDuration && body.provisioningModel !== "FLEX_START") refuse("run_duration is only for FLEX_START");
  if (parseFloat(body.runDuration?.maxRunDuration) > WEEK_SECONDS) refuse("max_run_duration is over 7 days");
  if (Object.keys(body.queueingPolicy ?? {}).length > 1) refuse("queueing_policy takes one field");
  const bound = body.provisioningModel === "RESERVATION_BOUND";
  if (bound && !body.reservationName) refuse("RESERVATION_BOUND needs a reservation_name");
  if (!bound && body.reservationName && cloud.fault("calendar-mode"))
    refuse("a reservation in calendar mode needs provisioning model RESERVATION_BOUND");
}

/** What the sandbox keeps of a request: when it came into its state, whether its node is still to come, and why it failed. */
const progressOf = (cloud: Cloud, request: Json): Json => (cloud.table("_progress")[request.name] ??= { since: 0 });

/** A request that is being provisioned gets its node late, and only if the capacity is still there. */
function provision(cloud: Cloud, request: Json): Json {
  const [progress, slow, zone] = [progressOf(cloud, request), cloud.fault("slow-grant"), request.name.split("/")[3]];
  if (Date.now() < progress.since + (slow ? Number(slow.value ?? 30) * 1000 : STEP_MS)) return undefined;
  if (cloud.isOutOfStock(zone)) {
    progress.error = { code: 8, message: NO_CAPACITY(zone) };
    return { state: "SUSPENDING", stateInitiator: "SERVICE" };
  }
  const reserved = request.guaranteed || request.reservationName;
  const schedulingConfig = request.spot ? { spot: true } : reserved ? { reserved: true } : undefined;
  create(cloud, { ...cloud.table("_admitted")[request.name], schedulingConfig, queuedResource: request.name });
  progress.awaitsNode = false;
}

/** The state that a request moves to now, if any. */
function next(cloud: Cloud, request: Json): Json {
  const node = cloud.table("nodes")[nodeNameOf(request)];
  const own = node?.queuedResource === request.name ? node : undefined;
  const progress = progressOf(cloud, request);
  if (request.state.state === "PROVISIONING" && progress.awaitsNode && !node) return provision(cloud, request);
  switch (request.state.state) {
    case "CREATING":
      finish(cloud, request.name);
      return { state: "WAITING_FOR_RESOURCES" };
    case "WAITING_FOR_RESOURCES": {
      const expired = hasPassed(request.createTime, request.queueingPolicy?.validUntilDuration);
      const message = expired
        ? "The request expired before capacity was found."
        : node && `Resource '${node.name}' already exists`;
      if (message) return { state: "FAILED", failedData: { error: { code: expired ? 4 : 6, message } } };
      if (cloud.isOutOfStock(request.name.split("/")[3])) return undefined;
      progress.awaitsNode = true;
      return { state: "PROVISIONING" };
    }
    case "PROVISIONING":
    case "ACTIVE": {
      const lost = !own || own.state === "PREEMPTED" || hasPassed(own.createTime, request.runDuration?.maxRunDuration);
      if (lost) return { state: "SUSPENDING", stateInitiator: "SERVICE" };
      return own.state === "READY" ? { state: "ACTIVE" } : undefined;
    }
    case "SUSPENDING":
    case "DELETING":
      if (own && own.state !== "DELETING") enter(cloud, own, "DELETING");
      if (own) return undefined;
      if (request.state.state === "SUSPENDING") {
        if (Date.now() < progress.since + STEP_MS) return undefined;
        const { error } = progress;
        return error ? { state: "FAILED", failedData: { error } } : { ...request.state, state: "SUSPENDED" };
      }
      delete cloud.table("queuedResources")[request.name];
      delete cloud.table("_progress")[request.name];
      finish(cloud, request.name);
  }
}

/** A request as a version of the API shows it. v2 has no fields for flex-start or for a reservation without a name. */
function shown(request: Json, { params }: ApiRequest): Json {
  if (params.version !== "v2") return request;
  const { provisioningModel, runDuration, bestEffort, guaranteed, ...rest } = request;
  return { ...rest, guaranteed: guaranteed && { minDuration: guaranteed.minDuration } };
}

/** The Cloud TPU API's queued resources. */
export const tpuQueue: Service = (cloud) => {
  const requests = cloud.table("queuedResources");
  const requestOf = (call: ApiRequest): Json => found(requests, `${parentOf(call)}/queuedResources/${call.params.id}`);

  cloud.api.on(`GET ${LOCATION}/queuedResources`, (call) =>
    page(
      "queuedResources",
      listed(requests, call).map((request) => shown(request, call)),
      call,
    ),
  );
  cloud.api.on(`GET ${LOCATION}/queuedResources/{id}`, (call) => shown(requestOf(call), call));

  cloud.api.on(`POST ${LOCATION}/queuedResources`, (call) => {
    const [seen, requestId] = [cloud.table("_requestIds"), call.query.get("requestId")];
    if (requestId && seen[requestId]) return cloud.table("_tpuOperations")[seen[requestId]];
    check(cloud, call);
    const name = `${parentOf(call)}/queuedResources/${call.query.get("queuedResourceId")}`;
    if (requests[name]) throw new ApiError(409, `Resource '${name}' already exists`);
    cloud.table("_admitted")[name] = admit(cloud, nodeNameOf(call.body), call.body.tpu.nodeSpec[0].node, call.body);
    requests[name] = { ...call.body, name, createTime: new Date().toISOString(), state: { state: "CREATING" } };
    const operation = begin(cloud, name, "create");
    if (requestId) seen[requestId] = operation.name;
    return operation;
  });

  cloud.api.on(`DELETE ${LOCATION}/queuedResources/{id}`, (call) => {
    const request = requestOf(call);
    const { state } = request.state;
    if (![...DELETABLE, "DELETING"].includes(state) && !(state === "ACTIVE" && call.query.get("force") === "true")) {
      const message = `DeleteQueuedResource is not supported when state is ${state} (must be one of [${DELETABLE.join(" ")}])`;
      return Object.assign(begin(cloud, request.name, "delete"), { done: true, error: { code: 9, message } });
    }
    request.state = { state: "DELETING", stateInitiator: "USER" };
    return begin(cloud, request.name, "delete");
  });

  return clock(() => {
    for (const request of Object.values(requests)) {
      const state = next(cloud, request);
      if (!state) continue;
      if (state.state !== request.state.state) progressOf(cloud, request).since = Date.now();
      request.state = state;
    }
  });
};
