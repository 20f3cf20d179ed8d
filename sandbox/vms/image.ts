// What a VM has in place of Debian's image, and of the sites from which it would download Node and Pulumi.
import { createHash } from "node:crypto";
import { readFileSync, realpathSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Cloud } from "../cloud/cloud";
import { packageIndexes } from "../gke/images";
import { write } from "../hosts/hardware";
import { need, run, shellWord } from "../tools/programs";
import { pulumiCli } from "../tools/pulumi";
import { imagePrograms } from "../tools/python";

const SITES = "/.image/sites";

/** Answers for two sites from the disk, and is the real curl for all else. */
const CURL = `#!/bin/sh
out=/dev/stdout
for word; do [ "$last" = --output ] && out=$word; last=$word; done
case "$last" in
  https://nodejs.org/*|https://get.pulumi.com/*) file=${SITES}/\${last#https://};;
  *) exec /usr/bin/curl "$@";;
esac
[ -f "$file" ] || { echo "curl: (22) The requested URL returned error: 404" >&2; exit 22; }
cat "$file" > "$out"
`;
const POWER_OFF = '#!/bin/sh\nexec /usr/bin/curl --silent --noproxy "*" "http://$GCE_METADATA_HOST/power-off"\n';

/** Gives its variables, the folders of this machine that it needs, and the package indexes that it may reach. */
export async function installImage(cloud: Cloud, root: string, bin: string) {
  const [node = "", npm = ""] = ["node", "npm"].map((name) => realpathSync(need(name, "it comes with Node")));
  const [cli, python] = [await pulumiCli(), await imagePrograms()];
  const asked = [run(node, ["--version"]), run(cli, ["version"]), run("npm", ["config", "get", "registry"])];
  const [nodeVersion, cliVersion = "", registry = ""] = (await Promise.all(asked)).map((answer) => answer.trim());
  write(join(root, bin, "curl"), CURL, 0o755);
  write(join(root, bin, "poweroff"), POWER_OFF, 0o755);
  const [nodeSite, pulumiSite] = [`nodejs.org/dist/${nodeVersion}`, "get.pulumi.com/releases/sdk"];
  const nodeName = `node-${nodeVersion}-linux-x64`;
  await publish(join(root, SITES, nodeSite), nodeName, "SHASUMS256.txt", {
    [`${nodeName}/bin/node`]: node,
    [`${nodeName}/bin/npm`]: npm,
  });
  await publish(
    join(root, SITES, pulumiSite),
    `pulumi-${cliVersion}-linux-x64`,
    `pulumi-${cliVersion.slice(1)}-checksums.txt`,
    {
      "pulumi/pulumi": join(cloud.dir, "bin/pulumi"),
    },
  );
  const prefixOf = (program: string) => dirname(dirname(realpathSync(program)));
  return {
    env: { PATH: `${bin}:${python}:/usr/bin:/bin`, npm_config_registry: registry },
    folders: [...[node, npm, process.execPath, join(python, "python3")].map(prefixOf), dirname(cli)].filter(
      (path) => path !== "/",
    ),
    indexes: [new URL(registry), ...(await packageIndexes())],
  };
}

/** A release whose programs start those of this machine. */
async function publish(site: string, name: string, checksums: string, programs: Record<string, string>): Promise<void> {
  const [scratch, archive] = [join(site, "scratch"), join(site, `${name}.tar.gz`)];
  for (const [path, program] of Object.entries(programs))
    write(join(scratch, path), `#!/bin/sh\nexec ${shellWord(program)} "$@"\n`, 0o755);
  await run("tar", ["czf", archive, ...Object.keys(programs)], { cwd: scratch });
  rmSync(scratch, { recursive: true });
  write(join(site, checksums), `${createHash("sha256").update(readFileSync(archive)).digest("hex")}  ${name}.tar.gz\n`);
}
