import { randomInt } from "node:crypto";
import type { Cloud, Service } from "./cloud";
import { invalid, KINDS, type Kind } from "./compute-kinds";
import { exists, networkName, policyOf } from "./compute-names";
import { linkTo, notFound, operationOn, placeOf, PROJECT, serveOperations } from "./compute-operations";
import { ApiError, page, withoutNulls, type ApiRequest, type Json } from "./http";
import { followDisk } from "./storage";

const NAME = /^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$/;

/** The parts of Compute Engine that TPUs stand on. A table holds names where the API gives URLs. */
export const compute: Service = (cloud) => {
  cloud.env.GOOGLE_COMPUTE_CUSTOM_ENDPOINT = `${cloud.api.url}/compute/beta/`;
  cloud.api.on(`GET ${PROJECT}`, ({ params }) => ({
    name: params.project,
    commonInstanceMetadata: { items: cloud.fault("os-login") ? [{ key: "enable-oslogin", value: "true" }] : [] },
  }));

  serveOperations(cloud);
  for (const [collection, kind] of Object.entries(KINDS)) serveCollection(cloud, collection, kind);
};

/** Whether a resource passes a list's filter, which is `FIELD eq "PATTERN"` or `FIELD = "TEXT"`. */
function passes(resource: Json, filter: string | null): boolean {
  const [, field = "", operator, value] = /^(\w+) (eq|=) "(.*)"$/.exec(filter ?? "") ?? [];
  if (filter && !operator) throw new ApiError(400, `Invalid value for field 'filter': '${filter}'.`);
  return !filter || (operator === "eq" ? new RegExp(`^${value}$`).test(resource[field]) : resource[field] === value);
}

function serveCollection(cloud: Cloud, collection: string, kind: Kind): void {
  const table = cloud.table(collection);
  const route = `${PROJECT}/{scope*}/${collection}`;
  // A resource's id may stand for its name.
  const nameOf = ({ params, body }: ApiRequest) =>
    Object.keys(table).find((name) => params.name && table[name].id === params.name) ??
    `projects/${params.project}/${params.scope}/${collection}/${params.name ?? body.name}`;
  const find = (request: ApiRequest): Json => table[nameOf(request)] ?? notFound(nameOf(request));
  const finish = (request: ApiRequest) => {
    if (collection === "disks") followDisk(cloud, nameOf(request));
    return operationOn(cloud, nameOf(request), request);
  };
  const store = (request: ApiRequest, fields: Json) => {
    const name = nameOf(request);
    // The API cannot tell an empty list from none.
    const given = Object.entries<Json>(withoutNulls(fields)).filter(([, value]) => value?.length !== 0);
    const resource = { ...kind.defaults, ...Object.fromEntries(given), selfLink: linkTo(name) };
    if (!NAME.test(resource.name ?? "")) invalid("name", resource.name, `Must be a match of regex '${NAME.source}'`);
    resource.network &&= admitNetwork(cloud, resource.network, request.params.project ?? "");
    kind.admit?.(resource, { cloud, name, old: table[name] });
    table[name] = resource;
    return finish(request);
  };

  cloud.api.on(`POST ${route}`, (request) => {
    if (table[nameOf(request)]) throw new ApiError(409, `The resource '${nameOf(request)}' already exists`);
    const id = String(randomInt(2 ** 47));
    return store(request, { ...request.body, id, creationTimestamp: new Date().toISOString() });
  });
  const view = (found: Json, { params }: ApiRequest) => ({
    ...found,
    ...placeOf(params),
    ...(found.network && { network: linkTo(found.network) }),
    ...(collection === "disks" && {
      type: linkTo(`projects/${params.project}/${params.scope}/diskTypes/${found.type}`),
    }),
  });
  cloud.api.on(`GET ${route}/{name}`, (request) => view(find(request), request));
  cloud.api.on(`GET ${route.replace("{scope*}", "{scope*}(?<!aggregated)")}`, (request) => {
    const { params, query } = request;
    const own = Object.keys(table).filter((name) => name.startsWith(`projects/${params.project}/${params.scope}/`));
    const found = own.sort().map((name) => view(table[name], request));
    return page(
      "items",
      found.filter((resource) => passes(resource, query.get("filter"))),
      request,
      Number(query.get("maxResults") ?? 2),
    );
  });
  cloud.api.on(`PATCH ${route}/{name}`, (request) => store(request, { ...find(request), ...request.body }));
  for (const [method, change] of Object.entries(kind.methods ?? {})) {
    cloud.api.on(`POST ${route}/{name}/${method}`, (request) =>
      store(request, { ...find(request), ...change(request.body) }),
    );
  }
  cloud.api.on(`DELETE ${route}/{name}`, (request) => {
    find(request);
    const name = nameOf(request);
    const user = userOf(cloud, name);
    if (user) throw new ApiError(400, `The resource '${name}' is already being used by '${user}'`);
    delete table[name];
    return finish(request);
  });
}

/** Gives the full name of the network that a resource of this project is to join. */
function admitNetwork(cloud: Cloud, reference: string, project: string): string {
  const network = networkName(reference, project);
  if (!exists(cloud, network)) notFound(network);
  if (!network.startsWith(`projects/${project}/`)) {
    invalid("network", network, "Cross project referencing is not allowed for this resource.");
  }
  return network;
}

function userOf(cloud: Cloud, name: string): string | undefined {
  // A template only describes machines, and holds nothing.
  const kinds = ["nodes", "clusters", "instanceGroupManagers", ...Object.keys(KINDS)].filter(
    (kind) => kind !== "instanceTemplates",
  );
  const others = kinds.flatMap((kind) => Object.entries(cloud.table(kind)));
  const user =
    others.find(([other, value]) => other !== name && JSON.stringify(value).includes(`${name}"`)) ??
    Object.entries(cloud.table("nodePools")).find(([pool, value]) => policyOf(pool, value) === name);
  return user?.[0];
}
