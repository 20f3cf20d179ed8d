import type * as pulumi from "@pulumi/pulumi";
import { backendOf, type SliceRef } from "../../lifecycle/slices/slice-ref";
import { tell } from "../common/tell";

/** Google takes a request within seconds, or refuses it. */
const QUIET_SECONDS = 30;

/**
 * Google's provider says nothing while it makes a node, nor while it retries a refusal for quota until its timeout. This
 * says which of the two it is doing. It gives the way to call that off.
 */
export function explainLongCreate(ref: SliceRef, timeoutSeconds: number, parent: pulumi.Resource): () => void {
  let ended = false;
  const explain = async () => {
    const { id, state } = await backendOf(ref).observe({ machinesOnly: true });
    if (ended) return;
    if (id) {
      return tell.info(
        `${ref.name}: ${state}. Waiting up to ${timeoutSeconds} s for it to be ready. ` +
          "Leaving is safe: the next `pulumi up` keeps it, and it bills whenever it is ready.",
        parent,
      );
    }
    await tell.warn(
      `Google has not taken the request for "${ref.name}". Its provider tries again for up to ${timeoutSeconds} s, and ` +
        "only then shows why. The usual reason is quota, which `pulumi-tpu quota` shows, or else a rate limit. " +
        "Leaving is safe: nothing bills for it yet.",
      parent,
    );
  };
  const delay = Math.min(QUIET_SECONDS, timeoutSeconds / 3) * 1000;
  // If Google cannot be read, the provider's own error will say so.
  const timer = setTimeout(() => void explain().catch(() => undefined), delay).unref();
  return () => {
    ended = true;
    clearTimeout(timer);
  };
}
