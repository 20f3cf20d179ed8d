import { failureOfPool, type Pool } from "../../google/pools";
import { asksToReplace } from "../common/engine";

/** What stops a deploy that would otherwise pass over a pool that GKE calls unusable. */
export function brokenPool(path: string, pool: Pool, resourceName: string): string | undefined {
  if (pool.status !== "ERROR" || asksToReplace(resourceName)) return undefined;
  return failureOfPool(pool)?.with({
    subject: `The pool "${path.split("/").at(-1)}" is in error.`,
    remains: `It was left alone. To make it again, which ends any pods on it, add --replace '**::${resourceName}'.`,
  }).message;
}
