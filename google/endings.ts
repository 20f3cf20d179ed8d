// Why a slice gave itself back, and how its jobs were left. Guest attributes go with their slice, so its hosts write
// both to Cloud Logging.
import { releaseIn, type Release } from "../remote/auto-release";
import type { Rest } from "../remote/steps";
import { GoogleError, type Google } from "./client";
import { entriesIn } from "./logging";

/** Undefined if the slice of this claim and lease has not given itself back. */
export async function readRelease(
  google: Google,
  project: string,
  claim: string,
  lease: number,
): Promise<Release | undefined> {
  const latest = await latestEntry(google, project, `labels.claim="${claim}"`, `labels.lease="${lease}"`).catch(
    explain,
  );
  return latest && releaseIn(latest.jsonPayload ?? {}, latest.timestamp);
}

/** The same for a slice that went because no deploy had taken it. */
export async function readUntaken(google: Google, project: string, claim: string, lease: number) {
  const latest = await latestEntry(google, project, `labels.untaken="${claim}"`, `labels.lease="${lease}"`);
  return latest && releaseIn(latest.jsonPayload ?? {}, latest.timestamp);
}

/** When a slice gave itself back, or Google ended its node. Source: Google's page tpu/docs/audit-logs. */
export async function readEnd(
  google: Google,
  { project, path, claim, lease, from }: { project: string; path: string; claim: string; lease: number; from: string },
): Promise<string | undefined> {
  const terms = ['protoPayload.methodName="tpu.nodes.terminate"', `protoPayload.resourceName="${path}"`];
  const log = `projects/${project}/logs/cloudaudit.googleapis.com%2Fsystem_event`;
  return (
    (await readRelease(google, project, claim, lease))?.at ??
    (await entriesIn(google, project, [...terms, `timestamp>="${from}"`], 1, log))[0]?.timestamp ??
    (await readUntaken(google, project, claim, lease))?.at
  );
}

/** The last word on a run, by the job itself, by `stop` or `restart`, or by its slice's release. */
export async function loggedRest(google: Google, project: string, run: string) {
  const latest = await latestEntry(google, project, `jsonPayload.services."${run}":*`);
  return (latest?.jsonPayload?.services as Record<string, Rest | "started"> | undefined)?.[run];
}

/** How long a job with a time limit has run, as its hosts last logged it. */
export async function loggedSeconds(google: Google, project: string, run: string): Promise<number> {
  return Number((await latestEntry(google, project, `jsonPayload.timed="${run}"`))?.jsonPayload?.ranSeconds) || 0;
}

async function latestEntry(google: Google, project: string, ...terms: string[]) {
  return (await entriesIn(google, project, terms, 1))[0];
}

function explain(error: unknown): never {
  if (!(error instanceof GoogleError) || error.httpStatus !== 403) throw error;
  const subject = "A slice with autoRelease is gone, and the log that says whether it gave itself back cannot be read:";
  throw error.with({ subject, fix: "Get roles/logging.viewer in the slice's project." });
}
