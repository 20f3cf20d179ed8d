// What a `podTemplate` may say. It is judged by itself, as a preview often does not know the pod that it is for.
import * as pulumi from "@pulumi/pulumi";
import { TPU_RESOURCE } from "../../catalog/gke";
import { CONTAINER_FIELDS, POD_FIELDS } from "../../catalog/pods";
import { nearest, Problems, quote } from "../../catalog/problems";
import { isPending } from "../../inputs/pending";
import { asSpelled, checkInput } from "../../inputs/user-error";
import { tell } from "../common/tell";
import { PLACING_KEYS } from "./names";
import { isRecord, keyOf, MAIN, type Patch } from "./pod-patch";

export const OWN_LABELS =
  /^(pulumi-tpu\b.*|(.*\.)?(ray\.io|jobset\.sigs\.k8s\.io|kueue\.x-k8s\.io|batch\.kubernetes\.io)\/.*|job-name)$/;
export const OWN_FOLDER = /^(\/opt(\/pulumi-tpu(\/.*)?)?)$/;

export interface PatchRules {
  /** The names that the main container has in the pods, which stand for `main`. */
  readonly containers: readonly string[];
  /** Set if the pods are to end, which a further container would keep them from. */
  readonly ends?: boolean;
  /** Further paths that it must leave alone, with what to do. */
  readonly fixed?: readonly Fixed[];
  /** The labels that a controller or this package sets. */
  readonly labels: RegExp;
}

type Fixed = readonly [path: RegExp, fix: string];

const PLACEMENT = "the placement decides where the pods run, so change that";
const PROOF = "the proof and the runtime depend on it, so remove it";

/** In a path, an entry of a list stands under its name. */
const FIXED: readonly Fixed[] = [
  [/^spec\.(nodeName|affinity\.nodeAffinity\.required\w+)$/, `${PLACEMENT}, or add to spec.nodeSelector`],
  [/^spec\.(hostname\w*|subdomain|setHostnameAsFQDN)$/, "the hosts find each other by their names, so remove it"],
  [/^spec\.serviceAccount\w*$/, "use the argument serviceAccount"],
  [/^spec\.restartPolicy$/, "remove it, as the pods' controller starts them again"],
  [/^spec\.containers\[main\]\.image$/, "use runtime.image"],
  [/^spec\.containers\[main\]\.(command|args|restartPolicy\w*|terminationMessage\w+)$/, PROOF],
  [/^spec\.containers\[main\]\.env\[(PULUMI_TPU_\w+|RAY_AUTH_\w+)\]$/, PROOF],
  [/^spec\.containers\[main\]\.env\[(PATH|PYTHONPATH|LD_LIBRARY_PATH)\]$/, "set it in runtime.env, which adds to it"],
  [/^spec\.containers\[main\]\.env\[(TPU_WORKER_\w+|MEGASCALE_(NUM_SLICES|SLICE_ID|COORDINATOR_ADDRESS))\]$/, PROOF],
  [/^spec\.containers\[main\]\.volumeMounts\[\/opt(\/pulumi-tpu\b.*)?\]$/, PROOF],
  [/^spec\.initContainers\[install\]\.(?!name|resources|securityContext|volumeMounts|env)\w+$/, PROOF],
  [/^spec\.volumes\[(runtime|work|source|lock-file|shared-memory|(bucket|volume)-\d+)\]$/, "give yours another name"],
  [
    new RegExp(`\\.resources\\.\\w+\\.${TPU_RESOURCE}$`),
    "the placement gives all of a node's chips to the main container, so remove it",
  ],
];

/** Undefined if it says nothing. One that holds Outputs is judged again once they are known. */
export function readPatch(problems: Problems, argument: string, typed: unknown, rules: PatchRules) {
  if (typed === undefined || (isRecord(typed) && Object.keys(typed).length === 0)) return undefined;
  const first = new Problems();
  const isSound = problems.attempt(() => first.settle(isPending(typed) || judge(first, argument, typed, rules)));
  first.warnings.forEach((warning) => problems.warn(warning));
  if (!isSound) return undefined;
  const patch = pulumi.output(typed as Patch);
  const warning = `${argument} holds a secret, which all who may list the pods can read. Give it in runtime.env.`;
  void pulumi.isSecret(patch).then((isSecret) => (isSecret ? tell.warn(asSpelled(warning)) : undefined));
  return patch.apply((known) => checkInput("A pod's patch", (own) => judge(own, argument, known ?? {}, rules)));
}

function judge(problems: Problems, argument: string, typed: unknown, rules: PatchRules): Patch {
  if (!isRecord(typed))
    return problems.add(`${argument} is not a patch; write it like { spec: { hostNetwork: true } }.`) ?? {};
  const patch = withMainNamed(typed, rules);
  const refuse = (path: string, problem: string) => problems.add(`${argument}.${path} ${problem}.`);
  const visit = (value: unknown, path: string, key: string): void => {
    const fix =
      [...(rules.fixed ?? []), ...FIXED].find(([pattern]) => pattern.test(path))?.[1] ?? fixOfKey(path, key, rules);
    if (fix) return refuse(path, `cannot be patched; ${fix}`);
    if (value === null || key.startsWith("$"))
      return refuse(path, "would take something away; a patch can only add or change");
    if (isPending(value)) return;
    const shape = shapeAt(path);
    if (shape && !(shape === "a list" ? Array.isArray(value) : isRecord(value)))
      return refuse(path, `is not ${shape}; write it as in a Kubernetes manifest`);
    if (Array.isArray(value)) value.forEach((entry, at) => visit(entry, `${path}[${keyOf(entry) ?? at}]`, ""));
    if (!isRecord(value)) return;
    checkFields(problems, argument, path, value);
    for (const [inner, one] of Object.entries(value))
      if (one !== undefined) visit(one, path ? `${path}.${inner}` : inner, inner);
  };
  visit(patch, "", "");
  const containers = isRecord(patch.spec) && Array.isArray(patch.spec.containers) ? patch.spec.containers : [];
  for (const { name } of containers.filter(isRecord).filter(({ name }) => rules.ends && name !== MAIN)) {
    problems.add(
      `${argument}.spec.containers has ${quote(name)}, which would keep the job from ending; name it "${MAIN}" to ` +
        'patch the program\'s own, or put a sidecar in spec.initContainers with restartPolicy: "Always".',
    );
  }
  return patch;
}

function withMainNamed(patch: Patch, { containers: names }: PatchRules): Patch {
  const { spec } = patch;
  if (!isRecord(spec) || !Array.isArray(spec.containers)) return patch;
  const renamed = (one: unknown) =>
    isRecord(one) && (one.name === undefined || names.includes(one.name as string)) ? { ...one, name: MAIN } : one;
  return { ...patch, spec: { ...spec, containers: spec.containers.map(renamed) } };
}

function fixOfKey(path: string, key: string, { labels }: PatchRules): string | undefined {
  if (path === `spec.nodeSelector.${key}` && PLACING_KEYS.test(key)) return PLACEMENT;
  return path === `metadata.labels.${key}` && labels.test(key) ? "a controller sets it, so remove it" : undefined;
}

/** What a value must be that is merged with one of this package's, which anything else would replace. */
function shapeAt(path: string): string | undefined {
  const inContainer = path.replace(/^spec\.(containers|initContainers)\[[^\]]*\]/, "container");
  if (/^(spec\.(\w*[cC]ontainers|volumes|tolerations)|container\.(env|envFrom|ports|volumeMounts))$/.test(inContainer))
    return "a list";
  const objects =
    /^(metadata(\.\w+s)?|spec(\.(nodeSelector|affinity(\.\w+)?))?|container(\.resources(\.(limits|requests))?)?)$/;
  return objects.test(inContainer) ? "an object" : undefined;
}

/** Kubernetes may drop a field that it does not know without a word. */
function checkFields(problems: Problems, argument: string, path: string, value: Patch): void {
  const isContainer = /^spec\.(containers|initContainers)\[[^\]]*\]$/.test(path);
  const tops: Record<string, string[]> = { "": ["metadata", "spec"], metadata: ["labels", "annotations"] };
  const fields = tops[path] ?? (path === "spec" ? POD_FIELDS : isContainer ? CONTAINER_FIELDS : undefined);
  const prefix = [argument, path].filter(Boolean).join(".");
  for (const key of fields ? Object.keys(value).filter((key) => !fields.includes(key)) : []) {
    const guess = !path && POD_FIELDS.includes(key) ? `spec.${key}` : nearest(key, fields ?? []);
    if (guess) problems.add(`${prefix}.${key} is not a field; did you mean ${prefix}.${guess}?`);
    else if (tops[path]) problems.add(`${prefix}.${key} is not a field; use ${tops[path].join(" or ")}.`);
    else problems.warn(`${prefix}.${key} is not a field that Kubernetes 1.34 has.`);
  }
}
