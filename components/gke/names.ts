import * as pulumi from "@pulumi/pulumi";
import { digest } from "../../catalog/digest";
import { MAX_GKE_NAME, NODE_LABELS, TPU_RESOURCE } from "../../catalog/gke";
import { quote, type Problems } from "../../catalog/problems";
import { OURS } from "../../google/objects";

export { OURS };

/** The labels and taints by which pods find a slice. */
export const PLACING_KEYS = new RegExp(`^(${[...Object.values(NODE_LABELS), TPU_RESOURCE, `${OURS}/.*`].join("|")})$`);

/** Any text as a name that GKE and Kubernetes take. One that had to be cut or changed ends in a digest. */
export function slug(text: string, most = Infinity): string {
  const name = text
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .replace(/^-|-$/g, "")
    .replace(/^(?![a-z])/, "tpu-");
  const lossless = name.length <= most && /^[\w .-]*[a-z0-9]$/i.test(text);
  return lossless ? name : `${name.slice(0, most - 7).replace(/-$/, "")}-${digest(text, 6)}`;
}

/** The default name of what several stacks may have in one cluster. */
export function withStack(componentName: string): string {
  return slug(`${componentName}-${pulumi.getStack()}`, MAX_GKE_NAME);
}

/** Reads a name that the user chose, which is never changed for them. */
export function readName(problems: Problems, argument: string, typed: unknown, most: number): string | undefined {
  const name = typeof typed === "string" ? typed.trim() : "";
  if (/^[a-z]([-a-z0-9]*[a-z0-9])?$/.test(name) && name.length <= most) return name;
  return problems.add(
    `${argument} ${quote(typed)} is not allowed; use at most ${most} lower-case letters, digits and hyphens, ` +
      `such as "${slug(name || "ml", most)}".`,
  );
}

/** A namespace, unlike most names, may start with a digit. */
export function readNamespace(problems: Problems, typed: unknown): string {
  if (typeof typed !== "string" || /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(typed)) return typed as string;
  return readName(problems, "namespace", typed, 63) ?? "default";
}
