import type * as pulumi from "@pulumi/pulumi";
import type { PinsProps } from "../../lifecycle/runtime/pins";
import type { LockReport } from "../../remote/steps";
import { disposable } from "../common/component";
import type { GivenFields } from "../common/given";
import { LifecycleResource } from "../common/resource";

/**
 * The lock that a new one replaces, and the new one if this machine can make it. The old comes from the state, as the
 * hosts that had it may be gone.
 */
export class Pins extends LifecycleResource<PinsProps> {
  declare readonly previous: pulumi.Output<LockReport | undefined>;
  declare readonly resolved: pulumi.Output<string | undefined>;

  constructor(name: string, inputs: GivenFields<Omit<PinsProps, "previous" | "resolved">>, parent: pulumi.Resource) {
    super("Pins", name, inputs, ["previous", "resolved"], disposable(parent));
  }
}

/** How a lock differs from the one before, or nothing. */
export function describeChanges(before: string, after: string): string | undefined {
  const entries = (lock: string) => [...lock.matchAll(/^([\w.-]+)(?:==([^\s;]+))?/gm)];
  const versions = (lock: string) => new Map(entries(lock).map(([, name, version]) => [name, version ?? "from a URL"]));
  const [old, now] = [versions(before), versions(after)];
  const changes = [...new Set([...now.keys(), ...old.keys()])].sort().flatMap((name) => {
    const [was, is] = [old.get(name), now.get(name)];
    return was === is ? [] : was && is ? `${name} ${was} -> ${is}` : is ? `${name} ${is} (new)` : `${name} (removed)`;
  });
  return changes.length > 0 ? `The lock has changed: ${changes.join(", ")}.` : undefined;
}
