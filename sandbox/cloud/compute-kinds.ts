// What Compute Engine fills in and refuses, for each kind of resource. Field names are those of its REST API.
import type { Cloud } from "./cloud";
import { exists, fullName, networkName } from "./compute-names";
import { linkTo, notFound } from "./compute-operations";
import { ApiError, type Json } from "./http";
import { covers } from "./ranges";

export interface Kind {
  readonly defaults?: Json;
  /** Judges a resource that is about to be stored under its full name. `old` is what it takes the place of. */
  admit?(resource: Json, context: { cloud: Cloud; name: string; old?: Json }): void;
  /** Methods beside PATCH, each of which gives the fields that it changes. */
  readonly methods?: Readonly<Record<string, (body: Json) => Json>>;
}

export function invalid(field: string, value: unknown, reason: string): never {
  throw new ApiError(400, `Invalid value for field 'resource.${field}': '${String(value ?? "")}'. ${reason}`);
}

const firewalls: Kind = {
  defaults: { network: "default", direction: "INGRESS", priority: 1000, disabled: false, logConfig: { enable: false } },
  admit({ allowed, denied }) {
    if (!allowed === !denied) invalid("allowed", "", "Exactly one of allowed and denied must be specified.");
    if ((allowed ?? denied).some(({ IPProtocol }: Json) => !IPProtocol)) {
      invalid(`${allowed ? "allowed" : "denied"}[0].IPProtocol`, "", "Must be a protocol's name or number.");
    }
  },
};

const subnetworks: Kind = {
  defaults: { purpose: "PRIVATE", stackType: "IPV4_ONLY", privateIpGoogleAccess: false },
  admit({ network, ipCidrRange: range }, { cloud, name, old }) {
    if (!/^[\d.]+\/\d+$/.test(range)) invalid("ipCidrRange", range, "Must be a CIDR address range.");
    if (old && !covers(range, old.ipCidrRange)) invalid("ipCidrRange", range, "A range can only be expanded.");
    for (const [other, subnet] of Object.entries(cloud.table("subnetworks"))) {
      if (other === name || subnet.network !== network) continue;
      if (covers(range, subnet.ipCidrRange) || covers(subnet.ipCidrRange, range)) {
        const rival = `'${subnet.name}' in region '${other.split("/")[3]}'`;
        throw new ApiError(400, `Invalid IPCidrRange: ${range} conflicts with existing subnetwork ${rival}.`);
      }
    }
  },
  methods: {
    expandIpCidrRange: ({ ipCidrRange }) => ({ ipCidrRange }),
    setPrivateIpGoogleAccess: ({ privateIpGoogleAccess = false }) => ({ privateIpGoogleAccess }),
  },
};

const routers: Kind = {
  admit(router) {
    // Google's provider sends initialNatIps, which is no field of the API.
    router.nats &&= router.nats.map(({ initialNatIps, ...nat }: Json) => ({
      type: "PUBLIC",
      endpointTypes: ["ENDPOINT_TYPE_VM"],
      ...nat,
    }));
  },
};

const disks: Kind = {
  defaults: { type: "pd-standard", sizeGb: "500", status: "READY", physicalBlockSizeBytes: "4096" },
  admit(disk, { old }) {
    Object.assign(disk, { type: disk.type.split("/").at(-1), sizeGb: String(disk.sizeGb) });
    if (Number(disk.sizeGb) < Number(old?.sizeGb)) {
      invalid("sizeGb", disk.sizeGb, `New disk size must be larger than existing size '${old.sizeGb}' GiB.`);
    }
  },
  methods: { resize: ({ sizeGb }) => ({ sizeGb }), setLabels: ({ labels }) => ({ labels }) },
};

const instanceTemplates: Kind = {
  admit({ properties: { disks = [], scheduling = {}, networkInterfaces = [] } }) {
    // Google's provider sends an empty action for none.
    scheduling.instanceTerminationAction ||= undefined;
    // The API takes a 64-bit number as a number or as text, and always gives text.
    for (const { initializeParams: boot = {} } of disks) boot.diskSizeGb &&= String(boot.diskSizeGb);
    for (const duration of [scheduling.maxRunDuration, scheduling.preemptionNoticeDuration].filter(Boolean))
      duration.seconds = String(duration.seconds);
    for (const [at, nic] of networkInterfaces.entries()) nic.name = `nic${at}`;
  },
};

export const EXTERNAL_NAT = { name: "external-nat", type: "ONE_TO_ONE_NAT", networkTier: "PREMIUM" };
const FINGERPRINT = "42WmSpB8rSM=";

/** An ordinary VM. A group makes its own. */
const instances: Kind = {
  defaults: { status: "RUNNING", labelFingerprint: FINGERPRINT },
  admit(instance, { cloud, name }) {
    if (!instance.disks) return;
    const [, project = "", , zone = ""] = name.split("/");
    const [place, machine] = [`projects/${project}/zones/${zone}`, instance.machineType.split("/").at(-1)];
    if (machine.startsWith("e2-") && zone.startsWith("us-central2"))
      invalid("machineType", machine, `Machine type with name '${machine}' does not exist in zone '${zone}'.`);
    const withNetwork = ({ network: given, subnetwork, accessConfigs }: Json) => {
      const network = networkName(given, project);
      if (!exists(cloud, network)) notFound(network);
      const subnets = `regions/${zone.replace(/-\w+$/, "")}/subnetworks`;
      if (!subnetwork && !network.endsWith("/default"))
        invalid("networkInterfaces[0]", "", "Subnetwork should be specified for custom subnetmode network");
      return {
        name: "nic0",
        network: linkTo(network),
        subnetwork: linkTo(fullName(subnetwork || "default", project, subnets)),
        ...(accessConfigs?.[0] && { accessConfigs: [EXTERNAL_NAT] }),
      };
    };
    const boot = {
      boot: true,
      autoDelete: true,
      mode: "READ_WRITE",
      type: "PERSISTENT",
      deviceName: "persistent-disk-0",
    };
    Object.assign(instance, {
      machineType: linkTo(`${place}/machineTypes/${machine}`),
      disks: [{ ...boot, source: linkTo(`${place}/disks/${instance.name}`) }],
      networkInterfaces: instance.networkInterfaces.map(withNetwork),
      metadata: { ...instance.metadata, fingerprint: FINGERPRINT },
      tags: { ...instance.tags, fingerprint: FINGERPRINT },
      scheduling: { automaticRestart: true, onHostMaintenance: "MIGRATE", provisioningModel: "STANDARD" },
    });
  },
};

/** By the name of the collection, which is also that of its table. */
export const KINDS: Readonly<Record<string, Kind>> = {
  networks: {
    defaults: {
      routingConfig: { routingMode: "REGIONAL" },
      networkFirewallPolicyEnforcementOrder: "AFTER_CLASSIC_FIREWALL",
    },
  },
  firewalls,
  subnetworks,
  routers,
  disks,
  instances,
  instanceTemplates,
  resourcePolicies: { defaults: { status: "READY" } },
};
