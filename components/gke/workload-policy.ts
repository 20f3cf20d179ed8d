import type * as pulumi from "@pulumi/pulumi";
import { compute } from "../common/libraries";

/** Declares the policy that holds a TPU7x slice together, and gives its name. It is free, and pools can share it. */
export function declareWorkloadPolicy(
  name: string,
  policy: { name: string; topology: string; region: string; project?: pulumi.Input<string> },
  opts: pulumi.CustomResourceOptions,
): pulumi.Resource {
  // Google's provider takes a new name for an update, of a policy that does not exist.
  opts = { ...opts, replaceOnChanges: ["name"] };
  const { topology, ...where } = policy;
  return new (compute().ResourcePolicy)(
    name,
    { ...where, workloadPolicy: { type: "HIGH_THROUGHPUT", acceleratorTopology: topology } },
    // A new topology has a new name, and the old policy cannot go until its pools have.
    { ...opts, deleteBeforeReplace: false },
  );
}
