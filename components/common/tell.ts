// Lines in the deploy's output, under a resource.
import * as pulumi from "@pulumi/pulumi";
import { urnOf } from "./outputs";

/**
 * The SDK sends its lines in order, each once its resource is registered. A line for a component whose input has been
 * refused would so hold back the refusal itself, and the deploy would fail without a word.
 */
function at(level: "info" | "warn" | "error") {
  return async (message: string, resource?: pulumi.Resource, { isPassing = false } = {}): Promise<void> => {
    if (resource) await urnOf(resource.urn);
    await pulumi.log[level](message, resource, undefined, isPassing);
  };
}

export const tell = { info: at("info"), warn: at("warn"), error: at("error") };
