import type { Faults } from "./fault";
import { GOOGLE_FAULTS } from "./google";

// More words for Google's faults, as other tools pass them on. Only `explain` reads these, as a deploy acts on a kind.
// Sources: the cluster autoscaler's Compute Engine client, TensorFlow's TPU client, Google's sign-in libraries, gcloud,
// the TPU error glossary, GKE's page on node pools, and public reports.
const RELAYED: Readonly<Record<string, readonly string[]>> = {
  credentials: [
    "default credentials were not found",
    "could not find default credentials",
    "Could not automatically determine credentials",
    "Reauthentication (is needed|failed|required)",
    "do not currently have an active account selected",
    "problem refreshing your current auth tokens",
    "missing required authentication credential",
    "DefaultCredentialsError",
    "Anonymous caller does not have",
    "ACCESS_TOKEN_EXPIRED",
    "Error 401: Invalid Credentials",
    "No credentials loaded",
    "Your credentials are invalid",
  ],
  stockout: [
    "resource pool exhausted",
    "does not currently have sufficient capacity",
    "is currently unavailable in the \\S{1,40} zone",
    "\\(state:STOCKOUT",
  ],
  "not-admitted": ["project.{0,80} not (allow|white)listed"],
  "wrong-zone": ["Accelerator type .{1,100} is not available in zone", "Invalid value for field 'zone'"],
  "gke-pool": [
    "Managed Instance Group in the gang mode",
    "Unsupported TPU configuration",
    "(invalid|unsupported) TPU topology",
    "TPU topology .{0,80}(is not (supported|compatible|valid)|does not match|must be specified|is required)",
    "placement policy .{0,80}(is not supported|is required|must be)",
    "require BULK mode in target size policy",
    "Number of nodes .{0,80}(TPU )?topology",
  ],
  quota: [
    "quota metrics exceed quota limits",
    "Quota exceeded for quota metric",
    "You have reached \\w{1,40}_\\w{1,40} limit\\b",
  ],
  "rate-limit": ["Error 4(03|29): Rate Limit Exceeded"],
  unhealthy: ["is not HEALTHY yet", "Timed out waiting for TPU \\S{1,80} to become healthy", "UNHEALTHY_TENSORFLOW"],
};

export const RELAYED_GOOGLE_FAULTS: Faults = Object.fromEntries(
  Object.entries(GOOGLE_FAULTS).map(([kind, fault]) => [
    kind,
    { ...fault, patterns: [...fault.patterns, ...(RELAYED[kind] ?? [])] },
  ]),
);
