import * as pulumi from "@pulumi/pulumi";
import type { Problems } from "../../catalog/problems";
import { readArguments } from "../../inputs/arguments";
import type { InterfaceName } from "../../inputs/declaration";
import { asSpelled, checkInput } from "../../inputs/user-error";
import { opening } from "./declared";
import { hasEngine, keepAnswersOutOfDebugLog } from "./sdk";
import { tell } from "./tell";

/** Older engines corrupt their state when a failed delete-first replacement is tried again. */
const ENGINE_VERSIONS = ">=3.248.0";

let engineChecked: Promise<void> | undefined;

/** A component's arguments as they were read, and what its planner made of them. */
export interface Planned<Args, Plan> {
  readonly kind: string;
  readonly name: string;
  readonly args: Args;
  readonly plan: Plan;
  readonly warnings: readonly string[];
}

type Kind = InterfaceName extends infer Name ? (Name extends `${infer Kind}Args` ? Kind : never) : never;

/**
 * Reads the arguments by their declaration and runs a pure planner. Problems stop the program with no stack trace.
 * A constructor goes on with the result's `args`, from which unset values are gone.
 */
export function planComponent<Args, Plan>(
  kind: Kind,
  name: string,
  given: Args,
  planner: (problems: Problems, args: Args) => Plan | undefined,
): Planned<Args, Plan> {
  const subject = `${kind} "${name}"`;
  return checkInput(subject, (problems) => {
    const args = readArguments(problems, `${kind}Args`, given, { subject, mocked: !hasEngine() });
    const plan = args && problems.attempt(() => planner(problems, args));
    return { kind, name, args: args as Args, plan: plan as Plan, warnings: problems.warnings };
  });
}

/** What the components share: the type token, the engine check, and the planner's warnings. */
export abstract class TpuComponent extends pulumi.ComponentResource {
  /** `inputs` is what policies see and state keeps, so it must hold no unmarked secret. */
  protected constructor(
    { kind, name, warnings }: Planned<unknown, unknown>,
    inputs: pulumi.Inputs,
    opts?: pulumi.ComponentResourceOptions,
  ) {
    keepAnswersOutOfDebugLog();
    opening();
    // Children wait for their parent, so as an input the engine check comes before all of them.
    engineChecked ??= pulumi.requirePulumiVersion(ENGINE_VERSIONS);
    super(`tpu:index:${kind}`, name, { ...inputs, engineChecked }, opts);
    for (const warning of warnings) void tell.warn(asSpelled(warning), this);
  }
}

/**
 * Options for a child that neither bills nor holds data. It would inherit `protect` and `retainOnDelete`, and a
 * protected step would block a mere upgrade.
 */
export function disposable(parent: pulumi.Resource): pulumi.CustomResourceOptions {
  return { parent, protect: false, retainOnDelete: false };
}
