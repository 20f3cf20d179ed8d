// What can be done to one of a group's machines.
import { fleetOf } from "../../hosts/fleet";
import type { Cloud } from "../cloud";
import { invalid } from "../compute-kinds";
import { linkTo, notFound, operationOn, PROJECT } from "../compute-operations";
import { ApiError, type ApiRequest, type Json } from "../http";
import { diskRefusal, fitDisks, withDataDisks } from "../storage";
import { checkLabels } from "../tpu/admission";
import { fingerprint, hostIdOf, metadataOf, pathOf } from "./instances";

const INSTANCE = `${PROJECT}/{scope*}/instances/{name}`;

function requireCurrent(given: string | undefined, current: string): void {
  if (given !== current) throw new ApiError(412, "Supplied fingerprint does not match current fingerprint.");
}

export function serveInstanceMethods(cloud: Cloud): void {
  const instanceOf = ({ params }: ApiRequest): Json => {
    const name = `projects/${params.project}/${params.scope}/instances/${params.name}`;
    return cloud.table("instances")[name] ?? notFound(name);
  };
  const on = (method: string, act: (instance: Json, request: ApiRequest) => void) =>
    cloud.api.on(`POST ${INSTANCE}/${method}`, (request) => {
      const instance = instanceOf(request);
      act(instance, request);
      return operationOn(cloud, pathOf(instance), request);
    });
  const setDisks = (instance: Json, disks: Json[]) => {
    instance.disks = disks;
    if (instance.status === "RUNNING")
      fitDisks(cloud, withDataDisks(instance), fleetOf(cloud).rootOf(hostIdOf(instance)));
  };

  on("setMetadata", (instance, { body }) => {
    requireCurrent(body.fingerprint, instance.metadata.fingerprint);
    instance.metadata = { items: body.items, fingerprint: fingerprint() };
  });
  on("setTags", (instance, { body }) => {
    requireCurrent(body.fingerprint, instance.tags.fingerprint);
    checkLabels({ tags: body.items });
    instance.tags = { items: body.items, fingerprint: fingerprint() };
  });
  on("setLabels", (instance, { body }) => {
    requireCurrent(body.labelFingerprint, instance.labelFingerprint);
    checkLabels(body);
    Object.assign(instance, { labels: body.labels, labelFingerprint: fingerprint() });
  });
  on("attachDisk", (instance, { body: { source, mode = "READ_WRITE" } }) => {
    const taken = instance.disks.map(({ deviceName }: Json) => deviceName);
    let number = 1;
    while (taken.includes(`persistent-disk-${number}`)) number++;
    const disk = { source: linkTo(pathOf({ selfLink: source })), mode, deviceName: `persistent-disk-${number}` };
    const disks = [...instance.disks, disk];
    const refusal = diskRefusal(cloud, withDataDisks({ ...instance, disks }), 1);
    if (refusal) invalid("source", source, refusal);
    setDisks(instance, disks);
  });
  on("detachDisk", (instance, { query }) => {
    const disks = instance.disks.filter(({ deviceName }: Json) => deviceName !== query.get("deviceName"));
    if (disks.length === instance.disks.length)
      invalid("deviceName", query.get("deviceName"), "No attached disk has it.");
    setDisks(instance, disks);
  });

  cloud.api.on(`GET ${INSTANCE}/getGuestAttributes`, (request) => {
    const [instance, queryPath] = [instanceOf(request), request.query.get("queryPath") ?? ""];
    if (cloud.fault("no-host-keys"))
      throw new ApiError(412, "Constraint constraints/compute.disableGuestAttributesAccess violated.");
    const isOn = instance.status === "RUNNING" && /^true$/i.test(metadataOf(instance)["enable-guest-attributes"] ?? "");
    fleetOf(cloud).guest.count(hostIdOf(instance));
    const items = isOn ? fleetOf(cloud).published(hostIdOf(instance), queryPath) : [];
    if (items.length === 0)
      throw new ApiError(404, `The resource '${queryPath}' of type 'Guest Attribute' was not found.`);
    return { queryPath, queryValue: { items } };
  });
}
