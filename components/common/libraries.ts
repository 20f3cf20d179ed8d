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
export const instances = () => require("@pulumi/gcp/compute/instance") as typeof import("@pulumi/gcp/compute/instance");
export const accounts = () => require("@pulumi/gcp/serviceaccount") as typeof import("@pulumi/gcp/serviceaccount");
export const projectMembers = () =>
  require("@pulumi/gcp/projects/iammember") as typeof import("@pulumi/gcp/projects/iammember");
export const bucketMembers = () =>
  require("@pulumi/gcp/storage/bucketIAMMember") as typeof import("@pulumi/gcp/storage/bucketIAMMember");
export const keyMembers = () =>
  require("@pulumi/gcp/kms/cryptoKeyIAMMember") as typeof import("@pulumi/gcp/kms/cryptoKeyIAMMember");
export const secretManager = () => require("@pulumi/gcp/secretmanager") as typeof import("@pulumi/gcp/secretmanager");
export const alertPolicies = () =>
  require("@pulumi/gcp/monitoring/alertPolicy") as typeof import("@pulumi/gcp/monitoring/alertPolicy");
export const channels = () =>
  require("@pulumi/gcp/monitoring/notificationChannel") as typeof import("@pulumi/gcp/monitoring/notificationChannel");
export const container = () => require("@pulumi/gcp/container") as typeof import("@pulumi/gcp/container");
export const compute = () => require("@pulumi/gcp/compute") as typeof import("@pulumi/gcp/compute");
export const storage = () => require("@pulumi/gcp/storage") as typeof import("@pulumi/gcp/storage");
export const organizations = () => require("@pulumi/gcp/organizations") as typeof import("@pulumi/gcp/organizations");
export const kubernetes = () => require("@pulumi/kubernetes") as typeof import("@pulumi/kubernetes");
