import { describeSeconds, secondsSince } from "../../catalog/amounts";
import { ownCommand, pulumiCommand } from "../../catalog/commands";
import { Failure } from "../../catalog/faults/failure";
import { nameWorkers } from "../../catalog/workers";
import { isLoggedAsDone } from "../../google/endings";
import { publishedHealth } from "../../google/slices/services";
import { stoppedWarning, warningAbout, type ServiceHealth } from "../../remote/health";
import { runAgent } from "../../remote/run-agent";
import { servicesIn, type PlacedService, type StackService } from "../../state/service-record";
import type { HealthReport } from "../../remote/steps";
import type { LiveSlice } from "../stack-slices";
import type { Context, ServiceRow } from "./report";

/** Longer than a host takes to reboot and mount its disks. */
const SLOW_START_SECONDS = 600;

/** Reads each service from what its first host publishes, and else from the hosts themselves. */
export class ServiceReader {
  /** By their addresses, as one login answers for all services on those hosts. */
  private readonly asked = new Map<string, Promise<HealthReport>>();

  constructor(private readonly context: Context) {}

  async read(service: StackService, slices: readonly LiveSlice[]): Promise<ServiceRow> {
    const { name, placed, keptLog } = service;
    const bare = (state: ServiceRow["state"]) => ({ name, state, restarts: 0, keptLog });
    const ending = slices[0]?.release?.services[placed?.token ?? ""];
    if (ending === "failed")
      this.note(`The job "${name}" had failed for good.${keptLog ? ` Its log is in ${keptLog}.` : ""}`);
    if (ending) return bare(ending);
    // The slice's own note says why.
    if (slices.some(({ state }) => state === "unknown")) return bare("unknown");
    if (slices.some(({ state }) => state !== "ready"))
      return bare((await this.isDone(service, slices)) ? "done" : "stopped");
    const health = placed
      ? ((await published(placed, service.ending?.run, slices)) ?? (await this.overSsh(service, slices)))
      : "absent";
    if (health === "unknown") return bare("unknown");
    if (health === "absent") {
      if (this.context.isDeploying) return bare("starting");
      this.note(`The job "${name}" is not on its hosts.\nFix: Run \`${pulumiCommand(this.context.stack, "up")}\`.`);
      return bare("stopped");
    }
    this.judge(name, health);
    const { state, restarts, crash } = health;
    const lastCrash = crash && { ...crash, at: new Date(crash.at * 1000).toISOString() };
    return { name, state, restarts, lastCrash, keptLog };
  }

  /** For a job whose hosts cannot be asked. A viewer need not be allowed to read the log. */
  private async isDone({ ending }: StackService, [slice]: readonly LiveSlice[]): Promise<boolean> {
    const { urn, outputs } = slice?.record ?? {};
    if (!ending || ending.done || !urn) return ending?.done ?? false;
    const { project = "" } = outputs?.google as { project?: string };
    return this.context.google
      .ask(urn, project, (client) => isLoggedAsDone(client, project, ending.run))
      .catch(() => false);
  }

  private judge(name: string, health: ServiceHealth): void {
    const { stack, isDeploying } = this.context;
    const [warning, waited] = [warningAbout(name, health, stack), secondsSince(health.since * 1000)];
    if (warning) this.note(warning);
    if (health.state === "stopped" && !isDeploying) this.note(stoppedWarning(name, stack));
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
