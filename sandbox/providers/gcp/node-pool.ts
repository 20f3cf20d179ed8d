// `gcp.container.NodePool`, by terraform-provider-google's services/container. tests/google-provider holds it to that provider.
import type { Json } from "../../cloud/http";
import { InitError } from "../serve";
import { API, change, clusterPath } from "./container";
import { differences } from "./diff";
import { alike, fromApi, toApi } from "./fields";
import type { GcpResource, Session } from "./resource";

const FIELDS = {
  ...alike("name", "initialNodeCount", "placementPolicy", "management", "networkConfig", "queuedProvisioning"),
  nodeConfig: "config",
  nodeLocations: "locations",
};

const inConfig = (...fields: string[]) => fields.map((field) => `nodeConfig.${field}`);

const COMPUTED = [
  ...[
    "nodeCount",
    "initialNodeCount",
    "nodeLocations",
    "networkConfig.enablePrivateNodes",
    "management",
    "autoscaling.locationPolicy",
  ],
  ...inConfig("machineType", "serviceAccount", "oauthScopes", "metadata", "diskType", "diskSizeGb", "imageType"),
  ...inConfig("workloadMetadataConfig", "linuxNodeConfig", "gcfsConfig"),
];

/** The parts of `nodeConfig` that change in place. */
const UPDATED = [
  ...["machineType", "diskType", "diskSizeGb", "labels", "resourceLabels", "tags", "taints"],
  ...["workloadMetadataConfig", "linuxNodeConfig", "kubeletConfig", "gcfsConfig", "gvnic"],
];

function updateOf(field: string, value: Json): Json {
  if (/labels$/i.test(field)) return { [field]: { labels: value } };
  return { [field]: ["tags", "taints"].includes(field) ? { [field]: value } : (value ?? {}) };
}

const autoscalingOf = ({ autoscaling }: Json) => ({ ...autoscaling, enabled: Boolean(autoscaling) });

/** The average size of a pool's instance groups. */
async function nodeCountOf(links: readonly string[], session: Session): Promise<number> {
  const read = (link: string) => session.call("GET", link.replace(/.*\/v1\//, "compute/beta/"));
  const groups = await Promise.all(links.map(read));
  return Math.floor(groups.reduce((sum, { targetSize }) => sum + targetSize, 0) / groups.length);
}

export const nodePool: GcpResource = {
  replaces: [
    "cluster",
    "location",
    "initialNodeCount",
    "maxPodsPerNode",
    "queuedProvisioning",
    "placementPolicy.policyName",
    "networkConfig.acceleratorNetworkProfile",
    ...inConfig(
      "spot",
      "flexStart",
      "maxRunDuration",
      "reservationAffinity",
      "serviceAccount",
      "oauthScopes",
      "metadata",
    ),
  ],
  computed: COMPUTED,

  async create(inputs, session) {
    const pools = `${clusterPath(inputs, session, inputs.cluster)}/nodePools`;
    const id = `${pools}/${inputs.name}`;
    const initialNodeCount = inputs.nodeCount ?? inputs.initialNodeCount;
    const body = { ...toApi(inputs, FIELDS), initialNodeCount, autoscaling: autoscalingOf(inputs) };
    // The provider demands a placement's type, and Google's Go client leaves out an empty one.
    if (body.placementPolicy?.type === "") delete body.placementPolicy.type;
    await change(session, "POST", pools, { nodePool: body }).catch(async (error) => {
      const left = !error.code && (await session.call("GET", `${API}/${id}`).catch(() => undefined));
      if (!left) throw error;
      // The real provider keeps a pool that is there, and drops the operation's error.
      throw new InitError(`NodePool ${inputs.name} was created in the error state "${left.status}"`, id);
    });
    return id;
  },

  async read(path, session) {
    const [, project, , location, , cluster] = path.split("/");
    const found = await session.call("GET", `${API}/${path}`);
    const { enabled, autoprovisioned, ...autoscaling } = found.autoscaling ?? {};
    return {
      ...fromApi(found, FIELDS),
      project,
      location,
      cluster,
      autoscaling: enabled ? autoscaling : undefined,
      nodeCount: await nodeCountOf(found.instanceGroupUrls, session),
    };
  },

  /** In the real provider's order. It passes over a new topology, for which GKE has no call. */
  async update(path, olds, inputs, session) {
    const differs = (key: string) => differences(inputs[key], olds[key], key, COMPUTED).length > 0;
    const { name, nodeConfig = {}, nodeCount, management, nodeLocations, networkConfig } = inputs;
    if (differs("autoscaling")) {
      const update = { desiredNodePoolId: name, desiredNodePoolAutoscaling: autoscalingOf(inputs) };
      await change(session, "PUT", path.replace(/\/nodePools\/.*/, ""), { update });
    }
    const fields = UPDATED.filter(
      (field) => differences(nodeConfig[field], olds.nodeConfig[field], `nodeConfig.${field}`, COMPUTED).length > 0,
    );
    const parts = fields.map((field) => updateOf(field, nodeConfig[field]));
    if (parts.length > 0) await change(session, "PUT", path, Object.assign({}, ...parts));
    if (differs("nodeCount")) await change(session, "POST", `${path}:setSize`, { nodeCount });
    if (differs("management")) await change(session, "POST", `${path}:setManagement`, { management });
    if (differs("nodeLocations")) await change(session, "PUT", path, { locations: nodeLocations });
    if (differs("networkConfig")) await change(session, "PUT", path, { nodeNetworkConfig: networkConfig });
  },

  delete: (path, _olds, session) => change(session, "DELETE", path),
};
