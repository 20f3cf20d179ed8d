// Merges a `podTemplate` into a pod's template, much as `kubectl patch` would.
import * as pulumi from "@pulumi/pulumi";
import { FUSE_DRIVER } from "../../catalog/gke";
import { isPending } from "../../inputs/pending";

/** What a patch calls the container that runs the program, whatever the workload calls it. */
export const MAIN = "main";

export type Patch = Readonly<Record<string, unknown>>;

interface Pod {
  readonly hostNetwork?: boolean;
  readonly dnsPolicy?: string;
  readonly volumes?: readonly { readonly name: string; readonly csi?: { readonly driver: string } }[];
}

export function isRecord(value: unknown): value is Patch {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !isPending(value);
}

/** What tells an entry of a list from the others. One volume may be mounted twice. */
export function keyOf(entry: unknown): string | undefined {
  const key = isRecord(entry) ? (entry.mountPath ?? entry.name) : undefined;
  return typeof key === "string" ? key : undefined;
}

/** Kubernetes takes only text as the values of these, and YAML and JavaScript often give numbers. */
const TEXTS = ["labels", "annotations", "nodeSelector", "value", "command", "args"];

function merged(base: unknown, patch: unknown, isText = false): unknown {
  if (Array.isArray(patch)) {
    const own: unknown[] = Array.isArray(base) ? base : [];
    const twinIn = (list: unknown[], entry: unknown) => list.find((one) => keyOf(one) && keyOf(one) === keyOf(entry));
    const added = patch.filter((entry) => !twinIn(own, entry)).map((entry) => merged(undefined, entry, isText));
    return [...own.map((entry) => merged(entry, twinIn(patch, entry))), ...added];
  }
  if (!isRecord(patch)) return patch === undefined ? base : isText ? String(patch) : patch;
  const own = isRecord(base) ? base : {};
  const entries = Object.keys(patch).map((key) => [key, merged(own[key], patch[key], isText || TEXTS.includes(key))]);
  return { ...own, ...Object.fromEntries(entries) };
}

/** On the host's network a pod would lose the cluster's names, and mount its buckets as the node's account. */
function forHostNetwork({ hostNetwork, dnsPolicy = "ClusterFirstWithHostNet", volumes = [] }: Pod): Patch {
  const buckets = volumes
    .filter(({ csi }) => csi?.driver === FUSE_DRIVER)
    .map(({ name }) => ({ name, csi: { volumeAttributes: { hostNetworkPodKSA: "true" } } }));
  return hostNetwork ? { spec: { dnsPolicy, volumes: buckets } } : {};
}

/** `main` is the name of the template's main container. */
export function patched(template: object, patch: pulumi.Output<Patch> | undefined, main: string): pulumi.Input<object> {
  if (!patch) return template;
  return pulumi.all([template, patch]).apply(([known, { metadata, spec = {} }]) => {
    const { containers, ...rest } = spec as { containers?: Patch[] };
    const named = containers?.map((one) => (one.name === MAIN ? { ...one, name: main } : one));
    const whole = merged(known, { metadata, spec: { ...rest, containers: named } }) as { spec: Pod };
    return merged(whole, forHostNetwork(whole.spec)) as object;
  });
}
