// Seeded histories of a claim and its search, with the providers called as the engine calls them and cut short at any call.
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import limit from "p-limit";
import { thisRun } from "../../dist/lifecycle/common/run-record";
import { lifeOf } from "../../dist/sandbox/cloud/groups/life";
import { ApiError } from "../../dist/sandbox/cloud/http";
import { groupsOf } from "../support/compute";
import { claimInputs, printed, provider, settingsOf } from "../support/direct";
import { requestsOf } from "../support/google";
import { Project, until } from "../support/project";
import { FAULTS_SEED as SEED } from "../support/seed";

const CASES = 1000;
const AT_ONCE = 8;
const ZONES = ["a", "b", "c"];
const FAULTS = ["killed before", "killed after", "refused", "answer lost", "killed while delayed"] as const;

const aCandidate = fc.record({
  zone: fc.constantFrom(...ZONES),
  capacity: fc.constantFrom("spot", "on-demand", "flex-start"),
  api: fc.constantFrom("tpu", "compute"),
});
/** It strikes the call after so many, of those that change something or of all. */
const aFault = fc.record({
  kind: fc.constantFrom(...FAULTS),
  among: fc.constantFrom("changes", "changes", "all"),
  after: fc.nat(5),
});
const aDeploy = fc.record({
  before: fc.constantFrom("nothing", "nothing", "preempt", "reorder", "drop one"),
  outOfStock: fc.subarray(ZONES),
  fault: fc.option(aFault, { freq: 6, nil: undefined }),
});
const aCase = fc.record({
  candidates: fc.uniqueArray(aCandidate, { minLength: 2, maxLength: 4, selector: (one) => JSON.stringify(one) }),
  queue: fc.boolean(),
  deploys: fc.array(aDeploy, { minLength: 1, maxLength: 3 }),
  recovery: fc.constantFrom("up", "destroy"),
  faultInDestroy: fc.option(aFault, { nil: undefined }),
});
type Case = typeof aCase extends fc.Arbitrary<infer T> ? T : never;
type Fault = Case["faultInDestroy"];

let project: Project;
/** By the token that a run signs in with. */
const runs = new Map<string, { fault: Fault; calls: number; pending?: Promise<unknown>; isDeleting?: boolean }>();
let struck = 0;

beforeAll(async () => {
  project = await Project.open();
  printed();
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
class Stack {
  readonly state: Record<string, { inputs: any; outs: any } | undefined> = {};
  /** Calls of killed runs that are still on their way. */
  readonly late: Promise<unknown>[] = [];
  /** Whether the last run left a delete on its way, which can take whatever the next one wins. */
  hasLateDelete = false;
  /** Whether the last deploy succeeded. */
  isSettled = false;
  private readonly project: string;

  constructor(
    private readonly id: number,
    public candidates: Case["candidates"],
    private readonly queue: boolean,
  ) {
    this.project = `case-${id}-project`;
  }

  zone = (letter: string) => `us-east5-${letter}${this.id}`;
  owns = (path: string) => path.includes(`${this.project}/`);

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

  private async declare(google: object, register: (kind: string, news: object, dependent?: string) => Promise<any>) {
    const candidates = this.candidates.map(({ api, zone, capacity }) => ({
      ...(api === "compute" && { api }),
      zone: this.zone(zone),
      waits: this.queue || capacity === "flex-start",
      booking: { maxRunSeconds: 3600, bootDiskSizeGb: 20 },
      identity: {
        acceleratorType: "v6e-1",
        topology: "1x1",
        vmImage: api === "compute" ? "ubuntu-accel-2204-amd64-tpu-v5e-v5p-v6e" : "v2-alpha-tpuv6e",
        capacity,
        network: `projects/${this.project}/global/networks/default`,
        externalIps: false,
      },
    }));
    const [{ api, zone, identity, waits }] = candidates;
    const slice = { google, name: `s${this.id}`, tag: "tpu-s", candidates };
    const main = { ...(api && { api }), zone, identity, queued: waits && !api };
    const claim = await register("Claim", { ...slice, ...main, ...claimInputs(slice.name) });
    const { label, lease, places, everQueued } = claim;
    const settings = { labels: { "pulumi-tpu-claim": label, "pulumi-tpu-lease": String(lease) }, tags: ["tpu-s"] };
    const waitSeconds = this.candidates.every(({ zone }) => project.cloud.isOutOfStock(this.zone(zone))) ? 1 : 60;
    const times = { expireSeconds: 600, bootSeconds: 120, headStartSeconds: this.queue ? 0 : 0.3, waitSeconds };
    const terms = { ...slice, label, lease, places, everQueued };
    const { winner } = await register("Search", { ...terms, ...times, settings, resourceName: "s-0" }, "Withdrawal");
    await register("Withdrawal", { ...terms, winner });
  }
}

const stock = new Map<Stack, string[]>();
const inTurn = limit(1);

function setWorld(stack: Stack, outOfStock: string[], dying?: { name: string; capacity: string }): Promise<void> {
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

async function play({ candidates, queue, deploys, recovery, faultInDestroy }: Case, id: number): Promise<void> {
  const stack = new Stack(id, candidates, queue);
  for (const { before, outOfStock, fault } of deploys) {
    const isPreempted = before === "preempt" && stack.winner;
    await setWorld(stack, outOfStock, isPreempted ? stack.state.Search!.outs.winner : undefined);
    // A request outlives its node by a moment. In a whole deploy it is `Ready` that meets such a death.
    if (isPreempted) await until(() => !stack.winner && !stack.hasEmptyRequest);
    if (before === "reorder") stack.candidates = stack.candidates.toReversed();
    const isEdited = before === "drop one" && stack.candidates.length > 2;
    if (isEdited) stack.candidates = stack.candidates.slice(1);
    const kept = !isPreempted && !isEdited && stack.isSettled && stack.winner;
    const [late, { hasLateDelete }] = [stack.late.length, stack];

    const error = await stack.run("up", fault);
    stack.isSettled = !error;
    if (kept) expect(stack.living).toContain(kept);
    if (!fault && late === 0) expect(stack.living.length).toBeLessThanOrEqual(1);
    if (!error && !hasLateDelete) expect(stack.winner).toBeDefined();
  }
  // A call that lands after the next run has looked is found by the run after that.
  await Promise.all(stack.late);
  await setWorld(stack, []);
  if (recovery === "up") {
    const kept = stack.isSettled && stack.winner;
    expect(await stack.run("up")).toBeUndefined();
    expect(stack.living).toEqual([kept || stack.winner]);
  }
  await stack.run("destroy", faultInDestroy);
  await Promise.all(stack.late);
  expect(await stack.run("destroy")).toBeUndefined();
  expect(project.cloud.inventory().filter(stack.owns)).toEqual([]);
  expect(project.cloud.bill.filter(({ resource, to }) => stack.owns(resource) && !to)).toEqual([]);
  stock.delete(stack);
}

test(`${CASES} histories of a search keep one slice at most, and leak nothing (FAULTS_SEED=${SEED})`, async () => {
  const some = limit(AT_ONCE);
  const failures: string[] = [];
  await Promise.all(
    fc.sample(aCase, { seed: SEED, numRuns: CASES, unbiased: true }).map((one, id) =>
      some(async () => {
        await play(one, id).catch((error) => failures.push(`Case ${id}: ${JSON.stringify(one)}\n${error.stack}`));
        // The sandbox would keep every call and operation, and grow ever slower.
        project.cloud.api.calls.length = 0;
        for (const table of ["_tpuOperations", "_computeOperations", "_admitted"].map((kind) =>
          project.cloud.table(kind),
        ))
          for (const name of Object.keys(table)) if (name.includes(`case-${id}-project/`)) delete table[name];
      }),
    ),
  );
  expect(failures.join("\n\n")).toBe("");
  expect(struck).toBeGreaterThan(CASES / 5);
}, 3_600_000);

test.each(["on-demand", "flex-start"] as const)(
  "a killed run's %s slice that lands just before the next run asks is not kept only to be replaced later",
  async (capacity) => {
    const candidates = ZONES.slice(0, 2).map((zone) => ({ zone, capacity, api: "tpu" })) as Case["candidates"];
    const stack = new Stack(capacity === "on-demand" ? 1001 : 1002, candidates, false);
    const { api } = project.cloud;
    const usual = api.around;
    let held: (() => Promise<unknown>) | undefined;
    api.around = async (request, answer) => {
      if (request.method !== "POST" || !/\/(nodes|queuedResources)$/.test(request.path)) return answer();
      if (held) return ((api.around = usual), held().then(answer));
      held = answer;
      api.tokens.delete(request.headers.authorization!.slice("Bearer ".length));
      throw new ApiError(401, "The call was cut short.");
    };
    expect(await stack.run("up")).toBeDefined();
    expect(await stack.run("up")).toBeUndefined();
    const kept = stack.winner;
    expect(await stack.run("up")).toBeUndefined();
    expect(stack.living).toEqual([kept]);
    expect(kept).toContain(stack.zone("a"));
    expect(await stack.run("destroy")).toBeUndefined();
  },
);
