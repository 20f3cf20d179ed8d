// Compute Engine's ordinary VMs. Only one with this package's own start-up script really boots.
import type { Cloud, Service } from "../cloud/cloud";
import { EXTERNAL_NAT } from "../cloud/compute-kinds";
import { linkTo, notFound, operationOn, PROJECT } from "../cloud/compute-operations";
import { metadataOf, pathOf } from "../cloud/groups/instances";
import { ApiError, type ApiRequest, type Json } from "../cloud/http";
import { isOwnScript } from "../hosts/startup";
import { say } from "../say";
import { Vm } from "./vm";

const ZONE = `${PROJECT}/zones/{zone}`;
const CLOCK_MS = 100;

const running = new WeakMap<Cloud, Map<string, Vm>>();

/** The VMs that are on, by their ids. */
export const vmsOf = (cloud: Cloud) => running.get(cloud) as Map<string, Vm>;

/** A group's machines live by their group. */
const plainIn = (cloud: Cloud) =>
  Object.values(cloud.table("instances")).filter((one) => one.disks && !metadataOf(one)["created-by"]);

/** What Google's provider reads before it makes a VM, and the calls that switch one on and off. */
export const vmMethods: Service = (cloud) => {
  cloud.api.on(`GET ${ZONE}`, ({ params }) => ({
    name: params.zone,
    selfLink: linkTo(`projects/${params.project}/zones/${params.zone}`),
  }));
  cloud.api.on(`GET ${PROJECT}/global/images/family/{family}`, ({ params: { project, family } }) => ({
    family,
    name: `${family}-v1`,
    selfLink: linkTo(`projects/${project}/global/images/${family}-v1`),
  }));
  const on = (method: string, act: (instance: Json, body: Json) => unknown) =>
    cloud.api.on(`POST ${PROJECT}/{scope*}/instances/{name}/${method}`, async (request: ApiRequest) => {
      const { project, scope, name } = request.params;
      const path = `projects/${project}/${scope}/instances/${name}`;
      await act(cloud.table("instances")[path] ?? notFound(path), request.body);
      return operationOn(cloud, path, request);
    });
  const whileOff = (change: (body: Json) => Json) => (instance: Json, body: Json) => {
    if (instance.status !== "TERMINATED") throw new ApiError(400, `The resource '${pathOf(instance)}' is not ready`);
    Object.assign(instance, change(body));
  };
  on("start", (instance) => (instance.status = "RUNNING"));
  on("stop", (instance) => (instance.status = "TERMINATED"));
  on("reset", (instance) => running.get(cloud)?.get(instance.id)?.halt());
  on("addAccessConfig", ({ networkInterfaces: [nic] }) => (nic.accessConfigs = [EXTERNAL_NAT]));
  on("deleteAccessConfig", ({ networkInterfaces: [nic] }) => delete nic.accessConfigs);
  on(
    "setMachineType",
    whileOff(({ machineType }) => ({ machineType: linkTo(pathOf({ selfLink: machineType })) })),
  );
  on(
    "setServiceAccount",
    whileOff((account) => ({ serviceAccounts: [account] })),
  );
};

export const vms: Service = (cloud) => {
  const on = new Map<string, Vm>();
  const disks = new Set<string>(plainIn(cloud).map(({ id }) => id));
  running.set(cloud, on);
  const follow = async () => {
    const wanted = plainIn(cloud).filter(
      (one) => one.status === "RUNNING" && isOwnScript(metadataOf(one)["startup-script"] ?? ""),
    );
    for (const [id, vm] of on) {
      if (!vm.isHalted && wanted.some((one) => one.id === id)) continue;
      await vm.halt();
      on.delete(id);
    }
    for (const id of disks)
      if (!on.has(id) && !plainIn(cloud).some((one) => one.id === id) && disks.delete(id)) await Vm.wipe(cloud, id);
    for (const instance of wanted.filter(({ id }) => !on.has(id))) {
      disks.add(instance.id);
      await Vm.boot(cloud, instance).then(
        (vm) => on.set(instance.id, vm),
        (error: Error) => {
          instance.status = "TERMINATED";
          say(`the VM ${instance.name} could not boot: ${error.message}`);
        },
      );
    }
  };
  let turn: Promise<unknown> | undefined;
  const clock = setInterval(() => (turn ??= follow().finally(() => (turn = undefined))), CLOCK_MS);
  cloud.onFaults(async () => {
    if (cloud.fault("reset-vms")) await Promise.all([...on.values()].map((vm) => vm.halt()));
  });
  return async () => {
    clearInterval(clock);
    await turn;
    await Promise.all([...on.values()].map((vm) => vm.halt()));
  };
};
