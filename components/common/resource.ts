import * as pulumi from "@pulumi/pulumi";
import type { ProviderName } from "../../lifecycle";
import { isPlugin, lifecycleType } from "../../state/lifecycle-types";
import type { GivenFields } from "./given";

/**
 * The provider that state keeps for each dynamic resource. It only names the real one, so that delete and refresh run
 * the installed package's code and an upgrade changes no input. Resolving from the project's folder also finds the
 * package when it is the project itself.
 */
function shim(kind: ProviderName): string {
  const load = 'require("module").createRequire(process.cwd() + "/")("pulumi-tpu/lifecycle")';
  return `exports.handler = () => ${load}.providerFor("${kind}");`;
}

/** A dynamic resource, or in the plugin one that it serves itself. Subclasses declare its outputs as fields. */
export class LifecycleResource<Inputs> extends pulumi.CustomResource {
  /** `outputs` names those that are not also inputs. */
  constructor(
    kind: ProviderName,
    name: string,
    inputs: GivenFields<Inputs>,
    outputs: readonly string[],
    opts: pulumi.CustomResourceOptions,
  ) {
    const props = { ...Object.fromEntries(outputs.map((key) => [key, undefined])), ...inputs };
    // With no version of its own, it goes to the plugin that the program uses.
    super(lifecycleType(kind), name, isPlugin() ? props : { ...props, __provider: shim(kind) }, opts);
  }
}
