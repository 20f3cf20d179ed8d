// `gcp.storage.BucketIAMMember`, by terraform-provider-google's tpgiamresource. Its delete takes the member out whoever else has asked for it.
import type { Json } from "../../cloud/http";
import type { GcpResource, Session } from "./resource";

const policyPath = (bucket: string) => `storage/v1/b/${bucket}/iam`;

async function setMember({ bucket, role, member }: Json, isMember: boolean, session: Session): Promise<void> {
  const { bindings = [], ...policy } = await session.call("GET", policyPath(bucket));
  const others = (bindings.find((one: Json) => one.role === role)?.members ?? []).filter(
    (one: string) => one !== member,
  );
  const members = isMember ? [...others, member] : others;
  const changed = [
    ...bindings.filter((one: Json) => one.role !== role),
    ...(members.length > 0 ? [{ role, members }] : []),
  ];
  await session.call("PUT", policyPath(bucket), { ...policy, bindings: changed }).catch((error) => {
    if (error.code !== 412) throw error;
    return setMember({ bucket, role, member }, isMember, session);
  });
}

export const bucketIamMember: GcpResource = {
  replaces: ["bucket", "role", "member"],
  unnamed: true,
  async create(inputs, session) {
    await setMember(inputs, true, session);
    return `b/${inputs.bucket}/${inputs.role}/${inputs.member}`;
  },
  async read(id, session) {
    const [, bucket, role, member] = /^b\/([^/]+)\/(.*?roles\/[^/]+)\/(.*)$/.exec(id) ?? [];
    const { bindings = [] } = bucket ? await session.call("GET", policyPath(bucket)) : {};
    const isBound = bindings.some((one: Json) => one.role === role && one.members.includes(member));
    return isBound ? { bucket, role, member } : undefined;
  },
  delete: (_id, olds, session) => setMember(olds, false, session),
};
