// A cluster as GKE's API takes, changes and shows it.
import { randomBytes, randomInt } from "node:crypto";
import type { Cloud } from "../cloud/cloud";
import { exists, fullName, networkName } from "../cloud/compute-names";
import type { Json } from "../cloud/http";
import type { ClusterState } from "./cluster-state";
import { poolView } from "./pool-messages";
import { checkName, refuse } from "./pools";
import { KUBERNETES_VERSION } from "./tools";

const API_PORT = 16443;

/** The newest version that begins with these numbers. */
function versionFor(wanted: string): string {
  const [major, minor, patch = "9", build = "9000000"] = wanted.match(/\d+/g) ?? KUBERNETES_VERSION.split(".");
  return `${major}.${minor}.${patch}-gke.${build}`;
}

function admitAutoscaling(scaling: Json = {}): Json {
  const limited = (type: string) => scaling.resourceLimits?.some(({ resourceType }: Json) => resourceType === type);
  if (scaling.enableNodeAutoprovisioning && !(limited("cpu") && limited("memory"))) {
    refuse("Resource limits for cpu and memory must be specified when node auto-provisioning is enabled.");
  }
  // The API takes a 64-bit number as a number or as text, and always gives text.
  const resourceLimits = scaling.resourceLimits?.map(({ resourceType, minimum, maximum }: Json) => ({
    resourceType,
    minimum: minimum ? String(minimum) : undefined,
    maximum: maximum ? String(maximum) : undefined,
  }));
  return { autoscalingProfile: "BALANCED", ...scaling, resourceLimits };
}

/** Who may reach the control plane is kept, and not enforced. */
function admitEndpoints(endpoints: Json): Json {
  const { enablePublicEndpoint, authorizedNetworksConfig } = endpoints?.ipEndpointsConfig ?? {};
  if (enablePublicEndpoint === false && !authorizedNetworksConfig?.enabled)
    refuse("'enable_master_authorized_networks' should be enabled if private endpoint is enabled.");
  return endpoints;
}

/** The full names of a new cluster's network and subnet. */
function admitNetwork(cloud: Cloud, project: string, location: string, sent: Json): Json {
  const network = networkName(sent.network, project);
  if (!exists(cloud, network)) refuse(`Network "${network}" does not exist.`);
  const isManual = cloud.table("networks")[network]?.autoCreateSubnetworks === false;
  if (isManual && !sent.subnetwork) {
    refuse(`Network "${network.split("/").at(-1)}" uses manual subnet mode and requires specifying a subnetwork.`);
  }
  const subnets = `regions/${location.replace(/-[a-z]$/, "")}/subnetworks`;
  const subnetwork = fullName(sent.subnetwork || (network.split("/").at(-1) ?? ""), project, subnets);
  if (isManual && !exists(cloud, subnetwork)) refuse(`Subnetwork "${subnetwork}" does not exist.`);
  return { network, subnetwork };
}

/** `name` is its full name. */
export function newCluster(cloud: Cloud, name: string, sent: Json): Json {
  const [, project = "", , location = ""] = name.split("/");
  checkName("Cluster", sent.name);
  const networkConfig = { ...sent.networkConfig, ...admitNetwork(cloud, project, location, sent) };
  const autoscaling = sent.autopilot?.enabled
    ? { ...sent.autoscaling, enableNodeAutoprovisioning: true }
    : admitAutoscaling(sent.autoscaling);
  const endpoint = `127.${randomInt(200, 255)}.${randomInt(256)}.${randomInt(1, 255)}:${API_PORT}`;
  cloud.table("_gkeEndpoints")[endpoint] = name;
  return {
    locations: /\d$/.test(location) ? ["a", "b", "c"].map((zone) => `${location}-${zone}`) : [location],
    legacyAbac: {},
    ...sent,
    id: randomBytes(4).toString("hex"),
    location,
    zone: location,
    // These two are short, even for another project's network.
    network: networkConfig.network.split("/").at(-1),
    subnetwork: networkConfig.subnetwork.split("/").at(-1),
    networkConfig,
    autoscaling,
    controlPlaneEndpointsConfig: admitEndpoints(sent.controlPlaneEndpointsConfig),
    currentMasterVersion: versionFor(sent.initialClusterVersion ?? ""),
    masterAuth: undefined,
    endpoint,
  };
}

/** The fields that each part of a `ClusterUpdate` changes. */
const UPDATES: Readonly<Record<string, (value: Json, spec: Json) => Json>> = {
  desiredAddonsConfig: (addons, spec) => ({ addonsConfig: { ...spec.addonsConfig, ...addons } }),
  // Google's provider leaves out the defaults for new pools unless they have changed.
  desiredClusterAutoscaling: (scaling, { autoscaling: { autoprovisioningNodePoolDefaults } }) => ({
    autoscaling: admitAutoscaling({ autoprovisioningNodePoolDefaults, ...scaling }),
  }),
  desiredAuthenticatorGroupsConfig: (authenticatorGroupsConfig) => ({ authenticatorGroupsConfig }),
  desiredControlPlaneEndpointsConfig: (endpoints) => ({ controlPlaneEndpointsConfig: admitEndpoints(endpoints) }),
  desiredCostManagementConfig: (costManagementConfig) => ({ costManagementConfig }),
  desiredDefaultEnablePrivateNodes: (defaultEnablePrivateNodes, spec) => ({
    networkConfig: { ...spec.networkConfig, defaultEnablePrivateNodes },
  }),
  desiredLocations: (locations) => ({ locations }),
  desiredMasterVersion: (version) => ({ currentMasterVersion: versionFor(version) }),
  desiredNodePoolAutoConfigLinuxNodeConfig: (linuxNodeConfig, spec) => ({
    nodePoolAutoConfig: { ...spec.nodePoolAutoConfig, linuxNodeConfig },
  }),
  desiredReleaseChannel: (releaseChannel) => ({ releaseChannel }),
  desiredWorkloadIdentityConfig: (workloadIdentityConfig) => ({ workloadIdentityConfig }),
};

/** The fields that an update changes. */
export function updatedCluster(spec: Json, update: Json): Json {
  const [field = "", ...others] = Object.keys(update);
  if (!field || others.length > 0) refuse("Exactly one update can be applied to a cluster with each request.");
  return UPDATES[field]?.(update[field], spec) ?? refuse(`The sandbox does not simulate the update ${field}.`);
}

export function clusterView(cluster: ClusterState): Json {
  const nodePools = cluster.pools.map((pool) => poolView(cluster, pool));
  return {
    ...cluster.spec,
    selfLink: `https://container.googleapis.com/v1/${cluster.name}`,
    status: cluster.spec.masterAuth ? "RUNNING" : "PROVISIONING",
    currentNodeVersion: cluster.spec.currentMasterVersion,
    // Whichever pool comes first stands for the default one.
    ...(nodePools.length > 0 && { nodePools, nodeConfig: nodePools[0].config }),
  };
}
