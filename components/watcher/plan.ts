import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { pulumiCommand } from "../../catalog/commands";
import { lacksE2 } from "../../catalog/machines";
import { list, quote, tidy, type Problems } from "../../catalog/problems";
import { checkWebhook, readDeadline } from "../../catalog/watch-settings";
import { WATCHER_MACHINES } from "../../catalog/watcher";
import { readPlace } from "../../catalog/zones";
import { withDefaults } from "../../inputs/declaration";
import { checkResourceLabels } from "../../inputs/labels";
import type { Notify, TpuWatcherArgs } from "./args";
import type { Surroundings } from "./surroundings";

export type WatcherPlan = NonNullable<ReturnType<typeof planWatcher>>;

const RUNTIMES = ["nodejs", "python", "yaml"];
/** An alert takes no more channels. Source: Google's monitoring/quotas. */
const MOST_CHANNELS = 16;

export function planWatcher(problems: Problems, args: TpuWatcherArgs, around: Surroundings) {
  const {
    zone,
    machineType,
    externalIp,
    bootTimeoutSeconds,
    deadline,
    include = [],
  } = withDefaults("TpuWatcherArgs", args);
  checkResourceLabels(problems, args.labels);
  checkProject(problems, around);
  for (const path of include.filter((path) => !existsSync(path)))
    problems.add(`include ${quote(path)} is not there; give a path relative to the Pulumi program.`);
  if (!externalIp && args.network === undefined)
    problems.warn("With externalIp false the watcher cannot start unless the default network has Cloud NAT.");
  const at = deadline === undefined ? undefined : readDeadline(problems, "deadline", deadline);
  const state = planState(problems, args, around);
  const plan = {
    zone: readPlace(problems, "zone", zone) ?? "",
    machineType: planMachine(problems, machineType),
    externalIp,
    bootTimeoutSeconds,
    deadline: at ? { typed: tidy(deadline ?? ""), at: new Date(at).toISOString() } : undefined,
    include: include.map((path) => resolve(path)),
    emails: planNotify(problems, args.notify),
    ...planKey(problems, around),
  };
  if (plan.machineType.startsWith("e2-") && lacksE2(plan.zone))
    problems.add(`zone "${plan.zone}" has no E2 machines; choose another zone, or set machineType to "n2-standard-2".`);
  return state && { ...plan, ...state };
}

function planMachine(problems: Problems, typed: string): string {
  const machineType = tidy(typed);
  if (/-(micro|small)$/.test(machineType) && !(machineType in WATCHER_MACHINES))
    problems.add(`machineType ${quote(typed)} has too little memory for a deploy; use "e2-medium".`);
  if (/^(t2a|[a-z]\da)-/.test(machineType))
    problems.add(`machineType ${quote(typed)} has an Arm processor; use one with x86, such as "e2-medium".`);
  return machineType;
}

/** Gives the addresses for mail. */
function planNotify(problems: Problems, { emails = [], channels = [], webhook }: Notify = {}): string[] {
  const addresses = [...new Set(emails.map(tidy))];
  for (const address of addresses.filter((one) => !/^[^\s@,;<>]+@[^\s@,;<>]+\.[^\s@,;<>]+$/.test(one)))
    problems.add(`notify.emails has ${quote(address)}, which is not one address; write each like "ml@example.com".`);
  for (const channel of channels)
    if (typeof channel === "string" && !/^projects\/[^/]+\/notificationChannels\/\w+$/.test(channel.trim()))
      problems.add(
        `notify.channels has ${quote(channel)}, which is not a channel's name; \`gcloud beta monitoring channels list\` shows yours.`,
      );
  if (addresses.length + channels.length > MOST_CHANNELS)
    problems.add(`notify has more than ${MOST_CHANNELS} emails and channels; use a group's address.`);
  if (typeof webhook === "string") checkWebhook(problems, "notify.webhook", webhook);
  return addresses;
}

function checkProject(problems: Problems, { project, signInKeys }: Surroundings): void {
  const { runtime, virtualenv, toolchain = "pip" } = project;
  if (!RUNTIMES.includes(runtime))
    problems.add(`The project's runtime is ${quote(runtime)}, and a watcher runs only ${list(RUNTIMES, "and")}.`);
  if (runtime === "python" && (toolchain !== "pip" || !virtualenv))
    problems.add(
      "A watcher installs a Python project from requirements.txt; set toolchain to pip and virtualenv to venv in Pulumi.yaml.",
    );
  for (const key of signInKeys)
    problems.add(
      `${key} would have the watcher sign in with your key or token, and not as its own account. Run ` +
        `\`pulumi config rm ${key}\`, and sign in through gcloud or GOOGLE_APPLICATION_CREDENTIALS.`,
    );
}

function planState(problems: Problems, { pulumiAccessToken }: TpuWatcherArgs, { backend, stack }: Surroundings) {
  const [, bucket] = /^gs:\/\/([^/?]+)/.exec(backend) ?? [];
  if (bucket) {
    if (pulumiAccessToken)
      problems.add("pulumiAccessToken is for Pulumi Cloud, and the state is in a bucket; remove it.");
    return { backend, stateBucket: bucket };
  }
  if (/^https?:/.test(backend)) {
    if (!pulumiAccessToken)
      problems.add(
        "The state is in Pulumi Cloud, so the watcher needs a token of its own; give it in pulumiAccessToken.",
      );
    // `pulumi whoami` names the console, whose API is on the next host.
    return { backend: new URL(backend).origin.replace("//app.", "//api."), stateBucket: undefined };
  }
  const steps = [
    "gcloud storage buckets create gs://BUCKET --uniform-bucket-level-access",
    `${pulumiCommand(stack, "stack", "export")} --file state.json`,
    "pulumi login gs://BUCKET",
    pulumiCommand(undefined, "stack", "init", stack),
    `${pulumiCommand(stack, "stack", "import")} --file state.json && rm state.json`,
  ];
  const where = backend.startsWith("file:") ? "on this machine's disk" : `in ${quote(backend.replace(/\/\/.*/, "//"))}`;
  const lines = steps.map((step) => `\n    ${step}`).join("");
  return problems.add(`The state is ${where}, where the watcher cannot reach it. Move it to a bucket:${lines}`);
}

function planKey(problems: Problems, { secretsProvider, passphrase }: Surroundings) {
  const [, kmsKey] = /^gcpkms:\/\/([^?]+)/.exec(secretsProvider ?? "") ?? [];
  const change = "`pulumi stack change-secrets-provider gcpkms://KEY`";
  if (secretsProvider === "passphrase" && passphrase === undefined)
    problems.add(`The watcher needs the stack's passphrase. Set PULUMI_CONFIG_PASSPHRASE, or run ${change}.`);
  if (secretsProvider && secretsProvider !== "passphrase" && !kmsKey)
    problems.add(`The watcher cannot use the stack's key in ${quote(secretsProvider.split(":")[0])}. Run ${change}.`);
  return { kmsKey, passphrase: secretsProvider === "passphrase" ? passphrase : undefined };
}
