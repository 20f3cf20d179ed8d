import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Problems } from "../../dist/catalog/problems";
import { planJob } from "../../dist/components/gke-jobs/job-plan";
import { planQueue } from "../../dist/components/gke-jobs/queue-plan";
import { planCluster } from "../../dist/components/gke/cluster-plan";
import { resolvePlacement } from "../../dist/components/gke/placement";
import { underMocks, type Mocked } from "../support/mocks";
import { planned } from "../support/plan";
import { violations } from "../support/policy";

const cluster = { name: "ml", location: "us-west4" };
const placement = { ...resolvePlacement({ acceleratorType: "v5e-16" }), maxSlices: 12 };
const job = (args: object, name = "train") =>
  planned("TpuJobArgs", { cluster, placement, command: "true", ...args }, (problems, read) =>
    planJob(problems, read, name),
  );

describe("bad input", () => {
  test.each([
    [{ slices: 13 }, "slices 13 is more than the 12 that the placement can have"],
    [{ name: "n".repeat(48) }, "such as NAME-slice-0-3; set name to one of at most 47"],
    [{ name: "n".repeat(47), slices: 11 }, "such as NAME-slice-10-3; set name to one of at most 46"],
    [{ command: "#!/usr/bin/env python\nprint(1)" }, "put it in source and call it there"],
    [{ priority: "high" }, "priority means nothing without queue"],
    [{ queue: "team", priority: "hihg" }, '"high"'],
    [{ queue: "Research" }, 'queue "Research" is not a queue'],
    [{ timeoutSeconds: 60 }, "timeoutSeconds means nothing without waitForEnd"],
    [{ source: "no-such-folder" }, 'source "no-such-folder" is not a directory'],
  ])("to a job: %j", (args, words) => expect(() => job(args)).toThrow(words));

  test("a stopSeconds that a preemption would cut short gets a warning, and so do single hosts as slices", () => {
    const warningsOf = (args: object) => {
      const problems = new Problems();
      planJob(problems, { cluster, placement: { ...placement, capacity: "spot" }, command: "true", ...args }, "train");
      return problems.warnings;
    };
    expect(warningsOf({ stopSeconds: 120 })).toEqual([
      expect.stringContaining("Google gives the program 15 s at best"),
    ]);
    expect(warningsOf({ stopSeconds: 15, slices: 2 })).toEqual([]);
    expect(warningsOf({ slices: 2, placement: resolvePlacement({ acceleratorType: "v5e-4" }) })).toEqual([
      expect.stringContaining("only for slices of several hosts"),
    ]);
  });

  test("a component's long name is cut to fit, and only a given one is refused", () => {
    expect(job({ slices: 12 }, "A very long name. ".repeat(9)).name).toHaveLength(40);
  });

  test("code past the limit names its largest file, and code that compresses may be larger", () => {
    const source = mkdtempSync(join(tmpdir(), "pulumi-tpu-source-"));
    writeFileSync(join(source, "train.py"), "print(1)\n".repeat(300_000));
    writeFileSync(join(source, "fits.bin"), randomBytes(990 * 1024));
    expect(atob(job({ source }).source!.packed).length).toBeLessThan(2 ** 20);
    writeFileSync(join(source, "weights.bin"), randomBytes(3_000_000));
    expect(() => job({ source })).toThrow('more than 1000 KiB once compressed, and its largest file is "weights.bin"');
    expect(job({ source, exclude: ["weights.*"] }).source).toBeDefined();
    rmSync(source, { recursive: true });
  });

  test.each([
    [[], "quotas is empty"],
    [[{ placement, slices: 13 }], "quotas[0].slices 13 is more than the 12"],
  ])("to a queue: %#", (quotas, words) => {
    const plan = () => planned("TpuQueueArgs", { cluster, quotas }, (problems, read) => planQueue(problems, read, "q"));
    expect(plan).toThrow(words);
  });

  test.each([
    [{ location: "us-west4-a" }, 'Autopilot needs a region; use "us-west4"'],
    [{ systemPool: { maxNodes: 2 } }, "systemPool does not go with autopilot"],
    [{ storageFuse: false }, "storageFuse cannot be turned off"],
  ])("to an Autopilot cluster: %j", (more, words) => {
    const args = { location: "us-west4", autopilot: true, ...more };
    expect(() => planned("TpuClusterArgs", args, (problems, read) => planCluster(problems, read, "ml"))).toThrow(words);
  });
});

const SETTING = `
  process.env.GOOGLE_PROJECT = "ours";
  const cluster = new tpu.TpuCluster("ml", { location: "us-west4", autopilot: true, labels: { team: "ml" } }).access;
  const shape = { acceleratorType: "v5e-16", zone: "us-west4-a" };
  const placement = tpu.resolvePlacement(shape);
  const queue = new tpu.TpuQueue("team", { cluster, quotas: [{ placement, slices: 2 }] }).name;
  const job = (name, args) => new tpu.TpuJob(name, { cluster, placement, queue, command: ["true"], ...args });`;

test.each([
  ['job("a", { slices: 3 })', 'slices 3 is more than the 2 that the queue "team-dev" can ever give'],
  ['job("a", { placement: tpu.resolvePlacement({ acceleratorType: "v5e-4" }) })', "has no quota for this placement"],
  ['job("a", { namespace: "other" })', 'queue "team-dev" is in the namespace "default"'],
  [
    'const quotas = [placement, tpu.resolvePlacement({ ...shape, capacity: "spot" })].map((placement) => ({ placement, slices: 1 }));' +
      'new tpu.TpuQueue("mixed", { cluster, quotas })',
    "quotas[1] and quotas[0] can select the same nodes",
  ],
])("what a queue of the program cannot give is refused: %s", async (program, words) => {
  await expect(underMocks(SETTING + program)).rejects.toThrow(words);
});

describe("under mocks", () => {
  let found: Mocked;
  const inputsOf = (kind: string, name: string) =>
    found.resources.find((resource) => resource.type.endsWith(`:${kind}`) && resource.name === name)?.inputs;
  const runOf = (name: string) => inputsOf("JobSet", name).metadata.annotations["pulumi-tpu/run"];

  beforeAll(async () => {
    found = await underMocks(`${SETTING}
      const [a, b] = ["/a", "/b"].map((path) => ({ bucket: "data", path, grantAccess: false }));
      const same = { name: "train", command: "echo 1\\necho 2", env: { A: "1", B: "2" }, buckets: [a, b] };
      keep("devices", job("first", same).devices);
      job("respelt", { ...same, command: "echo 1\\r\\necho 2", env: { A: "1", B: 2 }, buckets: [b, { ...a, bucket: "gs://data" }], maxRestarts: 0, restartExitCodes: [143] });
      job("patient", { ...same, restartExitCodes: [75] });
      job("awaited", { ...same, readiness: { log: "step" } });
      job("unwatched", { ...same, verify: { enabled: false }, waitForEnd: true });
      job("other", { ...same, env: { A: "1", B: "3" } });
      job("timed", { ...same, timeLimitSeconds: 60 });
      job("single", { queue: undefined, placement: tpu.resolvePlacement({ acceleratorType: "v5e-4", capacity: "spot" }) });`);
  });

  test("a job claims no proof, and only an edit that means something restarts it", () => {
    expect(found.kept.devices).toMatchObject({ proven: false });
    expect(
      ["respelt", "unwatched", "other", "patient", "awaited", "timed"].map((name) => runOf(name) === runOf("first")),
    ).toEqual([true, true, false, false, false, false]);
  });

  test("slices of one host share their pool, so only larger ones get one to themselves", () => {
    const exclusive = (name: string) =>
      inputsOf("JobSet", name).metadata.annotations["alpha.jobset.sigs.k8s.io/exclusive-topology"];
    expect([exclusive("first"), exclusive("single")]).toEqual(["cloud.google.com/gke-nodepool", undefined]);
  });

  test("on Autopilot, policies judge the queue and the jobs, and count a queued job only with its queue", async () => {
    const declared = found.resources
      .filter(({ type, name }) => /^tpu:index:Tpu(Job|Queue)$/.test(type) && ["team", "first", "single"].includes(name))
      .map(({ type, name, inputs }) => ({ type, name, props: inputs }));
    const names = async (rule: string, config: object) =>
      [...new Set((await violations(rule, config, ...declared)).map((line) => line.split(":")[0]))].sort();
    expect((await violations("max-chips-per-stack", { maxChips: 35 }, ...declared))[0]).toContain("to 36 chips");
    expect(await names("allowed-capacity", { capacities: ["spot"] })).toEqual(["first", "team"]);
    expect(await names("pinned-runtime", {})).toEqual(["first", "single"]);
    expect(await names("required-labels", { labels: ["team"] })).toEqual([]);
    expect(await names("verification-enabled", {})).toEqual([]);
  });
});
