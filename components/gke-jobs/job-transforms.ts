// A JobSet's spec is never edited in place, so what a user's transforms do to it must replace the JobSet, as any edit does.
import * as pulumi from "@pulumi/pulumi";
import { digest } from "../../catalog/digest";
import type { Metadata } from "../../google/kubernetes";
import { claimOf, OURS } from "../../google/objects";
import { isEntryOf } from "../../lifecycle/gke/object-decision";
import { Declared } from "../common/declared";
import { valueOf } from "../common/outputs";
import { hasEngine } from "../common/sdk";
import { tell } from "../common/tell";
import { savedState } from "../gke/earlier-self";

/** A digest of what transforms have done to the spec. */
const TRANSFORMED = `${OURS}/transformed`;
/** Its change replaces the JobSet. It follows the other, except where an earlier release started the job. */
export const REVISION = `${OURS}/revision`;

interface DeclaredJob {
  readonly owner: pulumi.Resource;
  readonly name: string;
  /** Its claim's. */
  readonly label: pulumi.Output<string | undefined>;
  /** As this package declares it. */
  readonly spec: pulumi.Input<pulumi.Inputs>;
}

const jobs = new Declared<DeclaredJob>();
/** A job is here before its JobSet is registered. Waiting for all labels would deadlock where one job waits for another. */
const byLabel = new Declared<DeclaredJob>();

/** Each value with its path. An entry of a list goes by its name, so that no entry of ours can move one of the user's. */
function leavesOf(value: unknown, path = ""): string[] {
  if (value === undefined || value === null) return [];
  if (typeof value !== "object") return [`${path}=${JSON.stringify(value)}`];
  if (!Array.isArray(value)) return Object.entries(value).flatMap(([key, inner]) => leavesOf(inner, `${path}.${key}`));
  const keyOf = (entry: { name?: string } | undefined, at: number) =>
    entry?.name ?? (typeof entry === "object" ? "" : at);
  return value.flatMap((entry, at) => leavesOf(entry, `${path}[${keyOf(entry, at)}]`));
}

/** Undefined if the two mean the same. It does not depend on the parts that they share. */
export function differenceOf(declared: unknown, transformed: unknown): string | undefined {
  const [before, after] = [leavesOf(declared), leavesOf(transformed)];
  const only = (these: string[], those: string[]) => these.filter((leaf) => !those.includes(leaf)).sort();
  const changes = [only(after, before), only(before, after)];
  return changes.flat().length > 0 ? digest(changes, 16) : undefined;
}

function annotationsFor({ owner, name }: DeclaredJob, metadata: Metadata, difference: string | undefined) {
  const object = { ...metadata, apiVersion: "", kind: "JobSet" };
  const entry = savedState().find((entry) => isEntryOf(entry, object) && !entry.pendingReplacement);
  const saved = entry?.inputs?.metadata as Metadata | undefined;
  if (!saved) return { [TRANSFORMED]: difference, [REVISION]: difference };
  const isSame = saved.annotations?.[TRANSFORMED] === difference;
  const warning = claimOf(saved)
    ? `The change to the transforms of its pods restarts the job "${name}", or runs it again if it has ended.`
    : `An earlier release started the job "${name}". A transform that was added since takes effect at its next change.`;
  if (!isSame) void tell.warn(warning, owner);
  const revision = isSame || !claimOf(saved) ? saved.annotations?.[REVISION] : (difference ?? "none");
  return { [TRANSFORMED]: difference, [REVISION]: revision };
}

const markTransformed: pulumi.ResourceTransform = async ({ type, props, opts }) => {
  const metadata = type.endsWith(":JobSet") ? await valueOf<Metadata>(pulumi.output(props.metadata)) : undefined;
  const [job] = metadata ? byLabel.at(claimOf(metadata)) : [];
  const declared = job && (await valueOf(pulumi.output(job.spec)));
  if (!metadata || !job || !declared) return undefined;
  const marks = pulumi.output(props.spec).apply((spec) => annotationsFor(job, metadata, differenceOf(declared, spec)));
  const marked = pulumi
    .all([props.metadata, pulumi.unsecret(marks)])
    .apply(([own, marks]) => ({ ...own, annotations: { ...own.annotations, ...marks } }));
  return { props: { ...props, metadata: marked }, opts };
};

/** Only a transform of the whole stack runs after those of the job and of its parents. */
export function followTransforms(job: DeclaredJob): void {
  job.label.apply((label) => label && byLabel.at(label).push(job));
  if (hasEngine() && jobs.at().push(job) === 1) pulumi.runtime.registerResourceTransform(markTransformed);
}
