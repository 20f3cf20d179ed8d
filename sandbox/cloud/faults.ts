import { SandboxError } from "../say";
import type { Fault } from "./cloud";

/** The switches that users and tests can throw. One that starts with "Once" acts when thrown, and is then off again. */
export const FAULTS: Readonly<Record<string, string>> = {
  "stock-out": "No zone has capacity, or not =ZONE, which may be repeated: creates fail late, and queued requests wait",
  "not-admitted": "The project may not ask for this type of TPU",
  "wrong-zone": "No zone offers this type of TPU, or not =ZONE, which may be repeated",
  "barred-zone": "The Cloud TPU API refuses every call about any zone, or about =ZONE",
  "rate-limit": "Creates are refused for being too frequent",
  quota: "Sets limits: =N all TPU quota, =TEXT:N the metrics that contain TEXT, =addresses:N; then @ZONE or @REGION",
  "quota-api-off": "The quota APIs are off, or only =serviceusage or =cloudquotas",
  "quota-denied": "The caller may not use the quota APIs, or one of them",
  "quota-hung": "The quota APIs never answer, or one of them",
  "quota-hidden": "Quota metrics are hidden from the project, or those that contain =TEXT",
  "slow-boot": "Nodes take =SECONDS to become ready",
  "slow-grant":
    "Groups wait for =SECONDS. Queued requests stay PROVISIONING so long, with no node, and cannot be deleted meanwhile",
  "bad-group": "Groups cannot make their hosts, for a fault of their =reservation, a =permission or a =policy",
  "slow-keys": "New hosts write their keys to their guest attributes =SECONDS after they have started",
  unhealthy: "Every node, or the node =NAME, is READY but UNHEALTHY_MAINTENANCE, and its hosts are down",
  "api-outage": "Google's APIs answer 503, for =SECONDS or until this is switched off",
  "calendar-mode":
    "Reservations of the Cloud TPU API are in calendar mode, and refuse a request that is not bound to them",
  "no-host-keys":
    "Guest attributes are switched off, so hosts can publish neither their keys nor their services' health",
  "os-login": "The project requires OS Login, so keys in metadata do nothing",
  "no-role": "The hosts' service account has no role, or none for =tpu, =compute or =logging",
  deployer: "The firewall sees this machine as =ADDRESS; a private one is inside the network",
  "iap-denied": "The caller may not open tunnels through IAP",
  "iap-drop": "Each tunnel through IAP drops once, after =MEGABYTES, and what is on its way is lost",
  preempt: "Once: Google takes back every spot slice, or the node or GKE pool =NAME",
  notice:
    "A preemption is announced to its hosts, which are shut down in order =SECONDS later or after their preemptionNotice, and get 30 s for that",
  maintenance: "The hosts' metadata announces maintenance",
  vanish: "Once: somebody deletes every node, or the node =NAME",
  repair: "Once: every node is under repair for =SECONDS, and comes back with new external addresses",
  "broken-link": "Once: a link between hosts fails for good in every slice of Compute Engine, or in the slice =NAME",
  reboot: "Once: hosts restart",
  "reset-vms": "Once: VMs that are no TPU hosts, such as a watcher's, lose their power and boot again",
  "no-chip": "Hosts have no TPU chips",
  "missing-chip": "Hosts lack one chip",
  "slow-chip": "The hosts' first chip, or chip =NUMBER, takes twice as long as the others",
  "wrong-chip": "The hosts' first chip, or chip =NUMBER, gets one bit of its results wrong",
  "no-driver": "Hosts have chips but no device nodes for them",
  "busy-chip": "A process holds the hosts' chips",
  "stale-lock": "Another user has left libtpu's lock file on the hosts",
  "full-disk": "The hosts' disks are full",
  "small-disk":
    "What is written to the hosts' home folders from now on has 8 MB of room, or =MEGABYTES, until a reboot",
  "other-jax": "Hosts have JAX 0.10.1, or =VERSION, in front of their own",
  "stuck-framework": "A framework never finishes loading on the hosts, which still answer",
  "dead-host": "Hosts lose their processes and refuse connections",
  "hung-host": "Hosts freeze: they accept connections and never answer",
  "slow-host": "Hosts take =SECONDS to answer a connection",
  "no-egress": "Hosts cannot reach the package index",
  "apt-lock": "Hosts lack gcsfuse, and automatic upgrades hold apt's locks for =SECONDS",
  "no-sudo": "The login user may not use sudo",
  "no-image": "Pods cannot pull their images",
  "silent-node": "GKE's TPU nodes lose their pods and report nothing, so those pods cannot be deleted meanwhile",
  "wrong-sum": "A sum across the chips of a pod comes out wrong",
  "cold-cache": "Hosts share no download cache",
};

/** Reads `KIND[:WORKERS][=VALUE]`, such as `missing-chip:2` or `slow-host:0,3=5`. */
export function readFault(text: string): Fault {
  const [, kind = text, workers, value] = /^([\w-]+)(?::(\d+(?:,\d+)*))?(?:=(.*))?$/.exec(text.trim()) ?? [];
  if (!(kind in FAULTS)) {
    throw new SandboxError(
      `"${text}" is not a fault; use KIND[:WORKERS][=VALUE] with ${Object.keys(FAULTS).join(", ")}.`,
    );
  }
  return { kind, workers: workers?.split(",").map(Number), value };
}

export function actsOnce({ kind }: Fault): boolean {
  return FAULTS[kind]?.startsWith("Once") ?? false;
}
