// Service accounts, and the policies of projects and accounts. Sources: the references of IAM and of Resource Manager.
import { randomBytes, randomInt } from "node:crypto";
import type { Cloud, Service } from "./cloud";
import { ApiError, type ApiRequest, type Json } from "./http";

export const PROJECT_NUMBER = "123456789012";
/** Google makes Compute Engine's own account an editor, unless the organization forbids it. */
const FIRST_BINDINGS = [
  { role: "roles/editor", members: [`serviceAccount:${PROJECT_NUMBER}-compute@developer.gserviceaccount.com`] },
];

/** By the resource's name, such as `projects/P` or `serviceAccounts/EMAIL`. */
export function policyOf(cloud: Cloud, resource: string): Json {
  const bindings = /^projects\/[^/]+$/.test(resource) ? FIRST_BINDINGS : undefined;
  return cloud.table("_policies")[resource] ?? { version: 1, etag: "ACAB", bindings };
}

/** `read` is the HTTP method with which the API gives a policy. */
export function servePolicy(cloud: Cloud, route: string, read: string, nameOf: (request: ApiRequest) => string): void {
  cloud.api.on(`${read} ${route}:getIamPolicy`, (request) => policyOf(cloud, nameOf(request)));
  cloud.api.on(`POST ${route}:setIamPolicy`, (request) => {
    const [name, { etag, bindings = [] }] = [nameOf(request), request.body.policy];
    if (etag && etag !== policyOf(cloud, name).etag)
      throw new ApiError(409, "There were concurrent policy changes.", { status: "ABORTED" });
    return (cloud.table("_policies")[name] = { version: 1, bindings, etag: randomBytes(6).toString("base64") });
  });
}

export const iam: Service = (cloud) => {
  cloud.env.GOOGLE_RESOURCE_MANAGER_CUSTOM_ENDPOINT = `${cloud.api.url}/cloudresourcemanager/v1/`;
  const PROJECT = "/cloudresourcemanager/v1/projects/{project}";
  cloud.api.on(`GET ${PROJECT}`, ({ params }) => ({ projectId: params.project, projectNumber: PROJECT_NUMBER }));
  servePolicy(cloud, PROJECT, "POST", ({ params }) => `projects/${params.project}`);

  const [accounts, ACCOUNTS] = [cloud.table("serviceAccounts"), "/iam/v1/projects/{project}/serviceAccounts"];
  const find = ({ params: { email } }: ApiRequest): Json => {
    const found = Object.values(accounts).find((account) => account.email === email);
    if (!found) throw new ApiError(404, "Unknown service account");
    return found;
  };
  cloud.api.on(`POST ${ACCOUNTS}`, ({ params: { project }, body: { accountId, serviceAccount } }) => {
    if (!/^[a-z][-a-z0-9]{4,28}[a-z0-9]$/.test(accountId))
      throw new ApiError(400, `The account ID "${accountId}" does not have a length between 6 and 30.`);
    const email = `${accountId}@${project}.iam.gserviceaccount.com`;
    const name = `projects/${project}/serviceAccounts/${email}`;
    if (accounts[name]) throw new ApiError(409, `Service account ${accountId} already exists within project.`);
    const uniqueId = String(randomInt(2 ** 47));
    return (accounts[name] = { ...serviceAccount, name, email, projectId: project, uniqueId });
  });
  cloud.api.on(`GET ${ACCOUNTS}/{email}`, find);
  cloud.api.on(`DELETE ${ACCOUNTS}/{email}`, (request) => void delete accounts[find(request).name]);
  servePolicy(cloud, `${ACCOUNTS}/{email}`, "POST", ({ params }) => `serviceAccounts/${params.email}`);
};
