// Cloud Monitoring's types, by terraform-provider-google's services/monitoring. Their inputs are spelled as the API has them.
import type { Json } from "../../cloud/http";
import type { GcpResource } from "./resource";

const API = "monitoring/v3";

function monitoringResource(collection: string): GcpResource {
  const body = ({ project, forceDelete, ...inputs }: Json) => inputs;
  return {
    replaces: [],
    unnamed: true,
    outputs: ["name"],
    computed: ["enabled"],
    async create(inputs, session) {
      const path = `${API}/projects/${inputs.project ?? session.project}/${collection}`;
      return (await session.call("POST", path, body(inputs))).name;
    },
    read: (id, session) => session.call("GET", `${API}/${id}`),
    update: (id, _olds, inputs, session) => session.call("PATCH", `${API}/${id}`, body(inputs)),
    delete: (id, { forceDelete }, session) => session.call("DELETE", `${API}/${id}${forceDelete ? "?force=true" : ""}`),
  };
}

export const MONITORING_RESOURCES: Readonly<Record<string, GcpResource>> = {
  "gcp:monitoring/alertPolicy:AlertPolicy": monitoringResource("alertPolicies"),
  "gcp:monitoring/notificationChannel:NotificationChannel": monitoringResource("notificationChannels"),
};
