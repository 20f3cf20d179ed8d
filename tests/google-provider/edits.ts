// An edit of every argument, and what it does to the resources of Compute Engine and GKE.
import type * as pulumi from "@pulumi/pulumi";
import * as tpu from "../../dist";
import { digest } from "../../dist/catalog/digest";
import type { Step } from "./stack";

/** The arguments that change, the step for each resource that does not stay the same, and what must change with them. */
export type Edit = readonly [change: Record<string, unknown>, steps: Record<string, Step>, needs?: object];

/** One stack's life. Each edit is made on top of those before it, but for one that is refused. */
export interface Story {
  readonly component: string;
  readonly start: object;
  program(args: any, opts: pulumi.ComponentResourceOptions): unknown;
  readonly edits: readonly Edit[];
}

/** In an argument, it stands for a second project of the stack's own. */
export const OTHER_PROJECT = "OTHER_PROJECT";

const each = (step: Step, ...names: string[]) => Object.fromEntries(names.map((name) => [name, step]));
const ACCOUNT = "nodes@example.iam.gserviceaccount.com";

const network: Story = {
  component: "TpuNetwork",
  start: { region: "us-west4" },
  program: (args, opts) => new tpu.TpuNetwork("net", args, opts),
  edits: [
    [{ sshSourceRanges: ["203.0.113.0/24"] }, { "net-ssh": "create" }],
    [{ sshSourceRanges: ["198.51.100.0/24", "192.0.2.0/24"] }, { "net-ssh": "update" }],
    [{ ipRange: "10.64.0.0/14" }, each("update", "net-subnet", "net-internal")],
    [{ ipRange: "10.96.0.0/16" }, { "net-subnet": "replace", "net-internal": "update" }],
    [
      { project: OTHER_PROJECT },
      each("replace", "net", "net-subnet", "net-router", "net-nat", "net-internal", "net-ssh"),
    ],
    [
      { region: "us-east5" },
      { ...each("replace", "net-subnet", "net-router", "net-nat"), "net-internal": "update" },
      { ipRange: "10.97.0.0/16" },
    ],
    [{ sshSourceRanges: undefined }, { "net-ssh": "delete" }],
  ],
};

const RULES = ["vm-hosts", "vm-ssh", "vm-no-other-ssh"];

const vm: Story = {
  component: "TpuVm",
  start: { acceleratorType: "v5e-4", zone: "us-west4-a", runtime: false },
  program: (args, opts) => [new tpu.TpuNetwork("net", { region: "us-west4" }, opts), new tpu.TpuVm("vm", args, opts)],
  edits: [
    [{ sshSourceRanges: ["203.0.113.0/24"] }, each("create", "vm-ssh", "vm-no-other-ssh")],
    [{ sshSourceRanges: ["198.51.100.0/24"] }, { "vm-ssh": "update" }],
    [{ description: "ours", cidrBlock: "10.2.0.0/29", autoRelease: { afterSeconds: 3600 } }, {}],
    [{ fallbacks: [{ zone: "us-west4-b" }], cidrBlock: undefined, autoRelease: undefined }, {}],
    [{ fallbacks: undefined }, {}],
    [{ project: OTHER_PROJECT }, each("replace", ...RULES)],
    [{ project: undefined }, each("replace", ...RULES)],
    [{ network: "net-1" }, each("replace", ...RULES)],
    [{ subnetwork: "net-subnet-1", externalIps: false, serviceAccount: ACCOUNT, vmImage: "tpu-ubuntu2204-base" }, {}],
    [{ acceleratorType: "v5e", topology: "2x4", chipsPerHost: 8, zone: "us-west4-b", slices: 2, multislice: true }, {}],
    [{ labels: { team: "ml" }, tags: ["mine"], metadata: { a: "b" }, startupScript: "true", nodeName: "train" }, {}],
    [{ sshUser: "me", bastion: { host: "192.0.2.9", user: "jump" }, pinHostKeys: false, bootTimeoutSeconds: 60 }, {}],
    [{ sshUser: undefined, osLogin: "me@example.com", runtime: {}, verify: { enabled: false } }, {}],
    [{ capacity: "flex-start", maxRunSeconds: 3600, queue: true, quota: { enabled: false }, runtime: false }, {}],
    [{ capacity: "reserved", maxRunSeconds: undefined, reservation: "big", reservationMode: "calendar" }, {}],
    [{ import: "theirs", nodeName: undefined, slices: 1, multislice: false }, {}],
    [{ iap: true, bastion: undefined }, { "vm-iap": "create" }],
    [{ iap: undefined }, { "vm-iap": "delete" }],
    [{ firewall: false, sshSourceRanges: undefined }, each("delete", ...RULES)],
  ],
};

const GROUP = { api: "compute", acceleratorType: "v6e-4", zone: "us-east5-b", runtime: false, firewall: false };
const PARTS = ["template", "policy"].map((part) => `-0-${part}`);

/** Only a new lease replaces a group, and a claim under mocks gives none. So here each kind of slice gets its own name. */
const groups: Story = {
  component: "TpuVm",
  start: GROUP,
  program({ nodeName = "a", ...args }, opts) {
    new tpu.TpuNetwork("net", { region: "us-east5" }, opts);
    new tpu.TpuVm(nodeName, args, opts);
  },
  edits: [
    [{ labels: { team: "ml" }, tags: ["mine"], metadata: { a: "b" }, startupScript: "true", bootDiskSizeGb: 300 }, {}],
    ...[
      {
        api: "compute",
        acceleratorType: "v6e-16",
        capacity: "spot",
        scopes: ["devstorage.read_only"],
        secureBoot: true,
        canIpForward: true,
      },
      { acceleratorType: "v5p-16", capacity: "flex-start", maxRunSeconds: 3600, serviceAccount: ACCOUNT },
      { capacity: "reserved", maxRunSeconds: undefined, reservation: "projects/owner/reservations/big" },
      { reservationMode: "calendar", network: "net-1", subnetwork: "net-subnet-1", externalIps: false },
    ].map((change, at): Edit => {
      const [old, name] = ["abcde"[at], "abcde"[at + 1]];
      const all = (name: string) => ["-0", ...PARTS.slice(0, name === "a" ? 1 : 2)].map((end) => name + end);
      return [change, { ...each("delete", ...all(old)), ...each("create", ...all(name)) }, { nodeName: name }];
    }),
  ],
};

const mount: Story = {
  component: "SliceMount",
  start: { disk: { sizeGb: 20 } },
  // Here `access` holds arguments of the slice.
  program({ access: slice, ...args }, opts) {
    const base = { acceleratorType: "v5e-4", zone: "us-west4-a", runtime: false, firewall: false };
    new tpu.SliceMount("data", { ...args, access: new tpu.TpuVm("vm", { ...base, ...slice }, opts).access }, opts);
  },
  edits: [
    [{ path: "/mnt/other" }, {}],
    [{ disk: { sizeGb: 30 } }, { "data-disk": "update" }],
    [{ disk: { sizeGb: 20 } }, { "data-disk": "replace" }],
    [{ access: { zone: "us-west4-b" } }, { "data-disk": "replace" }],
    [{ access: { project: OTHER_PROJECT } }, { "data-disk": "replace" }],
    [{ access: { acceleratorType: "v6e-4", zone: "us-west4-a" } }, { "data-disk": "replace" }],
    [{ access: { slices: 0 } }, {}],
    [{ disk: undefined, bucket: "checkpoints", readOnly: true }, { "data-disk": "delete" }],
  ],
};

const UNCHECKED = { acceleratorType: "v5e-4", zone: "us-central1-a", verify: { enabled: false } };
const WHOLE = each("replace", "ml", "ml-system", "pool-0");
const ironwood = (topology: string) => [{ acceleratorType: "tpu7x", topology, zone: "us-central1-c" }];
const EXCLUSION = { name: "long-run", start: "2027-03-01", end: "2027-04-15" };
const EXTRAS = {
  costAllocation: true,
  storageDrivers: ["filestore", "lustre"],
  securityGroup: "gke-security-groups@example.com",
};
const without = (...names: string[]) => Object.fromEntries(names.map((name) => [name, undefined]));

const cluster: Story = {
  component: "TpuCluster",
  start: { location: "us-central1" },
  program(args, opts) {
    new tpu.TpuNetwork("net", { region: "us-central1" }, opts);
    new tpu.TpuNodePool("pool", { ...UNCHECKED, cluster: new tpu.TpuCluster("ml", args, opts).access }, opts);
  },
  edits: [
    [{ version: "1.35", releaseChannel: "rapid", labels: { team: "ml" } }, { ml: "update" }],
    [{ rayOperator: false, storageFuse: false, labels: undefined }, { ml: "update" }],
    [{ maintenance: { window: { days: ["saturday", "sunday"], start: "02:00", hours: 12 } } }, { ml: "update" }],
    [{ maintenance: { exclusions: [EXCLUSION, { ...EXCLUSION, name: "a", scope: "no-upgrades" }] } }, { ml: "update" }],
    [{ maintenance: undefined }, { ml: "update" }],
    [{ privateNodes: true }, each("update", "ml", "ml-system", "pool-0")],
    [{ authorizedNetworks: ["203.0.113.7/24"], ...EXTRAS }, { ml: "update" }],
    [{ authorizedNetworks: ["10.0.0.0/8"], privateEndpoint: true }, { ml: "update" }],
    [without("authorizedNetworks", "privateEndpoint", ...Object.keys(EXTRAS)), { ml: "update" }],
    [{ privateNodes: undefined }, each("update", "ml", "ml-system", "pool-0")],
    [{ systemPool: { machineType: "n2-standard-16", minNodes: 2, maxNodes: 5 } }, { "ml-system": "update" }],
    [{ serviceAccount: ACCOUNT }, { "ml-system": "replace" }],
    [
      { autoProvisioning: ironwood("2x2x2"), roomForPools: [{ acceleratorType: "v5e-4" }] },
      { ml: "update", "ml-2x2x2": "create" },
    ],
    [{ autoProvisioning: ironwood("2x2x4") }, { ml: "update", "ml-2x2x2": "delete", "ml-2x2x4": "create" }],
    [{ roomForPools: [{ acceleratorType: "v5e-4", slices: 3 }], quota: { enabled: false } }, { ml: "update" }],
    [{ serviceAccount: undefined }, { ml: "update", "ml-system": "replace" }],
    [{ name: "other" }, { ...WHOLE, "ml-2x2x4": "replace" }],
    [
      { autoProvisioning: undefined, roomForPools: undefined },
      { ml: "update", "ml-2x2x4": "delete" },
    ],
    [{ location: "us-central1-a" }, WHOLE],
    [{ project: OTHER_PROJECT }, WHOLE],
    [{ project: undefined, network: "net-1", subnetwork: "net-subnet-1" }, WHOLE],
    [{ network: undefined, subnetwork: undefined }, WHOLE],
  ],
};

const existing: Story = {
  component: "TpuCluster",
  start: { location: "us-central2" },
  program: (args, opts) => new tpu.TpuCluster("ml", args, opts),
  edits: [[{ existing: "theirs" }, each("delete", "ml", "ml-system")]],
};

const autopilot: Story = {
  ...existing,
  start: { location: "us-central1" },
  edits: [
    [{ autopilot: true }, { ml: "replace", "ml-system": "delete" }],
    [{ jobSet: true, kueue: true }, {}],
    [{ rayOperator: false, privateNodes: true, labels: { team: "ml" } }, { ml: "update" }],
  ],
};

/** Here `cluster` is the name of one of two clusters. */
function poolProgram({ cluster: name = "ml", ...args }: any, opts: pulumi.ComponentResourceOptions): void {
  const clusters = ["ml", "second"].map((name) => new tpu.TpuCluster(name, { location: "us-central1" }, opts));
  new tpu.TpuNodePool("pool", { ...args, cluster: clusters[name === "ml" ? 0 : 1].access }, opts);
}

const [REPLACED, UPDATED] = [each("replace", "pool-0"), each("update", "pool-0")];

const singleHosts: Story = {
  component: "TpuNodePool",
  start: UNCHECKED,
  program: poolProgram,
  edits: [
    [{ cpus: 8, memory: "16Gi", namespace: "team", runtime: { image: "team/train:1" }, quota: { enabled: false } }, {}],
    [{ verify: { enabled: false, timeoutSeconds: 60 }, queue: "team" }, {}],
    [{ slices: 2, labels: { team: "ml" } }, UPDATED],
    [{ bootDiskType: "pd-ssd", bootDiskSizeGb: 200, labels: undefined }, UPDATED],
    [{ bootDiskType: undefined, bootDiskSizeGb: undefined }, UPDATED],
    [{ nodeLabels: { team: "ml" }, taints: [{ key: "team", value: "ml" }], imageStreaming: true }, UPDATED],
    [{ nodeLabels: undefined, taints: undefined, imageStreaming: false }, UPDATED],
    [{ zone: ["us-central1-a", "us-central1-b"] }, UPDATED],
    [{ serviceAccount: ACCOUNT }, REPLACED],
    [{ serviceAccount: undefined }, REPLACED],
    [{ acceleratorType: "v5e-8" }, REPLACED],
    [{ capacity: "spot" }, REPLACED],
    [{ capacity: "reserved", reservation: "big" }, REPLACED],
    [{ reservation: "projects/owner/reservations/bigger" }, REPLACED],
    [{ capacity: undefined, reservation: undefined }, REPLACED],
    [{ slices: undefined, autoscaling: { maxSlices: 4 } }, UPDATED],
    [{ autoscaling: { maxSlices: 6 } }, UPDATED],
    [{ capacity: "flex-start" }, REPLACED],
    [{ maxRunSeconds: 3600 }, REPLACED],
    [{ name: "other" }, REPLACED],
    [{ cluster: "second" }, REPLACED],
  ],
};

const severalHosts: Story = {
  component: "TpuNodePool",
  start: { ...UNCHECKED, acceleratorType: "v5e", topology: "2x4", chipsPerHost: 8 },
  program: poolProgram,
  edits: [
    [{ chipsPerHost: 4 }, REPLACED],
    [{ topology: "4x4" }, REPLACED],
    [{ zone: "us-central1-c" }, REPLACED],
    [{ slices: 2 }, { "pool-1": "create" }],
    [{ slices: undefined, autoscaling: { minSlices: 1, maxSlices: 2 } }, { "pool-1": "update" }],
    [{ slices: 2, autoscaling: undefined }, { "pool-1": "update" }],
    [{ slices: 1 }, { "pool-1": "delete" }],
    [
      { acceleratorType: "tpu7x", topology: "2x2x2" },
      { ...REPLACED, pool: "create" },
    ],
    [{ acceleratorNetworkProfile: "auto" }, REPLACED],
    [{ acceleratorNetworkProfile: undefined }, REPLACED],
    [{ topology: "2x2x4" }, { ...REPLACED, pool: "replace" }],
    [{ name: "other" }, { ...REPLACED, pool: "replace" }],
  ],
};

const SECRET = ["watch-secret", "watch-secrets", "watch-secret-access"];
const GRANTS = ["watch-bucket-access", "watch-secret-access"];
const SLICE_ROLES = ["tpu.admin", "compute.viewer", "logging.viewer", "serviceusage.serviceUsageViewer"]
  .map((role) => `watch-${role}-${digest("slices", 4)}`)
  .concat(`watch-acts-as-${digest("123456789012-compute@developer.gserviceaccount.com", 4)}`);
const MAIL = `watch-mail-${digest("ml@example.com", 4)}`;

const watcher: Story = {
  component: "TpuWatcher",
  start: { notify: { emails: ["ml@example.com"] } },
  program(args, opts) {
    new tpu.TpuNetwork("net", { region: "us-west4" }, opts);
    new tpu.TpuVm("vm", { ...GROUP, api: "tpu", project: "slices" } as tpu.TpuVmArgs, opts);
    return new tpu.TpuWatcher("watch", args, opts);
  },
  edits: [
    [{ budgetUsd: 100, deadline: "3d", include: ["."], bootTimeoutSeconds: 60 }, {}],
    [
      { notify: { emails: ["ml@example.com"], webhook: "https://example.com/a" } },
      { ...each("create", ...SECRET), watch: "update" },
    ],
    [{ notify: { emails: ["ml@example.com"], webhook: "https://example.com/b" } }, { "watch-secrets": "replace" }],
    [{ labels: { team: "ml" } }, each("update", "watch", "watch-bucket", "watch-secret")],
    [{ machineType: "e2-standard-2" }, { watch: "update" }],
    [{ externalIp: false }, { watch: "update" }],
    [{ zone: "us-west4-b" }, { watch: "replace" }],
    [{ pulumiAccessToken: "token" }, { "watch-secrets": "replace", "watch-state": "delete", watch: "update" }],
    [{ network: "net-1", subnetwork: "net-subnet-1" }, each("replace", "watch", "watch-closed")],
    [
      { serviceAccount: ACCOUNT },
      {
        ...each("delete", "watch-account", "watch-log", ...SLICE_ROLES),
        ...each("replace", ...GRANTS),
        watch: "update",
      },
    ],
    [
      { project: OTHER_PROJECT },
      each("replace", "watch", "watch-closed", "watch-bucket", "watch-alert", MAIL, ...SECRET),
      { network: undefined, subnetwork: undefined },
    ],
  ],
};

export const STORIES = { watcher, network, vm, groups, mount, cluster, existing, autopilot, singleHosts, severalHosts };
