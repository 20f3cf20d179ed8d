import { statusOf } from "../../dist/google/slices/tpu-api-status";
import { choose } from "../../dist/lifecycle/slices/claim-choice";
import { fingerprintOf } from "../../dist/lifecycle/slices/identity";

describe("the claim's decision", () => {
  const place = { project: "p", zone: "us-west4-a", name: "a" };
  const identity = {
    acceleratorType: "v5litepod-1",
    topology: "1x1",
    vmImage: "old",
    capacity: "on-demand",
    externalIps: false,
  } as const;
  const saved = { lease: 3, name: "a", identity };
  const wanted = { label: "ours", tag: "tpu-a", place, identity, queued: false, importing: false, stack: "o/p/dev" };
  const queue = { queued: true, isSearched: true };
  const labels = { "pulumi-tpu-claim": "ours", "pulumi-tpu-lease": "3" };
  const spec = { name: "a", id: "1", state: "READY", acceleratorType: "v5litepod-1", runtimeVersion: "old", labels };
  const node = (more = {}) => statusOf("a", { ...spec, ...more });
  const request = (state: string) => ({ name: "a", state: { state }, tpu: { nodeSpec: [{ node: spec }] } }) as any;
  const nothing = statusOf("a");
  const edited = { ...identity, vmImage: "new" };
  const failedEdit = { lease: 4, identity: edited, madeAs: fingerprintOf(identity) };

  test.each<[string, object, object, object, object]>([
    ["nothing has changed", {}, {}, { here: node() }, { action: "keep", lease: 3 }],
    ["it is gone", {}, {}, { here: nothing }, { action: "make", lease: 4 }],
    ["it is preempted", {}, {}, { here: node({ state: "PREEMPTED" }) }, { action: "make", lease: 4 }],
    ["it is under repair", {}, {}, { here: node({ state: "REPAIRING" }) }, { action: "keep", lease: 3 }],
    ["an argument is edited", {}, { identity: edited }, { here: node() }, { action: "replace", lease: 4 }],
    [
      "an edit that failed is tried again",
      failedEdit,
      { identity: edited },
      { here: node() },
      { action: "replace", lease: 4 },
    ],
    ["an edit that failed is taken back", failedEdit, {}, { here: node() }, { action: "keep", lease: 3 }],
    ["a transform gave it another image", {}, {}, { here: node({ runtimeVersion: "theirs" }) }, { action: "keep" }],
    [
      "an edit names what it already has",
      {},
      { identity: edited },
      { here: node({ runtimeVersion: "new" }) },
      { action: "keep" },
    ],
    [
      "its labels were overwritten",
      {},
      {},
      { here: node({ labels: {}, tags: ["tpu-a"] }) },
      { action: "keep", lease: 3 },
    ],
    [
      "its api is changed",
      {},
      { place: { ...place, api: "compute" } },
      { here: nothing, elsewhere: { place, status: node() } },
      { action: "replace", lease: 4 },
    ],
    ["somebody made another of its name", {}, {}, { here: node({ labels: {} }) }, { action: "refuse" }],
    [
      "another stack's is imported",
      {},
      { importing: true },
      { here: node({ labels: { "pulumi-tpu-claim": "x" } }) },
      { action: "refuse" },
    ],
    [
      "it is to move",
      {},
      {},
      { here: nothing, elsewhere: { place: { ...place, name: "b" }, status: node() } },
      { action: "replace" },
    ],
    ["a living one is to take the queue", {}, queue, { here: node() }, { action: "keep", lease: 3 }],
    ["a dead one is to take the queue", {}, queue, { here: nothing }, { action: "make" }],
    [
      "a living one is to leave the queue",
      queue,
      {},
      { here: statusOf("a", spec, request("ACTIVE")) },
      { action: "keep" },
    ],
    [
      "a request that waits is to leave the queue",
      queue,
      {},
      { here: statusOf("a", undefined, request("WAITING_FOR_RESOURCES")) },
      { action: "replace", note: expect.stringMatching(/place in the queue.*queue goes from true to false/) },
    ],
    [
      "a living one is to take the queue and an edit",
      {},
      { ...queue, identity: edited },
      { here: node() },
      { action: "refuse" },
    ],
  ])("%s", (_case, savedMore, wantedMore, { here, elsewhere }: any, decision) => {
    const withOne = (claim: any) => ({
      isSearched: false,
      ...claim,
      candidates: [{ ...claim.place, identity: claim.identity }],
    });
    const now = withOne({ ...wanted, ...wantedMore });
    const asked = [{ place: now.place, status: here }];
    const choice = choose(withOne({ ...saved, place, ...savedMore }), now, asked, elsewhere ? [elsewhere] : []);
    expect("reason" in choice ? { action: "refuse" } : choice.decision).toMatchObject(decision);
  });
});
