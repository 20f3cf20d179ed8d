// `gcp.storage.Bucket`, by terraform-provider-google's services/storage.
import type { Json } from "../../cloud/http";
import { alike, fromApi, toApi } from "./fields";
import type { GcpResource } from "./resource";

const BUCKETS = "storage/v1/b";

/** The inputs that are simulated. Any other is only kept in state. */
const FIELDS = {
  ...alike("name", "location", "labels", "customPlacementConfig", "hierarchicalNamespace"),
  uniformBucketLevelAccess: "iamConfiguration.uniformBucketLevelAccess.enabled",
};

export const bucket: GcpResource = {
  replaces: ["location"],
  caseless: ["location"],
  outputs: ["url"],
  labels: "labels",
  async create(inputs, session) {
    const path = `${BUCKETS}?project=${inputs.project ?? session.project}`;
    return (await session.call("POST", path, toApi(inputs, FIELDS))).name;
  },
  read: async (id, session) => ({
    ...fromApi(await session.call("GET", `${BUCKETS}/${id}`), FIELDS),
    url: `gs://${id}`,
  }),
  update: (id, _olds, { location, ...inputs }, session) =>
    session.call("PATCH", `${BUCKETS}/${id}`, toApi(inputs, FIELDS)),

  /** Google deletes only an empty bucket, so `forceDestroy` deletes each object first. */
  async delete(id, { forceDestroy }, session) {
    const objects = `${BUCKETS}/${id}/o`;
    for (let items: Json[]; (items = (await session.call("GET", objects)).items);) {
      if (!forceDestroy)
        throw new Error(`Error trying to delete bucket ${id} containing objects without \`force_destroy\` set to true`);
      for (const { name } of items) await session.call("DELETE", `${objects}/${encodeURIComponent(name)}`);
    }
    await session.call("DELETE", `${BUCKETS}/${id}`);
  },
};
