import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { hostname } from "node:os";
import { closingOf } from "../../dist/catalog/iap";
import { hourlyCost } from "../../dist/catalog/prices";
import { Problems } from "../../dist/catalog/problems";
import { checkComputeZone } from "../../dist/catalog/zones";
import { withDeploy } from "../../dist/cli/deploys";
import { spentUsd, startOfRun } from "../../dist/cli/spending";
import { mayGiveBack } from "../../dist/cli/watch/budget";
import { settle } from "../../dist/google/slices/bills";
import * as limits from "../../dist/remote/auto-release";
import { until } from "../support/commands";
import { askAgent } from "./twins";

const HOUR = 3_600_000;
const at = (hours: number) => new Date(hours * HOUR).toISOString();
const place = { project: "p", zone: "us-west4-a", name: "a" };
const kind = { acceleratorType: "v5litepod-4", topology: "2x2", capacity: "on-demand" };
const bill = (id: string, from: number, to?: number): any => ({
  id,
  lease: 1,
  place,
  ...kind,
  from: at(from),
  to: to && at(to),
});
const found = (id: string, since: number, more = {}): any => ({
  place,
  status: { id, since: at(since), phase: "ready", hosts: [{}], identity: kind, settings: {}, ...more },
});

test("a bill keeps its first start and its first known end, and only machines that have run get one", async () => {
  const [repaired, stopped] = [found("repaired", 9), found("stopped", 3, { phase: "preempted", until: at(4) })];
  const never = [found("creating", 9, { phase: "booting", hosts: [] }), found("waiting", 9, { phase: "queued" })];
  const known = [bill("closed", 0, 1), bill("vanished", 1), bill("repaired", 5, 6)];
  const bills = await settle(known, [repaired, stopped, ...never], [repaired], async () => at(2));
  expect(bills.map(({ id, from, to }) => [id, from, to])).toEqual([
    ["closed", at(0), at(1)],
    ["vanished", at(1), at(2)],
    ["stopped", at(3), at(4)],
    ["repaired", at(5), undefined],
  ]);
});

test("a run's sum counts from the oldest of its jobs, at the stack's own price for the slices that it asks for now", () => {
  const job = (name: string, inputs: object) => [
    { urn: name, type: "tpu:index:SliceService" },
    { urn: `${name}-ending`, parent: name, type: "tpu:lifecycle:Ending", inputs },
  ];
  const jobs = [job("a", { begunAt: at(5) }), job("b", { begunAt: at(2) }), job("board", { background: true })].flat();
  expect([startOfRun(jobs), startOfRun([])]).toEqual([2 * HOUR, 0]);
  const slice: any = {
    component: { outputs: { hourlyCostUsd: 10 } },
    record: { outputs: { zone: place.zone, identity: kind } },
  };
  const smaller = { ...bill("smaller", 1, 3), acceleratorType: "v5litepod-1", topology: "1x1" };
  expect(spentUsd(slice, [bill("earlier", 0, 1), smaller, bill("now", 4)], 2 * HOUR, 7 * HOUR)).toBeCloseTo(1.2 + 30);
});

test.each([
  ["its own", {}, true],
  ["a protected one", { "a-0": { protect: true } }, false],
  [
    "a retained one",
    { retention: { type: "tpu:lifecycle:Retention", outputs: { resourceName: "a-0", retained: true } } },
    false,
  ],
  ["one whose earlier resource is kept in the state", { "a-0": { retainOnDelete: true } }, true],
])("the budget gives back %s: %j", (_, children, expected) => {
  const urn = (name: string) => `urn:pulumi:s::p::tpu:index:TpuVm$x::${name}`;
  const resources = Object.entries(children).map(([name, more]) => ({ urn: urn(name), type: "", ...(more as object) }));
  const entry: any = { component: { urn: urn("a") }, index: 0, record: {}, ready: {} };
  expect([mayGiveBack(entry, resources), mayGiveBack({ ...entry, record: entry.ready }, [])]).toEqual([
    expected,
    false,
  ]);
});

describe("a deploy", () => {
  const ended = (result: string, hours = 1): any[] => [{ result, endTime: at(hours) }];
  const own = (pid: number) => [{ pid, hostname: hostname() }];
  test.each<[string, boolean, any[], any, object]>([
    [
      "that Pulumi Cloud lists, between two operations",
      false,
      [{ result: "in-progress" }],
      "service",
      { isDeploying: true },
    ],
    [
      "that has ended on Pulumi Cloud, after an earlier kill",
      true,
      ended("succeeded"),
      "service",
      { isDeploying: false },
    ],
    [
      "that was killed on Pulumi Cloud",
      true,
      ended("failed"),
      "service",
      { isDeploying: false, killed: { holdsLock: false } },
    ],
    ["that has ended after an earlier kill", true, ended("succeeded", 2), [], { isDeploying: false }],
    ["that was slow to save at its end", true, ended("succeeded", 1.997), [], { isDeploying: false }],
    ["whose process has gone", true, [], own(2 ** 30), { isDeploying: false, killed: { holdsLock: true } }],
    ["that was cancelled", true, [], [], { isDeploying: false, killed: { holdsLock: false } }],
    ["on another machine", true, [], [{ hostname: "elsewhere" }], { isDeploying: true, mayBeKilled: true }],
  ])("%s", async (_, isDeploying, history, locks, expected) => {
    const { resources, savedAt, ...state } = await withDeploy(
      { resources: [], isDeploying, savedAt: at(2) },
      history,
      async () => locks,
    );
    expect(state).toEqual(expected);
  });

  test("runs only while Pulumi has its process id, and is not a zombie", async () => {
    const isRunning = async (pid: number) =>
      (await withDeploy({ resources: [], isDeploying: true, savedAt: at(2) }, [], async () => own(pid))).isDeploying;
    const parent = spawn("bash", ["-c", "(echo $BASHPID; exec -a pulumi sleep 600) & exec sleep 600"]);
    const deploy = Number(String(await once(parent.stdout, "data")));
    try {
      await until(() => readFileSync(`/proc/${deploy}/cmdline`, "utf8").startsWith("pulumi"));
      await until(() => readFileSync(`/proc/${parent.pid}/cmdline`, "utf8").startsWith("sleep"));
      expect([await isRunning(deploy), await isRunning(parent.pid!)]).toEqual([true, false]);
    } finally {
      process.kill(deploy, "SIGKILL");
    }
    await until(() => readFileSync(`/proc/${deploy}/stat`, "utf8").includes(") Z "));
    expect(await isRunning(deploy).finally(() => parent.kill())).toBe(false);
  });
});

test("the daemon has the times that the preview states", () => {
  const source = `from agent.autorelease import rules, witness
def answer(name): return getattr(rules, name, None) or getattr(witness, name)`;
  const names = ["MARGIN_SECONDS", "LOST_SECONDS", "ABANDONED_SECONDS", "HEARTBEAT_SECONDS"] as const;
  expect(askAgent(source, names)).toEqual(names.map((name) => limits[name]));
});

test.each<[string, any, number]>([
  ["tpu7x", { capacity: "on-demand", location: "europe-west2-a" }, 13.2],
  ["tpu7x", { capacity: "flex-start", location: "us-central1-c" }, 6],
  ["v5p", { capacity: "reserved", reservationMode: "calendar", location: "us-east5-a" }, 2.94],
  ["v5e", { capacity: "flex-start", location: "us-west4-a" }, 0.6],
])("a chip of %s with %j has a price", (generation, spec, usd) => {
  expect(hourlyCost({ slice: { generation, chips: 1, hosts: 1 }, slices: 1, ...spec })?.max).toBe(usd);
});

test("neither a refused tunnel nor a zone that Compute Engine lacks is left to find out while a slice bills", () => {
  expect([400, 404].map((status) => closingOf(status))).toEqual([closingOf(403), closingOf(403)]);
  const problems = new Problems();
  for (const zone of ["us-east5-b", "us-west1-c"]) checkComputeZone(problems, zone, "v6e");
  expect(problems.warnings).toEqual([
    expect.stringContaining('"us-west1-c" is known to offer v6e only through the Cloud TPU API'),
  ]);
});
