import { readEnvironment } from "../../stacks/environment";
import { Rulebook } from "../../stacks/rulebook";
import { subjectsOf } from "../../stacks/subjects";

/** As the engine hands a stack file over: objects as JSON, under a namespace. */
function read(config: Record<string, unknown>) {
  const entries = Object.entries(config).map(([key, value]) => [
    key.includes(":") ? key : `tpu:${key}`,
    typeof value === "string" ? value : JSON.stringify(value),
  ]);
  return readEnvironment(Object.fromEntries(entries), "ml");
}

const vm = { acceleratorType: "v5litepod-16", zone: "us-west4-a" };
const pool = { acceleratorType: "v5e", topology: "4x4", zone: "europe-west4-b" };
const cluster = { location: "europe-west4" };

describe("a stack file", () => {
  test("has fallbacks and autoRelease, and its rules judge both", async () => {
    const typed = { ...vm, Fallbacks: { Zone: "US-East5-A" }, auto_release: { idleSeconds: "900" } };
    const environment = read({ vms: { a: typed, b: vm } });
    expect(environment.vms.a).toMatchObject({ fallbacks: [{ zone: "us-east5-a" }], autoRelease: { idleSeconds: 900 } });
    const rules = {
      "allowed-regions": { regions: ["us-west4"] },
      "max-chips-per-stack": { maxChips: 32 },
      "auto-release": { required: true },
    };
    const findings = await new Rulebook(rules).findings(subjectsOf(environment, { stack: "dev", defaultLabels: {} }));
    expect(findings.filter(({ mandatory }) => mandatory).map(({ message }) => message.split(":")[0])).toEqual([
      '[allowed-regions] TpuVm "a"',
      '[auto-release] TpuVm "b"',
    ]);
    expect(() => read({ vms: { a: { ...vm, zone: ["us-west4-a", "us-west4-b"] } } })).toThrow(
      "put other zones in fallbacks",
    );
  });

  test("has jobs and queues, and its rules count a queue once with the jobs in it", async () => {
    const placement = { acceleratorType: "v5e-16", zone: "europe-west4-b" };
    const jobs = {
      queued: { placement, queue: "team", command: ["python", "train.py", 100], Priority: "High" },
      alone: { placement, slices: "2", command: "true" },
    };
    const queues = { team: { quotas: { placement, slices: 3 } } };
    const environment = read({ cluster: { ...cluster, autopilot: "yes" }, queues, jobs });
    expect(environment.jobs.queued).toMatchObject({ command: ["python", "train.py", "100"], priority: "high" });
    const rulebook = new Rulebook({
      all: "disabled",
      "max-chips-per-stack": { enforcementLevel: "mandatory", maxChips: 48 },
    });
    expect(await rulebook.findings(subjectsOf(environment, { stack: "dev", defaultLabels: {} }))).toMatchObject([
      { message: expect.stringMatching(/TpuJob "alone": This brings the stack to 80 chips/) },
    ]);
    const selfQueued = {
      cluster,
      pools: { pool: { ...pool, queue: "team" } },
      queues: { team: { quotas: { slices: 1 } } },
    };
    expect(() => read(selfQueued)).toThrow('tpu:pools.pool.queue "team" is made only after the pools are checked');
    const unplaced = { jobs: { train: { command: "true" } } };
    expect(read({ cluster, pools: { pool }, ...unplaced }).jobs.train).toEqual({ command: "true" });
    expect(() => read({ cluster, pools: { a: pool, b: pool }, ...unplaced })).toThrow(
      'tpu:jobs.train.pool is missing; use "a" or "b".',
    );
  });

  test("may have quoted numbers, other letter cases, single values for lists and empty keys", () => {
    const typed = {
      Accelerator_Type: "V5E-16",
      ZONE: " US-West4-A ",
      slices: "2",
      capacity: "Preemptible",
      externalIps: "No",
      queue: { WaitSeconds: "60" },
      runtime: { packages: "flax", env: { STEPS: 100, Debug: true } },
      labels: { year: 2027, until: "2027-01-31 00:00:00 +0000 UTC" },
      tags: null,
    };
    expect(read({ "ml:VMs": { Train: typed }, "gcp:project": "p" }).vms).toEqual({
      Train: {
        acceleratorType: "V5E-16",
        zone: "us-west4-a",
        slices: 2,
        capacity: "spot",
        externalIps: false,
        queue: { waitSeconds: 60 },
        runtime: { packages: ["flax"], env: { STEPS: "100", Debug: "true" } },
        labels: { year: "2027", until: "2027-01-31" },
      },
    });
  });

  test("has jobs whose commands are a script or a list of words, and disks that are new or named", () => {
    const { services, mounts } = read({
      vms: { a: vm },
      services: { script: { command: "a b", workers: "0,2-3" }, words: { Command: ["a", 1, ""], maxRestarts: "5" } },
      mounts: { made: { disk: { SizeGb: "100" } }, named: { disk: "corpus", vm: "a" } },
    });
    expect(services).toEqual({
      script: { command: "a b", workers: "0,2-3" },
      words: { command: ["a", "1", ""], maxRestarts: 5 },
    });
    expect(mounts).toEqual({ made: { disk: { sizeGb: 100 } }, named: { disk: "corpus", vm: "a" } });
  });

  test.each<[Record<string, unknown>, ...string[]]>([
    [{ vms: { a: vm, b: vm }, services: { job: { command: "x" } } }, 'tpu:services.job.vm is missing; use "a" or "b".'],
    [{ vms: { a: vm }, files: { code: { source: "x", vm: "b" } } }, 'tpu:files.code.vm "b" is not a VM of this stack'],
    [{ vms: { a: vm }, services: { job: { command: ["--lr", 0.1] } } }, "command[1] 0.1 is not text; put it in quotes"],
    [{ vm: { a: vm } }, 'tpu:vm is not a key; did you mean "vms"?'],
    [{ vms: { a: vm }, "tup:policy": "p.json" }, 'tup:policy is not a key; did you mean "tpu:policy"?'],
    [
      {
        vms: { a: { ...vm, capactiy: "spot", slices: "two", runtime: { verison: "0.10.2" } }, b: { zone: "us-west4" } },
      },
      "5 problems",
      'tpu:vms.a.capactiy is not a key; did you mean "capacity"?',
      'tpu:vms.a.slices "two" is not allowed; use a whole number',
      'tpu:vms.a.runtime.verison is not a key; did you mean "version"?',
      "tpu:vms.b.acceleratorType is missing",
      'tpu:vms.b.zone "us-west4" is not a zone',
    ],
    [{ vms: { a: { ...vm, runtime: { version: 0.1 } } } }, "runtime.version 0.1 is not text; put it in quotes", "0.10"],
    [{ cluster: { ...cluster, version: 1.3 } }, "tpu:cluster.version 1.3 is not text; put it in quotes"],
    [{ vms: { a: { ...vm, runtime: { env: { RATE: 0.1 } } } } }, "env.RATE 0.1 is not text; put it in quotes"],
    [{ vms: { a: { ...vm, Zone: "us-east5-a" } } }, 'tpu:vms.a.zone is given twice, once as "Zone"'],
    [{ vms: { a: { ...vm, metadata: { at: "2027-01-31 09:30:00 +0000 UTC" } } } }, "metadata.at was read as a time"],
    [{ vms: { a: { ...vm, accelerator: "v4-8" } } }, 'accelerator is not a key; did you mean "acceleratorType"?'],
    [{ vms: { a: { ...vm, use_spot: true } } }, 'use_spot is not a key; did you mean "capacity"?'],
    [{ vms: [vm] }, "is not a map"],
    [{ vms: { a: { ...vm, acceleratorType: "v6e-12" } } }, 'tpu:vms.a.acceleratorType "v6e-12" does not exist'],
    [{ pools: { a: pool } }, "tpu:cluster is missing"],
    [
      { cluster, pools: { a: pool }, ray: { workers: [{ pool: "b" }] } },
      'pool "b" is not a pool of this stack; use "a"',
    ],
    [{ "gcp:project": "p" }, "the stack asks for nothing"],
  ])("is refused: %j", (config, ...problems) => {
    for (const problem of problems) expect(() => read(config)).toThrow(problem);
  });
});

describe("the program's own rules", () => {
  async function findings(rules: object, config: Record<string, unknown>, privateNodes?: boolean) {
    const subjects = subjectsOf(read(config), { stack: "dev", defaultLabels: { team: "ml" }, privateNodes });
    const found = await new Rulebook({ all: "mandatory", ...rules }).findings(subjects);
    return found.map(({ mandatory, message }) => `${mandatory ? "" : "advice "}${message}`);
  }
  const quiet = { "pinned-runtime": "disabled", "no-public-addresses": "disabled" };

  test("count a pool at its most, and inside the cluster's limits once", async () => {
    const config = {
      vms: { a: vm, parked: { ...vm, slices: 0 } },
      cluster: { ...cluster, autoProvisioning: { ...pool, slices: 2 } },
      pools: { b: { ...pool, autoscaling: { maxSlices: 3 } } },
    };
    expect(await findings({ ...quiet, "max-chips-per-stack": { maxChips: 96 } }, config)).toEqual([]);
    expect(await findings({ ...quiet, "max-chips-per-stack": { maxChips: 95 } }, config)).toContain(
      '[max-chips-per-stack] TpuNodePool "b": This brings the stack to 96 chips; the most allowed is 95.',
    );
  });

  test("know the components' defaults, and each rule's level", async () => {
    const rules = { "pinned-runtime": "Advisory", "required-labels": { labels: ["team"] } };
    expect(await findings(rules, { vms: { a: vm, queued: { ...vm, queue: true, externalIps: false } } })).toEqual([
      expect.stringMatching(/^\[no-public-addresses\] TpuVm "a"/),
      expect.stringMatching(/^advice \[pinned-runtime\] TpuVm "a"/),
      expect.stringMatching(/^advice \[pinned-runtime\] TpuVm "queued"/),
    ]);
  });

  test("require a queue, and count a shape in another stack's queue", async () => {
    const job = { command: "true", queue: "vision", acceleratorType: "v6e-4x4" };
    const config = {
      cluster: { ...cluster, existing: "ml" },
      jobs: { job, free: { command: "true", placement: pool } },
    };
    const rules = { ...quiet, queue: { required: true }, "max-chips-per-stack": { maxChips: 31 } };
    expect(await findings(rules, config)).toEqual([
      expect.stringContaining("brings the stack to 32 chips"),
      '[queue] TpuJob "free": It takes chips outside every quota; give it a queue.',
    ]);
  });

  test("fail closed on a cluster that does not say whether it is private", async () => {
    const config = { cluster: { ...cluster, existing: "ml" }, pools: { a: pool } };
    expect(await findings({ "pinned-runtime": "disabled" }, config, true)).toEqual([]);
    expect(await findings({ "pinned-runtime": "disabled" }, config)).toEqual([
      expect.stringContaining("cannot be shown"),
    ]);
  });

  test("turn live-quota into a strict check, but for an exception", () => {
    const [a, b] = subjectsOf(read({ vms: { a: vm, b: vm } }), { stack: "dev", defaultLabels: {} });
    const exceptions = [{ resource: "b", reason: "Its metric is hidden", expires: "2999-01-01" }];
    const rulebook = new Rulebook({ "live-quota": { enforcementLevel: "mandatory", exceptions } });
    expect([rulebook.quotaFor(a), rulebook.quotaFor(b)]).toEqual([{ enabled: true, strict: true }, {}]);
    expect(new Rulebook({}).quotaFor(a)).toEqual({});
  });

  test("tell every mistake of a policy file at once", () => {
    const rules = {
      all: "strict",
      "allowed-region": {},
      "max-hourly-cost": { maxUsd: "much" },
      "live-quota": { allowUnkown: true },
    };
    expect(() => new Rulebook(rules)).toThrow(/^4 problems/);
  });

  test("refuse a mistyped rule, even a disabled one's key", () => {
    expect(() => new Rulebook({ "allowed-region": {} })).toThrow('did you mean "allowed-regions"?');
    expect(() => new Rulebook({ "live-quota": { allowUnkown: true } })).toThrow('did you mean "allowUnknown"?');
    expect(() => new Rulebook({ "max-hourly-cost": { maxUsd: null } })).toThrow("maxUsd has no value");
    expect(() => Rulebook.read("missing.json")).toThrow("missing.json: it cannot be read");
  });
});
