import type * as gcp from "@pulumi/gcp";
import * as pulumi from "@pulumi/pulumi";
import { UserError } from "../../inputs/user-error";
import { nameOf, typeOf, type StateResource } from "../../state/stack";
import { container } from "../common/libraries";
import type { ClusterFeatures } from "./access";
import { savedState } from "./earlier-self";
import type { Endpoints } from "./kubeconfig";

/** Under mocks any part may be missing. */
type FoundCluster = Partial<gcp.container.GetClusterResult>;

/** Reads a cluster without taking it into the stack, so that nothing can change or delete it. */
export function readExistingCluster(
  parent: pulumi.Resource,
  name: pulumi.Input<string>,
  location: string,
  project: pulumi.Input<string> | undefined,
) {
  const found: pulumi.Output<FoundCluster> = pulumi.unsecret(
    container().getClusterOutput({ name, location, project }, { parent }),
  );
  return {
    name,
    features: found.apply(featuresOf),
    labelKeys: found.apply(({ effectiveLabels, resourceLabels }) =>
      Object.keys({ ...effectiveLabels, ...resourceLabels }),
    ),
    endpoints: pulumi.all([name, found]).apply(([name, cluster]): Endpoints => {
      const dns = cluster.controlPlaneEndpointsConfigs?.[0]?.dnsEndpointConfigs?.[0];
      return {
        name,
        endpoint: cluster.endpoint,
        caCertificate: cluster.masterAuths?.[0]?.clusterCaCertificate,
        dnsEndpoint: dns?.allowExternalTraffic ? dns.endpoint : undefined,
      };
    }),
  };
}

/** `existing` takes the cluster that the component has made out of the program, and Pulumi would delete it. */
export function requireNotOwn(component: string, existing: string, location: string): string {
  const isIt = ({ type, parent = "", id = "", retainOnDelete }: StateResource) =>
    type === "gcp:container/cluster:Cluster" &&
    typeOf(parent) === "tpu:index:TpuCluster" &&
    nameOf(parent) === component &&
    id.endsWith(`/${location}/clusters/${existing}`) &&
    !retainOnDelete;
  if (!savedState().some(isIt)) return existing;
  throw new UserError(
    `TpuCluster "${component}": existing "${existing}" is the cluster that this component has made, which would be ` +
      "deleted. To let go of it, first deploy with the option retainOnDelete: true, and then set existing.",
  );
}

function featuresOf(cluster: FoundCluster): ClusterFeatures {
  if (!cluster.masterVersion) return {};
  const autopilot = cluster.enableAutopilot === true;
  return {
    version: cluster.masterVersion,
    autopilot,
    autoProvisioning: cluster.clusterAutoscalings?.[0]?.enabled === true,
    privateNodes: cluster.privateClusterConfigs?.[0]?.enablePrivateNodes === true,
    workloadIdentity: autopilot || Boolean(cluster.workloadIdentityConfigs?.[0]?.workloadPool),
    rayOperator: cluster.addonsConfigs?.[0]?.rayOperatorConfigs?.[0]?.enabled === true,
    storageFuse: autopilot || cluster.addonsConfigs?.[0]?.gcsFuseCsiDriverConfigs?.[0]?.enabled === true,
    securityGroup: Boolean(cluster.authenticatorGroupsConfigs?.[0]?.securityGroup),
    networkPolicy:
      autopilot || cluster.datapathProvider === "ADVANCED_DATAPATH" || cluster.networkPolicies?.[0]?.enabled === true,
  };
}
