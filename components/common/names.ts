import * as pulumi from "@pulumi/pulumi";
import { digest } from "../../catalog/digest";
import { hasEngine } from "./sdk";

/**
 * A name that Google and a file system both take, from any text. Text that had to change gets a short hash, so that
 * different texts keep different names. Names are in users' state, so this may never change.
 */
export function safeName(text: string, longest = 48): string {
  if (/^[a-z]([a-z0-9-]*[a-z0-9])?$/.test(text) && text.length <= longest) return text;
  const words = text
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .replace(/^[^a-z]+/, "");
  return `${words.slice(0, longest - 5).replace(/-$/, "") || "tpu"}-${digest(text, 4)}`;
}

/** The stack as `--stack` takes it. Backends that have no organizations call theirs "organization". */
export function stackToType(): string {
  const [organization] = stackName().split("/");
  return organization === "organization" ? pulumi.getStack() : `${organization}/${pulumi.getStack()}`;
}

export function stackName(): string {
  // Under mocks, asking for an organization that was not given is an error.
  return `${hasEngine() ? pulumi.getOrganization() : "organization"}/${pulumi.getProject()}/${pulumi.getStack()}`;
}
