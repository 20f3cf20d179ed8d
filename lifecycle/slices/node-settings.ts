// What this package puts on a node that is already running. Whatever others have put there stays.
import { isDeepStrictEqual } from "node:util";
import { digest } from "../../catalog/digest";
import type { NodeSettings } from "../../google/slices/backend";
import { onceTaken, withoutFirstBoot } from "../../google/slices/first-boot";
import type { ReleaseRules } from "../../remote/auto-release";

const SSH_KEYS = "ssh-keys";

const linesOf = (text = "") =>
  text
    .split(/\r?\n/)
    .map((line) => line.trim())
    .filter(Boolean);

/** A mark of one entry of a node's settings. Marks are in users' state, so this may never change. */
const markOf = (field: string, ...entry: string[]) => digest([field, ...entry], 12);

/** Marks by which each entry can be known again later, without keeping values that may be secret. */
export function marksOf({
  metadata: { [SSH_KEYS]: keys, ...metadata } = {},
  labels = {},
  tags = [],
}: NodeSettings): string[] {
  return [
    ...linesOf(keys).map((line) => markOf(SSH_KEYS, line)),
    ...Object.entries(metadata).map((entry) => markOf("metadata", ...entry)),
    ...Object.entries(labels).map((entry) => markOf("labels", ...entry)),
    ...tags.map((tag) => markOf("tags", tag)),
  ];
}

/** What this stack has put on a node at any time. */
export interface GivenSettings {
  readonly marks: readonly string[];
  /** The slice's own public key, under whichever user. */
  readonly ownKey?: string;
  /** Set where Google's provider keeps the labels and tags. The marks may hold the same ones, from an earlier slice. */
  readonly onlyMetadata?: boolean;
  /** Set for the stack's own slice, whose limits from its first boot then give way to these. */
  readonly takes?: { readonly autoRelease?: ReleaseRules };
}

/** The fields to patch so that a node has the settings that we want now, and none that we gave and have withdrawn. */
export function patchFor(node: NodeSettings, given: GivenSettings, now: NodeSettings): NodeSettings {
  const { takes } = given;
  const plain = takes ? { ...node, metadata: withoutFirstBoot(node.metadata) } : node;
  const wanted = fieldsFor(plain, given, now);
  const fields = { ...wanted, ...(takes && { metadata: onceTaken(node, wanted.metadata, takes.autoRelease) }) };
  const current = {
    description: node.description,
    metadata: { ...node.metadata },
    labels: { ...node.labels },
    tags: [...(node.tags ?? [])],
  };
  return Object.fromEntries(
    Object.entries(fields).filter(([key, value]) => !isDeepStrictEqual(value, current[key as keyof typeof current])),
  );
}

function fieldsFor(node: NodeSettings, { marks, ownKey, onlyMetadata }: GivenSettings, now: NodeSettings) {
  const given = new Set(marks);
  const list = (field: string, has: readonly string[], wanted: readonly string[]) => {
    const isOurs = (entry: string) => given.has(markOf(field, entry)) || (ownKey && entry.endsWith(`:${ownKey}`));
    return [...new Set([...has.filter((entry) => wanted.includes(entry) || !isOurs(entry)), ...wanted])];
  };
  const map = (field: "metadata" | "labels") => {
    const theirs = Object.entries(node[field] ?? {}).filter((entry) => !given.has(markOf(field, ...entry)));
    return { ...Object.fromEntries(theirs), ...now[field] };
  };
  const has = linesOf(node.metadata?.[SSH_KEYS]);
  const keys = list(SSH_KEYS, has, linesOf(now.metadata?.[SSH_KEYS]));
  const { [SSH_KEYS]: _keys, ...metadata } = map("metadata");
  const text = isDeepStrictEqual(keys, has) ? node.metadata?.[SSH_KEYS] : keys.join("\n");
  return {
    description: now.description ?? node.description,
    metadata: { ...metadata, ...(text && { [SSH_KEYS]: text }) },
    ...(!onlyMetadata && { labels: map("labels"), tags: list("tags", node.tags ?? [], now.tags ?? []) }),
  };
}
