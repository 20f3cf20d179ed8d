import { Problems } from "../../catalog/problems";
import { readBudget, readDeadline } from "../../catalog/watch-settings";
import { excludedBy } from "../../cli/watch/attempt";
import { decide, restsUntil } from "../../cli/watch/decide";
import { editsIn } from "../../cli/watch/review";

const slice = (name: string, state: string, more = {}): any => ({
  name,
  state,
  unit: name,
  zone: "us-west4-a",
  claim: `${name}-claim`,
  ready: `${name}-ready`,
  isBeingReplaced: false,
  ...more,
});
const job = (state: string, ...slices: string[]): any => ({ name: "job", state, slices });
const young = (count: number) => ({ shortLives: { count, lastAt: new Date(0).toISOString() } });
const failed = (what: string, fault?: string) => ({ message: `pulumi-tpu watch: ${what}`, result: "failed", fault });

describe("the decision", () => {
  test.each<[string, any[], any[], any[], string]>([
    ["a preempted slice", [slice("a", "preempted")], [job("stopped", "a")], [], "a"],
    ["one that is gone and has no job", [slice("a", "gone")], [], [], "a"],
    ["a parked one", [slice("a", "parked", { claim: undefined })], [job("stopped", "a")], [], "wait"],
    ["one that somebody has stopped", [slice("a", "stopped")], [], [failed('bring back "a"')], "wait"],
    ["an unhealthy one", [slice("a", "unhealthy")], [], [], "wait"],
    ["a borrowed one", [slice("a", "preempted", { claim: undefined })], [], [], "wait"],
    ["a crashing job", [slice("a", "ready")], [job("crashing", "a")], [], "wait"],
    ["a request that waits again", [slice("a", "queued", { isBeingReplaced: true })], [], [], "a"],
    ["our own failed attempt", [slice("a", "ready"), slice("a-1", "ready")], [], [failed('bring back "a-1"')], "a-1"],
    ["a colleague's failed deploy", [slice("a", "ready")], [], [{ message: 'try "a"', result: "failed" }], "wait"],
    ["two more failures", [slice("a", "ready")], [], Array(2).fill(failed('set up "a"')), "a"],
    ["three more failures", [slice("a", "ready")], [], Array(3).fill(failed('set up "a"')), "gave-up"],
    ["a failed script", [slice("a", "ready")], [], [failed('bring back "a"', "script")], "a"],
    ["a chip that computes wrongly", [slice("a", "ready")], [], [failed('bring back "a"', "wrong-chip")], "gave-up"],
    ["such a chip's slice, once it is gone", [slice("a", "gone")], [], [failed('set up "a"', "wrong-sum")], "a"],
    ["any number of stock-outs", [slice("a", "gone")], [], Array(9).fill(failed('bring back "a"')), "a"],
    ["work that is done", [slice("a", "preempted")], [job("done", "a")], [], "done"],
    ["half of a slice's work", [slice("a", "preempted")], [job("done", "a"), job("stopped", "a")], [], "a"],
    ["a job that has failed", [slice("a", "preempted")], [job("failed", "a"), job("done", "a")], [], "job-failed"],
    [
      "a failure beside other work",
      [slice("a", "gone"), slice("b", "gone")],
      [job("failed", "a"), job("stopped", "b")],
      [],
      "b",
    ],
    ["a slice that cannot be read", [slice("a", "unknown", { isBeingReplaced: true })], [], [], "wait"],
    [
      "a released slice",
      [slice("a", "released", { isBeingReplaced: true }), slice("b", "ready")],
      [job("stopped", "a")],
      [],
      "wait",
    ],
    ["one beside a dead one", [slice("a", "released"), slice("b", "gone")], [], [failed('bring back "a"')], "b"],
    ["nothing but released ones", [slice("a", "released"), slice("b", "parked")], [], [], "released"],
    ["what a killed search has left", [slice("a", "ready", { hasExtras: true })], [], [], "a"],
    [
      "two dead ones, of which one waits",
      [slice("a", "queued", { isBeingReplaced: true }), slice("b", "gone")],
      [],
      [],
      "b;a",
    ],
    ["joined ones", [slice("a", "gone"), slice("b", "gone", { unit: "a" })], [], [], "a,b"],
    [
      "a failure before another's success",
      [slice("a", "ready"), slice("b", "ready")],
      [],
      [{ message: 'pulumi-tpu watch: bring back "b"', result: "succeeded" }, failed('bring back "a"')],
      "a",
    ],
    [
      "one that cannot be set up, beside one at work",
      [slice("a", "ready"), slice("b", "ready")],
      [],
      Array(3).fill(failed('set up "a"')),
      "",
    ],
    ["nine young deaths", [slice("a", "gone", young(9))], [], [], "a"],
    ["ten young deaths", [slice("a", "gone", young(10))], [], [], "gave-up"],
    ["a destroyed stack", [], [], [], "destroyed"],
  ])("about %s", (_, slices, services, updates, expected) => {
    const decision: any = decide({ slices, services }, { updates });
    const units = decision.recoveries?.map(({ slices }: any) => slices.map(({ name }: any) => name).join());
    expect(decision.event ?? units?.join(";") ?? decision.action).toBe(expected);
  });

  const recoveryOf = (slices: any[], services: any[] = [], history = {}) =>
    (decide({ slices, services }, { updates: [], ...history }) as any).recoveries?.[0];

  test("a job that a killed deploy has not started is set up", () => {
    const seen: [any[], any[]] = [[slice("a", "ready")], [job("stopped", "a")]];
    expect([recoveryOf(...seen), recoveryOf(...seen, { killed: {} })?.names]).toEqual([undefined, '"a"']);
  });

  test("a slice that keeps dying young rests ever longer, up to an hour", () => {
    const rests = [1, 2, 3, 4, 9].map((count) => restsUntil(recoveryOf([slice("a", "gone", young(count))]), 30) / 1000);
    expect(rests).toEqual([0, 0, 60, 120, 3600]);
  });

  test("an up leaves out every other slice but a joined one, with the steps of those that are dead", () => {
    const slices = [
      slice("a", "gone"),
      slice("joined", "ready", { unit: "a" }),
      slice("b", "gone"),
      slice("c", "ready"),
    ];
    const lock = "tpu:index:TpuVm$command:remote:Command::b-lock";
    const edges = {
      [lock]: ["b-ready"],
      "a-install": ["a-ready", lock],
      "b-job": ["b-ready"],
      both: ["a-ready", "b-job"],
    };
    const saved: any[] = Object.entries(edges).map(([urn, dependencies]) => ({ urn, dependencies }));
    expect(excludedBy(recoveryOf(slices), saved)).toEqual([
      "b-claim",
      "b-ready",
      "c-claim",
      "c-ready",
      "b-job",
      "both",
    ]);
  });
});

describe("a first deploy that was left waiting", () => {
  const waiting = slice("a", "queued", { ready: undefined });
  const users = (result: string) => ({ message: "", result, endTime: "2027-01-01T00:10:00Z" });
  const finishing = { at: "2027-01-01T00:20:00Z", finishing: ["a"] };
  test.each<[string, any[], object, string]>([
    ["after Ctrl-C", [waiting], { updates: [users("failed")] }, "first a"],
    ["with another slice", [waiting, { ...waiting, name: "b", unit: "b" }], { updates: [] }, "first a,b"],
    ["once it is granted", [{ ...waiting, state: "ready" }], { updates: [users("failed")] }, "first a"],
    ["after the watcher's reboot", [slice("a", "ready")], { updates: [users("failed")], origin: finishing }, "first a"],
    ["if it dies meanwhile", [slice("a", "gone")], { updates: [users("failed")], origin: finishing }, "first a"],
    [
      "once the watcher has finished it",
      [slice("a", "ready")],
      { updates: [{ ...users("succeeded"), endTime: "2027-01-01T00:30:00Z" }], origin: finishing },
      "wait",
    ],
    ["that has failed with no slice", [{ ...waiting, state: "gone" }], { updates: [users("failed")] }, "a"],
    ["under half a destroy", [waiting], { updates: [users("failed")], isDestroying: true }, "wait"],
    [
      "under a destroy that has left no trace",
      [{ ...waiting, state: "ready" }],
      { updates: [users("succeeded")] },
      "wait",
    ],
  ])("%s", (_, slices, history, expected) => {
    const { recoveries: [recovery] = [], action }: any = decide({ slices, services: [] }, history as any);
    const names = recovery?.slices.map(({ name }: any) => name).join();
    expect(recovery ? `${recovery.isFirst ? "first " : ""}${names}` : action).toBe(expected);
  });
});

describe("the review of a snapshot", () => {
  const urn = (types: string, name: string) => `urn:pulumi:dev::test::${types}::${name}`;
  const CLAIM = urn("tpu:index:TpuVm$pulumi-nodejs:dynamic/tpu:Claim", "train-0-claim");
  const [RECORD, OTHER] = ["address", "other"].map((name) => urn("gcp:dns/recordSet:RecordSet", name));
  const COPY = urn("tpu:index:SliceFiles$pulumi-nodejs:dynamic/tpu:Copy", "code-copy");
  const saved: any[] = [RECORD, COPY].map((urn) => ({ urn, dependencies: [CLAIM] }));
  const step = (op: string, urn: string, more = {}, now = {}): any => {
    const parent = urn.replace(/\$.*/, "::code");
    const state = { urn, parent, inputs: { contents: "deployed" } };
    const [old, made] = [op === "create" ? undefined : state, op === "delete" ? undefined : { ...state, ...now }];
    return { op, urn, type: urn.split("::")[2].split("$").at(-1), old, new: made, ...more };
  };
  const ttl = { diffs: ["ttl"] };

  // What it finds after a deploy that has finished, after one that has not, and after a first one that has not.
  test.each<[string, any, string, string[]]>([
    ["no change", step("same", RECORD), "", []],
    ["what follows the slice", step("update", RECORD, ttl), 'change ttl of "address"', ["finished"]],
    ["what does not", step("update", OTHER, ttl), 'change ttl of "other"', ["finished", "unfinished", "first"]],
    ["a copy that is due", step("replace", COPY), 'change the SliceFiles "code"', ["finished"]],
    [
      "a copy of other files",
      step("replace", COPY, {}, { inputs: { contents: "edited" } }),
      'change the SliceFiles "code"',
      ["finished", "unfinished", "first"],
    ],
    [
      "an option",
      step("same", RECORD, {}, { protect: true }),
      'change protect of "address"',
      ["finished", "unfinished", "first"],
    ],
    ["a removal", step("delete", RECORD), 'delete "address"', ["finished", "unfinished", "first"]],
    ["a new resource", step("create", urn("a:b:C", "train-0")), 'create "train-0"', ["finished", "unfinished"]],
    [
      "the claim's node",
      step("create", urn("tpu:index:TpuVm$a:b:C", "train-0")),
      'create the TpuVm "code"',
      ["finished"],
    ],
    ["what has been replaced already", step("delete-replaced", OTHER), "", []],
  ])("with %s", (_, one, edit, when) => {
    const cases = {
      finished: undefined,
      unfinished: { claims: [CLAIM], isFirst: false },
      first: { claims: [CLAIM], isFirst: true },
    };
    for (const [name, unfinished] of Object.entries(cases))
      expect([name, editsIn([one], saved, unfinished)]).toEqual([name, when.includes(name) ? [edit] : []]);
  });
});

describe("the limits", () => {
  const HOUR = 3_600_000;
  test.each([
    ["36h", 36 * HOUR],
    [" 1 Day, 12 hours ", 36 * HOUR],
    ["1h30m", 1.5 * HOUR],
    ["1.5 hrs", 1.5 * HOUR],
    ["2027-01-15", new Date(2027, 0, 15).getTime()],
    ["2027-01-15 08:00", new Date(2027, 0, 15, 8).getTime()],
    ["2027-01-15t08:00:00z", Date.UTC(2027, 0, 15, 8)],
    ...["36", "", "1 month", "-2h", "8am", "2027-13-01"].map((text): [string, undefined] => [text, undefined]),
  ])("--deadline %j", (text, time) => expect(readDeadline(new Problems(), "--deadline", text, 0)).toBe(time));

  test.each([
    ["$1,500", 1500],
    ["12.50 USD", 12.5],
    ...["1,5", "0", "-5", "5k", ""].map((text): [string, undefined] => [text, undefined]),
  ])("--budget %j", (text, amount) => expect(readBudget(new Problems(), text)).toBe(amount));
});
