// What a program in Python or Pulumi YAML needs, where the CLI came without it.
import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { CACHE, cached } from "./cache";
import { condaInstall } from "./conda";
import { goBuild } from "./go";
import { run } from "./programs";

/** Pulumi's own hosts. conda-forge has no later one for Python, and the one for YAML needs a module list of its own. */
const HOSTS = {
  python: {
    version: "3.125.0",
    program: "env/bin/pulumi-language-python",
    // It asks for a CLI of its own age.
    get: (dir: string) => condaInstall(dir, ["--no-deps", "pulumi-sdk-python=3.125.0"]),
  },
  yaml: {
    version: "1.25.0",
    program: "pulumi-language-yaml",
    get: (dir: string) =>
      goBuild("yaml", "github.com/pulumi/pulumi-yaml/cmd/pulumi-language-yaml", join(dir, "pulumi-language-yaml")),
  },
};

export type Language = keyof typeof HOSTS;
export const LANGUAGES = Object.keys(HOSTS) as Language[];

const folderOf = (language: Language) => `${language}-host-${HOSTS[language].version}`;

export function comesWith(cli: string, language: Language): boolean {
  return existsSync(join(dirname(cli), `pulumi-language-${language}`));
}

export async function fetchHost(cli: string, language: Language): Promise<void> {
  if (comesWith(cli, language)) return;
  await cached(folderOf(language), `getting Pulumi's language host for ${language}`, HOSTS[language].get);
}

/** The hosts that are in the cache. */
export function fetchedHosts(): { language: Language; version: string; program: string }[] {
  return LANGUAGES.map((language) => {
    const { version, program } = HOSTS[language];
    return { language, version, program: join(CACHE, folderOf(language), program) };
  }).filter(({ program }) => existsSync(program));
}

/** A folder with the Python SDK of a schema, as the generator of the CLI's release writes it. */
export async function pythonSdk(cli: string, schema: string): Promise<string> {
  const mark = createHash("sha256").update(readFileSync(schema)).digest("hex").slice(0, 8);
  const dir = await cached(`python-sdk-${mark}`, "generating the Python SDK", async (dir) => {
    if (comesWith(cli, "python")) {
      const env = { ...process.env, PULUMI_HOME: join(dir, "home"), PULUMI_SKIP_UPDATE_CHECK: "true" };
      return run(cli, ["package", "gen-sdk", schema, "--language", "python", "--out", dir], { cwd: dir, env });
    }
    const generator = await cached("python-generator-2", "building the generator of Python SDKs", (folder) =>
      goBuild("pulumi", "./python-sdk", join(folder, "generate")),
    );
    return run(join(generator, "generate"), [schema, join(dir, "python")]);
  });
  return join(dir, "python");
}
