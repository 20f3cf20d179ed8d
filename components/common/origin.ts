import * as pulumi from "@pulumi/pulumi";
import type { OriginProps } from "../../lifecycle/common/origin";
import { Declared } from "./declared";
import { projectFolder } from "./local-paths";
import { LifecycleResource } from "./resource";
import { hasEngine } from "./sdk";

const origins = new Declared<pulumi.Resource>();

/** Has each deploy note which folder it came from. After one that has not finished, only that tells `watch` an edit from none. */
export function recordOrigin(): void {
  if (!hasEngine() || origins.at().length > 0) return;
  const folder = pulumi.runtime.isDryRun() ? undefined : projectFolder();
  origins.add(new LifecycleResource<OriginProps>("Origin", "pulumi-tpu-origin", { folder }, [], {}));
}
