import js from "@eslint/js";
import ts from "typescript-eslint";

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
  {
    files: ["components/**"],
    rules: {
      "no-restricted-syntax": [
        "error",
        {
          selector: "MemberExpression[object.property.name='log'][property.name=/^(info|warn|error)$/]",
          message: "Use tell, whose lines cannot hold back a refusal.",
        },
      ],
    },
  },
  { files: ["tests/**"], rules: { "@typescript-eslint/no-explicit-any": "off" } },
);
