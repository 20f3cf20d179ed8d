// The `tpu` plugin, through which Python and Pulumi YAML use the same classes and providers as TypeScript.
import * as pulumi from "@pulumi/pulumi";
import { gcpProvider } from "../components/common/libraries";
import { spellArgumentsWith } from "../inputs/user-error";
import { interrupt } from "../lifecycle/common/interrupt";
import { leaveWithEngine } from "../lifecycle/common/provider";
import { runAsPlugin } from "../state/lifecycle-types";
import { construct } from "./construct";
import { invoke } from "./functions";
import { lifecycle } from "./lifecycle";
import { sayTo } from "./log";
import { SCHEMA } from "./schema";
import { inPython, isPythonProject } from "./spelling";

runAsPlugin();
leaveWithEngine();
if (isPythonProject(process.cwd())) spellArgumentsWith(inPython);

// Without this the SDK gives a component only the URN of an explicit provider, and none of its settings.
pulumi.runtime.registerResourcePackage("gcp", {
  constructProvider: (name, _type, urn) => new (gcpProvider().Provider)(name, undefined, { urn }),
} as pulumi.runtime.ResourcePackage);

const provider: pulumi.provider.Provider = {
  version: SCHEMA.version,
  getSchema: async () => JSON.stringify(SCHEMA),
  construct,
  invoke,
  cancel: async () => interrupt(),
  ...lifecycle,
};
// The engine's own address is the last argument.
const args = process.argv.slice(2);
sayTo(args.at(-1) ?? "");
void pulumi.provider.main(provider, args);
