import { text } from "node:stream/consumers";
import { OUTCOME } from "./jobs";
import type { Kubernetes, Metadata } from "./kubernetes";

/** What the agent has found wrong in the pod of one of its Jobs. Undefined if it never ran, or was killed. */
export async function verdictOf(cluster: Kubernetes, namespace: string, job: string): Promise<string | undefined> {
  const pods = `/api/v1/namespaces/${namespace}/pods`;
  const found = await cluster.list<{ metadata: Metadata; status: { phase: string } }>(pods, `job-name=${job}`);
  const pod = found.find(({ metadata, status }) => !metadata.deletionTimestamp && status.phase === "Failed");
  const log = pod && (await cluster.stream(`${pods}/${pod.metadata.name}/log?container=check`));
  const line = log && (await text(log)).split("\n").findLast((line) => line.startsWith(OUTCOME));
  return (line && JSON.parse(line.slice(OUTCOME.length)).verdict) || undefined;
}
