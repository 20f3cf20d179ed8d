// Histories of one slice's providers, called as the engine calls them and cut short at any call. Its hosts are not started.
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import limit from "p-limit";
import { thisRun } from "../../dist/lifecycle/common/run-record";
import { lifeOf } from "../../dist/sandbox/cloud/groups/life";
import { ApiError } from "../../dist/sandbox/cloud/http";
import { groupsOf } from "./compute";
import { claimInputs, printed, provider, settingsOf } from "./direct";
import { requestsOf } from "./google";
import { Project } from "./project";

const AT_ONCE = 8;
export const ZONES = ["a", "b", "c"];
const FAULTS = ["killed before", "killed after", "refused", "answer lost", "killed while delayed"] as const;

export const aCandidate = fc.record({
  zone: fc.constantFrom(...ZONES),
  capacity: fc.constantFrom("spot", "on-demand", "flex-start"),
  api: fc.constantFrom("tpu", "compute"),
});
/** It strikes the call after so many, of those that change something or of all. */
export const aFault = fc.record({
  kind: fc.constantFrom(...FAULTS),
  among: fc.constantFrom("changes", "changes", "all"),
  after: fc.nat(5),
});
export type Drawn<Arbitrary> = Arbitrary extends fc.Arbitrary<infer T> ? T : never;
type Fault = Drawn<typeof aFault> | undefined;
export type Register = (kind: string, news: object, dependent?: string) => Promise<any>;

export let project: Project;
/** By the token that a run signs in with. */
const runs = new Map<string, { fault: Fault; calls: number; pending?: Promise<unknown>; isDeleting?: boolean }>();
let struck = 0;

beforeAll(async () => {
  project = await Project.open();
  printed();
  // No backend has these stacks.
  jest
    .spyOn(jest.requireActual<any>("../../dist/lifecycle/common/engine"), "savedResources")
    .mockResolvedValue(undefined);
  jest.spyOn(jest.requireActual<any>("../../dist/state/tags"), "readTags").mockResolvedValue({});
  // A search logs in to no host, and starting thousands of them would take most of this file's time.
  Object.assign(project.fleet, { boot: async () => undefined, halt: async () => undefined, hostKey: () => undefined });
  project.cloud.save = () => undefined;
  const { api } = project.cloud;
  api.around = (request, answer) => {
    const token = request.headers.authorization!.slice("Bearer ".length);
    const run = runs.get(token)!;
    const isChange = /^(POST|DELETE)/.test(request.method) && !/(:|\/list)\w+$/.test(request.path);
    const { kind, among, after } = run.fault ?? {};
    if (!kind || !(isChange || among === "all") || run.calls++ !== after! * (among === "all" ? 7 : 1)) return answer();
    struck++;
    // A run that has been killed makes no further call, so its token goes.
    if (kind.startsWith("killed")) api.tokens.delete(token);
    const fail = (code: number) => () => Promise.reject(new ApiError(code, "The call was cut short."));
    run.isDeleting = kind === "killed while delayed" && request.method === "DELETE";
    const late = () =>
      void (run.pending = sleep(400)
        .then(answer)
        .catch(() => undefined));
    return {
      "killed before": fail(401),
      "killed after": () => answer().then(fail(401), fail(401)),
      refused: fail(403),
      "answer lost": () => answer().then(fail(503)),
      "killed while delayed": () => (late(), fail(401)()),
    }[kind]();
  };
});
afterAll(() => project.close());

/** One stack with one slice, in a project and in zones of its own. */
export class Stack {
  readonly state: Record<string, { inputs: any; outs: any } | undefined> = {};
  /** Calls of killed runs that are still on their way. */
  readonly late: Promise<unknown>[] = [];
  /** Whether the last run left a delete on its way, which can take whatever the next one wins. */
  hasLateDelete = false;
  /** Whether the last deploy succeeded. */
  isSettled = false;
  /** What its search is given beside its candidates. */
  protected shape = { acceleratorType: "v6e-1", topology: "1x1" };
  protected terms: object = {};
  protected readonly project: string;

  constructor(
    private readonly id: number,
    public candidates: Drawn<typeof aCandidate>[],
    private readonly queue: boolean,
    readonly name = `s${id}`,
  ) {
    this.project = `case-${id}-project`;
  }

  zone = (letter: string) => `us-east5-${letter}${this.id}`;
  owns = (path: string) => path.includes(`${this.project}/`) && path.includes(`/${this.name}`);

  /** What bills or can come to, each with what tells it from its successor. */
  get living(): string[] {
    const requests = requestsOf(project).filter(({ state }) =>
      /CREATING|WAITING|PROVISIONING|ACTIVE/.test(state.state),
    );
    const nodes = project.nodes.filter(({ state, queuedResource }) => /CREATING|READY/.test(state) && !queuedResource);
    const groups = groupsOf(project).filter((group) => !/preempted|deleting/.test(lifeOf(project.cloud, group).phase));
    return [...requests, ...nodes, ...groups]
      .map(({ name, selfLink = name, id, createTime }) => `${selfLink} ${id ?? createTime}`)
      .filter(this.owns);
  }

  get hasEmptyRequest(): boolean {
    const hasNode = (name: string) =>
      project.nodes.some((node) => node.queuedResource === name && node.state === "READY");
    return requestsOf(project).some(({ name, state }) => this.owns(name) && state.state === "ACTIVE" && !hasNode(name));
  }

  /** The saved winner, if it lives. */
  get winner(): string | undefined {
    const { api, zone, name } = this.state.Search?.outs.winner ?? {};
    return this.living.find(
      (one) => one.includes(`/${zone}/`) && one.includes(`/${name} `) && one.includes("/zones/") === Boolean(api),
    );
  }

  /** Gives the error, if the run has failed or was killed. */
  async run(action: "up" | "destroy", fault?: Fault): Promise<unknown> {
    const accessToken = `token-${runs.size}`;
    const run = { fault, calls: 0, pending: undefined, isDeleting: false };
    runs.set(accessToken, run);
    project.cloud.api.tokens.add(accessToken);
    // Each run of the engine has a process of its own.
    for (const path of thisRun.paths.keys()) if (this.owns(path)) thisRun.paths.delete(path);

    const google = { project: this.project, provider: { ...settingsOf(project), accessToken } };
    const call = async (kind: any, method: string, ...args: unknown[]) => {
      const result = await provider(kind)[method](...args);
      if (result.failures || !project.cloud.api.tokens.has(accessToken)) throw new Error(JSON.stringify(result));
      return result;
    };
    const remove = async (kind: string) => {
      if (this.state[kind]) await call(kind, "delete", "id", { ...this.state[kind].outs, google });
      this.state[kind] = undefined;
    };
    const register = async (kind: string, news: object, dependent?: string) => {
      const old = this.state[kind];
      const { inputs } = await call(kind, "check", old?.inputs ?? {}, news);
      const diff = old && (await call(kind, "diff", "id", old.outs, inputs));
      if (diff?.replaces) {
        if (dependent) this.state[dependent] = undefined;
        await remove(kind);
      }
      const change = this.state[kind] ? diff.changes && ["update", "id", old!.outs, inputs] : ["create", inputs];
      return (this.state[kind] = {
        inputs,
        outs: change ? (await call(kind, change[0], ...change.slice(1))).outs : old!.outs,
      }).outs;
    };
    try {
      if (action === "up") await this.declare(google, register);
      else for (const kind of ["Search", "Claim"]) await remove(kind);
    } catch (error) {
      return error;
    } finally {
      project.cloud.api.tokens.delete(accessToken);
      if (run.pending) this.late.push(run.pending);
      this.hasLateDelete = run.isDeleting;
    }
  }

  protected async declare(google: object, register: Register) {
    const candidates = this.candidates.map(({ api, zone, capacity }) => ({
      ...(api === "compute" && { api }),
      zone: this.zone(zone),
      waits: this.queue || capacity === "flex-start",
      booking: { maxRunSeconds: 3600, bootDiskSizeGb: 20 },
      identity: {
        ...this.shape,
        vmImage: api === "compute" ? "ubuntu-accel-2204-amd64-tpu-v5e-v5p-v6e" : "v2-alpha-tpuv6e",
        capacity,
        network: `projects/${this.project}/global/networks/default`,
        externalIps: false,
      },
    }));
    const [{ api, zone, identity, waits }] = candidates;
    const slice = { google, name: this.name, tag: "tpu-s", candidates };
    const main = { ...(api && { api }), zone, identity, queued: waits && !api };
    const claim = await register("Claim", { ...slice, ...main, ...claimInputs(slice.name) });
    const { label, lease, places, everQueued } = claim;
    const settings = { labels: { "pulumi-tpu-claim": label, "pulumi-tpu-lease": String(lease) }, tags: ["tpu-s"] };
    const waitSeconds = this.candidates.every(({ zone }) => project.cloud.isOutOfStock(this.zone(zone))) ? 1 : 60;
    const times = { expireSeconds: 600, bootSeconds: 120, headStartSeconds: this.queue ? 0 : 0.3, waitSeconds };
    const terms = { ...slice, label, lease, places, everQueued };
    const { winner } = await register(
      "Search",
      { ...terms, ...times, ...this.terms, settings, resourceName: "s-0" },
      "Withdrawal",
    );
    if (candidates.length > 1) await register("Withdrawal", { ...terms, winner });
    return { winner, settings };
  }
}

export const stock = new Map<Stack, string[]>();
const inTurn = limit(1);

export function setWorld(
  stack: Stack,
  outOfStock: string[],
  dying?: { name: string; capacity: string },
): Promise<void> {
  stock.set(
    stack,
    outOfStock.map((zone) => `stock-out=${stack.zone(zone)}`),
  );
  // Google preempts nothing that is on demand, and a group that is merely stopped is rightly kept.
  // A fault goes by the name, which a loser that is still there shares, and that one may be on demand.
  const isPreemptible = dying?.capacity !== "on-demand" && stack.living.length === 1;
  const death = dying ? [`${isPreemptible ? "preempt" : "vanish"}=${dying.name}`] : [];
  return inTurn(() => project.faults(...[...stock.values()].flat(), ...death));
}

/** Plays some at a time, and fails with every history that has. */
export async function playAll<Case>(cases: Case[], play: (one: Case, id: number) => Promise<void>): Promise<void> {
  const some = limit(AT_ONCE);
  const failures: string[] = [];
  const playOne = async (one: Case, id: number) => {
    await play(one, id).catch((error) => failures.push(`Case ${id}: ${JSON.stringify(one)}\n${error.stack}`));
    // The sandbox would keep every call and operation, and grow ever slower.
    project.cloud.api.calls.length = 0;
    for (const table of ["_tpuOperations", "_computeOperations", "_admitted"].map((kind) => project.cloud.table(kind)))
      for (const name of Object.keys(table)) if (name.includes(`case-${id}-project/`)) delete table[name];
  };
  await Promise.all(cases.map((one, id) => some(playOne, one, id)));
  expect(failures.join("\n\n")).toBe("");
  expect(struck).toBeGreaterThan(cases.length / 5);
}
