// The `pulumi` on the sandbox's PATH. It starts the real CLI on the sandbox's own stack and stack files.
import { spawn, spawnSync } from "node:child_process";
import { appendFileSync, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { SandboxError, say } from "../say";
import { NOWHERE } from "./environment";
import { findProjectFile } from "./project-file";
import { ShadowProject } from "./stack-files";

const RUN_THE_PROGRAM = ["up", "update", "preview", "pre", "destroy", "down", "refresh", "import", "watch"];
const NEED_THE_STACK = ["stack", "config", "state", "cancel"];
const HARMLESS = ["version", "help", "whoami", "about", "policy"];

const [sandbox = "", cli = "", backend = "", ...args] = process.argv.slice(2);
// A script that names a backend of its own gets the sandbox's too.
process.env.PULUMI_BACKEND_URL = backend;
process.env.STORAGE_EMULATOR_HOST ||= NOWHERE;

/** Removes a flag from the arguments and gives its value. */
function take(long: string, short?: string): string | undefined {
  const at = args.findIndex((arg) => arg === long || arg.startsWith(`${long}=`) || (short && arg.startsWith(short)));
  if (at < 0) return undefined;
  const [flag = ""] = args.splice(at, 1);
  if (flag === long || flag === short) return args.splice(at, 1)[0];
  return flag.slice(flag.startsWith(long) ? long.length : 2).replace(/^=/, "");
}

/** The test runner counts the engine's runs from this file. A command that previews first makes two. */
function logRuns(command: string): void {
  const previewsFirst = !command.startsWith("pre") && !args.some((arg) => /^(--skip-preview|-y?fy?)$/.test(arg));
  if (process.env.SANDBOX_RUN_LOG)
    appendFileSync(process.env.SANDBOX_RUN_LOG, "engine\n".repeat(previewsFirst ? 2 : 1));
}

function launch(): { cwd: string; env?: NodeJS.ProcessEnv } | undefined {
  const cwd = resolve(take("--cwd", "-C") ?? ".");
  const [named, configFile] = [take("--stack", "-s"), take("--config-file")];
  const words = args.filter((arg) => !arg.startsWith("-"));
  const command = words.find((word) => [...RUN_THE_PROGRAM, ...NEED_THE_STACK, ...HARMLESS].includes(word));
  if (words.length === 0 || (command === words[0] && HARMLESS.includes(command ?? ""))) return { cwd };
  if (!command || /^(login|logout|plugin|package|install|new|env)$/.test(words[0] ?? "")) {
    throw new SandboxError(`\`pulumi ${words[0]}\` could reach outside the sandbox. Run it without the sandbox.`);
  }
  const projectFile = findProjectFile(cwd);
  const shadow = projectFile && new ShadowProject(sandbox, projectFile);
  // A stack's whole name needs no project. A provider runs in the folder of `main`, which for a linked package lies in another.
  const [, project, own] = named?.split("/") ?? [];
  if (own && (!shadow || project !== basename(shadow.dir)) && words.join(" ") === "stack export") {
    args.push(`--stack=${named}`);
    return { cwd: shadow ? shadow.dir : cwd };
  }
  if (!shadow) throw new SandboxError(`There is no Pulumi.yaml in ${cwd} or above it.`);
  const selected = join(shadow.dir, "selected");
  const selecting = command === "stack" && ["init", "select"].includes(words[1] ?? "");
  const stack = basename(
    (selecting ? words[2] : undefined) ??
      named ??
      process.env.PULUMI_STACK ??
      (existsSync(selected) ? readFileSync(selected, "utf8") : "sandbox"),
  );
  const stackFile = shadow.stackFile(stack, configFile && resolve(cwd, configFile));
  if (!existsSync(join(sandbox, "backend/.pulumi/stacks", basename(shadow.dir), `${stack}.json`))) {
    const made = spawnSync(cli, ["stack", "init", stack], { cwd: shadow.dir, encoding: "utf8" });
    if (made.status !== 0) throw new SandboxError(made.stderr);
  }
  if (selecting) return void writeFileSync(selected, stack);
  if (command === "stack" && words[1] === "rm") rmSync(selected, { force: true });
  const env = { ...process.env, PULUMI_STACK: stack };
  if (command === "config" && words.length > 1) writeFileSync(join(shadow.dir, "configured"), "");
  if (!RUN_THE_PROGRAM.includes(command)) return { cwd: shadow.dir, env };
  args.push("--config-file", stackFile);
  logRuns(command);
  return { cwd, env };
}

try {
  const options = launch();
  if (options) {
    // The terminal sends Ctrl-C to both, and the engine takes a second one as an order to abort. The Automation API
    // signals only this process, so its engine is kept from the terminal and gets each signal from here.
    const detached = args.includes("--exec-kind");
    const child = spawn(cli, args, { ...options, stdio: "inherit", detached });
    process.on("SIGINT", () => detached && child.kill("SIGINT"));
    process.on("SIGTERM", () => child.kill());
    child.on("exit", (code) => process.exit(code ?? 1));
  }
} catch (error) {
  if (!(error instanceof SandboxError)) throw error;
  say(error.message);
  process.exitCode = 2;
}
