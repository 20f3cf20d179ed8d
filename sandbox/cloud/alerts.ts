// Cloud Monitoring's alerts on logs. Sources: its API's reference, and Google's logging/docs/alerting/log-based-alerts.
import { randomInt } from "node:crypto";
import { say } from "../say";
import type { Cloud, Service } from "./cloud";
import { ApiError, withoutNulls, type ApiRequest, type Json } from "./http";

/** What a channel would have been sent. */
export interface SentMessage {
  /** An email address, or else the channel's name. */
  readonly to: string;
  readonly subject: string;
  readonly text: string;
}

const SHORTEST_PERIOD_SECONDS = 300;
const LONGEST_LABEL = 1024;

export const sentMessages = (cloud: Cloud) => (cloud.table<SentMessage[]>("_messages").sent ??= []);

/** Has each policy whose filter `passes` send the entry on. One that has lately sent another drops it. */
export function alertOn(cloud: Cloud, entry: Json, passes: (filter: string) => boolean): void {
  const lastSent = cloud.table<number>("_alerted");
  for (const { name, conditions, alertStrategy, documentation, notificationChannels = [] } of Object.values(
    cloud.table("alertPolicies"),
  )) {
    const { filter, labelExtractors = {} } = conditions[0].conditionMatchedLog ?? {};
    if (!filter || !passes(filter)) continue;
    if (Date.now() < (lastSent[name] ?? 0) + parseFloat(alertStrategy.notificationRateLimit.period) * 1000) continue;
    lastSent[name] = Date.now();
    const labelOf = (_all: string, label: string) => {
      const [, field = ""] = /^EXTRACT\(jsonPayload\.(\w+)\)$/.exec(labelExtractors[label] ?? "") ?? [];
      return String(entry.jsonPayload?.[field] ?? "(null)").slice(0, LONGEST_LABEL);
    };
    const [subject = "", text = ""] = [documentation?.subject, documentation?.content].map((template = "") =>
      template.replace(/\$\{log\.extracted_label\.(\w+)\}/g, labelOf),
    );
    for (const channel of notificationChannels) {
      const to = cloud.table("notificationChannels")[channel]?.labels?.email_address ?? channel;
      sentMessages(cloud).push({ to, subject, text });
      say(`a simulated message goes to ${to}: ${subject}`);
    }
  }
}

function admitPolicy({ conditions = [], alertStrategy }: Json): void {
  const period = parseFloat(alertStrategy?.notificationRateLimit?.period ?? "0");
  if (conditions.some((one: Json) => one.conditionMatchedLog) && period < SHORTEST_PERIOD_SECONDS)
    throw new ApiError(400, "Log-based alerting policies need a notification rate limit of at least 5 minutes.");
}

export const alerts: Service = (cloud) => {
  for (const kind of ["alertPolicies", "notificationChannels"]) {
    const [table, route] = [cloud.table(kind), `/monitoring/v3/projects/{project}/${kind}`];
    const nameOf = ({ params }: ApiRequest) => `projects/${params.project}/${kind}/${params.id ?? randomInt(2 ** 47)}`;
    const find = (request: ApiRequest): Json => {
      if (!table[nameOf(request)]) throw new ApiError(404, `Could not find ${nameOf(request)}.`);
      return table[nameOf(request)];
    };
    const store = (name: string, fields: Json) => {
      if (kind === "alertPolicies") admitPolicy(fields);
      return (table[name] = { enabled: true, ...withoutNulls(fields), name });
    };
    cloud.api.on(`POST ${route}`, (request) => store(nameOf(request), request.body));
    cloud.api.on(`GET ${route}/{id}`, find);
    cloud.api.on(`PATCH ${route}/{id}`, (request) => store(nameOf(request), { ...find(request), ...request.body }));
    cloud.api.on(`DELETE ${route}/{id}`, (request) => {
      const { name } = find(request);
      const users = Object.values(cloud.table("alertPolicies")).filter((one) =>
        one.notificationChannels?.includes(name),
      );
      if (users[0] && request.query.get("force") !== "true")
        throw new ApiError(400, `${name} is still referenced by ${users[0].name}.`, { status: "FAILED_PRECONDITION" });
      for (const user of users)
        user.notificationChannels = user.notificationChannels.filter((one: string) => one !== name);
      delete table[name];
    });
  }
};
