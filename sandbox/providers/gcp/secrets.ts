// Secret Manager's types, by terraform-provider-google's services/secretmanager.
import type { GcpResource } from "./resource";

const API = "secretmanager/v1";

const secret: GcpResource = {
  replaces: ["secretId", "replication"],
  unnamed: true,
  labels: "labels",
  async create({ project, secretId, labels, replication }, session) {
    const path = `${API}/projects/${project ?? session.project}/secrets?secretId=${secretId}`;
    return (await session.call("POST", path, { labels, replication })).name;
  },
  async read(id, session) {
    const { labels, replication } = await session.call("GET", `${API}/${id}`);
    return { labels, replication };
  },
  update: (id, _olds, { labels }, session) => session.call("PATCH", `${API}/${id}?updateMask=labels`, { labels }),
  delete: (id, _olds, session) => session.call("DELETE", `${API}/${id}`),
};

const version: GcpResource = {
  replaces: ["secret", "secretData"],
  unnamed: true,
  async create({ secret, secretData }, session) {
    const payload = { data: Buffer.from(secretData).toString("base64") };
    return (await session.call("POST", `${API}/${secret}:addVersion`, { payload })).name;
  },
  read: async (id, session) => ((await session.call("GET", `${API}/${id}`)).state === "DESTROYED" ? undefined : {}),
  delete: (id, _olds, session) => session.call("POST", `${API}/${id}:destroy`),
};

export const SECRET_RESOURCES: Readonly<Record<string, GcpResource>> = {
  "gcp:secretmanager/secret:Secret": secret,
  "gcp:secretmanager/secretVersion:SecretVersion": version,
};
