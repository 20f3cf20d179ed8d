// What an account that the user has made may do. It goes by whole APIs, where Google goes by single permissions.
// Source: Google's iam/docs/roles-permissions.
import { randomBytes } from "node:crypto";
import type { Cloud } from "./cloud";
import { ApiError, type ApiRequest, type Json } from "./http";
import { policyOf, PROJECT_NUMBER } from "./iam";

const STORAGE = ["storage.admin", "storage.objectAdmin", "storage.objectUser"];
const INSTANCES = ["compute.admin", "compute.instanceAdmin.v1"];

/** The first whose pattern fits the call holds. */
const NEEDS: readonly [call: RegExp, roles: readonly string[]][] = [
  [/^\w+ (\/upload)?\/storage\/v1\/b\/[^/]+\/o/, STORAGE],
  [/^GET \/secretmanager\/.*:access$/, ["secretmanager.secretAccessor"]],
  [/^POST \/logging\/.*:write$/, ["logging.logWriter"]],
  [/^POST \/logging\/.*:list$/, ["logging.viewer"]],
  [/^GET \/container\/.*\/clusters\/[^/]+$/, ["container.clusterViewer"]],
  [/^GET \/serviceusage\//, ["serviceusage.serviceUsageViewer"]],
  [/^(GET \/tpu\/|POST \/tpu\/.*:getGuestAttributes$)/, ["tpu.admin", "tpu.viewer"]],
  [/^\w+ \/tpu\//, ["tpu.admin"]],
  [/^(GET \/compute\/|POST \/compute\/.*\/listManagedInstances$)/, ["compute.viewer", ...INSTANCES]],
  [/^\w+ \/compute\/.*\/(instance\w*|disks|resourcePolicies)(\/|$)/, INSTANCES],
];
const MAKES_HOSTS = /^POST .*\/(nodes|queuedResources|instanceTemplates)$/;

function requireRole(email: string, roles: readonly string[], policies: readonly Json[]): void {
  const bindings: Json[] = policies.flatMap((policy) => policy?.bindings ?? []);
  const has = (role: string) =>
    bindings.some((one) => one.role === `roles/${role}` && one.members.includes(`serviceAccount:${email}`));
  if (![...roles, "editor", "owner"].some(has))
    throw new ApiError(403, `Permission denied: ${email} does not have access to the resource (or it may not exist).`);
}

export function requireBucketRole(cloud: Cloud, email: string, bucket: string): void {
  requireRole(email, STORAGE, [cloud.table("_bucketPolicies")[bucket]]);
}

function admit(cloud: Cloud, email: string, { method, path, params, body }: ApiRequest): void {
  const call = `${method} ${path}`;
  const [, roles = []] = NEEDS.find(([pattern]) => pattern.test(call)) ?? [];
  const project = `projects/${params.project ?? email.split(/[@.]/)[1]}`;
  const own = [
    cloud.table("_bucketPolicies")[params.name ?? ""],
    policyOf(cloud, `${project}/secrets/${params.secret}`),
  ];
  requireRole(email, roles, [policyOf(cloud, project), ...own]);
  if (!MAKES_HOSTS.test(call)) return;
  const [, named] = /"email":"([^"@]+@[^"]+)"/.exec(JSON.stringify(body)) ?? [];
  const hosts = named ?? `${PROJECT_NUMBER}-compute@developer.gserviceaccount.com`;
  requireRole(
    email,
    ["iam.serviceAccountUser"],
    [policyOf(cloud, project), policyOf(cloud, `serviceAccounts/${hosts}`)],
  );
}

const accounts = new WeakMap<Cloud, [token: string, email: string][]>();

/** The tokens that `tokenFor` has given so far, with their accounts. */
export function accountTokens(cloud: Cloud): [token: string, email: string][] {
  return accounts.get(cloud) ?? [];
}

/** A token with which every call is held to that account's roles. */
export function tokenFor(cloud: Cloud, email: string): string {
  const token = randomBytes(24).toString("hex");
  cloud.api.tokens.add(token);
  accounts.set(cloud, [...accountTokens(cloud), [token, email]]);
  cloud.api.guards.push((request) => {
    if (request.headers.authorization === `Bearer ${token}`) admit(cloud, email, request);
  });
  return token;
}
