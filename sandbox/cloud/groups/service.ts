import { randomInt } from "node:crypto";
import type { Cloud, Service } from "../cloud";
import { linkTo, notFound, operationOn, placeOf, PROJECT } from "../compute-operations";
import { ApiError, page, withoutNulls, type ApiRequest, type Json } from "../http";
import { clock } from "../tpu/operations";
import { admitGroup } from "./admission";
import { serveInstanceMethods } from "./instance-methods";
import { boot, fingerprint, instancesOf, pathOf } from "./instances";
import { advance, create, CREATING, enter, lifeOf, powerOff, shown, suffer } from "./life";

const GROUPS = `${PROJECT}/{scope*}/instanceGroupManagers`;

/** The groups that GKE keeps for its pools, in the zone of a request. */
export const poolGroups = new WeakMap<Cloud, (request: ApiRequest) => Json[]>();

/** Compute Engine's managed groups of TPU machines. */
export const groups: Service = async (cloud) => {
  const table = cloud.table("instanceGroupManagers");
  const nameOf = ({ params, body }: ApiRequest) =>
    `projects/${params.project}/${params.scope}/instanceGroupManagers/${params.name ?? body.name}`;
  const groupOf = (request: ApiRequest): Json => table[nameOf(request)] ?? notFound(nameOf(request));
  const allIn = (request: ApiRequest) => [
    ...Object.values(table)
      .filter((group) => pathOf(group).startsWith(`projects/${request.params.project}/${request.params.scope}/`))
      .map((group) => shown(cloud, group)),
    ...(poolGroups.get(cloud)?.(request) ?? []),
  ];

  cloud.api.on(`GET ${GROUPS}`, (request) => page("items", allIn(request), request));
  cloud.api.on(
    `GET ${GROUPS}/{name}`,
    (request) => allIn(request).find(({ name }) => name === request.params.name) ?? notFound(nameOf(request)),
  );
  cloud.api.on(`POST ${GROUPS}`, (request) => {
    const [name, { body }] = [nameOf(request), request];
    if (table[name]) throw new ApiError(409, `The resource '${name}' already exists`);
    const group = {
      ...withoutNulls(body),
      ...placeOf(request.params),
      id: String(randomInt(2 ** 47)),
      selfLink: linkTo(name),
      instanceGroup: linkTo(name.replace("instanceGroupManagers", "instanceGroups")),
      instanceTemplate: body.versions?.[0]?.instanceTemplate ?? body.instanceTemplate,
      creationTimestamp: new Date().toISOString(),
      fingerprint: fingerprint(),
      listManagedInstancesResults: "PAGELESS",
    };
    admitGroup(cloud, name, group);
    create(cloud, group);
    // The operation is done once the work is scheduled.
    return operationOn(cloud, name, request);
  });
  cloud.api.on(`PATCH ${GROUPS}/{name}`, (request) => {
    throw new ApiError(400, `The TPU slice '${groupOf(request).name}' cannot be updated.`);
  });
  cloud.api.on(`DELETE ${GROUPS}/{name}`, (request) => {
    const group = groupOf(request);
    if (lifeOf(cloud, group).phase === "deleting")
      throw new ApiError(400, `The resource '${pathOf(group)}' is not ready`, { status: "FAILED_PRECONDITION" });
    enter(cloud, group, "deleting");
    return operationOn(cloud, pathOf(group), request, true);
  });
  cloud.api.on(`POST ${GROUPS}/{name}/listManagedInstances`, (request) => {
    const { members, errors, phase } = lifeOf(cloud, groupOf(request));
    const managedInstances = members.map((path) => {
      const { id, status = "PENDING" } = cloud.table("instances")[path] ?? {};
      const lastAttempt = errors && { errors: { errors } };
      return {
        instance: linkTo(path),
        id,
        instanceStatus: status,
        currentAction: CREATING.includes(phase) ? "CREATING" : "NONE",
        lastAttempt,
      };
    });
    return { managedInstances };
  });
  serveInstanceMethods(cloud);

  for (const group of Object.values(table))
    if (instancesOf(cloud, group)[0]?.status === "RUNNING")
      await boot(cloud, group, (instance) => powerOff(cloud, group, instance));
  cloud.onFaults(async () => {
    // A group may be deleted while another's hosts are being stopped.
    for (const path of Object.keys(table)) if (table[path]) await suffer(cloud, table[path]);
  });
  return clock(async () => void (await Promise.all(Object.values(table).map((group) => advance(cloud, group)))));
};
