#!/usr/bin/env node
import { Command, CommanderError } from "commander";
import { InputError } from "../catalog/problems";
import { SandboxError } from "../sandbox/say";
import { controlCommands } from "./control";
import { cpCommand } from "./cp";
import { doctorCommand } from "./doctor";
import { explainCommand } from "./explain";
import { forwardCommand } from "./forward";
import { harmless } from "./host-text";
import { initCommand } from "./init";
import { logsCommand } from "./logs";
import { EXIT, paint, wrap } from "./output";
import { quotaCommand } from "./quota";
import { runCommand } from "./run";
import { sandboxCommand } from "./sandbox";
import { shapeCommand } from "./shape";
import { sshConfigCommand } from "./ssh-config";
import { statusCommand } from "./status";
import { tunnelCommand } from "./tunnel";
import { watchCommand } from "./watch";

const COMMANDS = [
  initCommand,
  statusCommand,
  logsCommand,
  controlCommands,
  watchCommand,
  runCommand,
  cpCommand,
  forwardCommand,
  sshConfigCommand,
  doctorCommand,
  explainCommand,
  shapeCommand,
  quotaCommand,
  tunnelCommand,
  sandboxCommand,
];

const program = new Command("pulumi-tpu")
  .description("Tools for the TPU slices of a Pulumi stack.")
  // eslint-disable-next-line @typescript-eslint/no-require-imports
  .version(require("pulumi-tpu/package.json").version)
  .enablePositionalOptions()
  .showHelpAfterError("Add --help to see what it takes.")
  .exitOverride();
for (const register of COMMANDS) register(program);

program.parseAsync().catch((error: Error) => {
  // Commander has already said what was wrong, or printed the help.
  if (error instanceof CommanderError) return void (process.exitCode = error.exitCode && EXIT.badCall);
  console.error(wrap(`${paint("red", "error:", process.stderr)} ${harmless(error.message)}`, process.stderr));
  process.exit(error instanceof InputError || error instanceof SandboxError ? EXIT.badCall : EXIT.finding);
});
