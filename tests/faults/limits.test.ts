// Seeded histories of a bill. The providers deploy against the sandbox and are killed at any call. What they leave then
// goes to tests/support/time_passes.py, where the real daemons run on a simulated clock, and things go wrong.
import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { notesOn } from "../../dist/cli/status/slice-notes";
import { instancesOf, metadataOf } from "../../dist/sandbox/cloud/groups/instances";
import { lifeOf } from "../../dist/sandbox/cloud/groups/life";
import { groupsOf } from "../support/compute";
import { requestsOf } from "../support/google";
import { aCandidate, aFault, playAll, project, setWorld, Stack, stock, ZONES } from "../support/histories";
import type { Drawn, Register } from "../support/histories";
import { REPO } from "../support/project";
import { FAULTS_SEED as SEED } from "../support/seed";

const CASES = 1000;
const [BOOT_SECONDS, EXPIRE_SECONDS] = [1200, 86_400];
const sometimes = <T>(value: T) => fc.constantFrom(value, undefined);

const aCase = fc.record({
  candidates: fc.uniqueArray(aCandidate, { minLength: 1, maxLength: 3, selector: (one) => JSON.stringify(one) }),
  queue: fc.boolean(),
  isJoined: fc.constantFrom(true, false, false),
  rules: fc.record({ whenDone: fc.boolean(), idleSeconds: sometimes(900), afterSeconds: sometimes(5 * 3600) }),
  outOfStock: fc.constantFrom([], [], [], ["a"], ["a", "b"], ZONES),
  fault: fc.option(aFault, { freq: 2, nil: undefined }),
  /** How far it gets once its slices are ready. */
  reaches: fc.constantFrom("ready", "timer", "job", "job", "job"),
});
type Case = Drawn<typeof aCase>;

const rulesOf = ({ rules }: Case) => (Object.values(rules).some(Boolean) ? rules : undefined);

class Deployed extends Stack {
  protected override shape = { acceleratorType: "v6e-16", topology: "4x4" };

  constructor(
    id: number,
    private readonly one: Case,
    name: string,
  ) {
    // Joined slices are in one zone of the Cloud TPU API.
    super(id, one.isJoined ? [{ ...one.candidates[0], api: "tpu" }] : one.candidates, one.queue, name);
    this.terms = { autoRelease: rulesOf(one), bootSeconds: BOOT_SECONDS, expireSeconds: EXPIRE_SECONDS };
  }

  protected override async declare(google: object, register: Register) {
    const { winner, settings } = await super.declare(google, register);
    const shape = { ...this.shape, ...(winner.api && { chipsPerHost: 4 }) };
    const waits = this.one.queue || winner.capacity === "flex-start";
    const times = {
      bootSeconds: 60,
      waitSeconds: waits ? (project.cloud.isOutOfStock(winner.zone) ? 0.5 : 60) : undefined,
    };
    const ready = {
      ...winner,
      google,
      shape,
      settings: { ...settings, metadata: { came: "yes" } },
      login: { user: "tpu" },
      pinHostKeys: false,
      borrowed: false,
    };
    await register("Ready", { ...ready, ...times, autoRelease: rulesOf(this.one), source: winner.name });
    return { winner, settings };
  }

  /** What Google has of it that bills or can come to, which then leaves the sandbox. */
  takeOut() {
    const { cloud } = project;
    const left = (path: string, spec: any, more: object) => ({ path, claim: this.name, ...spec, ...more });
    const nodes = project.nodes.filter(({ name }) => this.owns(name));
    const requests = requestsOf(project).filter(({ name }) => this.owns(name));
    const groups = groupsOf(project).filter(({ selfLink }) => this.owns(selfLink));
    const found = [
      ...nodes
        .filter(({ state, queuedResource }) => /CREATING|READY/.test(state) && !queuedResource)
        .map((node) =>
          left(node.name, { labels: node.labels, metadata: node.metadata }, { waits: node.state !== "READY" }),
        ),
      ...requests
        .filter(({ state }) => /CREATING|WAITING|PROVISIONING|ACTIVE/.test(state.state))
        .map(({ name, tpu, queueingPolicy, state }) => {
          const { labels, metadata } = nodes.find((node) => node.queuedResource === name) ?? tpu.nodeSpec[0].node;
          const expireSeconds = parseFloat(queueingPolicy.validUntilDuration);
          return left(
            name,
            { labels, metadata },
            { waits: state.state !== "ACTIVE" && !this.state.Ready, expireSeconds },
          );
        }),
      ...groups
        .filter((group) => lifeOf(cloud, group).phase !== "deleting")
        .map((group) => {
          const [first] = instancesOf(cloud, group);
          const path = group.selfLink.replace(/.*?(?=projects\/)/, "");
          return left(
            path,
            { labels: first.labels, metadata: metadataOf(first) },
            { waits: first.status !== "RUNNING" },
          );
        }),
    ];
    for (const kind of [
      "nodes",
      "queuedResources",
      "instanceGroupManagers",
      "instances",
      "instanceTemplates",
      "resourcePolicies",
    ])
      for (const path of Object.keys(cloud.table(kind)).filter(this.owns)) delete cloud.table(kind)[path];
    return found.map(({ metadata, ...one }: any) => ({
      ...one,
      limits: metadata?.["startup-script"] && metadata["pulumi-tpu-limits"],
      isTaken: Boolean(metadata?.came),
    }));
  }
}

const histories: any[] = [];

async function deploy(one: Case, id: number): Promise<void> {
  const stacks = (one.isJoined ? ["a", "b"] : ["a"]).map((letter) => new Deployed(id, one, `s${id}${letter}`));
  await setWorld(stacks[0], one.outOfStock);
  const errors = await Promise.all(stacks.map((stack, at) => stack.run("up", at === 0 ? one.fault : undefined)));
  await Promise.all(stacks[0].late);
  const reaches = errors.some(Boolean) ? "nothing" : one.reaches;
  const targets = stacks.map(({ state }) => state.Ready?.outs.releaseTarget);
  const mayWait = one.queue || stacks[0].candidates.some(({ capacity }) => capacity === "flex-start");
  const slices = stacks.flatMap((stack) => stack.takeOut());
  histories[id] = {
    id,
    seed: SEED + id,
    now: Date.now() / 1000,
    rules: rulesOf(one),
    mayWait,
    reaches,
    targets,
    slices,
  };
  stock.delete(stacks[0]);
}

/** Whether `status` would exit with 1 for any of these slices, with what their hosts last published. */
function isReported({ id, now, billing }: any): boolean {
  const clock = jest.spyOn(Date, "now").mockReturnValue(now * 1000);
  const component = { type: "tpu:index:TpuVm", inputs: { runtime: false } };
  const notes = billing.flatMap(({ path, heartbeat }: any) => {
    const { limits, isTaken, labels } = histories[id].slices.find((slice: any) => slice.path === path);
    const releaseTarget = histories[id].targets.find((target: any) => target?.claim === labels["pulumi-tpu-claim"]);
    const status = { settings: { metadata: { "pulumi-tpu-limits": limits } } };
    const slice: any = {
      state: "ready",
      component,
      status,
      ready: isTaken && histories[id].reaches !== "nothing" ? { outputs: { releaseTarget } } : undefined,
    };
    return notesOn(slice, { stack: "s", isDeploying: false, isProven: false, heartbeat: heartbeat ?? undefined });
  });
  clock.mockRestore();
  return notes.some(({ wrong }: any) => wrong);
}

test(`in ${CASES} histories nothing bills past its limits unreported, and no job loses its slice before (FAULTS_SEED=${SEED})`, async () => {
  jest.spyOn(jest.requireActual<any>("../../dist/remote/dial"), "dial").mockResolvedValue(undefined);
  jest
    .spyOn(jest.requireActual<any>("../../dist/lifecycle/slices/auto-release"), "holdOff")
    .mockResolvedValue(undefined);
  await playAll(fc.sample(aCase, { seed: SEED, numRuns: CASES, unbiased: true }), deploy);

  const options = { cwd: REPO, input: JSON.stringify(histories), maxBuffer: 2 ** 28 };
  const outcomes = JSON.parse(execFileSync("python3", ["-Bm", "tests.support.time_passes"], options).toString());
  const unreported = outcomes.filter((outcome: any) => outcome.isExcused && !isReported(outcome));
  expect([...outcomes.filter(({ faults }: any) => faults.length > 0), ...unreported].slice(0, 3)).toEqual([]);
  // Each way for a bill to end must have come about, or the histories show too little.
  const endings = new Set(outcomes.flatMap(({ endings }: any) => endings));
  expect([...endings].sort().join()).toBe("abandoned,done,expired,failed,idle,lost,powered off,preempted,time,untaken");
  expect(outcomes.filter(({ isExcused }: any) => isExcused).length).toBeGreaterThan(0);
}, 3_600_000);
