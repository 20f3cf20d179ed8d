// Templates and managed groups, by terraform-provider-google's services/compute. tests/google-provider holds them to it.
import type { Json } from "../../cloud/http";
import { computeResource } from "./compute";

const linkTo = (reference: string | undefined, collection: string) =>
  reference && (reference.includes("/") ? reference.replace(/.*?(?=projects\/)/, "") : `${collection}/${reference}`);

function propertiesOf({ project, region, networkInterfaces, serviceAccount, scheduling, ...inputs }: Json): Json {
  const { type, specificReservation } = inputs.reservationAffinity ?? {};
  const inText = (duration?: Json) => duration && { seconds: String(duration.seconds) };
  return {
    machineType: inputs.machineType,
    canIpForward: inputs.canIpForward,
    advancedMachineFeatures: inputs.advancedMachineFeatures,
    // The provider's schema turns the other two on by default.
    shieldedInstanceConfig: inputs.shieldedInstanceConfig && {
      enableVtpm: true,
      enableIntegrityMonitoring: true,
      ...inputs.shieldedInstanceConfig,
    },
    labels: inputs.labels,
    tags: { items: inputs.tags },
    metadata: {
      items: Object.keys(inputs.metadata ?? {})
        .sort()
        .map((key) => ({ key, value: inputs.metadata[key] })),
    },
    disks: inputs.disks.map(({ boot, autoDelete, ...initializeParams }: Json) => ({
      boot,
      autoDelete,
      initializeParams,
    })),
    networkInterfaces: networkInterfaces.map(({ network, subnetwork, nicType, accessConfigs = [] }: Json) => ({
      network: linkTo(network, `projects/${project}/global/networks`),
      subnetwork: linkTo(subnetwork, `projects/${project}/regions/${region}/subnetworks`),
      nicType,
      accessConfigs: accessConfigs.map(() => ({ type: "ONE_TO_ONE_NAT" })),
    })),
    serviceAccounts: serviceAccount && [serviceAccount],
    scheduling: {
      automaticRestart: true,
      ...scheduling,
      maxRunDuration: inText(scheduling?.maxRunDuration),
      preemptionNoticeDuration: inText(scheduling?.preemptionNoticeDuration),
    },
    reservationAffinity: type && { consumeReservationType: type, ...specificReservation },
  };
}

const PROPERTIES =
  "advancedMachineFeatures canIpForward shieldedInstanceConfig machineType tags metadata disks networkInterfaces serviceAccount scheduling reservationAffinity";

const template = computeResource(() => "global/instanceTemplates", {
  replaces: ["description", "region", "labels", ...PROPERTIES.split(" ")],
  labels: "labels",
  toApi: ({ name, description, ...inputs }, place) => ({
    name,
    description,
    properties: propertiesOf({ ...inputs, ...place }),
  }),
  // A template never changes, so the inputs in state stay true.
  fromApi: ({ properties, ...rest }) => ({ ...rest, labels: properties.labels }),
});

const group = computeResource(({ zone }) => `zones/${zone}/instanceGroupManagers`, {
  replaces: ["zone", "baseInstanceName", "targetSizePolicies"],
  outputs: ["selfLink", "instanceGroup", "fingerprint", "creationTimestamp"],
  defaults: { listManagedInstancesResults: "PAGELESS" },
  toApi: ({ targetSizePolicies, ...inputs }) => ({ ...inputs, targetSizePolicy: targetSizePolicies?.[0] }),
  fromApi: ({ targetSizePolicy, instanceTemplate, currentActions, ...message }) => ({
    ...message,
    targetSizePolicies: targetSizePolicy && [targetSizePolicy],
  }),
});

export const GROUP_RESOURCES = {
  "gcp:compute/instanceTemplate:InstanceTemplate": template,
  "gcp:compute/instanceGroupManager:InstanceGroupManager": group,
};
