// These take up to seconds to load, so a program pays only for those whose resources it declares.
/* eslint-disable @typescript-eslint/no-require-imports */
export const gcpProvider = () => require("@pulumi/gcp/provider") as typeof import("@pulumi/gcp/provider");
export const cloudTpu = () => require("@pulumi/gcp/tpu") as typeof import("@pulumi/gcp/tpu");
export const firewalls = () => require("@pulumi/gcp/compute/firewall") as typeof import("@pulumi/gcp/compute/firewall");
export const templates = () =>
  require("@pulumi/gcp/compute/instanceTemplate") as typeof import("@pulumi/gcp/compute/instanceTemplate");
export const groups = () =>
  require("@pulumi/gcp/compute/instanceGroupManager") as typeof import("@pulumi/gcp/compute/instanceGroupManager");
export const resourcePolicies = () =>
  require("@pulumi/gcp/compute/resourcePolicy") as typeof import("@pulumi/gcp/compute/resourcePolicy");
export const disks = () => require("@pulumi/gcp/compute/disk") as typeof import("@pulumi/gcp/compute/disk");
export const buckets = () => require("@pulumi/gcp/storage/bucket") as typeof import("@pulumi/gcp/storage/bucket");
export const container = () => require("@pulumi/gcp/container") as typeof import("@pulumi/gcp/container");
export const compute = () => require("@pulumi/gcp/compute") as typeof import("@pulumi/gcp/compute");
export const storage = () => require("@pulumi/gcp/storage") as typeof import("@pulumi/gcp/storage");
export const organizations = () => require("@pulumi/gcp/organizations") as typeof import("@pulumi/gcp/organizations");
export const kubernetes = () => require("@pulumi/kubernetes") as typeof import("@pulumi/kubernetes");
