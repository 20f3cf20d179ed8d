// A node that format 1 saved, and that no later release has deployed, is deleted by Google's provider, by its name.
import { Failure } from "../../catalog/faults/failure";
import { CLAIM_LABEL } from "../../google/owners";
import { isRunning, type NodeSettings } from "../../google/slices/backend";
import { ownerOf } from "../../google/slices/owners";
import { thisRun } from "../common/run-record";
import { isIncarnationOf } from "../slices/live-hosts";
import { backendOf, pathOfSlice, type SliceRef } from "../slices/slice-ref";

interface FirstReady extends SliceRef {
  readonly component: string;
  readonly index: number;
  readonly incarnation?: string;
  readonly settings: NodeSettings;
}

/** Runs just before that delete. It keeps the provider from another's node, and the claim from one that may be retained. */
export async function guardFirstNode(ready: FirstReady): Promise<void> {
  const [backend, path] = [backendOf(ready), pathOfSlice(ready)];
  const status = await backend.observe({ machinesOnly: true });
  if (!status.id) return;
  const { phase, settings } = status;
  if (isIncarnationOf(status, ready.incarnation ?? "")) {
    thisRun.leaveToProvider(path);
    // The label goes too, as the claim may be deleted in a later run.
    if (settings.labels?.[CLAIM_LABEL] && !ready.queued && !thisRun.at(path).isInUse && isRunning(phase))
      await backend.patch(({ labels: { [CLAIM_LABEL]: _claim, ...labels } = {} }) => ({ labels }));
    return;
  }
  const [ownLine = ""] = ready.settings.metadata?.["ssh-keys"]?.split("\n") ?? [];
  if (ready.queued || (ownLine && settings.metadata?.["ssh-keys"]?.includes(ownLine))) return;
  throw new Failure({
    kind: "owner",
    evidence: `The slice "${ready.name}" is no longer the one that this stack made: it belongs to ${ownerOf(settings) ?? "somebody else"}. It was left as it is.`,
    fix: `Run \`pulumi state delete --target-dependents\` with the URN that ends in "::${ready.component}-${ready.index}", and try again.`,
  });
}
