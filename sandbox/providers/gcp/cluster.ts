// `gcp.container.Cluster`, by terraform-provider-google's services/container. tests/google-provider holds it to that provider.
import type { Json } from "../../cloud/http";
import { API, change, clusterPath } from "./container";
import { differences } from "./diff";
import { alike, fromApi, toApi, valueAt, without } from "./fields";
import type { GcpFunction, GcpResource } from "./resource";

const IP_ENDPOINTS = "controlPlaneEndpointsConfig.ipEndpointsConfig";

/** The inputs that are simulated. Any other is only kept in state. */
const FIELDS = {
  ...alike("name", "initialNodeCount", "releaseChannel", "workloadIdentityConfig", "resourceLabels"),
  ...alike("nodePoolAutoConfig", "addonsConfig.gcsFuseCsiDriverConfig"),
  ...alike("addonsConfig.gcpFilestoreCsiDriverConfig", "addonsConfig.lustreCsiDriverConfig", "costManagementConfig"),
  ...alike("authenticatorGroupsConfig.securityGroup"),
  masterAuthorizedNetworksConfig: `${IP_ENDPOINTS}.authorizedNetworksConfig`,
  "addonsConfig.rayOperatorConfigs.0": "addonsConfig.rayOperatorConfig",
  nodeLocations: "locations",
  enableAutopilot: "autopilot.enabled",
  datapathProvider: "networkConfig.datapathProvider",
  "privateClusterConfig.enablePrivateNodes": "networkConfig.defaultEnablePrivateNodes",
  "clusterAutoscaling.enabled": "autoscaling.enableNodeAutoprovisioning",
  "clusterAutoscaling.resourceLimits": "autoscaling.resourceLimits",
  "clusterAutoscaling.autoProvisioningLocations": "autoscaling.autoprovisioningLocations",
  "clusterAutoscaling.autoProvisioningDefaults": "autoscaling.autoprovisioningNodePoolDefaults",
};

/** For an input that changes in place: its field of a `ClusterUpdate`, and the part of the cluster that goes there. */
const UPDATES = {
  "privateClusterConfig.enablePrivateNodes": [
    "desiredDefaultEnablePrivateNodes",
    "networkConfig.defaultEnablePrivateNodes",
  ],
  "privateClusterConfig.enablePrivateEndpoint": ["desiredControlPlaneEndpointsConfig", "controlPlaneEndpointsConfig"],
  masterAuthorizedNetworksConfig: ["desiredControlPlaneEndpointsConfig", "controlPlaneEndpointsConfig"],
  authenticatorGroupsConfig: ["desiredAuthenticatorGroupsConfig", "authenticatorGroupsConfig"],
  costManagementConfig: ["desiredCostManagementConfig", "costManagementConfig"],
  addonsConfig: ["desiredAddonsConfig", "addonsConfig"],
  clusterAutoscaling: ["desiredClusterAutoscaling", "autoscaling"],
  releaseChannel: ["desiredReleaseChannel", "releaseChannel"],
  nodeLocations: ["desiredLocations", "locations"],
  workloadIdentityConfig: ["desiredWorkloadIdentityConfig", "workloadIdentityConfig"],
  nodePoolAutoConfig: ["desiredNodePoolAutoConfigLinuxNodeConfig", "nodePoolAutoConfig.linuxNodeConfig"],
} as const;

const COMPUTED = [
  ...["nodeLocations", "subnetwork", "releaseChannel", "addonsConfig", "nodePoolAutoConfig"],
  ...["masterAuthorizedNetworksConfig", "authenticatorGroupsConfig", "costManagementConfig"],
  ...[
    "clusterAutoscaling.enabled",
    "clusterAutoscaling.autoProvisioningLocations",
    "clusterAutoscaling.autoProvisioningDefaults",
  ],
];

function maintenanceToApi({ dailyMaintenanceWindow, recurringWindow, maintenanceExclusions = [] }: Json = {}): Json {
  const { recurrence, ...window } = recurringWindow ?? {};
  const exclusions = maintenanceExclusions.map(({ exclusionName, exclusionOptions, ...span }: Json) => [
    exclusionName,
    { ...span, maintenanceExclusionOptions: exclusionOptions },
  ]);
  return {
    window: {
      dailyMaintenanceWindow,
      recurringWindow: recurringWindow && { window, recurrence },
      maintenanceExclusions: Object.fromEntries(exclusions),
    },
  };
}

/** The real provider reads back no policy that has only exclusions. */
function maintenanceFromApi({ dailyMaintenanceWindow, recurringWindow, maintenanceExclusions = {} }: Json = {}): Json {
  if (!dailyMaintenanceWindow && !recurringWindow) return undefined;
  return {
    dailyMaintenanceWindow,
    recurringWindow: recurringWindow && { ...recurringWindow.window, recurrence: recurringWindow.recurrence },
    maintenanceExclusions: Object.entries<Json>(maintenanceExclusions).map(
      ([exclusionName, { maintenanceExclusionOptions, ...span }]) => ({
        exclusionName,
        ...span,
        exclusionOptions: maintenanceExclusionOptions,
      }),
    ),
  };
}

/** The provider works the API's own flags out from its inputs. */
function messageOf(inputs: Json): Json {
  const message = toApi(inputs, FIELDS);
  const endpoints = ((message.controlPlaneEndpointsConfig ??= {}).ipEndpointsConfig ??= {});
  endpoints.enablePublicEndpoint = !inputs.privateClusterConfig?.enablePrivateEndpoint;
  if (endpoints.authorizedNetworksConfig) endpoints.authorizedNetworksConfig.enabled = true;
  const groups = message.authenticatorGroupsConfig;
  if (groups) groups.enabled = Boolean(groups.securityGroup);
  return message;
}

function isNewer(version: string, than: string): boolean {
  return version.localeCompare(than, "en", { numeric: true }) > 0;
}

export const cluster: GcpResource = {
  replaces: [
    "location",
    "network",
    "subnetwork",
    "enableAutopilot",
    "initialNodeCount",
    "ipAllocationPolicy",
    "datapathProvider",
    "nodeConfig",
  ],
  computed: COMPUTED,
  partial: ["addonsConfig", "privateClusterConfig", "clusterAutoscaling"],
  defaults: { network: "default" },
  outputs: ["endpoint", "masterAuth", "masterVersion"],
  labels: "resourceLabels",

  async create(inputs, session) {
    const { network, subnetwork, nodeConfig, minMasterVersion, maintenancePolicy } = inputs;
    const path = clusterPath(inputs, session, inputs.name);
    const body = {
      ...messageOf(inputs),
      network,
      subnetwork,
      nodeConfig,
      initialClusterVersion: minMasterVersion,
      maintenancePolicy: maintenancePolicy && maintenanceToApi(maintenancePolicy),
    };
    await change(session, "POST", path.replace(/\/[^/]+$/, ""), { cluster: body });
    if (inputs.removeDefaultNodePool) await change(session, "DELETE", `${path}/nodePools/default-pool`);
    return path;
  },

  async read(path, session) {
    const found = await session.call("GET", `${API}/${path}`);
    const { location, endpoint, masterAuth, networkConfig } = found;
    const fields = fromApi(found, FIELDS);
    delete fields.masterAuthorizedNetworksConfig?.enabled;
    if (valueAt(found, IP_ENDPOINTS)?.enablePublicEndpoint === false)
      fields.privateClusterConfig = { ...fields.privateClusterConfig, enablePrivateEndpoint: true };
    // The API gives 64-bit numbers as text.
    for (const limit of fields.clusterAutoscaling?.resourceLimits ?? []) {
      Object.assign(limit, { minimum: Number(limit.minimum ?? 0), maximum: Number(limit.maximum) });
    }
    return {
      ...fields,
      project: path.split("/")[1],
      location,
      network: networkConfig.network,
      subnetwork: networkConfig.subnetwork,
      maintenancePolicy: maintenanceFromApi(found.maintenancePolicy?.window),
      endpoint,
      masterAuth,
      masterVersion: found.currentMasterVersion,
    };
  },

  async update(path, olds, inputs, session) {
    const differs = (key: string) => differences(valueAt(inputs, key), valueAt(olds, key), key, COMPUTED).length > 0;
    const wanted = messageOf(inputs);
    for (const [key, [field, part]] of Object.entries(UPDATES)) {
      if (differs(key)) await change(session, "PUT", path, { update: { [field]: valueAt(wanted, part) ?? false } });
    }
    const { minMasterVersion, maintenancePolicy, resourceLabels } = inputs;
    if (minMasterVersion && isNewer(minMasterVersion, olds.masterVersion)) {
      await change(session, "PUT", path, { update: { desiredMasterVersion: minMasterVersion } });
    }
    if (differs("maintenancePolicy")) {
      const body = { maintenancePolicy: maintenanceToApi(maintenancePolicy) };
      await change(session, "POST", `${path}:setMaintenancePolicy`, body);
    }
    if (differs("resourceLabels")) await change(session, "POST", `${path}:setResourceLabels`, { resourceLabels });
  },

  async delete(path, { deletionProtection = true }, session) {
    if (deletionProtection) throw new Error("Cannot destroy cluster because deletion_protection is set to true.");
    await change(session, "DELETE", path);
  },
};

/** A data source has each block as a list of one, under a plural name. */
function asDataSource(block: Json): Json {
  const plural = (key: string) => key.replace(/y$/, "ie").replace(/s?$/, "s");
  const entries = Object.entries(without(block, (_key, value) => value === undefined)).map(([key, value]) =>
    typeof value === "object" && value && !Array.isArray(value) && !/labels$/i.test(key)
      ? [plural(key), [asDataSource(value)]]
      : [key, value],
  );
  return Object.fromEntries(entries);
}

export const getCluster: GcpFunction = async (args, session) =>
  asDataSource(await cluster.read(clusterPath(args, session, args.name), session));
