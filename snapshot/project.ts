// What a snapshot must know of a Pulumi project. Source: Pulumi's reference of the project file.
import { existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { InputError } from "../catalog/problems";
import { decodeText } from "../catalog/text";
import { slashed } from "../remote/tree";

export interface PulumiProject {
  /** The folder of its Pulumi.yaml. All paths here are absolute. */
  readonly root: string;
  readonly runtime: string;
  /** The folder of its program. */
  readonly main: string;
  readonly stackFiles: string;
  /** These two are only for Python. */
  readonly virtualenv?: string;
  readonly toolchain?: string;
}

const PROJECT_FILES = ["Pulumi.yaml", "Pulumi.yml", "Pulumi.json"];

/** A folder and all above it, the innermost first. */
export function foldersUpFrom(folder: string): string[] {
  return dirname(folder) === folder ? [folder] : [folder, ...foldersUpFrom(dirname(folder))];
}

export const isWithin = (folder: string, path: string) => slashed(folder, path).split("/")[0] !== "..";

export function readYaml(path: string) {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- loaded late, as most previews never need it
  return (require("yaml") as typeof import("yaml")).parse(decodeText(readFileSync(path)), { uniqueKeys: false }) ?? {};
}

/** The project in or above a folder. */
export function projectAt(folder: string): PulumiProject {
  const file = foldersUpFrom(resolve(folder))
    .flatMap((one) => PROJECT_FILES.map((name) => join(one, name)))
    .find(existsSync);
  if (!file)
    throw new InputError([`There is no Pulumi.yaml in ${folder} or above it; run this in a project's folder.`]);
  const [root, { runtime = "", main = ".", stackConfigDir = "." }] = [realpathSync(dirname(file)), readYaml(file)];
  const { virtualenv, toolchain } = runtime.options ?? {};
  const program = resolve(root, main);
  return {
    root,
    runtime: runtime.name ?? runtime,
    main: statSync(program, { throwIfNoEntry: false })?.isFile() ? dirname(program) : program,
    stackFiles: resolve(root, stackConfigDir),
    virtualenv: virtualenv || toolchain === "uv" ? resolve(root, virtualenv ?? ".venv") : undefined,
    toolchain,
  };
}

const READS_VARIABLE = /\b(?:process\.env(?:\.|\[["'`])|(?:environ(?:\[|\.get\()|getenv\()\s*["'])(\w+)/g;

/** The environment variables that the program names. Python below its folder is taken to be for the hosts. */
export function variablesNamedIn({ root, runtime, main }: PulumiProject, paths: readonly string[]): string[] {
  const isProgram = (path: string) =>
    runtime === "python" ? path.endsWith(".py") && dirname(path) === main : /\.[cm]?[jt]s$/.test(path);
  const texts = paths
    .map((path) => join(root, path))
    .filter(isProgram)
    .map((path) => readFileSync(path, "utf8"));
  const names = texts.flatMap((text) => [...text.matchAll(READS_VARIABLE)].map(([, name = ""]) => name));
  // The engine sets its own for each run.
  return [...new Set(names)].filter((name) => !name.startsWith("PULUMI_")).sort();
}
