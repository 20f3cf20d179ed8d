import type { Command } from "commander";
import { PROBED_FRAMEWORKS } from "../catalog/probes";
import { plural, Problems } from "../catalog/problems";
import { nameWorkers } from "../catalog/workers";
import { checkArgs } from "../remote/check";
import type { Examination, HostFacts } from "../remote/examination";
import { cautionsAbout, warningAbout } from "../remote/health-words";
import type { ChipRates, SpeedReport } from "../remote/report";
import type { CheckArgs } from "../remote/steps";
import { nodeTarget, stackTarget, thisMachine, type DoctorTarget, type TargetOptions } from "./doctor-targets";
import { harmless } from "./host-text";
import { EXIT, paint, print, wrap } from "./output";
import { SLICE_OPTION, STACK_OPTION } from "./reach";

interface Options extends TargetOptions {
  readonly local?: boolean;
  readonly runtime?: string;
  readonly python?: string;
  readonly framework?: string;
  readonly speed?: boolean;
  readonly timeout?: string;
  readonly json?: boolean;
}

const MOST_FACT_LINES = 6;
const NODE_OPTIONS = ["zone", "project", "user", "key", "api", "iap"] as const;

export function doctorCommand(program: Command): void {
  program
    .command("doctor")
    .summary("run a deploy's device check, and change nothing")
    .description(
      "Runs the device check on a stack's slice, on any other, or on this machine. It changes nothing, and on a busy " +
        "slice only reads the hosts' facts. Exits with 1 unless the devices are proven or a healthy job has them.",
    )
    .option(...STACK_OPTION)
    .option(...SLICE_OPTION)
    .option("--name <node>", "a TPU VM that is in no stack, as gcloud lists it")
    .option("--zone <zone>", "its zone")
    .option("--project <id>", "its project (default: GOOGLE_PROJECT)")
    .option("--api <api>", "tpu (default), or compute for a managed group or an instance")
    .option("--iap", "reach it through Identity-Aware Proxy")
    .option("--user <name>", "who logs in to it (default: your own user name)")
    .option("--key <file>", "the key that logs in, which worker 0 may use during the check (default: gcloud's)")
    .option("--forward-agent", "lend worker 0 your whole SSH agent, to reach the other hosts with")
    .option("--local", "check only the machine that this runs on")
    .option("--runtime <name>", "a TpuRuntime to prove (default: that of a login)")
    .option("--python <path>", "an interpreter on the hosts to prove instead")
    .option("--framework <name>", `${PROBED_FRAMEWORKS.join(", ")} (default: the runtime's, or else jax)`)
    .option("--speed", "also measure each chip and the links, and name a chip that is slow or wrong")
    .option("--timeout <seconds>", "how long the check may take (default: 120)")
    .option("--json", "print JSON")
    .action(async (options: Options) => {
      const { timeoutSeconds, ...args } = plan(options);
      const target = await (options.local ? thisMachine : options.name ? nodeTarget : stackTarget)(options);
      const found = await examine(target, args, timeoutSeconds);
      const ailing = Object.entries(found.services ?? {}).flatMap(
        ([name, health]) => warningAbout(target.jobs?.[name] ?? name, health, options.stack) ?? [],
      );
      const cautions = Object.entries(found.services ?? {}).flatMap(([name, { vitals }]) =>
        cautionsAbout(target.jobs?.[name] ?? name, vitals, options.stack).map(({ text }) => text),
      );
      print({ ...found, warnings: [...found.warnings, ...ailing, ...cautions] }, options, (result) =>
        wrap(describe(target, result)),
      );
      const isFine = found.devices?.proven || (found.leftTo?.length && found.findings.length === 0);
      if (!isFine || ailing.length > 0) process.exitCode = EXIT.finding;
    });
}

function plan(options: Options) {
  const problems = new Problems();
  const given = (...keys: (keyof Options)[]) => keys.filter((key) => options[key]).map((key) => `--${key}`);
  const targets = [...given("local", "name"), ...given("stack", "slice").slice(0, 1)];
  for (const clash of [targets, given("runtime", "python")]) {
    if (clash.length > 1) problems.add(`${clash.join(" and ")} do not go together; give one.`);
  }
  if (options.name && !options.zone) problems.add("--name needs --zone.");
  for (const option of options.name ? [] : given(...NODE_OPTIONS)) problems.add(`${option} needs --name.`);
  const framework = options.framework && problems.choice("--framework", options.framework, PROBED_FRAMEWORKS);
  const timeoutSeconds = problems.count("--timeout", options.timeout ?? 120, 1) ?? 1;
  const { runtime, python, speed } = options;
  return problems.settle({ framework, timeoutSeconds, runtime, python, speed });
}

async function examine(target: DoctorTarget, args: Partial<CheckArgs>, timeoutSeconds: number): Promise<Examination> {
  if (!target.expect) return target.verdict;
  const python = args.python ?? (args.runtime ? undefined : target.python);
  return target.examine(checkArgs({ ...args, python, expect: target.expect }), timeoutSeconds);
}

function describe({ title, jobs }: DoctorTarget, found: Examination): string {
  const { devices, diagnosis, findings, hosts, warnings, services, leftTo = [] } = found;
  const versions = Object.entries(devices?.versions ?? {}).map((pair) => pair.join(" "));
  const busy = findings.some(({ kind }) => kind === "tpu-busy");
  const proof = `${devices?.global} x ${devices?.kind ?? devices?.platform}, ${devices?.local} on each host`;
  const ending = devices
    ? `${paint("green", "Proven:")} ${proof}, with ${versions.join(", ")}.`
    : "The hosts have all their chips, and room on their disks.";
  return [
    ...(title ? [paint("bold", title)] : []),
    ...factLines(hosts).map(harmless),
    ...warnings.map((warning) => `${paint("yellow", "warning:")} ${harmless(warning)}`),
    ...leftTo.map(
      (name) =>
        `The job "${jobs?.[name] ?? name}" is ${services?.[name]?.state}, so no framework was started beside it.`,
    ),
    ...(busy ? ["The chips are in use, so no framework was started."] : []),
    ...(devices?.speed ? speedLines(devices.speed) : []),
    diagnosis ? harmless(diagnosis) : ending,
  ].join("\n");
}

/** The slowest chip, the fastest and the published peak. `--json` has them all. */
function speedLines({ chips, allReduceGbPerSecond, peak }: SpeedReport): string[] {
  const line = (key: keyof ChipRates, title: string, unit: string) => {
    const [slowest, ...others] = [...chips].sort((a, b) => a[key] - b[key]);
    const fastest = others.at(-1)?.[key] ?? 0;
    const spread =
      slowest && fastest > slowest[key] ? ` (worker ${slowest.worker}, chip ${slowest.chip}) to ${fastest}` : "";
    return `  ${title}: ${slowest?.[key]}${spread} ${unit} for each chip${peak ? `; the published peak is ${peak[key]}` : ""}`;
  };
  return [
    line("teraflops", "matrix products", "TFLOP/s"),
    line("memoryGbPerSecond", "memory", "GB/s"),
    ...(allReduceGbPerSecond ? [`  all-reduce: ${allReduceGbPerSecond} GB/s`] : []),
  ];
}

/** Hosts with the same facts share a line. */
function factLines(hosts: readonly HostFacts[]): string[] {
  const alike = new Map<string, HostFacts[]>();
  for (const host of hosts) {
    const devices = host.gpus
      ? [plural(host.gpus, "GPU")]
      : [plural(host.chips, "chip"), plural(host.deviceNodes, "device node")];
    const holder = host.holders[0] ? `held by ${host.holders[0].user}` : "no holder";
    const facts = [
      ...devices,
      ...(host.gpus ? [] : [holder]),
      ...(host.closedLock ? ["a foreign lock file"] : []),
    ].join(", ");
    alike.set(facts, [...(alike.get(facts) ?? []), host]);
  }
  const lines = [...alike].map(([facts, same]) => {
    const free = Math.min(...same.map(({ freeBytes }) => freeBytes)) / 2 ** 30;
    return `  ${nameWorkers(same.map(({ worker }) => worker))}: ${facts}, ${free.toFixed(0)} GiB free`;
  });
  return lines.length > MOST_FACT_LINES ? [...lines.slice(0, MOST_FACT_LINES), "  --json has the others"] : lines;
}
