// A bucket's IAM policy. Source: Cloud Storage's buckets.getIamPolicy and setIamPolicy.
import retry from "p-retry";
import { GoogleError, type Google } from "./client";

export interface Binding {
  readonly bucket: string;
  readonly role: string;
  readonly member: string;
}

interface Policy {
  readonly bindings?: readonly { readonly role: string; readonly members: string[]; readonly condition?: object }[];
}

/** The policy's etag makes Google refuse a write over somebody else's, which is then read again. */
export async function revoke(google: Google, { bucket, role, member }: Binding): Promise<void> {
  const path = `v1/b/${bucket}/iam`;
  const attempt = async () => {
    const policy = await google.find<Policy>("storage", path, { query: { optionsRequestedPolicyVersion: "3" } });
    const own = policy?.bindings?.find((one) => one.role === role && !one.condition && one.members.includes(member));
    if (!own) return;
    const bindings = policy?.bindings
      ?.map((one) => (one === own ? { ...one, members: one.members.filter((other) => other !== member) } : one))
      .filter(({ members }) => members.length > 0);
    await google.call("storage", path, { method: "PUT", body: { ...policy, bindings } });
  };
  const isRace = (error: Error) => error instanceof GoogleError && [409, 412].includes(error.httpStatus);
  await retry(attempt, {
    retries: 8,
    minTimeout: 250,
    randomize: true,
    onFailedAttempt: (error) => (isRace(error) ? undefined : Promise.reject(error)),
  });
}
