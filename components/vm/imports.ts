// The engine saves an imported node as Google has it, with nothing marked secret, and then keeps what it is told to
// ignore. So in the run that imports a node, metadata with a secret is not ignored: it is what Google has, marked.
import * as pulumi from "@pulumi/pulumi";
import { poll } from "../../google/poll";
import { readEntry } from "../../lifecycle/common/entries";
import { backendOf, pathOfSlice, type SliceRef } from "../../lifecycle/slices/slice-ref";
import type { SliceRefInput } from "../hosts/access";
import { valueOf } from "../common/outputs";
import type { entryAddress } from "../common/entry-claim";

/** With no difference the engine would take no step after the import, and so not save the secret in its place. */
const DIFFERENCE = { "pulumi-tpu-imported": "true" };

export function hidingMetadata(ref: SliceRefInput, bootSeconds: number): pulumi.ResourceTransform {
  return async ({ props, opts }) => {
    const known = (await valueOf<unknown>(pulumi.output(ref))) as SliceRef | undefined;
    if (!known || !(await pulumi.isSecret(pulumi.output(props.metadata)))) return undefined;
    // Google refuses to patch a node that it is still making.
    const look = () => backendOf(known).observe();
    const settled = () => look().then((status) => (status.phase === "booting" ? undefined : status));
    const { settings } = (await poll(pulumi.runtime.isDryRun() ? 0 : bootSeconds, settled)) ?? (await look());
    const ignoreChanges = opts.ignoreChanges?.filter((key) => key !== "metadata");
    return {
      props: { ...props, metadata: pulumi.secret({ ...settings.metadata, ...DIFFERENCE }) },
      opts: { ...opts, ignoreChanges, additionalSecretOutputs: ["metadata"] },
    };
  };
}

/** The argument `import` may stay for many runs, of which only the first imports. */
export function hidingFirstImport(ref: SliceRefInput, bootSeconds: number, address: ReturnType<typeof entryAddress>) {
  return async (resource: pulumi.ResourceTransformArgs) => {
    const known = (await valueOf<unknown>(pulumi.output(ref))) as SliceRef | undefined;
    const state = known && (await readEntry({ ...address, urn: await address.urn }, pathOfSlice(known)));
    const isNode = resource.type === "gcp:tpu/v2Vm:V2Vm";
    return isNode && !state?.entry ? hidingMetadata(ref, bootSeconds)(resource) : undefined;
  };
}
