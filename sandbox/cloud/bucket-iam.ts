// Buckets' IAM policies, which hold only for the accounts of VMs. As for a mount, any name stands for a bucket that exists.
import { randomBytes } from "node:crypto";
import type { Service } from "./cloud";
import { ApiError, type ApiRequest, type Json } from "./http";

export const bucketIam: Service = (cloud) => {
  const policies = cloud.table("_bucketPolicies");
  const find = ({ params: { name = "" } }: ApiRequest): Json =>
    policies[name] ?? { kind: "storage#policy", resourceId: `projects/_/buckets/${name}`, version: 1, etag: "CAE=" };
  cloud.api.on("GET /storage/v1/b/{name}/iam", find);
  cloud.api.on("PUT /storage/v1/b/{name}/iam", (request) => {
    const { etag, bindings } = request.body;
    if (etag && etag !== find(request).etag)
      throw new ApiError(412, "At least one of the pre-conditions you specified did not hold.");
    return (policies[request.params.name ?? ""] = {
      ...find(request),
      bindings,
      etag: randomBytes(3).toString("base64"),
    });
  });
};
