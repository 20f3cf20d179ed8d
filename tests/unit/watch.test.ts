import { Problems } from "../../catalog/problems";
import { decide } from "../../cli/watch/decide";
import { readBudget, readDeadline, Spending } from "../../cli/watch/limits";
import { review } from "../../cli/watch/plan";
import { UNKNOWN } from "../../state/stack";

const slice = (name: string, state: string, more = {}): any => ({
  name,
  state,
  zone: "us-west4-a",
  claim: `${name}-claim`,
  ready: `${name}-ready`,
  isBeingReplaced: false,
  ...more,
});
const job = (state: string, ...slices: string[]): any => ({ name: "job", state, slices });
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
    ["a destroyed stack", [], [], [], "destroyed"],
  ])("about %s", (_, slices, services, updates, expected) => {
    const decision: any = decide({ slices, services }, updates);
    expect(decision.event ?? decision.slices?.map(({ name }: any) => name).join() ?? decision.action).toBe(expected);
  });

  test("holds joined slices whose work is done, and any that a plain up would wait for", () => {
    const slices = ["preempted", "preempted", "unhealthy", "gone", "ready"].map((state, at) => slice(`s${at}`, state));
    expect(decide({ slices, services: [job("done", "s0", "s1"), job("stopped", "s3")] }, [])).toMatchObject({
      slices: [{ name: "s3" }],
      exclude: ["s0", "s1", "s2"].flatMap((name) => [`${name}-claim`, `${name}-ready`]),
    });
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

  test("spending counts each slice's machines from the start of the watch, and none that wait or are dead", () => {
    const spending = new Spending(100, 10 * HOUR);
    const at = (hour: number, state: string, id?: string, since = 0) => {
      const machines = { id, since: new Date(since * HOUR).toISOString(), hourlyCostUsd: 10 };
      spending.count(
        [slice("a", state, machines), slice("b", "ready", { ...machines, claim: undefined })],
        hour * HOUR,
      );
      return spending.usd;
    };
    expect([at(10, "ready", "1"), at(12, "ready", "1"), at(13, "preempted", "1"), at(20, "preempted", "1")]).toEqual([
      0, 20, 30, 30,
    ]);
    // The third came and went between two polls.
    expect([at(21, "queued"), at(25, "ready", "2", 23), at(26, "gone"), at(30, "preempted", "3", 27)]).toEqual([
      30, 50, 60, 90,
    ]);
    expect(spending.isOverBudget).toBe(false);
    at(31, "ready", "4", 30);
    expect(spending.isOverBudget).toBe(true);
  });

  test("a budget is refused for a slice whose price is not known", () => {
    expect(() => new Spending(5).count([slice("a", "ready", { id: "1" })])).toThrow(/price of "a".*tpu:prices/);
  });
});
