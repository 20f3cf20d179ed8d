// `npm run test:live`: a first run against Google Cloud, in one command.
import { spawnSync } from "node:child_process";
import { accessSync, constants, existsSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { createInterface } from "node:readline/promises";
import { Command, CommanderError } from "commander";
import { InputError } from "../catalog/problems";
import { EXIT, table } from "../cli/output";
import { Google } from "../google/client";
import { COMMAND, describePlan, MINUTES, readPlan, readRun, type Options, type Plan } from "./plan";
import { reportOf } from "./report";
import { runChecklist, sweep, take } from "./run";

const command = new Command(COMMAND)
  .usage("--project ID --zone ZONE [options]")
  .description("Rents a spot TPU, tries this package on it, deletes it, and writes a report. It asks first.")
  .option("--project <id>", "the Google Cloud project that pays; no default")
  .option("--zone <zone>", "such as us-west4-a")
  .option("--api <api>", "tpu for the Cloud TPU API, or compute for Compute Engine (default: tpu)")
  .option("--type <type>", "the accelerator type (default: one host of four chips)")
  .option("--several-hosts", "take the smallest slice of several hosts")
  .option("--queue", "ask for the slice through Google's queue")
  .option("--gke", "afterwards, prove the same slice in a new GKE cluster")
  .option("--watcher <bucket>", "also have a TpuWatcher bring the slice back, with the state in this bucket of yours")
  .option("--minutes <minutes>", `the time limit (default: ${MINUTES.vm}, or ${MINUTES.gke} with --gke)`)
  .option("--report <file>", "where the report goes (default: the run's name, with .json)")
  .option("--yes", "agree to the cost without being asked")
  .option("--clean <name>", "only delete what the run of this name has left")
  .exitOverride();

/** A report that could not be written would be found out only after the money was spent. */
function reportPath({ name }: Plan, typed = `${name}.json`): string {
  // npm runs scripts in the package's folder, and says here where the user was.
  const path = resolve(process.env.INIT_CWD ?? ".", typed);
  if (existsSync(path)) throw new InputError([`--report "${typed}" exists already; name a new file.`]);
  try {
    accessSync(`${dirname(path)}/`, constants.W_OK);
  } catch {
    throw new InputError([`--report "${typed}" cannot be written; name a file in a folder of yours that exists.`]);
  }
  return path;
}

function requirePulumi(): void {
  if (spawnSync("sh", ["-c", "command -v pulumi"]).status !== 0)
    throw new InputError(["pulumi is not on PATH; install the Pulumi CLI."]);
}

async function agrees(): Promise<boolean> {
  if (!process.stdin.isTTY) throw new InputError(["there is no terminal to ask at; add --yes to agree to this cost."]);
  const terminal = createInterface({ input: process.stdin, output: process.stdout });
  // Ctrl-C and Ctrl-D close it without an answer.
  const answer = await new Promise<string>((resolve) => {
    terminal.on("close", () => resolve(""));
    terminal.question("Go ahead? [y/N] ").then(resolve, () => resolve(""));
  });
  terminal.close();
  return /^y(es)?$/i.test(answer.trim());
}

/** Gives whether all was well. */
async function main(): Promise<boolean> {
  const options = command.parse().opts<Options>();
  if (options.clean !== undefined) {
    const run = readRun(options);
    return (await take(sweep(new Google({ project: run.project }), run))).passed;
  }
  const plan = readPlan(options);
  const path = reportPath(plan, options.report);
  requirePulumi();
  for (const warning of plan.warnings) console.error(`warning: ${warning}`);
  console.log(`${table(describePlan(plan))}\n`);
  if (!options.yes && !(await agrees())) {
    console.log("Nothing was made.");
    return false;
  }
  const report = reportOf(plan, await runChecklist(new Google({ project: plan.project }), plan));
  writeFileSync(path, `${JSON.stringify(report, null, 2)}\n`);
  console.log(`\nThe report is stripped of names, but read it before you share it:\n  ${path}`);
  console.log(`${report.passed ? "PASSED" : "FAILED"}${report.simulated ? " (simulated)" : ""}`);
  return report.passed;
}

// A step that was given up may still be waiting for something, so the process is ended outright.
main().then(
  (passed) => process.exit(passed ? 0 : EXIT.finding),
  (error: Error) => {
    // Commander has already said what was wrong, or printed the help.
    if (error instanceof CommanderError) process.exit(error.exitCode && EXIT.badCall);
    console.error(`error: ${error.message}`);
    process.exit(error instanceof InputError ? EXIT.badCall : EXIT.finding);
  },
);
