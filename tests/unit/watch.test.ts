import { Problems } from "../../catalog/problems";
import { excludedBy } from "../../cli/watch/attempt";
import { decide, restsUntil } from "../../cli/watch/decide";
import { readBudget, readDeadline } from "../../cli/watch/limits";
import { review } from "../../cli/watch/plan";
import { UNKNOWN } from "../../state/stack";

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

describe("the review of a plan", () => {
  const urn = (types: string, name: string) => `urn:pulumi:dev::test::${types}::${name}`;
  const CLAIM = urn("tpu:index:TpuVm$pulumi-nodejs:dynamic/tpu:Claim", "train-0-claim");
  const RECORD = urn("gcp:dns/recordSet:RecordSet", "address");
  const STEP = urn("tpu:index:SliceService$command:remote:Command", "job-service");
  const saved: any[] = [
    { urn: RECORD, type: "", inputs: { rrdatas: ["10.0.0.1"], ttl: 60, token: "a" } },
    { urn: STEP, type: "", inputs: { triggers: [{ restartOn: ["old-kind"] }] } },
    { urn: "copy", type: "pulumi-nodejs:dynamic/tpu:Copy", inputs: { hash: "old-kind", contents: "new-kind" } },
  ];
  const record = (goal: object, steps = ["update"]) => ({
    [RECORD]: { steps, goal: { dependencies: [CLAIM], inputDiff: {}, ...goal } },
  });
  const updates = (values: object) => record({ inputDiff: { updates: values } });

  test.each<[string, any, string[]]>([
    ["a user's resource that follows the slice", updates({ rrdatas: [UNKNOWN] }), []],
    ["an edit beside that", updates({ rrdatas: [UNKNOWN], ttl: 5 }), ['change ttl of "address"']],
    ["an input that is only named like one of ours", updates({ token: "b" }), ['change token of "address"']],
    ["an input that is taken away", record({ inputDiff: { deletes: ["ttl"] } }), ['change ttl of "address"']],
    ["an option", record({ protect: true }, ["same"]), ['change protect of "address"']],
    ["a replacement for another reason", record({ dependencies: [] }, ["replace"]), ['replace "address"']],
    ["no word on its inputs", record({ inputDiff: undefined }), ['change "address"']],
    ["an import", { [urn("a:b:C", "theirs")]: { goal: {} } }, ['create "theirs"']],
    ["a removal", { [RECORD]: { steps: ["delete"] } }, ['delete "address"']],
    ["a new resource", { [urn("a:b:C", "train-0")]: { steps: ["create"], goal: {} } }, ['create "train-0"']],
    [
      "a hash of format version 1",
      {
        [STEP]: {
          steps: ["replace"],
          goal: { dependencies: [CLAIM], inputDiff: { updates: { triggers: [{ restartOn: ["new-kind"] }] } } },
        },
      },
      [],
    ],
  ])("with %s", (_, plan, edits) => expect(review(plan, saved, [CLAIM]).edits).toEqual(edits));

  test("takes a new value for what an earlier attempt could not know", () => {
    const { unknown } = review(updates({ rrdatas: [UNKNOWN] }), saved, [CLAIM]);
    const later = updates({ rrdatas: ["10.0.0.2"] });
    expect(review(later, saved, [CLAIM]).edits).toEqual(['change rrdatas.0 of "address"']);
    expect(review(later, saved, [CLAIM], new Set(unknown)).edits).toEqual([]);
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
  ])("--deadline %j", (text, time) => expect(readDeadline(new Problems(), text, 0)).toBe(time));

  test.each([
    ["$1,500", 1500],
    ["12.50 USD", 12.5],
    ...["1,5", "0", "-5", "5k", ""].map((text): [string, undefined] => [text, undefined]),
  ])("--budget %j", (text, amount) => expect(readBudget(new Problems(), text)).toBe(amount));
});
