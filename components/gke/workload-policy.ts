import type * as pulumi from "@pulumi/pulumi";
import { compute } from "../common/libraries";

/** Declares the policy that holds a TPU7x slice together, and gives its name. It is free, and pools can share it. */
export function declareWorkloadPolicy(
  name: string,
  policy: { name: string; topology: string; region: string; project?: pulumi.Input<string> },
  opts: pulumi.CustomResourceOptions,
): pulumi.Resource {
  const { topology, ...where } = policy;
  return new (compute().ResourcePolicy)(
    name,
    { ...where, workloadPolicy: { type: "HIGH_THROUGHPUT", acceleratorTopology: topology } },
    // A new topology has a new name, for which Google's provider would try an update. The old policy must outlast its pools.
    { ...opts, replaceOnChanges: ["name"], deleteBeforeReplace: false },
  );
}
