import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import type { Command } from "commander";
import { plural } from "../catalog/problems";
import { configWord, sshFilesFor } from "../state/ssh-config";
import { readStack } from "../state/stack";
import { joinedSlicesIn } from "../state/targets";
import { print } from "./output";
import { sliceFor, STACK_OPTION } from "./reach";

interface Options {
  readonly stack?: string;
  readonly file?: string;
  readonly json?: boolean;
}

export function sshConfigCommand(program: Command): void {
  program
    .command("ssh-config")
    .summary("make `ssh train-0` and an editor's remote mode work")
    .description(
      "Writes an entry with a pinned host key for every host of the stack, and the stack's keys, to a folder " +
        "beside your SSH configuration, and includes them from there. Run it again after a slice is replaced.",
    )
    .option(...STACK_OPTION)
    .option("--file <path>", "the SSH configuration to include them from (default: ~/.ssh/config)")
    .option("--json", "print the hosts' names and the folder as JSON")
    .action(async (options: Options) => {
      const resources = await readStack(options.stack);
      const slices = joinedSlicesIn(resources);
      // With none, this fails with the reason.
      if (slices.length === 0) await sliceFor(resources, options);
      const [stack, project] = (resources[0]?.urn ?? "").replace("urn:pulumi:", "").split("::");
      const file = resolve(options.file ?? join(homedir(), ".ssh/config"));
      const folder = join(dirname(file), "pulumi-tpu", `${project}.${stack}`.replace(/[^\w.-]/g, "_"));

      const { aliases, files } = sshFilesFor(slices, folder, [process.execPath, join(__dirname, "main.js")]);
      rmSync(folder, { recursive: true, force: true });
      mkdirSync(folder, { recursive: true, mode: 0o700 });
      for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text, { mode: 0o600 });
      include(file, join(folder, "config"));
      const ssh = options.file ? `ssh -F ${configWord(file)}` : "ssh";
      print(
        { hosts: aliases, folder },
        options,
        () => `Wrote ${plural(aliases.length, "host")} to ${folder}. Try: ${ssh} ${aliases[0]}`,
      );
    });
}

/** The line goes first, as ssh takes the first value that it finds. The rest is kept byte for byte. */
function include(file: string, config: string): void {
  const line = Buffer.from(`Include ${configWord(config)}`).toString("latin1");
  const lines = existsSync(file) ? readFileSync(file, "latin1").split("\n") : [""];
  if (lines[0]?.trim() === line) return;
  const kept = lines.filter((other) => other.trim() !== line);
  writeFileSync(file, [line, ...kept].join("\n"), { encoding: "latin1", mode: 0o600 });
}
