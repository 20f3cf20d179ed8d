// The package's own log in Cloud Logging. Source: the API's reference for entries.write and entries.list.
import type { LogPlace } from "../remote/auto-release";
import type { Google } from "./client";

/** How long a project's default log bucket keeps an entry. */
const KEPT_DAYS = 30;
const LARGEST_PAGE = 1000;

interface LogEntry {
  readonly timestamp: string;
  readonly jsonPayload?: Record<string, unknown>;
}

interface Page {
  readonly entries?: readonly LogEntry[];
  readonly nextPageToken?: string;
}

export const logNameOf = (project: string) => `projects/${project}/logs/pulumi-tpu`;

export function logPlaceOf(google: Google, project: string): LogPlace {
  return { logUrl: google.urlOf("logging", "v2/entries:write"), logName: logNameOf(project) };
}

/** In the client's own project. */
export async function writeEntry(google: Google, labels: Record<string, string>, jsonPayload: object): Promise<void> {
  const logName = logNameOf(google.settings.project ?? "");
  const entry = { logName, resource: { type: "global" }, severity: "NOTICE", labels, jsonPayload };
  await google.call("logging", "v2/entries:write", { method: "POST", body: { entries: [entry] } });
}

/** The latest entries for which all the terms hold, the latest first. */
export async function entriesIn(
  google: Google,
  project: string,
  terms: readonly string[],
  most: number,
  log = logNameOf(project),
): Promise<LogEntry[]> {
  const oldest = new Date(Date.now() - KEPT_DAYS * 86_400_000).toISOString();
  const since = terms.some((term) => term.startsWith("timestamp")) ? [] : [`timestamp>="${oldest}"`];
  const filter = [`logName="${log}"`, ...terms, ...since].join(" AND ");
  const pageSize = Math.min(most, LARGEST_PAGE);
  const query = { resourceNames: [`projects/${project}`], filter, orderBy: "timestamp desc", pageSize };
  const found: LogEntry[] = [];
  // A page may be empty while Google is still searching.
  for (let page: Page | undefined; found.length < most && (!page || page.nextPageToken);) {
    const body = { ...query, pageToken: page?.nextPageToken };
    page = await google.call<Page>("logging", "v2/entries:list", { method: "POST", body });
    found.push(...(page.entries ?? []));
  }
  return found.slice(0, most);
}
