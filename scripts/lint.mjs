// Every check that needs no deploy: types, linters, formatting and the package's own layout.
import { readFileSync } from "node:fs";
import { build, must, pythonTools } from "./setup.mjs";

build();
const python = await pythonTools();
must("npx", "eslint", ".");
must("npx", "depcruise", ...JSON.parse(readFileSync("tsconfig.json", "utf8")).include);
must("npx", "prettier", "--check", "--log-level=warn", ".");
must(python, "-m", "ruff", "check", "--quiet", ".");
must(python, "-m", "ruff", "format", "--check", "--quiet", ".");
must(python, "-m", "mypy");
must("npx", "publint", "--strict", "--pack=npm");
must(process.execPath, "scripts/reference.mjs", "--check");
