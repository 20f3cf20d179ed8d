import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { Option, type Command } from "commander";
import { digest } from "../catalog/digest";
import { plural } from "../catalog/problems";
import { configWord, sshFilesFor } from "../state/ssh-config";
import { lifecycleKind } from "../state/lifecycle-types";
import { exportStack, readStack, type StateResource } from "../state/stack";
import { joinedSlicesIn } from "../state/targets";
import { print } from "./output";
import { sliceFor, STACK_OPTION } from "./reach";

interface Options {
  readonly stack?: string;
  readonly file?: string;
  /** Set when ssh calls this: the mark of the slices that the files were written for. */
  readonly ifChanged?: string;
  readonly json?: boolean;
}

export function sshConfigCommand(program: Command): void {
  program
    .command("ssh-config")
    .summary("make `ssh train-0` and an editor's remote mode work")
    .description(
      "Writes an entry with a pinned host key for every host of the stack, and the stack's keys, to a folder " +
        "beside your SSH configuration, and includes them from there. Each `ssh` then looks at the stack, and so follows a slice that has been replaced.",
    )
    .option(...STACK_OPTION)
    .option("--file <path>", "the SSH configuration to include them from (default: ~/.ssh/config)")
    .addOption(new Option("--if-changed <mark>").hideHelp())
    .option("--json", "print the hosts' names and the folder as JSON")
    .action(async (options: Options) => {
      const file = resolve(options.file ?? join(homedir(), ".ssh/config"));
      if (options.ifChanged && (await isCurrent(options.ifChanged, options.stack))) return;
      const resources = await readStack(options.stack);
      const slices = joinedSlicesIn(resources);
      // With none, this fails with the reason.
      if (slices.length === 0) await sliceFor(resources, options);
      const [stack = "", project] = (resources[0]?.urn ?? "").replace("urn:pulumi:", "").split("::");
      const folder = join(dirname(file), "pulumi-tpu", `${project}.${stack}`.replace(/[^\w.-]/g, "_"));

      const cli = [process.execPath, join(__dirname, "main.js")];
      const again = [
        "ssh-config",
        "--stack",
        options.stack ?? stack,
        "--file",
        file,
        "--if-changed",
        markOf(resources),
      ];
      const { aliases, files } = sshFilesFor(slices, folder, cli, { folder: process.cwd(), words: again });
      replaceFiles(folder, files);
      if (options.ifChanged) return;
      include(file, join(folder, "config"));
      const ssh = options.file ? `ssh -F ${configWord(file)}` : "ssh";
      print(
        { hosts: aliases, folder },
        options,
        () => `Wrote ${plural(aliases.length, "host")} to ${folder}. Try: ${ssh} ${aliases[0]}`,
      );
    });
}

function markOf(resources: readonly StateResource[]): string {
  const ready = resources.filter(
    ({ type, pendingReplacement }) => lifecycleKind(type) === "Ready" && !pendingReplacement,
  );
  return digest(ready.map(({ urn, created, modified }) => [urn, created, modified].join()).sort());
}

/** It needs none of the stack's secrets. */
async function isCurrent(mark: string, stack: string | undefined): Promise<boolean> {
  return markOf(await exportStack(stack, false)) === mark;
}

/** Another `ssh` may be reading them. */
function replaceFiles(folder: string, files: Readonly<Record<string, string>>): void {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  for (const [name, text] of Object.entries(files)) {
    const partial = join(folder, `.${name}.${process.pid}`);
    writeFileSync(partial, text, { mode: 0o600 });
    renameSync(partial, join(folder, name));
  }
  for (const name of readdirSync(folder))
    if (!(name in files) && !name.startsWith(".")) rmSync(join(folder, name), { force: true });
}

/** The line goes first, as ssh takes the first value that it finds. The rest is kept byte for byte. */
function include(file: string, config: string): void {
  const line = Buffer.from(`Include ${configWord(config)}`).toString("latin1");
  const lines = existsSync(file) ? readFileSync(file, "latin1").split("\n") : [""];
  if (lines[0]?.trim() === line) return;
  const kept = lines.filter((other) => other.trim() !== line);
  writeFileSync(file, [line, ...kept].join("\n"), { encoding: "latin1", mode: 0o600 });
}
