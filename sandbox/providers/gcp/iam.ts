// Accounts and members, by terraform-provider-google's tpgiamresource. A member's delete takes it out whoever else has asked for it.
import type { Json } from "../../cloud/http";
import type { GcpResource, Session } from "./resource";

/** How the policy of one kind of resource is read and written. */
interface Policies {
  /** The input that names the resource, and the start of a member's id. */
  readonly input: string;
  readonly prefix?: string;
  read(resource: string, session: Session): Promise<Json>;
  write(resource: string, policy: Json, session: Session): Promise<unknown>;
}

function memberOf({ input, prefix = "", read, write }: Policies): GcpResource {
  async function set(inputs: Json, isMember: boolean, session: Session): Promise<void> {
    const { [input]: resource, role, member } = inputs;
    const { bindings = [], ...policy } = await read(resource, session);
    const had: string[] = bindings.find((one: Json) => one.role === role)?.members ?? [];
    const members = [...had.filter((one) => one !== member), ...(isMember ? [member] : [])];
    const changed = [...bindings.filter((one: Json) => one.role !== role), ...(members[0] ? [{ role, members }] : [])];
    await write(resource, { ...policy, bindings: changed }, session).catch((error) => {
      if (![409, 412].includes(error.code)) throw error;
      return set(inputs, isMember, session);
    });
  }
  return {
    replaces: [input, "role", "member"],
    unnamed: true,
    async create(inputs, session) {
      await set(inputs, true, session);
      return `${prefix}${inputs[input]}/${inputs.role}/${inputs.member}`;
    },
    async read(id, session) {
      const parts = /^(.+?)\/((?:(?:projects|organizations)\/[^/]+\/)?roles\/[^/]+)\/(.*)$/.exec(
        id.slice(prefix.length),
      );
      const [, resource, role, member] = parts ?? [];
      const { bindings = [] } = resource ? await read(resource, session) : {};
      const isBound = bindings.some((one: Json) => one.role === role && one.members.includes(member));
      return isBound ? { [input]: resource, role, member } : undefined;
    },
    delete: (_id, olds, session) => set(olds, false, session),
  };
}

/** For an API with the usual two methods. */
function policiesAt(input: string, api: string, method: string): Policies {
  return {
    input,
    read: (resource, { call }) => call(method, `${api}/${resource}:getIamPolicy`),
    write: (resource, policy, { call }) => call("POST", `${api}/${resource}:setIamPolicy`, { policy }),
  };
}

const account: GcpResource = {
  replaces: ["accountId"],
  unnamed: true,
  outputs: ["email", "name"],
  async create({ project, accountId, displayName }, session) {
    const path = `iam/v1/projects/${project ?? session.project}/serviceAccounts`;
    return (await session.call("POST", path, { accountId, serviceAccount: { displayName } })).name;
  },
  async read(id, session) {
    const { email, name, displayName, projectId: project } = await session.call("GET", `iam/v1/${id}`);
    return { email, name, displayName, project };
  },
  delete: (id, _olds, session) => session.call("DELETE", `iam/v1/${id}`),
};

export const IAM_RESOURCES: Readonly<Record<string, GcpResource>> = {
  "gcp:serviceaccount/account:Account": account,
  "gcp:serviceaccount/iAMMember:IAMMember": memberOf(policiesAt("serviceAccountId", "iam/v1", "POST")),
  "gcp:projects/iAMMember:IAMMember": memberOf(policiesAt("project", "cloudresourcemanager/v1/projects", "POST")),
  "gcp:secretmanager/secretIamMember:SecretIamMember": memberOf(policiesAt("secretId", "secretmanager/v1", "GET")),
  "gcp:storage/bucketIAMMember:BucketIAMMember": memberOf({
    input: "bucket",
    prefix: "b/",
    read: (bucket, { call }) => call("GET", `storage/v1/b/${bucket}/iam`),
    write: (bucket, policy, { call }) => call("PUT", `storage/v1/b/${bucket}/iam`, policy),
  }),
};
