// `gcp.compute.Instance`, by terraform-provider-google's services/compute. It leaves a VM on or off as it finds it.
import type { Json } from "../../cloud/http";
import { API, change, computeResource, differs, lastOf } from "./compute";
import type { GcpResource } from "./resource";

const itemsOf = (metadata: Json = {}) => Object.entries(metadata).map(([key, value]) => ({ key, value }));
const nicOf = ({ accessConfigs, ...nic }: Json) => ({
  ...nic,
  accessConfigs: accessConfigs?.map(() => ({ type: "ONE_TO_ONE_NAT" })),
});

export const instance: GcpResource = computeResource(({ zone }) => `zones/${zone}/instances`, {
  replaces: ["zone", "bootDisk", "metadataStartupScript"],
  outputs: ["selfLink", "instanceId"],
  labels: "labels",
  toApi(inputs, { project, zone }) {
    const { name, machineType, labels, tags, metadata, serviceAccount, shieldedInstanceConfig } = inputs;
    const { image, size, type } = inputs.bootDisk?.initializeParams ?? {};
    const place = `projects/${project}/zones/${zone}`;
    const initializeParams = {
      sourceImage: image,
      diskSizeGb: size && String(size),
      diskType: type && `${place}/diskTypes/${type}`,
    };
    return {
      ...{ name, labels, shieldedInstanceConfig, tags: { items: tags }, metadata: { items: itemsOf(metadata) } },
      machineType: `${place}/machineTypes/${machineType}`,
      disks: [{ boot: true, autoDelete: true, initializeParams }],
      networkInterfaces: inputs.networkInterfaces?.map(nicOf),
      serviceAccounts: serviceAccount && [serviceAccount],
    };
  },
  fromApi: ({ selfLink, machineType, labels, tags, metadata, serviceAccounts }, id) => ({
    ...{ selfLink, labels, tags: tags?.items, instanceId: id, serviceAccount: serviceAccounts?.[0] },
    machineType: lastOf(machineType),
    metadata: Object.fromEntries((metadata.items ?? []).map(({ key, value }: Json) => [key, value])),
  }),
  async update(path, olds, inputs, session) {
    const found = await session.call("GET", `${API}/${path}`);
    const call = (method: string, body?: Json) => change(session, "POST", `${path}/${method}`, body);
    const hasNew = (key: string) => differs(olds, inputs, key);
    if (hasNew("metadata")) await call("setMetadata", { ...found.metadata, items: itemsOf(inputs.metadata) });
    if (hasNew("tags")) await call("setTags", { ...found.tags, items: inputs.tags });
    if (hasNew("labels")) await call("setLabels", { labels: inputs.labels, labelFingerprint: found.labelFingerprint });
    const [had, wanted] = [found.networkInterfaces[0].accessConfigs?.[0], inputs.networkInterfaces[0].accessConfigs];
    if (had && !wanted) await call(`deleteAccessConfig?networkInterface=nic0&accessConfig=${had.name}`);
    if (wanted && !had) await call("addAccessConfig?networkInterface=nic0", { type: "ONE_TO_ONE_NAT" });
    if (!hasNew("machineType") && !hasNew("serviceAccount")) return;
    const isOn = found.status === "RUNNING";
    if (isOn && !inputs.allowStoppingForUpdate)
      throw new Error("Changing this needs allow_stopping_for_update = true.");
    await call("stop");
    await call("setMachineType", { machineType: found.machineType.replace(/[^/]+$/, inputs.machineType) });
    await call("setServiceAccount", inputs.serviceAccount);
    if (isOn) await call("start");
  },
});
