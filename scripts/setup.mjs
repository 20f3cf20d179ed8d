// What `npm test` and `npm run demo` share: getting from a fresh clone to a built package.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

/** Runs a command in the open, and stops with its exit code if it fails. */
export function must(command, ...args) {
  const { status } = spawnSync(command, args, { stdio: "inherit" });
  if (status !== 0) process.exit(status ?? 1);
}

export function build() {
  if (!existsSync("node_modules/typescript")) {
    console.log("Installing node_modules (first run only)");
    must("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error");
  }
  must(process.execPath, "scripts/build.mjs");
}

/** The Python that has the linters and pytest, and Google's client of libtpu's metrics. */
export async function pythonTools() {
  const { pythonWith } = await import("../dist/sandbox/tools/python.js");
  return pythonWith("python-tools-2", "3.11", ["pytest==8.4.2", "ruff==0.14.4", "mypy==1.16.1", "tpu-info==0.14.2"]);
}
