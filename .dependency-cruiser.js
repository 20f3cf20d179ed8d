// Imports run one way. Above all the sandbox imports none of the product, or tests would check it against itself.
const MAY_IMPORT = {
  catalog: [],
  auth: ["catalog"],
  remote: ["catalog", "auth"],
  state: ["catalog", "remote"],
  snapshot: ["catalog", "remote"],
  google: ["catalog", "auth", "remote"],
  inputs: ["catalog", "remote"],
  lifecycle: ["catalog", "auth", "google", "remote", "state", "snapshot"],
  components: ["catalog", "auth", "google", "remote", "state", "snapshot", "inputs", "lifecycle"],
  policy: ["catalog", "auth", "google", "remote", "state"],
  stacks: ["catalog", "inputs", "components", "policy"],
  plugin: ["catalog", "remote", "state", "inputs", "lifecycle", "components", "index"],
  cli: ["catalog", "auth", "google", "remote", "state", "snapshot", "sandbox"],
  live: ["catalog", "auth", "google", "remote", "state", "cli", "index"],
  sandbox: [],
};
const FREE_OF_PULUMI = ["catalog", "auth", "google", "remote", "state", "snapshot"];

/** A layer is a folder with all that is in it, or the file `index.ts`. */
const within = (layers) => `^(${layers.join("|")})(/|\\.ts$)`;
const LAYERS = [...Object.keys(MAY_IMPORT), "index"];

const rules = [
  { name: "no import circles", from: {}, to: { circular: true } },
  ...Object.entries(MAY_IMPORT).map(([layer, allowed]) => ({
    name: `${layer} may import only ${[layer, ...allowed].join(", ")}`,
    from: { path: within([layer]) },
    // The package's own name would lead round the rule. Its JSON files are data, which any layer may read.
    to: {
      path: [within([...LAYERS, "dist", "tests"]), "^pulumi-tpu"],
      pathNot: [within([layer, ...allowed]), "\\.json$"],
    },
  })),
  {
    name: `${FREE_OF_PULUMI.join(", ")} are free of Pulumi`,
    from: { path: within(FREE_OF_PULUMI) },
    to: { path: "(^|node_modules/)@pulumi/" },
  },
];

module.exports = {
  forbidden: rules.map((rule) => ({ ...rule, severity: "error" })),
  // With tsPreCompilationDeps, an import of types counts like any other.
  options: { tsPreCompilationDeps: true, doNotFollow: { path: "node_modules|^dist/" } },
};
