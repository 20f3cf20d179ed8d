import type { FailureParts } from "./failure";
import type { Faults } from "./fault";
import { Matcher } from "./matcher";

// Sources: errors quoted in public reports, and SkyPilot's failover handler. Quota and stock-out share a status code,
// so only the words tell them apart.
export const GOOGLE_FAULTS: Faults = {
  "rate-limit": {
    patterns: [
      "Maximum number of \\w{1,200} requests per minute",
      "Quota exceeded for .{0,200} per minute",
      "(limit|exceeded).{0,120}requests? per minute",
    ],
    cause: "The project has made too many requests this minute. It is not short of TPU quota.",
    fix: "Wait a minute and run `pulumi up` again, with a lower --parallel if the stack has many slices.",
  },
  credentials: {
    patterns: [
      "had invalid authentication credentials",
      "\\binvalid_(grant|rapt)\\b",
      "Could not load the default credentials",
    ],
    cause: "Google does not take the credentials: there are none, or they have expired or been revoked.",
    fix: "Run `gcloud auth application-default login`, or renew gcp:credentials or gcp:accessToken. A token lasts an hour.",
  },
  "quota-project": {
    patterns: ["requires a quota project"],
    cause: "The credentials are a person's, and Google has no project to count their calls against.",
    fix: "Set gcp:billingProject.",
  },
  "ip-quota": {
    patterns: ["IN_USE_ADDRESSES"],
    cause: "Each host takes an external address, and the region's limit on those is reached.",
    fix: "Set externalIps to false on a TpuNetwork, or ask for more IN_USE_ADDRESSES.",
  },
  quota: {
    patterns: [
      "Quota limit \\S{1,300} has been exceeded",
      "Quota \\W\\S{1,200} (exhausted|exceeded)",
      "QUOTA_EXCEEDED",
      "Insufficient (project |regional )?quota",
    ],
    cause:
      "The project's quota for this type, capacity and place is used up. Failed and suspended requests hold it too.",
    fix: "Run `pulumi-tpu quota TYPE` for zones with room, delete dead queued resources, or ask for more quota.",
  },
  reservation: {
    // All but the first two are Compute Engine's, as the cluster autoscaler's client has them.
    patterns: [
      "Insufficient reserved capacity",
      "Reservation not found",
      "Specified reservations? .{1,200} (do(es)? not exist|does not have available resources)",
      "No available resources in specified reservations",
      "Could not find the given reservation",
      "requires reservation to be in READY state",
      "Reservation \\S{1,200} is incorrect for the requested resources",
    ],
    cause:
      "If you asked for a reservation, it is not in this zone, has not begun or has too few free chips. If you " +
      "asked for none, this type is not available to the project in this zone.",
    fix:
      "With a reservation, check its name, its zone and reservationMode, and free some of it or ask for less. With none, " +
      "try another zone or capacity, or ask Google to admit the project.",
  },
  stockout: {
    patterns: [
      "no more capacity in the zone",
      "Insufficient capacity",
      "(ZONE_)?RESOURCE_POOL_EXHAUSTED",
      "GCE_STOCKOUT",
      "INSUFFICIENT_CAPACITY",
      "VM_MIN_COUNT_NOT_REACHED",
      "does not have enough resources available",
    ],
    cause: "Google has no such slice free in this zone. Quota is not the problem, and does not promise capacity.",
    fix: "Set queue to wait for one, or fallbacks to try other zones.",
  },
  "not-admitted": {
    patterns: ["permission to submit requests into this queue", "provisioning model is not supported"],
    cause: "Google does not offer this project this type and capacity in this zone. No IAM role changes that.",
    fix: "Try another zone or capacity, or ask Google to admit the project.",
  },
  "wrong-zone": {
    patterns: [
      "accelerator (type )?\\S{1,200} was not found in zone",
      "Machine type with name \\S{1,200} does not exist in zone",
      "Location \\S{1,200} is not found or access",
      "denied on 'locations/",
    ],
    cause: "The zone does not exist, does not have this type, or is barred by an organization policy.",
    fix:
      "Run `pulumi-tpu quota TYPE` for the zones that have it. A zone such as us-central1-ai1a is hidden until the " +
      "project has turned on the preview feature ai-zones-visibility.",
  },
  "gke-pool": {
    patterns: ["Use workload policy instead", "TPU topology can't be specified with single-host"],
    cause:
      "The pool's size or placement does not suit its topology. TPU7x needs a workload policy, and a single host takes no topology.",
    fix: "Declare the pool with TpuNodePool, which chooses by generation and by the number of hosts.",
  },
  preemption: {
    patterns: [
      "(?<!not )(?<!if )(?<!can be )(?<!may be )\\bPREEMPTED\\b(?!/|, or crashed| to accommodate| by (a pod|pod|PreemptionMode)|\\W{1,4}(false|0\\b))",
    ],
    cause: "Google took the slice back, as it may with spot and flex-start capacity.",
    fix: "Run `pulumi up`: it deletes the dead slice, makes a new one and installs the same packages.",
  },
  unhealthy: {
    patterns: ["UNHEALTHY_MAINTENANCE", "TPU is going through a maintenance event"],
    cause: "Google is moving or taking back the slice's machines, though it still says READY. No host is at fault.",
    fix: "Run `pulumi up`: it waits for the slice, and replaces it once it is preempted. If the slice stays unhealthy, it gives the command that replaces it.",
  },
  "queued-resource": {
    patterns: [
      "WAITING_FOR_RESOURCES",
      "(state|request|queued).{0,120}\\bSUSPEND(ED|ING)\\b",
      "(?<!Job )(?<!JobSet )\\bis SUSPEND(ED|ING)\\b",
      "\\b(v\\d\\w{0,10}|tpu7x)-\\d.{0,120}\\bSUSPEND(ED|ING)\\b",
    ],
    cause: "The queued request has not been served. A failed or suspended one never will be, and still holds quota.",
    fix: "Run `pulumi up`: it keeps a waiting request's place, and replaces a dead one.",
    symptom: true,
  },
};

/** A failure of one of these kinds. */
export function googleFault(kind: string, evidence: string): FailureParts {
  return { kind, evidence, cause: GOOGLE_FAULTS[kind]?.cause, fix: GOOGLE_FAULTS[kind]?.fix };
}

/** Gives Google's own words their kind, once, where they come in. */
export function readGoogleMessage(message: string, code?: number, faults = GOOGLE_FAULTS): FailureParts {
  const matcher = new Matcher(faults);
  matcher.read({ text: message, from: 0, to: message.length });
  const { kind = "unknown", cause, fix } = matcher.found[0] ?? {};
  return { kind, evidence: message, cause, fix, code };
}
