import type { Faults } from "./fault";

// Google's errors about a project. A call or an operation has a status code that a deploy goes by, so it reads these words
// only in the errors of a group that waits, which have none.
// Sources: the reasons in Google's ErrorInfo, the TPU error glossary, and the autoscaler's tests of Compute Engine's words.
export const PROJECT_FAULTS: Faults = {
  "free-trial": {
    patterns: [
      "free.trial.{0,120}(upgrade|cannot|can't|not (available|allowed|supported|eligible))",
      "(cannot|can't|not (available|allowed|supported)|unavailable).{0,120}free.trial",
      "billing account is currently in the free tier",
      "BILLING_(DISABLED|NOT_ENABLED|NOT_FOUND)",
      "billing (must|to) be enabled",
      "billing account .{0,80}(is disabled|is not (found|open)|not in good standing|is closed)",
      "Billing (is|has) (not (been )?enabled|disabled)",
      "billing account .{0,60}state (absent|closed|delinquent)",
      "UserProjectAccountProblem",
    ],
    cause:
      "The project has no paid billing account. It is on the free trial, which has no TPUs, or its billing is off.",
    fix: "Run `gcloud billing projects describe PROJECT`. Link an account if billingEnabled is false, and otherwise upgrade the account.",
  },
  "api-off": {
    patterns: [
      "has not been used in project",
      "SERVICE_DISABLED",
      "accessNotConfigured",
      "API \\S{1,80} not enabled on project",
      "API (is not|has not been) enabled",
      "API is disabled",
      "Access Not Configured",
    ],
    cause:
      "One of Google's APIs is off in the project that the message names. If that project is not yours, the " +
      "credentials count their calls against another.",
    fix:
      "Run `gcloud services enable tpu.googleapis.com`, or the one named, and wait a few minutes. For another's " +
      "project, set gcp:billingProject.",
  },
  "org-policy": {
    patterns: [
      "constraints/[\\w.]{1,100}.{0,20} violated",
      "violates (the )?constraint",
      "(violat|denied|blocked|prohibited|restricted).{0,60}\\borg(anization)?(al|'s)? ?policy",
      "ORG_(POLICY|RESTRICTION)_VIOLAT",
      "orgpolicy.{0,40}violat",
      "vpcServiceControlsUniqueIdentifier",
      "VM_EXTERNAL_IP_ACCESS_POLICY_CONSTRAINT",
    ],
    cause: "A policy of the organization forbids something that was asked for. No IAM role changes that.",
    fix:
      "Run `gcloud org-policies describe CONSTRAINT --effective --project PROJECT`. Do without it, as with " +
      "externalIps: false, or ask for an exception.",
  },
  "machine-type": {
    patterns: [
      "Invalid machine type",
      "Machine type (with name )?\\S{1,80} (does not exist|is not (supported|available|found))",
      "machineTypes/\\S{1,80} was not found",
      "Unsupported machine type",
    ],
    cause: "The zone has no such machine type. Zones that are made for TPUs lack many common ones.",
    fix: "Choose one from `gcloud compute machine-types list --zones ZONE`. For a cluster's nodes without TPUs, set systemPool.machineType.",
  },
  permission: {
    patterns: [
      "insufficient authentication scopes",
      "ACCESS_TOKEN_SCOPE_INSUFFICIENT",
      "Provided scope\\(s\\) are not authorized",
      "Permission \\S{1,80} denied (on|for)",
      "Required \\S{1,80} permission",
      "does not have \\S{1,80} (access|permission)",
      "(caller|user|account) does not have (required )?permission",
      "does not have (permission to (access|act)|access to service account)",
      "IAM_PERMISSION_DENIED",
      "PERMISSION_DENIED: (?!.{0,80}/dev/)",
      "PERMISSIONS_ERROR",
      "AccessDeniedException: 403",
      "\\b403\\b.{0,40}Insufficient Permission",
      "service account is missing required permissions",
      "requires one of \\[.{1,200}\\] permission",
      "(Read|Write|Policy update) access (to project .{0,80})?(was )?denied",
      "Permission denied on resource",
      "PermissionDenied(Error)?: .{0,80}403",
      "is forbidden: User \\S{1,200} cannot",
      "4033: u?'?not authorized",
      "Error executing an HTTP request.{0,40}\\b403\\b",
      "\\b403\\b.{0,80}storage\\.googleapis\\.com",
      "insufficientPermissions",
      "grant you the iam\\.serviceAccountUser role",
    ],
    cause:
      "The caller may not do this. Its account lacks a role or, if the message speaks of scopes, its VM or node pool was made with too few.",
    fix:
      "Grant a role with the permission that is named, such as roles/tpu.admin or, on a bucket, " +
      "roles/storage.objectUser. On a host the caller is the slice's service account. For scopes, make the VM or " +
      "pool with cloud-platform.",
  },
  "google-internal": {
    patterns: [
      "an internal error has occurred",
      "Error code 13\\b",
      "\\bcode\\W{1,4}13\\W{1,20}message",
      "Internal error\\. Please try again",
      "Internal error encountered",
      "Error 50[03]\\b.{0,200}(backendError|internal ?Error|currently unavailable)",
      "\\bINTERNAL_ERROR\\b.{0,100}(Instance|Google)",
    ],
    cause: "Something failed on Google's side. A zone that is short of capacity can answer so too.",
    fix: "Try again, and then in another zone or with fallbacks. If it lasts, give Google's support the error's ID.",
    symptom: true,
  },
};
