import type * as gcp from "@pulumi/gcp";
import * as pulumi from "@pulumi/pulumi";
import { container } from "../common/libraries";
import type { ClusterFeatures } from "./access";
import { kubeconfigFor } from "./kubeconfig";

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
    kubeconfig: pulumi.all([name, found]).apply(([name, cluster]) => {
      const dns = cluster.controlPlaneEndpointsConfigs?.[0]?.dnsEndpointConfigs?.[0];
      return kubeconfigFor(name, {
        endpoint: cluster.endpoint,
        caCertificate: cluster.masterAuths?.[0]?.clusterCaCertificate,
        dnsEndpoint: dns?.allowExternalTraffic ? dns.endpoint : undefined,
      });
    }),
  };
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
    networkPolicy:
      autopilot || cluster.datapathProvider === "ADVANCED_DATAPATH" || cluster.networkPolicies?.[0]?.enabled === true,
  };
}
