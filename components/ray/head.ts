// Waits for the head of a new RayCluster that has no check to do so.
import type * as pulumi from "@pulumi/pulumi";
import { Kubernetes, pathOf, patiently, type Condition, type ObjectName } from "../../google/kubernetes";
import { poll } from "../../google/poll";
import { connect, type GoogleProps } from "../../lifecycle/common/provider";
import type { GivenFields } from "../common/given";
import { hooksFor, whenKnown } from "../common/hooks";
import { hasOwnWayIn, whereIs, type ClusterPlace } from "../gke/cluster-path";

const READY = "HeadPodReady";

export interface HeadWait {
  readonly annotations?: Readonly<Record<string, string>>;
  readonly hooks?: pulumi.ResourceHookBinding;
}

/**
 * The provider's own wait also follows each update, and lasts until KubeRay has noted that, which it does only once its
 * status changes. So it is used only where nothing else reaches the cluster.
 */
export function waitForHead(
  owner: pulumi.Resource,
  place: ClusterPlace,
  object: GivenFields<ObjectName> & { readonly name: string },
  seconds: number,
): HeadWait {
  if (hasOwnWayIn(owner, place)) return { annotations: { "pulumi.com/waitFor": `condition=${READY}` } };
  const afterCreate = async () => {
    const known = await whenKnown({ ...whereIs(owner, place), object });
    const cluster = await Kubernetes.open(connect(known.google as GoogleProps), known.cluster);
    let head: Condition | undefined;
    const isReady = async () => {
      const read = async () =>
        cluster?.find<{ status?: { conditions?: Condition[] } }>(pathOf(known.object as ObjectName));
      head = (await patiently(read))?.status?.conditions?.find(({ type }) => type === READY);
      return head?.status === "True" || undefined;
    };
    if (await poll(seconds, isReady)) return;
    throw new Error(`The head of RayCluster ${object.name} was not ready in ${seconds} s. ${head?.message ?? ""}`);
  };
  return { hooks: hooksFor(`${object.name}-head`, { afterCreate }) };
}
