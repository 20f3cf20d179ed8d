import { describeSeconds, secondsSince } from "../../catalog/amounts";
import { ownCommand, pulumiCommand } from "../../catalog/commands";
import { Failure } from "../../catalog/faults/failure";
import { nameWorkers } from "../../catalog/workers";
import { loggedRest } from "../../google/endings";
import { publishedHealth } from "../../google/slices/services";
import type { ServiceHealth, Vitals } from "../../remote/health";
import { cautionsAbout, isOfMachine, stoppedWarning, warningAbout } from "../../remote/health-words";
import { runAgent } from "../../remote/run-agent";
import { servicesIn, type PlacedService, type StackService } from "../../state/service-record";
import type { HealthReport, Rest } from "../../remote/steps";
import { replacementOf } from "../slice-trouble";
import type { LiveSlice } from "../stack-slices";
import type { Context, Note, ServiceRow } from "./report";

/** Longer than a host takes to reboot and mount its disks. */
const SLOW_START_SECONDS = 600;

export const inIso = (seconds: number) => new Date(seconds * 1000).toISOString();

export function cautionNotes(name: string, vitals: Vitals | undefined, stack?: string, isHelper?: boolean): Note[] {
  return cautionsAbout(name, vitals, stack, isHelper).map(({ about, text }) => {
    return { text, wrong: false, alarm: { event: "warning", name, subject: `${name} ${about}` } };
  });
}

/** Reads each service from what its first host publishes, and else from the hosts themselves. */
export class ServiceReader {
  /** By their addresses, as one login answers for all services on those hosts. */
  private readonly asked = new Map<string, Promise<HealthReport>>();

  constructor(private readonly context: Context) {}

  async read(service: StackService, slices: readonly LiveSlice[]): Promise<ServiceRow> {
    const { name, placed, keptLog } = service;
    const bare = (state: ServiceRow["state"]) => ({ name, state, restarts: 0, keptLog });
    const ending = slices[0]?.release?.services[placed?.token ?? ""];
    // The slice's own note says why.
    if (!ending && slices.some(({ state }) => state === "unknown")) return bare("unknown");
    if (ending || slices.some(({ state }) => state !== "ready")) {
      const rest = ending ?? (await this.restOf(service, slices));
      if (rest === "failed")
        this.note(`The job "${name}" had failed for good.${keptLog ? ` Its log is in ${keptLog}.` : ""}`);
      return { ...bare(rest ?? "stopped"), ...(rest === "stopped" && { onRequest: true }) };
    }
    const health = placed
      ? ((await published(placed, service.ending?.run, slices)) ?? (await this.overSsh(service, slices)))
      : "absent";
    if (health === "unknown") return bare("unknown");
    if (health === "absent") {
      if (this.context.isDeploying) return bare("starting");
      this.note(`The job "${name}" is not on its hosts.\nFix: Run \`${pulumiCommand(this.context.stack, "up")}\`.`);
      return bare("stopped");
    }
    this.judge(service, health, slices);
    const { state, restarts, crash, onRequest, vitals } = health;
    const lastCrash = crash && { ...crash, at: inIso(crash.at) };
    const lastOutputAt = vitals?.lastOutputAt ? inIso(vitals.lastOutputAt) : undefined;
    return { name, state, restarts, lastCrash, lastOutputAt, onRequest, keptLog };
  }

  /** For a job whose hosts cannot be asked. A viewer need not be allowed to read the log. */
  private async restOf({ ending }: StackService, [slice]: readonly LiveSlice[]): Promise<Rest | undefined> {
    const { urn, outputs } = slice?.record ?? {};
    const kept = ending?.done ? "done" : ending?.aside;
    if (!ending || !urn) return kept;
    const { project = "" } = outputs?.google as { project?: string };
    const read = this.context.google.ask(urn, project, (client) => loggedRest(client, project, ending.run));
    const word = (await read.catch(() => undefined)) ?? kept;
    return word === "started" || (word === "failed" && !ending.takesTurns) ? undefined : word;
  }

  private judge({ name, ending }: StackService, health: ServiceHealth, slices: readonly LiveSlice[]): void {
    const { stack, isDeploying, notes } = this.context;
    const replace = (worker: number) => {
      const slice = slices[Math.floor(worker / (slices[0]?.status?.hosts.length ?? Infinity))];
      return slice && replacementOf(slice, stack);
    };
    const [warning, waited] = [warningAbout(name, health, stack, replace), secondsSince(health.since * 1000)];
    const { fault } = health.examined ?? {};
    const alarm = fault
      ? ({ event: isOfMachine(fault) ? "faulty" : "warning", name, subject: `${name} ${fault}` } as const)
      : undefined;
    if (warning) notes.push({ text: warning, wrong: true, alarm });
    notes.push(...cautionNotes(name, health.vitals, stack, ending?.background));
    if (health.state === "stopped" && !isDeploying) this.note(stoppedWarning(name, health, stack), !health.onRequest);
    if (health.state === "starting" && waited > SLOW_START_SECONDS) {
      const what = `The job "${name}" has waited ${describeSeconds(waited)} for a host or a mount.`;
      this.note(`${what}\nSee for which: ${ownCommand(stack, "logs", name, "--tail", "1")}`);
    }
  }

  private async overSsh({ name, urn }: StackService, slices: readonly LiveSlice[]) {
    const resources = await this.context.google.withSecrets().catch(() => []);
    const placed = servicesIn(resources).find((service) => service.urn === urn)?.placed;
    if (!placed) {
      this.note(
        `The job "${name}" publishes nothing, and without the stack's secrets its hosts cannot be asked.`,
        false,
      );
      return "unknown";
    }
    const live = new Map(slices.flatMap(({ status }) => status?.hosts ?? []).map((host) => [host.address, host]));
    const hosts = placed.login.hosts.map((host) => ({ ...host, ...live.get(host.address) }));
    const key = hosts.map(({ hostKey, address }) => hostKey ?? address).join();
    const request = { step: "health", title: "Reading the services", args: {}, timeoutSeconds: 60 } as const;
    this.asked.set(key, this.asked.get(key) ?? runAgent({ ...placed.login, hosts }, request));
    try {
      const { services, unreached } = (await this.asked.get(key)) as HealthReport;
      const lost = unreached.filter((worker) => placed.workers?.includes(worker) ?? true);
      if (lost.length > 0) this.note(`The job "${name}" cannot be asked on ${nameWorkers(lost)}, which may be down.`);
      return services[placed.name] ?? (lost.length > 0 ? "unknown" : "absent");
    } catch (error) {
      this.note(
        Failure.from(error).with({ subject: `The job "${name}" publishes nothing, and cannot be asked:` }).message,
      );
      return "unknown";
    }
  }

  private note(text: string, wrong = true): void {
    this.context.notes.push({ text, wrong });
  }
}

async function published(
  { token, workers, group }: PlacedService,
  run: string | undefined,
  slices: readonly LiveSlice[],
) {
  const backends = slices.flatMap(({ backend }) => backend ?? []);
  const hosts = slices[0]?.status?.hosts.length ?? 1;
  return token ? publishedHealth(backends, hosts, { token, run, workers, group }).catch(() => undefined) : undefined;
}
