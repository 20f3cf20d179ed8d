import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname } from "node:path";
import { createInterface } from "node:readline/promises";
import type { Command } from "commander";
import { readCapacity, type Capacity } from "../catalog/capacity";
import { describeCost, hourlyCost } from "../catalog/prices";
import { InputError, list, Problems, quote, tidy } from "../catalog/problems";
import { describeSlice, resolveSlice, type Slice } from "../catalog/shapes";
import { readZone, regionOf, zonesOf } from "../catalog/zones";
import { FORMS, projectFiles, STACK, supportingFiles, type NewProject } from "./init-files";
import { print } from "./output";

interface Options {
  readonly type?: string;
  readonly zone?: string;
  readonly capacity?: string;
  readonly project?: string;
  readonly watcher?: string;
  readonly json?: boolean;
}

const USUAL = { form: "typescript", type: "v5litepod-4", capacity: "spot" } as const;
const BUDGET_HOURS = 24;
const GUIDE = "node_modules/pulumi-tpu/docs/getting-started.md";

export function initCommand(program: Command): void {
  program
    .command("init")
    .summary("write a project with a slice, a training job and a bucket")
    .description(
      "Writes a project into this folder that deploys as it is, in the sandbox or on Google Cloud. It overwrites " +
        "nothing. With no arguments in a terminal it asks, and otherwise it takes the defaults.",
    )
    .argument("[form]", `${FORMS.join(", ")} (default: ${USUAL.form})`)
    .option("--type <type>", `the accelerator type (default: ${USUAL.type})`)
    .option("--zone <zone>", "the zone (default: one in the region where the type is cheapest)")
    .option("--capacity <class>", `spot, on-demand, flex-start or reserved (default: ${USUAL.capacity})`)
    .option("--project <id>", "the Google Cloud project (default: left for you to set)")
    .option("--watcher <email>", "add a TpuWatcher, which finishes the run with the laptop closed and mails you")
    .option("--json", "print the files and the next commands as JSON")
    .action(async (form: string | undefined, given: Options) => {
      refuseToOverwrite(["Pulumi.yaml", "Pulumi.yml", "Pulumi.json"]);
      const mayAsk = !form && Object.keys(given).length === 0 && process.stdin.isTTY && process.stdout.isTTY;
      const project = plan(mayAsk ? await ask() : { ...given, form });
      const own = projectFiles(project);
      refuseToOverwrite(Object.keys(own));
      const files = Object.entries({ ...own, ...supportingFiles(project) }).filter(([path]) => !existsSync(path));
      for (const [path, text] of files) {
        mkdirSync(dirname(path), { recursive: true });
        writeFileSync(path, text, { flag: "wx" });
      }
      const result = { files: files.map(([path]) => path), next: nextCommands(project) };
      print(result, given, () => describe(project, result));
    });
}

function refuseToOverwrite(paths: readonly string[]): void {
  const taken = paths.filter((path) => existsSync(path));
  if (taken.length === 0) return;
  throw new InputError([
    `This folder already has ${list(taken, "and")}, so nothing was written. Run this in a new folder.`,
  ]);
}

async function ask(): Promise<Options & { form: string }> {
  const terminal = createInterface({ input: process.stdin, output: process.stdout });
  terminal.on("SIGINT", () => process.exit(130));
  const answer = async (question: string, usual: string) => (await terminal.question(`${question} [${usual}] `)).trim();
  const form = (await answer("TypeScript, YAML or Python?", USUAL.form)) || USUAL.form;
  const type = (await answer("Which TPU type?", USUAL.type)) || USUAL.type;
  const zone = await answer("Which zone?", usualZone(type, USUAL.capacity));
  const project = await answer("Which Google Cloud project?", "set it later");
  terminal.close();
  return { form, type, zone: zone || undefined, project: project || undefined };
}

/** Google hides its AI zones from a project until that asks for them. */
const ordinaryZones = ({ generation }: Slice) => zonesOf(generation).filter((zone) => /-[a-z]$/.test(zone));

/** The other zones of a region that offer the slice. A bucket there costs them nothing to use. */
function neighboursOf(zone: string, slice: Slice): string[] {
  return ordinaryZones(slice).filter((other) => other !== zone && regionOf(other) === regionOf(zone));
}

/** A zone of the cheapest region that we know, and among equals of the one with the most zones to fall back on. */
function usualZone(acceleratorType: string, capacity: Capacity = USUAL.capacity): string {
  const slice =
    new Problems().attempt(() => resolveSlice({ acceleratorType })) ?? resolveSlice({ acceleratorType: USUAL.type });
  const price = (location: string) => hourlyCost({ slice, slices: 1, capacity, location })?.max ?? Number.MAX_VALUE;
  const others = (zone: string) => neighboursOf(zone, slice).length;
  return ordinaryZones(slice).sort((a, b) => price(a) - price(b) || others(b) - others(a))[0] as string;
}

function plan({ type = USUAL.type, ...options }: Options & { form?: string }): NewProject {
  const problems = new Problems();
  const aliases = { ts: "typescript", yml: "yaml", py: "python" } as const;
  const form = problems.choice("The form", options.form ?? USUAL.form, FORMS, aliases);
  const slice = problems.attempt(() => resolveSlice({ acceleratorType: type }));
  if (slice && options.capacity?.startsWith("reserv") && !slice.vmImage)
    problems.add(
      `--capacity reserved needs a reservation's name on ${slice.generation}; leave it out, and edit the project.`,
    );
  const capacity = readCapacity(problems, options.capacity ?? USUAL.capacity, "--capacity");
  const zone = readZone(problems, options.zone ?? usualZone(type, capacity), slice?.generation, "--");
  const googleProject = options.project === undefined ? undefined : tidy(options.project);
  if (googleProject !== undefined && !/^([a-z0-9.-]+:)?[a-z][a-z0-9-]*$/.test(googleProject))
    problems.add(`--project ${quote(options.project)} is not a project's id; \`gcloud projects list\` shows yours.`);
  const email = options.watcher === undefined ? undefined : tidy(options.watcher);
  if (email !== undefined && !/^[\w.+-]+@[\w-]+(\.[\w-]+)+$/.test(email))
    problems.add(`--watcher ${quote(options.watcher)} is not an email address; give one such as ml@example.com.`);
  const name = basename(process.cwd())
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .replace(/^[^a-z]+|-$/g, "")
    .slice(0, 40);
  const project = problems.settle(form && slice && zone && capacity ? { form, slice, zone, capacity } : undefined);
  for (const warning of problems.warnings) console.error(`warning: ${warning}`);
  // A project's name is also a namespace of its configuration.
  // A reservation is in one zone.
  const fallbacks = project.capacity === "reserved" ? [] : neighboursOf(project.zone, project.slice);
  const prices = [project.zone, ...fallbacks].map((location) => hourlyCost({ ...project, slices: 1, location })?.max);
  const budgetUsd = Math.ceil(BUDGET_HOURS * Math.max(...prices.map(Number))) || undefined;
  const watcher = email === undefined ? undefined : { email, budgetUsd };
  return { ...project, fallbacks, googleProject, watcher, name: ["", "gcp", "pulumi"].includes(name) ? "train" : name };
}

function isInstalled(): boolean {
  const folders = createRequire(`${process.cwd()}/`).resolve.paths("pulumi-tpu") ?? [];
  return folders.some((folder) => existsSync(`${folder}/pulumi-tpu`));
}

function nextCommands({ form, googleProject, watcher }: NewProject) {
  const watch = ["pulumi up", "npx pulumi-tpu status", "npx pulumi-tpu logs -f"];
  return {
    install: isInstalled() ? [] : ["npm install /path/to/pulumi-tpu.tgz"],
    sandbox: ["npx pulumi-tpu sandbox -- bash", ...watch, "exit"],
    cloud: [
      ...(form === "python" ? ["pulumi install"] : []),
      ...(watcher ? ["pulumi login gs://YOUR-STATE-BUCKET", "export PULUMI_CONFIG_PASSPHRASE=YOUR-PASSPHRASE"] : []),
      `pulumi stack init ${STACK}`,
      ...(googleProject ? [] : ["pulumi config set gcp:project YOUR-PROJECT"]),
      ...watch,
    ],
  };
}

function describe(project: NewProject, { files, next }: { files: string[]; next: ReturnType<typeof nextCommands> }) {
  const { slice, zone, capacity } = project;
  const cost = hourlyCost({ slice, slices: 1, capacity, location: zone });
  const block = (title: string, lines: readonly string[]) => [title, ...lines.map((line) => `  ${line}`)].join("\n");
  return [
    block("Wrote:", files),
    `The project trains on one ${capacity} ${slice.acceleratorType} in ${zone}:\n` +
      `${describeSlice(slice)}, ${describeCost(cost)}.\n` +
      "When the job has ended the slice deletes itself. The checkpoints stay in a bucket, also after `pulumi destroy`.\n" +
      `Signing in, APIs and quota are in the guide:\n${GUIDE}`,
    ...(next.install.length > 0
      ? [block("First install this package here, from its tarball or its git URL:", next.install)]
      : []),
    block("Try it for free, on simulated hosts:", next.sandbox),
    block("Run it on Google Cloud:", next.cloud),
  ].join("\n\n");
}
