// Secret Manager. Source: its API's reference.
import type { Service } from "./cloud";
import { ApiError, withoutNulls, type ApiRequest, type Json } from "./http";
import { servePolicy } from "./iam";

const SECRETS = "/secretmanager/v1/projects/{project}/secrets";

export const secretManager: Service = (cloud) => {
  cloud.env.GOOGLE_SECRET_MANAGER_CUSTOM_ENDPOINT = `${cloud.api.url}/secretmanager/v1/`;
  const [secrets, versions] = [cloud.table("secrets"), cloud.table<Json[]>("_secretVersions")];
  const nameOf = ({ params, query }: ApiRequest) =>
    `projects/${params.project}/secrets/${params.secret ?? query.get("secretId")}`;
  const find = (request: ApiRequest): Json => {
    if (!secrets[nameOf(request)]) throw new ApiError(404, `Secret [${nameOf(request)}] not found.`);
    return secrets[nameOf(request)];
  };
  const versionOf = (request: ApiRequest): Json => {
    const [all = [], { version }] = [versions[find(request).name], request.params];
    const found = version === "latest" ? all.at(-1) : all[Number(version) - 1];
    if (!found) throw new ApiError(404, `Secret Version [${nameOf(request)}/versions/${version}] not found.`);
    return found;
  };
  const shown = ({ payload: _payload, ...version }: Json) => version;

  cloud.api.on(`POST ${SECRETS}`, (request) => {
    const name = nameOf(request);
    if (secrets[name]) throw new ApiError(409, `Secret [${name}] already exists.`);
    if (!request.body.replication) throw new ApiError(400, "Secret must be provided with a replication policy.");
    versions[name] = [];
    return (secrets[name] = { ...withoutNulls(request.body), name });
  });
  cloud.api.on(`GET ${SECRETS}/{secret}`, find);
  cloud.api.on(`PATCH ${SECRETS}/{secret}`, (request) => Object.assign(find(request), { labels: request.body.labels }));
  cloud.api.on(`DELETE ${SECRETS}/{secret}`, (request) => {
    const { name } = find(request);
    for (const table of [secrets, versions, cloud.table("_policies")]) delete table[name];
  });
  servePolicy(cloud, `${SECRETS}/{secret}`, "GET", (request) => find(request).name);

  cloud.api.on(`POST ${SECRETS}/{secret}:addVersion`, (request) => {
    const all = versions[find(request).name] ?? [];
    all.push({
      name: `${nameOf(request)}/versions/${all.length + 1}`,
      state: "ENABLED",
      payload: request.body.payload,
    });
    return shown(all.at(-1));
  });
  const VERSION = `${SECRETS}/{secret}/versions/{version}`;
  cloud.api.on(`GET ${VERSION}`, (request) => shown(versionOf(request)));
  cloud.api.on(`POST ${VERSION}:enable`, (request) => shown(versionOf(request)));
  cloud.api.on(`POST ${VERSION}:destroy`, (request) =>
    shown(Object.assign(versionOf(request), { state: "DESTROYED", payload: undefined })),
  );
  cloud.api.on(`GET ${VERSION}:access`, (request) => {
    const { name, payload } = versionOf(request);
    if (!payload) throw new ApiError(400, `${name} is in DESTROYED state.`, { status: "FAILED_PRECONDITION" });
    return { name, payload };
  });
};
