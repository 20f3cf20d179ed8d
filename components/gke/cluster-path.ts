import * as pulumi from "@pulumi/pulumi";
import { googleOf } from "../common/google";

/** The parts of a `ClusterAccess` that say where the cluster is, and who gave the way in. */
export interface ClusterPlace {
  readonly name: pulumi.Input<string>;
  readonly location: pulumi.Input<string>;
  readonly project?: pulumi.Input<string | undefined>;
  readonly plannedName?: string;
  readonly inside?: Pick<pulumi.CustomResourceOptions, "deletedWith">;
}

/** Whether the user has given a kubeconfig or a provider. Google's credentials may then not open the cluster. */
export function hasOwnWayIn(owner: pulumi.Resource, place: ClusterPlace): boolean {
  return !place.inside || owner.getProvider("kubernetes::") !== undefined;
}

/** How a provider of ours finds the cluster. By default the path does not wait for a cluster that is being made. */
export function whereIs(owner: pulumi.Resource, place: ClusterPlace, name = place.plannedName ?? place.name) {
  const google = googleOf(owner, place.project as pulumi.Input<string> | undefined);
  return {
    google,
    cluster: pulumi.interpolate`projects/${google.project}/locations/${place.location}/clusters/${name}`,
  };
}
