import * as pulumi from "@pulumi/pulumi";
import { digest } from "../../catalog/digest";
import type { NoticeProps } from "../../lifecycle/common/notice";
import { disposable } from "./component";
import { LifecycleResource } from "./resource";
import { tell } from "./tell";

/**
 * Has the preview say in plain words what a change will stop, restart or lose. It remembers some marks from the last
 * deploy, and `warn` words those that have changed. Put behind a step, it says so until that step has succeeded.
 */
export class Notice extends LifecycleResource<NoticeProps> {
  declare private readonly changes: pulumi.Output<string[] | undefined>;

  constructor(
    name: string,
    marks: Readonly<Record<string, pulumi.Input<string>>>,
    warn: (changes: readonly string[]) => string | undefined,
    parent: pulumi.Resource,
    dependsOn?: pulumi.Resource,
    disks?: Promise<NoticeProps["disks"]>,
  ) {
    super("Notice", `${name}-notice`, { marks, disks }, ["changes"], { ...disposable(parent), dependsOn });
    this.changes.apply((changes) => {
      const warning = changes?.length && warn(changes);
      if (warning) void tell.warn(warning, parent);
    });
  }
}

/** A mark that the order of keys does not change. That of a secret is a secret. */
export function markOf(value: unknown): pulumi.Output<string> {
  const sorted = (_key: string, inner: unknown) =>
    inner && typeof inner === "object" && !Array.isArray(inner)
      ? Object.fromEntries(Object.entries(inner).sort(([a], [b]) => (a < b ? -1 : 1)))
      : inner;
  return pulumi.output([value]).apply((known) => digest(JSON.stringify(known, sorted)));
}
