// Loaded into every Node process of a test's deploy, most of whose time goes on loading the Pulumi SDK.
const Module = require("node:module");

// The SDK sets this flag halfway through loading, and V8 refuses compiled code that was cached under other flags.
require("node:v8").setFlagsFromString("--allow-natives-syntax");

// The SDK loads TypeScript and most of npm to package functions, and source maps to say where each resource was declared.
const UNUSED = {
  "../../typescript-shim": {},
  "@npmcli/arborist": {},
  "source-map-support": { install() {} },
  "source-map-support/register": {},
};
const load = Module._load;
Module._load = (name, ...rest) => (Object.hasOwn(UNUSED, name) ? UNUSED[name] : load(name, ...rest));
