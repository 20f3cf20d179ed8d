// Compute Engine's types, by terraform-provider-google's services/compute. tests/google-provider holds them to that provider.
import type { Json } from "../../cloud/http";
import { covers } from "../../cloud/ranges";
import { UNKNOWN } from "../serve";
import { differences } from "./diff";
import { without } from "./fields";
import type { GcpResource, Session } from "./resource";

export const API = "compute/beta";

const pathIn = (link: string) => /projects\/.*/.exec(link)?.[0] ?? link;
export const lastOf = (link: string | undefined) => link?.split("/").at(-1);
export const differs = (olds: Json, inputs: Json, key: string) =>
  differences(inputs[key], olds[key], key, []).length > 0;

export async function change(session: Session, method: string, path: string, body?: Json): Promise<void> {
  const { selfLink } = await session.call(method, `${API}/${path}`, body);
  await session.wait(`${API}/${pathIn(selfLink)}`);
}

/** How a type's fields are spelled in the API, where that is not as in Pulumi. */
interface Spelling {
  readonly toApi?: (inputs: Json, place: Json) => Json;
  readonly fromApi?: (message: Json, id: string) => Json;
}

export function computeResource(
  collection: (inputs: Json) => string,
  { toApi = (inputs) => inputs, fromApi = (message) => message, ...rules }: Spelling & Partial<GcpResource>,
): GcpResource {
  const body = ({ project, region, zone, ...inputs }: Json) => toApi(inputs, { project, region, zone });
  return {
    replaces: [],
    outputs: ["selfLink"],
    async create(inputs, session) {
      const path = `projects/${inputs.project ?? session.project}/${collection(inputs)}`;
      await change(session, "POST", path, body({ project: session.project, ...inputs }));
      return `${path}/${inputs.name}`;
    },
    async read(path, session) {
      const { id, status, region, zone, ...found } = await session.call("GET", `${API}/${path}`);
      const place = { ...(region && { region: lastOf(region) }), ...(zone && { zone: lastOf(zone) }) };
      return { ...fromApi(found, id), ...place, project: path.split("/")[1] };
    },
    update: (path, _olds, inputs, session) => change(session, "PATCH", path, body(inputs)),
    delete: (path, _olds, session) => change(session, "DELETE", path),
    ...rules,
  };
}

const RULE_LISTS = ["sourceRanges", "sourceTags", "targetTags", "destinationRanges"];

const firewall = computeResource(() => "global/firewalls", {
  replaces: ["direction"],
  computed: ["direction", "priority"],
  toApi({ allows = [], denies = [], priority = 1000, disabled = false, ...rest }) {
    const entry = ({ protocol, ports }: Json) => ({ IPProtocol: protocol, ports });
    // A patch leaves alone what it does not name.
    const emptied = Object.fromEntries(RULE_LISTS.map((key) => [key, []]));
    return { ...emptied, ...rest, priority, disabled, allowed: allows.map(entry), denied: denies.map(entry) };
  },
  fromApi({ allowed, denied, logConfig, ...rest }) {
    const entry = ({ IPProtocol, ports }: Json) => ({ protocol: IPProtocol, ports });
    const unset = Object.fromEntries(RULE_LISTS.map((key) => [key, undefined]));
    return { ...unset, ...rest, allows: allowed?.map(entry), denies: denied?.map(entry) };
  },
});

const subnetwork = computeResource(({ region }) => `regions/${region}/subnetworks`, {
  replaces: ["network", "region"],
  replacesWhen: {
    ipCidrRange: (old, wanted) => wanted === UNKNOWN || !covers(wanted, old),
  },
  async update(path, olds, inputs, session) {
    const methods = { ipCidrRange: "expandIpCidrRange", privateIpGoogleAccess: "setPrivateIpGoogleAccess" };
    for (const [key, method] of Object.entries(methods)) {
      if (differs(olds, inputs, key)) await change(session, "POST", `${path}/${method}`, { [key]: inputs[key] });
    }
  },
});

/** Writes a NAT into its router's list, or with no `inputs` takes it out. Its id is `project/region/router/name`. */
async function setNat(id: string, inputs: Json, session: Session): Promise<void> {
  const { router, name, nats } = await readNats(id, session);
  const wanted = inputs ? [without(inputs, (key) => ["project", "region", "router"].includes(key))] : [];
  await change(session, "PATCH", router, { nats: [...nats.filter((nat) => nat.name !== name), ...wanted] });
}

async function readNats(id: string, session: Session) {
  const [project, region, routerName, name] = id.split("/");
  const router = `projects/${project}/regions/${region}/routers/${routerName}`;
  const nats: Json[] = (await session.call("GET", `${API}/${router}`)).nats ?? [];
  return { router, name, nats, place: { project, region, router: routerName } };
}

const routerNat: GcpResource = {
  replaces: ["router", "region"],
  async create(inputs, session) {
    const id = [inputs.project ?? session.project, inputs.region, inputs.router, inputs.name].join("/");
    await setNat(id, inputs, session);
    return id;
  },
  async read(id, session) {
    const { name, nats, place } = await readNats(id, session);
    const found = nats.find((nat) => nat.name === name);
    return found && { ...found, ...place };
  },
  update: (id, _olds, inputs, session) => setNat(id, inputs, session),
  delete: (id, _olds, session) => setNat(id, undefined, session),
};

const disk = computeResource(({ zone }) => `zones/${zone}/disks`, {
  replaces: ["zone", "type", "snapshot", "image"],
  replacesWhen: { size: (old, wanted) => wanted < old },
  computed: ["type", "size", "accessMode"],
  labels: "labels",
  toApi: ({ size, ...rest }) => ({ ...rest, sizeGb: size }),
  fromApi: ({ sizeGb, type, labels, ...rest }) => ({ ...rest, labels, type: lastOf(type), size: Number(sizeGb) }),
  async update(path, olds, inputs, session) {
    const { size, labels, accessMode = olds.accessMode } = inputs;
    if (size > olds.size) await change(session, "POST", `${path}/resize`, { sizeGb: size });
    if (differs(olds, inputs, "labels")) await change(session, "POST", `${path}/setLabels`, { labels });
    if (accessMode !== olds.accessMode) await change(session, "PATCH", `${path}?paths=accessMode`, { accessMode });
  },
});

export const COMPUTE_RESOURCES: Readonly<Record<string, GcpResource>> = {
  "gcp:compute/network:Network": computeResource(() => "global/networks", {
    replaces: ["autoCreateSubnetworks", "mtu", "description"],
  }),
  "gcp:compute/firewall:Firewall": firewall,
  "gcp:compute/subnetwork:Subnetwork": subnetwork,
  "gcp:compute/router:Router": computeResource(({ region }) => `regions/${region}/routers`, {
    replaces: ["network", "region"],
    fromApi: ({ nats, ...router }) => router,
  }),
  "gcp:compute/routerNat:RouterNat": routerNat,
  "gcp:compute/disk:Disk": disk,
  "gcp:compute/resourcePolicy:ResourcePolicy": computeResource(({ region }) => `regions/${region}/resourcePolicies`, {
    replaces: ["region", "workloadPolicy"],
    updatesName: true,
    update: (path, _olds, { name, description }, session) =>
      change(session, "PATCH", path.replace(/[^/]+$/, name), { description }),
  }),
};
