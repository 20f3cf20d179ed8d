// What nodes, pools and Kubernetes objects share: the label that says whose they are, and deleting one that is ours.
import { Failure } from "../catalog/faults/failure";
import { GoogleError } from "./client";
import { outlastOutage } from "./outage";
import { poll } from "./poll";

/** Ties a node, a pool or a Kubernetes object to the claim that made it. */
export const CLAIM_LABEL = "pulumi-tpu-claim";

/** Something of ours that has not gone yet. */
export interface Remainder {
  readonly state: string;
  /** Absent while Google would refuse it. */
  readonly remove?: () => Promise<unknown>;
}

/** Google's refusals for the time being: HTTP's on the call, or FAILED_PRECONDITION and ABORTED on its operation. */
const NOT_NOW = [400, 409, 9, 10];

const mayPass = (error: Error): error is Failure =>
  error instanceof Failure &&
  (NOT_NOW.includes(error.parts.code ?? 0) || (error instanceof GoogleError && error.retryable));

/** Deletes until `find` sees nothing of ours at `path`. `onWait` hears each new reason for waiting. */
export async function deleteUntilGone(
  path: string,
  seconds: number,
  find: () => Promise<Remainder | undefined>,
  onWait?: (obstacle: string, refused: boolean) => void,
): Promise<void> {
  let obstacle = "";
  const gone = await poll(seconds, async () => {
    const [left, before] = [await outlastOutage(find), obstacle];
    if (!left) return true;
    let refusal = "";
    await left.remove?.().catch((error: Error) => {
      if (!mayPass(error)) throw error;
      // Each of Google's errors ends in an id of its own.
      refusal = ` Google says: ${error.parts.evidence.replace(/\s*\[EID: \w+\]/, "")}`;
    });
    obstacle = `It is ${left.state}.${refusal}`;
    if (obstacle !== before) onWait?.(obstacle, refusal !== "");
    return undefined;
  }).catch((error: unknown) => {
    throw Failure.from(error).with({ remains: `${path} was not seen to go, and may still bill.` });
  });
  if (gone) return;
  const evidence = `${path} could not be deleted in ${seconds} s, and may still bill. ${obstacle}`;
  throw new Failure({ kind: "timeout", evidence });
}
