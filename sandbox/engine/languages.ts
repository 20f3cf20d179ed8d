// Readies a project in Python or Pulumi YAML before the sandbox closes, as nothing can be fetched from inside it.
import { cpSync, existsSync, rmSync } from "node:fs";
import { join, relative } from "node:path";
import { SandboxError, say } from "../say";
import { comesWith, fetchHost, LANGUAGES, pythonSdk } from "../tools/languages";
import { need, run } from "../tools/programs";
import { SHARED_CACHES, uv } from "../tools/python";
import { readProject, type ProjectFile } from "./project-file";

/** The release of the SDK that the Python host from conda-forge has been tried with. */
const TRIED_SDK = "pulumi==3.272.0";

export async function prepareLanguage(cwd: string, cli: string): Promise<void> {
  const project = readProject(cwd);
  const language = LANGUAGES.find((name) => name === project?.runtime);
  if (!project || !language) return;
  await fetchHost(cli, language);
  if (language === "python") await installPython(project, cli);
}

/** Makes what `pulumi install` would, and leaves alone what is there. */
async function installPython({ dir, main, virtualenv, plugin }: ProjectFile, cli: string): Promise<void> {
  const [sdk, requirements] = [join(dir, "sdks/tpu"), join(main, "requirements.txt")];
  if (plugin && "folder" in plugin && !existsSync(sdk)) {
    cpSync(await pythonSdk(cli, join(plugin.folder, "schema.json")), sdk, { recursive: true });
    say("wrote the Python SDK into sdks/tpu");
  }
  if (!virtualenv || existsSync(virtualenv) || !existsSync(requirements)) return;
  say(`installing requirements.txt into ${relative(dir, virtualenv)}`);
  const [program, options] = [await uv(), { cwd: main, env: { ...process.env, ...SHARED_CACHES } }];
  const python = need("python3", "see https://www.python.org/downloads/");
  const wanted = ["-r", requirements, ...(comesWith(cli, "python") ? [] : [TRIED_SDK])];
  try {
    // The language host asks pip which providers the program has.
    await run(program, ["venv", "--seed", "--python", python, virtualenv], options);
    await run(program, ["pip", "install", "--python", virtualenv, ...wanted], options);
  } catch (error) {
    rmSync(virtualenv, { recursive: true, force: true });
    throw new SandboxError(`${requirements} could not be installed. ${(error as Error).message}`);
  }
}
