// Cloud Logging's entries. Source: the API's reference for entries.write and entries.list, and its query language.
import { alertOn } from "./alerts";
import type { Cloud, Service } from "./cloud";
import { ApiError, refuseUnknownFields, type Json } from "./http";

const ENTRY = {
  logName: true,
  resource: { type: true, labels: true },
  severity: true,
  labels: true,
  jsonPayload: true,
} as const;
/** An entry can be listed only a moment after it was written. */
const DELAY_MS = 300;

/** Only comparisons and tests for a field, which are joined by AND. A part of a path may be in quotes. */
function passes(entry: Json, filter: string): boolean {
  return filter.split(" AND ").every((term) => {
    const [, path = "", operator, text = ""] = /^([\w."]+)(=|>=?|:\*$)(?:"(.*)")?$/.exec(term) ?? [];
    if (!operator) throw new ApiError(400, `Unparseable filter: syntax error at '${term}'.`);
    const value = path
      .replaceAll('"', "")
      .split(".")
      .reduce((inner, key) => inner?.[key], entry);
    if (operator === ":*") return value !== undefined;
    return operator === "=" ? value === text : operator === ">" ? value > text : value >= text;
  });
}

/** Notes what Google has done to a resource by itself. Source: its page tpu/docs/audit-logs. */
export function logSystemEvent(cloud: Cloud, methodName: string, resourceName: string): void {
  const logName = `projects/${resourceName.split("/")[1]}/logs/cloudaudit.googleapis.com%2Fsystem_event`;
  const entry = { logName, protoPayload: { methodName, resourceName }, timestamp: new Date().toISOString() };
  cloud.table<Json[]>("_logs").entries?.push(entry);
}

export const logging: Service = (cloud) => {
  cloud.env.GOOGLE_LOGGING_CUSTOM_ENDPOINT = `${cloud.api.url}/logging/v2/`;
  const log = (cloud.table<Json[]>("_logs").entries ??= []);

  cloud.api.on("POST /logging/v2/entries:write", ({ body }) => {
    refuseUnknownFields(body, { entries: ENTRY, dryRun: true }, "request");
    for (const { logName, resource, labels = {} } of body.entries) {
      const isWhole = /^projects\/[^/]+\/logs\/[\w.%-]+$/.test(logName) && resource?.type;
      if (!isWhole || Object.values(labels).some((value) => typeof value !== "string"))
        throw new ApiError(400, "Log entry is invalid.");
    }
    for (const entry of body.dryRun ? [] : body.entries) {
      log.push({ ...entry, timestamp: new Date().toISOString() });
      alertOn(cloud, entry, (filter) => passes(entry, filter));
    }
  });

  cloud.api.on("POST /logging/v2/entries:list", ({ body }) => {
    const fields = { resourceNames: true, filter: true, orderBy: true, pageSize: true, pageToken: true } as const;
    refuseUnknownFields(body, fields, "request");
    // A search that has found nothing yet gives an empty page, with a token to go on.
    if (!body.pageToken) return { nextPageToken: "0" };
    const found = log.filter(
      (entry) =>
        Date.parse(entry.timestamp) + DELAY_MS <= Date.now() &&
        body.resourceNames.some((name: string) => entry.logName.startsWith(`${name}/`)) &&
        passes(entry, body.filter),
    );
    if (body.orderBy === "timestamp desc") found.reverse();
    const [start, end] = [Number(body.pageToken), Number(body.pageToken) + (body.pageSize ?? 50)];
    return {
      ...(found[start] && { entries: found.slice(start, end) }),
      ...(found[end] && { nextPageToken: String(end) }),
    };
  });
};
