import { digest } from "../../catalog/digest";
import { addRule, readRule } from "../../google/firewalls";
import { CLAIM_LABEL } from "../../google/owners";
import { isRunning } from "../../google/slices/backend";
import { limitsIn, withoutFirstBoot } from "../../google/slices/first-boot";
import { isClaimedBy, LEASE_LABEL } from "../../google/slices/owners";
import { warn } from "../../remote/say";
import { connect } from "../common/provider";
import { backendOf, type SliceRef } from "./slice-ref";

/** A node that may come to outlive its place in the stack. */
export interface KeptNode extends SliceRef {
  readonly label: string;
  readonly tag: string;
  /** The paths of the firewall rules for that tag. */
  readonly rules: readonly string[];
}

/**
 * Makes a retained node nobody's, so that any stack can import it. The stack's firewall rules will go or change, so it
 * gets copies of them under a tag of its own. False if no living slice is there to keep.
 */
export async function handOver(kept: KeptNode): Promise<boolean> {
  const [google, backend] = [connect(kept.google), backendOf(kept)];
  const { phase, death, settings } = await backend.observe();
  if (death || !isClaimedBy(settings, kept)) return false;
  const rules = await Promise.all(kept.rules.map((path) => readRule(google, path)));
  // Only a running node can be edited. Any other keeps its tag, which the copies then name.
  const suffix = digest([kept.tag, rules], 6);
  const tag = isRunning(phase) ? `tpu-kept-${suffix}` : kept.tag;
  const retag = (tags?: readonly string[]) => tags?.map((other) => (other === kept.tag ? tag : other));
  for (const [index, rule] of rules.entries()) {
    if (!rule) continue;
    const name = `${rule.name.slice(0, 51)}-kept-${suffix}`;
    const copy = { ...rule, name, sourceTags: retag(rule.sourceTags), targetTags: retag(rule.targetTags) };
    await addRule(google, kept.rules[index] ?? "", copy);
  }
  if (isRunning(phase)) {
    await backend.patch((now) => {
      const { [CLAIM_LABEL]: _claim, [LEASE_LABEL]: _lease, ...labels } = now.labels ?? {};
      return {
        labels,
        tags: retag(now.tags ?? []),
        ...(limitsIn(now) && { metadata: withoutFirstBoot(now.metadata) }),
      };
    });
  }
  const copies = rules.length > 0 ? ` Its firewall rules are now those whose names end in "-kept-${suffix}".` : "";
  warn(`The slice "${kept.name}" in ${kept.zone} is retained, and goes on billing.${copies}`);
  return true;
}
