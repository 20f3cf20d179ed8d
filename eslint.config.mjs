import js from "@eslint/js";
import { noImportCircle } from "./scripts/no-import-circle.mjs";
import ts from "typescript-eslint";

// Imports run one way. Above all the sandbox imports none of the product, or tests would check it against itself.
const mayImport = {
  catalog: [],
  auth: ["catalog"],
  google: ["catalog", "auth", "remote"],
  remote: ["catalog", "auth"],
  state: ["catalog", "remote"],
  inputs: ["catalog", "remote"],
  lifecycle: ["catalog", "auth", "google", "remote", "state"],
  components: ["catalog", "auth", "google", "remote", "state", "inputs", "lifecycle"],
  policy: ["catalog", "auth", "google", "remote", "state"],
  stacks: ["catalog", "inputs", "components", "policy"],
  plugin: ["catalog", "remote", "state", "inputs", "lifecycle", "components", "index"],
  cli: ["catalog", "auth", "google", "remote", "state", "sandbox"],
  live: ["catalog", "auth", "google", "remote", "state", "cli", "index"],
  sandbox: [],
};
const freeOfPulumi = ["catalog", "auth", "google", "remote", "state"];

const layers = Object.entries(mayImport).map(([layer, allowed]) => {
  const barred = [...Object.keys(mayImport), "index"].filter((other) => other !== layer && !allowed.includes(other));
  const patterns = [
    {
      regex: `^(\\.\\./)+(${barred.join("|")})(/|$)|^pulumi-tpu`,
      message: `${layer}/ may import only: ${[layer, ...allowed].join(", ")}.`,
    },
  ];
  if (freeOfPulumi.includes(layer)) patterns.push({ regex: "^@pulumi/", message: `${layer}/ is free of Pulumi.` });
  return { files: [`${layer}/**/*.ts`], rules: { "no-restricted-imports": ["error", { patterns }] } };
});

const nodeGlobals = [
  "console",
  "process",
  "require",
  "exports",
  "module",
  "URL",
  "__dirname",
  "setTimeout",
  "setInterval",
  "fetch",
];

export default ts.config(
  { ignores: ["dist", "**/*.generated.ts", "**/node_modules"] },
  js.configs.recommended,
  ts.configs.recommended,
  {
    rules: {
      eqeqeq: "error",
      "@typescript-eslint/no-unused-vars": ["error", { argsIgnorePattern: "^_", ignoreRestSiblings: true }],
    },
  },
  {
    files: ["**/*.{js,mjs}"],
    languageOptions: { globals: Object.fromEntries(nodeGlobals.map((name) => [name, "readonly"])) },
    rules: { "@typescript-eslint/no-require-imports": "off" },
  },
  { files: ["tests/**"], rules: { "@typescript-eslint/no-explicit-any": "off" } },
  ...layers,
  {
    files: Object.keys(mayImport).flatMap((layer) => (layer === "sandbox" ? [] : `${layer}/**/*.ts`)),
    plugins: { local: { rules: { "no-import-circle": noImportCircle } } },
    rules: { "local/no-import-circle": "error" },
  },
);
