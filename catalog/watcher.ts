// The machine of a `TpuWatcher`, and what its account must be allowed.

/**
 * Dollars an hour in us-central1, and gigabytes of memory. Other regions cost up to 60% more. Source: Google's page
 * compute/vm-instance-pricing, as of 2026.
 */
export const WATCHER_MACHINES: Readonly<Record<string, { readonly usd: number; readonly gb: number }>> = {
  "e2-small": { usd: 0.0168, gb: 2 },
  "e2-medium": { usd: 0.0335, gb: 4 },
  "e2-standard-2": { usd: 0.067, gb: 8 },
  "e2-standard-4": { usd: 0.134, gb: 16 },
};

/** A balanced disk costs $0.10 a gigabyte and month, and an external address in use $0.005 an hour. Source: the same. */
export const WATCHER_DISK = { type: "pd-balanced", size: 20, monthlyUsd: 2 } as const;
export const ADDRESS_USD = 0.005;

/** It has Python 3, curl and Google's runner of start-up scripts. */
export const WATCHER_IMAGE = "debian-cloud/debian-13";

/** The least time between two messages of an alert on logs. Source: Google's logging/docs/alerting/log-based-alerts. */
export const ALERT_SECONDS = 300;

/** Source: Google's iam/docs/roles-permissions. */
export const WATCHER_ROLES = {
  log: "roles/logging.logWriter",
  /** In each project that has a slice: to learn why one has gone, and to check quota. */
  slices: ["roles/logging.viewer", "roles/serviceusage.serviceUsageViewer"],
  tpu: ["roles/tpu.admin", "roles/compute.viewer"],
  compute: ["roles/compute.instanceAdmin.v1"],
  iap: ["roles/iap.tunnelResourceAccessor"],
  hostsAccount: "roles/iam.serviceAccountUser",
  bucket: "roles/storage.objectUser",
  secret: "roles/secretmanager.secretAccessor",
  key: "roles/cloudkms.cryptoKeyEncrypterDecrypter",
} as const;

/** Roles in a project that can write to every bucket of it. The first two can through a new bucket's default bindings. */
export const WRITES_BUCKETS = /^roles\/(owner|editor|storage\.(admin|object(Admin|User|Creator)))$/;
