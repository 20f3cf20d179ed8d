import { cpSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { Project, REPO, succeeded } from "./project";

/** Takes the JavaScript program away, writes another, and starts the sandbox again, which then fetches what it needs. */
async function rewrite(project: Project, write: () => unknown): Promise<Project> {
  for (const name of ["Pulumi.yaml", "index.js"]) rmSync(join(project.dir, name));
  await write();
  await project.reopen();
  return project;
}

/** What `pulumi-tpu init python` writes. */
export function inPython(project: Project): Promise<Project> {
  return rewrite(project, async () => succeeded(await project.cli("init", "python")));
}

export async function exampleProject(name: string): Promise<Project> {
  const project = await Project.open();
  return rewrite(project, () => cpSync(join(REPO, "docs/examples", name), project.dir, { recursive: true }));
}

/** Replaces a Python program. `pulumi` and `tpu` are in scope, and `body` is indented as its first line is. */
export function pythonProgram(project: Project, body: string): Project {
  const [indent] = /(?<=\n) */.exec(body) ?? [""];
  return project.file(
    "__main__.py",
    `import pulumi\nimport pulumi_tpu as tpu\n${body.replaceAll(`\n${indent}`, "\n")}\n`,
  );
}

/** Those of some secrets, and of the marks of a private key, that can be read in the stored state. */
export function inPlainState(project: Project, ...secrets: string[]): string[] {
  return ["PRIVATE KEY", project.cloud.token, ...secrets].filter((secret) => project.stateText().includes(secret));
}

export function edit(project: Project, name: string, from: string, to: string): Project {
  const text = readFileSync(join(project.dir, name), "utf8");
  if (!text.includes(from)) throw new Error(`${name} does not have ${from}`);
  return project.file(name, text.replace(from, to));
}
