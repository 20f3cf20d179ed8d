import type { Cloud } from "../cloud";
import { exists, fullName, networkName } from "../compute-names";
import { ApiError, type Fields, type Json } from "../http";
import { requireQuota } from "../quota/usage";
import { diskRefusal } from "../storage";
import { acceleratorOf, notInZone } from "./accelerators";

/** The input fields of a Node, from the TPU API's discovery document. */
export const NODE_FIELDS: Fields = {
  // It is only an output, but Google's provider sends it.
  name: true,
  acceleratorType: true,
  acceleratorConfig: { type: true, topology: true },
  runtimeVersion: true,
  description: true,
  cidrBlock: true,
  networkConfig: { network: true, subnetwork: true, enableExternalIps: true, canIpForward: true, queueCount: true },
  schedulingConfig: { preemptible: true, spot: true, reserved: true },
  serviceAccount: { email: true, scope: true },
  shieldedInstanceConfig: { enableSecureBoot: true },
  dataDisks: { sourceDisk: true, mode: true },
  metadata: true,
  labels: true,
  tags: true,
};

/** Only v2alpha1 knows which workers a disk is on. */
export function nodeFields(version?: string): Fields {
  return version === "v2"
    ? NODE_FIELDS
    : { ...NODE_FIELDS, dataDisks: { sourceDisk: true, mode: true, workerIds: true } };
}

export function refuse(reason: string): never {
  throw new ApiError(400, `Cloud TPU received a bad request. ${reason}`);
}

export function checkLabels({ labels = {}, tags = [] }: Json): void {
  for (const [key, value] of Object.entries(labels)) {
    if (!/^[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{N}_-]{0,62}=[\p{Ll}\p{Lo}\p{N}_-]{0,63}$/u.test(`${key}=${value}`))
      refuse(`invalid label "${key}"`);
  }
  for (const tag of tags) if (!/^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$/.test(tag)) refuse(`invalid tag "${tag}"`);
}

/** Judges a request for a node as Google does, and gives the node with its defaults filled in. */
export function admit(cloud: Cloud, name: string, node: Json, request?: Json): Json {
  const [, project = "", , zone = "", , id = ""] = name.split("/");
  if (cloud.fault("rate-limit")) {
    throw new ApiError(429, "Maximum number of CreateNode requests per minute for the project has been exceeded.");
  }
  if (!/^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$/.test(id)) refuse(`invalid node id "${id}"`);
  if (!node.runtimeVersion) refuse("runtime_version is required");
  if (node.acceleratorType && node.acceleratorConfig)
    refuse("only one of accelerator_type and accelerator_config may be set");
  const { type, api, topology, hosts } = acceleratorOf(node, zone);
  if (cloud.isOnIn("wrong-zone", zone)) throw notInZone(type, zone);
  if (cloud.fault("not-admitted")) {
    throw new ApiError(
      403,
      `User does not have permission to submit requests into this queue for accelerator type "${type}" in location ${zone}.`,
    );
  }
  const { spot, preemptible, reserved } = node.schedulingConfig ?? {};
  if (reserved && (spot || preemptible)) refuse("conflicting scheduling options");
  checkLabels(node);

  const network = networkName(node.networkConfig?.network, project);
  const subnets = `regions/${zone.replace(/-[^-]+$/, "")}/subnetworks`;
  const subnetwork = fullName(node.networkConfig?.subnetwork || "default", network.split("/")[1] ?? "", subnets);
  if (network.endsWith("/default") !== subnetwork.endsWith("/default") && !cloud.table("subnetworks")[subnetwork])
    refuse(`network ${network} needs a subnetwork`);
  const refusal = diskRefusal(cloud, { ...node, name, acceleratorType: type }, hosts);
  if (refusal) refuse(refusal);
  for (const part of [network, subnetwork]) if (!exists(cloud, part)) refuse(`${part} was not found`);
  if (!subnetwork.includes(subnets)) refuse(`${subnetwork} is not in the region of ${zone}`);
  requireQuota(cloud, name, node, request);
  return {
    ...node,
    name,
    acceleratorType: type,
    acceleratorConfig: api && { type: api, topology },
    networkConfig: { ...node.networkConfig, network, subnetwork },
    serviceAccount: {
      email: node.serviceAccount?.email ?? "123456789-compute@developer.gserviceaccount.com",
      scope: node.serviceAccount?.scope ?? ["https://www.googleapis.com/auth/cloud-platform"],
    },
  };
}
