// What differs between a Standard cluster and an Autopilot one.
import type * as gcp from "@pulumi/gcp";
import * as pulumi from "@pulumi/pulumi";
import { lacksE2, SYSTEM_MACHINE_WITHOUT_E2 } from "../../catalog/machines";
import type { GoogleInput } from "../common/google";
import type { ClusterPlan } from "./cluster-plan";

type NodeIdentity = Pick<gcp.types.input.container.ClusterNodeConfig, "serviceAccount" | "oauthScopes">;
type Addons = gcp.types.input.container.ClusterAddonsConfig;

/** Google's provider refuses most of a Standard cluster's settings here. Autopilot has them all on anyway. */
export function autopilotSettings(
  { rayOperator }: ClusterPlan,
  nodeIdentity: NodeIdentity,
  addons: Addons,
): gcp.container.ClusterArgs {
  return {
    enableAutopilot: true,
    addonsConfig: { rayOperatorConfigs: [{ enabled: rayOperator }], ...addons },
    clusterAutoscaling: { autoProvisioningDefaults: nodeIdentity },
  };
}

export function standardSettings(
  { location, rayOperator, storageFuse, provisions }: ClusterPlan,
  nodeIdentity: NodeIdentity,
  addons: Addons,
  project: GoogleInput["project"],
  resourceLimits: gcp.types.input.container.ClusterClusterAutoscaling["resourceLimits"],
): gcp.container.ClusterArgs {
  return {
    // The default pool is part of the cluster, so a change to it would replace everything.
    removeDefaultNodePool: true,
    initialNodeCount: 1,
    // Even that short-lived pool would be E2.
    nodeConfig: { ...nodeIdentity, ...(lacksE2(location) && { machineType: SYSTEM_MACHINE_WITHOUT_E2 }) },
    // Dataplane V2, which enforces network policies.
    datapathProvider: "ADVANCED_DATAPATH",
    workloadIdentityConfig: { workloadPool: pulumi.interpolate`${project}.svc.id.goog` },
    addonsConfig: {
      rayOperatorConfigs: [{ enabled: rayOperator }],
      gcsFuseCsiDriverConfig: { enabled: storageFuse },
      ...addons,
    },
    clusterAutoscaling: resourceLimits
      ? {
          enabled: true,
          resourceLimits,
          autoProvisioningLocations: [...new Set(provisions.map(({ zone }) => zone))],
          autoProvisioningDefaults: nodeIdentity,
        }
      : { enabled: false },
  };
}
