// What the preview, `status` and `watch` say of a job's health, and what a longer notice asks of Google.
import { addChips } from "../../dist/cli/status/chips";
import { EventLog } from "../../dist/cli/watch/events";
import { readPublished } from "../../dist/remote/health";
import { cautionsAbout } from "../../dist/remote/health-words";
import { underMocks } from "../support/mocks";

const now = () => Math.floor(Date.now() / 1000);

test("a silent job and a filling disk are told of, and a helper may be silent", () => {
  const vitals = {
    isSilent: true,
    lastOutputAt: now() - 301,
    usualPauseSeconds: 2,
    lowDisk: { worker: 3, freeBytes: 2 ** 31 },
  };
  const published = readPublished([JSON.stringify({ state: "running", restarts: 0, since: 1, at: now(), vitals })]);
  expect(cautionsAbout("train", published?.vitals).map(({ text }) => text)).toEqual([
    expect.stringContaining("has printed nothing for 5 min, and usually pauses for 2 s"),
    expect.stringContaining('The disk of worker 3 of the job "train" is filling: 2.0 GiB are left'),
  ]);
  expect(cautionsAbout("board", vitals, undefined, true).map(({ about }) => about)).toEqual(["disk"]);
});

test("`watch` says a warning once while it lasts, and again when it comes back", () => {
  const [log, printed] = [new EventLog(true), jest.spyOn(console, "log").mockImplementation(() => undefined)];
  for (const texts of [["5 min"], ["6 min"], [], ["2 min"]])
    log.raise(texts.map((text) => ({ event: "warning", subject: "silence", text })));
  expect(printed.mock.calls.map(([line]) => JSON.parse(line).text)).toEqual(["5 min", "2 min"]);
  printed.mockRestore();
});

test.each<[string, (number[] | null)[], unknown[]]>([
  [
    "alike",
    [
      [98, 8],
      [95, 8],
      [97, 8],
    ],
    [],
  ],
  [
    "one idle",
    [
      [98, 8],
      [0, 8],
      [97, 8],
    ],
    ['The chips of worker 1 of "train" are busy for 0% of the time, and most others 97%.'],
  ],
  [
    "one fuller",
    [
      [98, 8],
      [98, 8],
      [97, 15],
    ],
    [expect.stringMatching(/worker 2 .* use 94% of their memory, and most others 50%/)],
  ],
  ["unused", [null, null], [expect.stringContaining("No framework has the chips")]],
])("hosts whose chips are %s", (_, hosts, expected) => {
  const usages = hosts.map((one) => one && { dutyPercent: [one[0]], usedBytes: [one[1]], totalBytes: [16] });
  const notes: any[] = [];
  addChips({ chips: [], notes }, "train", Object.fromEntries(usages.entries()));
  expect(notes.map(({ text }) => text)).toEqual(expected);
});

const SETTING = `
  process.env.GOOGLE_PROJECT = "ours";
  const warnings = (found.kept.warnings = []);
  require("@pulumi/pulumi/log").warn = async (text) => void warnings.push(text);
  const shape = { acceleratorType: "v6e-4", zone: "us-east5-b", capacity: "spot" };
  const cluster = { name: "ml", location: "us-east5", kubeconfig: "{}" };
  const vm = (name, args) => new tpu.TpuVm(name, { ...shape, ...args }).access;
  const pool = (name, args) => new tpu.TpuNodePool(name, { ...shape, cluster, verify: { enabled: false }, ...args }).placement;
  const service = (name, access, args) => new tpu.SliceService(name, { access, command: "true", ...args });
  const refusal = (make) => { try { make(); } catch (error) { return error.message; } };`;

test("preemptionNotice reaches the template and the pool, and the preview holds stopSeconds to the notice", async () => {
  const { resources, kept } = await underMocks(`${SETTING}
    const long = vm("long", { api: "compute", preemptionNotice: true });
    service("fits", long, { stopSeconds: 150 });
    service("past-long", long, { stopSeconds: 151, background: true });
    service("past-short", vm("short"), { stopSeconds: 31 });
    service("steady", vm("steady", { capacity: "on-demand" }), { stopSeconds: 600 });
    const job = (name, placement, stopSeconds) => new tpu.TpuJob(name, { cluster, placement, command: "true", stopSeconds });
    job("pod-fits", pool("long", { preemptionNotice: true }), 90);
    job("pod-past", pool("short"), 16);
    keep("refused", [() => vm("a", { preemptionNotice: true }), () => pool("b", { capacity: "on-demand", preemptionNotice: true })].map(refusal));`);
  const inputs = (kind: string) => resources.find(({ type }) => type.endsWith(`:${kind}`))?.inputs;
  expect(inputs("InstanceTemplate").scheduling.preemptionNoticeDuration).toEqual({ seconds: 120 });
  const pools = resources.filter(({ type }) => type.endsWith(":NodePool")).sort((a, b) => a.name.localeCompare(b.name));
  expect(pools.map(({ inputs }) => inputs.nodeConfig.kubeletConfig?.shutdownGracePeriodSeconds)).toEqual([
    120,
    undefined,
  ]);
  expect(
    kept.warnings
      .sort()
      .join()
      .match(/stopSeconds \d+|program \d+ s/g)
      .join(" "),
  ).toBe("stopSeconds 151 program 150 s stopSeconds 16 program 15 s stopSeconds 31 program 30 s");
  expect(kept.refused).toEqual(Array(2).fill(expect.stringContaining('capacity "spot"')));
});

test("the preview warns of two jobs that want the same chips, unless they take turns or have other hosts", async () => {
  const { kept } = await underMocks(`${SETTING}
    const [one, two, three] = ["one", "two", "three"].map((name) => vm(name, { acceleratorType: "v6e-16" }));
    for (const name of ["a", "b"]) service(name, one, { takeTurns: true });
    service("helper", one, { background: true });
    service("left", two, { workers: [0] });
    service("right", two, { workers: [1] });
    for (const name of ["c", "d"]) service(name, three);
    keep("refused", [{ background: true }, { workers: [0] }].map((more, at) => refusal(() => service("x" + at, one, { takeTurns: true, ...more }))));`);
  expect(kept.warnings).toEqual([expect.stringContaining('The jobs "c" and "d" run on the same hosts at once')]);
  expect(kept.refused).toEqual([
    expect.stringContaining("do not go together"),
    expect.stringContaining("remove workers"),
  ]);
});
