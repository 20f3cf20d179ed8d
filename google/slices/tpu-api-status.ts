// From the Cloud TPU API's nodes and queued resources to a `SliceStatus`.
import type { Capacity } from "../../catalog/capacity";
import { Failure } from "../../catalog/faults/failure";
import { googleFault, readGoogleMessage } from "../../catalog/faults/google";
import { GENERATION_NAMES, GENERATIONS } from "../../catalog/generations";
import { Problems } from "../../catalog/problems";
import { resolveSlice, type Slice } from "../../catalog/shapes";
import type { Host } from "../../remote/request";
import type { Identity, Phase, SliceStatus } from "./backend";
import type { Node, NodeSpec, QueuedResource, RequestSpec } from "./tpu-api-types";

/** A state that is not listed is waited out. */
const NODE_PHASES: Readonly<Record<string, Phase>> = {
  READY: "ready",
  UNKNOWN: "unhealthy", // Google's repair has failed.
  STOPPED: "stopped",
  PREEMPTED: "preempted",
  TERMINATED: "gone",
  DELETING: "gone",
};
const REQUEST_PHASES: Readonly<Record<string, Phase>> = {
  CREATING: "queued",
  ACCEPTED: "queued",
  WAITING_FOR_RESOURCES: "queued",
  PROVISIONING: "queued",
  SUSPENDING: "preempted",
  SUSPENDED: "preempted",
  FAILED: "gone",
  DELETING: "gone",
};

/** The one health that is known to mean that the hosts are down. Any other is only shown, and the proof decides. */
const UNHEALTHY = "UNHEALTHY_MAINTENANCE";

const isDead = (phase?: Phase) => phase === "preempted" || phase === "gone";

export function statusOf(name: string, node?: Node, request?: QueuedResource): SliceStatus {
  const spec = node ?? request?.tpu?.nodeSpec?.[0]?.node;
  const { description, labels, metadata, tags } = spec ?? {};
  const condition = conditionOf(`The slice "${name}"`, node, request);
  return {
    ...condition,
    state: node && condition.phase !== "queued" ? stateOf(node) : (request?.state?.state ?? ""),
    isEnding: request?.state?.state === "SUSPENDING",
    identity: spec && identityOf({ networkConfig: node?.networkConfigs?.[0], ...spec }, request),
    queued: request !== undefined,
    queuedAs: request?.name.split("/").at(-1),
    id: node?.id,
    since: (node && condition.phase !== "queued" ? node : request)?.createTime,
    expires: condition.phase === "queued" && request ? expiryOf(request) : undefined,
    limitSeconds: parseFloat(request?.runDuration?.maxRunDuration ?? "") || undefined,
    settings: { description, labels, metadata, tags },
    hosts: node ? hostsOf(node) : [],
    disks: (node?.dataDisks ?? []).map(({ sourceDisk, mode }) => ({
      path: sourceDisk,
      readOnly: mode === "READ_ONLY",
    })),
  };
}

/** A request that is being provisioned no longer expires. */
function expiryOf({ createTime = "", queueingPolicy, state }: QueuedResource): string | undefined {
  const { validUntilTime = "", validUntilDuration = "" } = queueingPolicy ?? {};
  const time = Date.parse(validUntilTime) || Date.parse(createTime) + parseFloat(validUntilDuration) * 1000;
  return time && state?.state !== "PROVISIONING" ? new Date(time).toISOString() : undefined;
}

function stateOf({ state, health = "HEALTHY" }: Node): string {
  return state === "READY" && !["HEALTHY", "HEALTH_UNSPECIFIED"].includes(health)
    ? `${state}, health ${health}`
    : state;
}

type Condition = Pick<SliceStatus, "phase" | "death" | "ailment">;

/** A dead request ends its node too, whatever that still says. One that is being provisioned may yet get another. */
function conditionOf(subject: string, node?: Node, request?: QueuedResource): Condition {
  const { state = "", failedData } = request?.state ?? {};
  const [ofNode, ofRequest] = [node && (NODE_PHASES[node.state] ?? "booting"), REQUEST_PHASES[state]];
  const dead = (
    phase: Phase,
    evidence: string,
    kind = phase === "preempted" ? "preemption" : "gone",
    code?: number,
  ) => ({
    phase,
    death: new Failure({ ...googleFault(kind, evidence), code }),
  });
  const { message, code } = failedData?.error ?? {};
  if (state === "PROVISIONING" && ofNode !== "ready") return { phase: "queued" };
  if (ofNode && isDead(ofNode) && !message) return dead(ofNode, `${subject} is ${node?.state}.`);
  if (!node && !request) return dead("gone", `${subject} is gone.`);
  if (!ofRequest || !isDead(ofRequest)) {
    const phase = ofNode === "ready" && node?.health === UNHEALTHY ? "unhealthy" : (ofNode ?? ofRequest ?? "booting");
    if (!node || phase !== "unhealthy") return { phase };
    return { phase, ailment: new Failure(googleFault("unhealthy", `${subject} is ${stateOf(node)}.`)) };
  }
  const ended =
    state === "SUSPENDING" ? "Google is taking it back, or giving up on it" : "it was PREEMPTED, or its run has ended";
  const why = message ?? (ofRequest === "preempted" && ended);
  const evidence = `${subject} has a queued request that is ${state}${why ? ` (${why})` : ""}.`;
  const { phase, death } = dead(ofRequest, evidence, message && readGoogleMessage(message).kind, code);
  const fix = "Run `pulumi up` to queue again, or try another zone.";
  return { phase, death: death.kind === "stockout" ? death.with({ fix }) : death };
}

function identityOf(spec: NodeSpec, request?: QueuedResource): Identity {
  const { acceleratorType = spec.acceleratorType, topology } = sliceOfNode(spec) ?? {};
  return {
    acceleratorType,
    topology,
    vmImage: spec.runtimeVersion,
    capacity: capacityOf(spec, request),
    reservation: request?.reservationName,
    network: spec.networkConfig?.network,
    subnetwork: spec.networkConfig?.subnetwork,
    externalIps: spec.networkConfig?.enableExternalIps ?? false,
    serviceAccount: spec.serviceAccount?.email,
  };
}

export function capacityOf({ schedulingConfig }: NodeSpec, request: RequestSpec = {}): Capacity {
  const { spot, preemptible, reserved } = schedulingConfig ?? {};
  if (request.provisioningModel === "FLEX_START") return "flex-start";
  if (spot || preemptible || request.spot || request.bestEffort || request.provisioningModel === "SPOT") return "spot";
  return reserved || request.reservationName || request.guaranteed?.reserved ? "reserved" : "on-demand";
}

/** A node has a type or else a configuration. Undefined for a shape that is not known. */
export function sliceOfNode(node: Pick<NodeSpec, "acceleratorType" | "acceleratorConfig">): Slice | undefined {
  const { type, topology } = node.acceleratorConfig ?? {};
  const generation = GENERATION_NAMES.find((name) => type && GENERATIONS[name].vm?.apiType === type);
  const shape = generation
    ? { acceleratorType: generation, topology }
    : { acceleratorType: node.acceleratorType ?? "" };
  return new Problems().attempt(() => resolveSlice(shape));
}

/** With several networks, each host has an endpoint in every one. */
function hostsOf(node: Node): Host[] {
  return (node.networkEndpoints ?? [])
    .filter((_, index) => index % (node.networkConfigs?.length || 1) === 0)
    .map(({ ipAddress, accessConfig }) => ({
      address: ipAddress,
      ...(accessConfig?.externalIp && { externalAddress: accessConfig.externalIp }),
    }));
}
