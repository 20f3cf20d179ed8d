// The checkout is on the oldest SDK and Node that the package supports, so that it works wherever the package does.
// This makes a copy of it on the newest, for the tests.
import { createHash } from "node:crypto";
import { copyFileSync, cpSync, existsSync, readFileSync, symlinkSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { cached } from "../dist/sandbox/tools/cache.js";
import { condaInstall } from "../dist/sandbox/tools/conda.js";
import { run } from "../dist/sandbox/tools/programs.js";

const SDK = "3.280.0";
const NODE = "24";

/** Fills the folder `copy`, and gives the PATH that has the newer Node. */
export async function copyOnNewestSdk(copy) {
  const node = await cached(`node-${NODE}`, `fetching Node ${NODE}`, (dir) => condaInstall(dir, [`nodejs=${NODE}`]));
  const PATH = [join(node, "env/bin"), process.env.PATH].join(delimiter);
  const lock = createHash("sha256").update(readFileSync("package-lock.json")).digest("hex").slice(0, 8);
  const installed = await cached(`sdk-${SDK}-${lock}`, `installing the Pulumi SDK ${SDK}`, (dir) => {
    for (const name of ["package.json", "package-lock.json"]) copyFileSync(name, join(dir, name));
    const args = ["install", "--no-save", "--ignore-scripts", "--no-audit", "--no-fund", `@pulumi/pulumi@${SDK}`];
    return run("npm", args, { cwd: dir, env: { ...process.env, PATH } });
  });
  const files = (await run("git", ["ls-files", "--cached", "--others", "--exclude-standard"])).trim().split("\n");
  for (const path of [...files.filter(existsSync), "dist"]) cpSync(path, join(copy, path), { recursive: true });
  symlinkSync(join(installed, "node_modules"), join(copy, "node_modules"));
  symlinkSync(resolve(".git"), join(copy, ".git"));
  return PATH;
}
