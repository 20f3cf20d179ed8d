import { PROJECT_NUMBER } from "../../cloud/iam";
import { cluster, getCluster } from "./cluster";
import { COMPUTE_RESOURCES } from "./compute";
import { GROUP_RESOURCES } from "./groups";
import { IAM_RESOURCES } from "./iam";
import { instance } from "./instance";
import { withAttribution } from "./labels";
import { MONITORING_RESOURCES } from "./monitoring";
import { nodePool } from "./node-pool";
import type { GcpFunction, GcpResource } from "./resource";
import { SECRET_RESOURCES } from "./secrets";
import { bucket } from "./storage";
import { v2Vm } from "./tpu";

const TYPES: Readonly<Record<string, GcpResource>> = {
  "gcp:tpu/v2Vm:V2Vm": { ...v2Vm, labels: "labels" },
  "gcp:container/cluster:Cluster": cluster,
  "gcp:container/nodePool:NodePool": nodePool,
  "gcp:storage/bucket:Bucket": bucket,
  "gcp:compute/instance:Instance": instance,
  ...COMPUTE_RESOURCES,
  ...GROUP_RESOURCES,
  ...IAM_RESOURCES,
  ...MONITORING_RESOURCES,
  ...SECRET_RESOURCES,
};

/** The simulated resource types, by token. Any other type is only recorded. */
export const RESOURCES: Readonly<Record<string, GcpResource>> = Object.fromEntries(
  Object.entries(TYPES).map(([token, resource]) => [token, withAttribution(resource)]),
);

export const FUNCTIONS: Readonly<Record<string, GcpFunction>> = {
  "gcp:container/getCluster:getCluster": getCluster,
  "gcp:organizations/getProject:getProject": async ({ projectId }, { project }) => ({
    projectId: projectId ?? project,
    number: PROJECT_NUMBER,
  }),
  "gcp:organizations/getClientConfig:getClientConfig": async (_args, { project }) => ({
    project,
    accessToken: process.env.GOOGLE_OAUTH_ACCESS_TOKEN,
  }),
};
