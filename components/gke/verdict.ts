// The provider repeats a failed pod's last message among its own words, so the agent leaves only a headline there.
import type * as pulumi from "@pulumi/pulumi";
import type { Kubernetes } from "../../google/kubernetes";
import { verdictOf } from "../../google/verdict";
import { lookInto, type Landlord } from "../../lifecycle/gke/tenancy";
import { whenKnown } from "../common/hooks";
import { tell } from "../common/tell";
import type { PodScope } from "./pod-runtime";
import { landlordOf } from "./tenancy";

/** Shows, once and under the component, why one of the agent's Jobs has failed. */
export async function showVerdict({ owner, cluster }: PodScope, namespace: pulumi.Input<string>, job: string) {
  const known = await whenKnown({ landlord: landlordOf(owner, cluster), namespace });
  const unread = `The cause could not be read. See it with: kubectl --namespace ${known.namespace} logs job/${job}`;
  const read = async (live: Kubernetes) => [await verdictOf(live, known.namespace, job)];
  const [verdict] = await lookInto(known.landlord as Landlord, read).catch(() => [unread]);
  if (verdict) await tell.error(verdict, owner);
}
