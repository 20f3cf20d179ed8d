import { copyFileSync, existsSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { SandboxError, say } from "../say";
import { cached } from "./cache";
import { goBuild } from "./go";
import { run, which } from "./programs";

/** The newest engine that builds and the oldest that the package supports, each with its module list in `go/`. */
const ENGINES = {
  newest: { version: "3.281.0", module: "pulumi" },
  oldest: { version: "3.248.0", module: "pulumi-oldest" },
};
type Engine = (typeof ENGINES)[keyof typeof ENGINES];

const BUNDLED = {
  "pulumi-language-nodejs": '"$PULUMI_TPU_SANDBOX/language-host"',
  "pulumi-resource-pulumi-nodejs": `node -e 'require("@pulumi/pulumi/cmd/dynamic-provider")' dynamic-provider`,
};

/**
 * A Pulumi CLI that is new enough: the one on PATH, else the official installer's, else one built from source.
 * SANDBOX_ENGINE names an engine to use whatever PATH has.
 */
export async function pulumiCli(): Promise<string> {
  const chosen = process.env.SANDBOX_ENGINE;
  const [, engine] = Object.entries(ENGINES).find(([name]) => name === (chosen || "newest")) ?? [];
  if (!engine) throw new SandboxError(`SANDBOX_ENGINE "${chosen}" is not an engine; use "newest" or "oldest".`);
  const installed = chosen ? undefined : await fromPath();
  if (installed && existsSync(join(dirname(installed.path), "pulumi-language-nodejs"))) return installed.path;
  const name = `pulumi-${installed?.version ?? engine.version}`;
  const dir = await cached(name, "getting the Pulumi CLI", async (dir) => {
    const cli = join(dir, "bin/pulumi");
    await run("mkdir", [dirname(cli)]);
    if (installed) copyFileSync(installed.path, cli);
    else if (await download(engine, dir)) return;
    else await build(engine, cli);
    for (const [name, command] of Object.entries(BUNDLED)) {
      writeFileSync(join(dir, "bin", name), `#!/bin/sh\nexec ${command} "$@"\n`, { mode: 0o755 });
    }
  });
  return join(dir, "bin/pulumi");
}

async function fromPath(): Promise<{ path: string; version: string } | undefined> {
  const found = which("pulumi");
  if (!found) return undefined;
  const env = { ...process.env, PULUMI_SKIP_UPDATE_CHECK: "true" };
  const version = (await run(found, ["version"], { env }).catch(() => "")).trim().replace(/^v/, "");
  const isSupported = version.localeCompare(ENGINES.oldest.version, "en", { numeric: true }) >= 0;
  return isSupported ? { path: realpathSync(found), version } : undefined;
}

async function download({ version }: Engine, root: string): Promise<boolean> {
  const script = `const [, cmd, root, version] = process.argv, fromSdk = require("module").createRequire(cmd);
    require(cmd).PulumiCommand.install({ root, version: fromSdk("semver").parse(version) })`;
  const args = ["-e", script, require.resolve("@pulumi/pulumi/automation/cmd"), root, version];
  await run(process.execPath, args, { timeout: 300_000 }).catch(() => undefined);
  return existsSync(join(root, "bin/pulumi-language-nodejs"));
}

async function build({ version, module }: Engine, cli: string): Promise<void> {
  say("the Pulumi CLI could not be downloaded, so Go builds it: 3 to 7 minutes on two cores");
  const stamp = `-X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=v${version}`;
  await goBuild(module, "github.com/pulumi/pulumi/pkg/v3/cmd/pulumi", cli, stamp);
}
