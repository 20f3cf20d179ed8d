import type * as pulumi from "@pulumi/pulumi";
import { urnOf } from "../components/common/outputs";
import { shareSettingsWithCallbacks } from "../components/common/sdk";
import { ExistingTpuVm } from "../components/vm/existing";
import * as exported from "../index";
import type { InterfaceName } from "../inputs/declaration";
import { UserError } from "../inputs/user-error";
import { asProgramGives } from "./arguments";
import { outputsOf, withExtraOutputs } from "./outputs";
import { nameIn, SCHEMA } from "./schema";

type Component = new (name: string, args: unknown, opts: pulumi.ComponentResourceOptions) => pulumi.ComponentResource;

const COMPONENTS = { ...exported, ExistingTpuVm } as unknown as Readonly<Record<string, Component>>;

/** Declares a component for a program in another language. */
export async function construct(
  name: string,
  type: string,
  inputs: pulumi.Inputs,
  opts: pulumi.ComponentResourceOptions,
): Promise<pulumi.provider.ConstructResult> {
  shareSettingsWithCallbacks();
  const kind = nameIn(type);
  const [subject, spec, Class] = [`${kind} "${name}"`, SCHEMA.resources[type], COMPONENTS[kind]];
  if (!spec || !Class) throw new UserError(`${subject}: this release has no such component; run \`pulumi install\`.`);
  // Each provider is a process, and the quota sums, the guards and the handles all hold within one.
  if (opts.providers && "tpu" in opts.providers) {
    throw new UserError(
      `${subject}: it has an explicit tpu provider, which has no settings and cannot see the rest of the stack; ` +
        "remove it. To choose a project or credentials, give a gcp provider in providers.",
    );
  }
  const component = new Class(name, await asProgramGives(subject, `${kind}Args` as InterfaceName, inputs), opts);
  const urn = await urnOf(component.urn);
  return { urn, state: outputsOf(spec, withExtraOutputs(kind, component), urn) };
}
