// Seeded histories of a claim and its search, with the providers called as the engine calls them and cut short at any call.
import fc from "fast-check";
import { ApiError } from "../../dist/sandbox/cloud/http";
import { aCandidate, aFault, playAll, project, setWorld, Stack, stock, ZONES } from "../support/histories";
import { until } from "../support/project";
import { FAULTS_SEED as SEED } from "../support/seed";

const CASES = 1000;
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
  await playAll(fc.sample(aCase, { seed: SEED, numRuns: CASES, unbiased: true }), play);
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
