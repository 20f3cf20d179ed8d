// What pods are given, and what policies and stack files make of jobs.
import { join } from "node:path";
import { underMocks, type Mocked } from "../support/mocks";
import { violations } from "../support/policy";
import { REPO } from "../support/project";

const SETTING = `
  process.env.GOOGLE_PROJECT = "ours";
  const where = { name: "ml", location: "us-west4", kubeconfig: "{}" };
  const [standard, autopilot] = [false, true].map((autopilot) => ({ ...where, features: { autopilot } }));
  const shape = { acceleratorType: "v5e-16", zone: "us-west4-a" };
  const [placement, spot] = [{}, { capacity: "spot" }].map((more) => tpu.resolvePlacement({ ...shape, ...more }));
  const usual = { runtime: { image: "team/train:1" }, buckets: [{ bucket: "runs", path: "/runs", grantAccess: false }] };
  const job = (name, args) => new tpu.TpuJob(name, { cluster: standard, placement, command: "true", ...usual, ...args });
  const ray = (name, args) => new tpu.TpuRayCluster(name, { workers: [{ placement: spot }], ...usual, ...args });`;

let found: Mocked;
const specOf = (kind: string, name: string) =>
  found.resources.find((resource) => resource.type.endsWith(`:${kind}`) && resource.name === name)?.inputs.spec;
const jobPod = (name: string) => specOf("JobSet", name).replicatedJobs[0].template.spec.template;
const rayPod = (name: string) => specOf("RayCluster", name).workerGroupSpecs[0].template;

describe("pods with chips", () => {
  beforeAll(async () => {
    found = await underMocks(`${SETTING}
      job("plain");
      job("spot", { placement: spot });
      job("auto", { cluster: autopilot, placement: spot });
      ray("auto-ray", { cluster: autopilot });`);
  });

  test("declare the port of the runtime's metrics, and may rename a checkpoint's folder", () => {
    for (const { spec } of [jobPod("plain"), rayPod("auto-ray")]) {
      expect(spec.containers[0].ports).toMatchObject([{ containerPort: 8431 }]);
      const { mountOptions } = spec.volumes.find(({ csi }: any) => csi).csi.volumeAttributes;
      expect(mountOptions.split(",")).toContain("rename-dir-limit=200000");
    }
  });

  test("on Autopilot get disk for their own image and memory for gcsfuse, and only selectors that it admits", () => {
    for (const { metadata, spec } of [jobPod("auto"), rayPod("auto-ray")]) {
      expect(spec.containers[0].resources.requests).toMatchObject({ "ephemeral-storage": "8Gi", cpu: "109" });
      expect(metadata.annotations).toMatchObject({ "gke-gcsfuse/memory-request": "2Gi" });
      expect(Object.keys(spec.nodeSelector).filter((key) => /spot|provisioning/.test(key))).toEqual([
        "cloud.google.com/gke-spot",
      ]);
    }
    expect(jobPod("plain").metadata.annotations).toEqual({ "gke-gcsfuse/volumes": "true" });
  });

  test("of a job ask a queue for nothing but chips, and keep their limits", () => {
    expect(jobPod("plain").spec.containers[0].resources).toEqual({
      requests: { "google.com/tpu": "4", cpu: "0", memory: "0" },
      limits: { "google.com/tpu": "4", cpu: "109", memory: expect.stringMatching(/^\d{3}Gi$/) },
    });
  });

  test("stay off the kinds of capacity that they have not asked for", () => {
    const barred = (name: string) => JSON.stringify(jobPod(name).spec.affinity).match(/gke-[\w-]+/g);
    expect([barred("plain"), barred("spot")]).toEqual([["gke-spot", "gke-flex-start"], ["gke-flex-start"]]);
  });
});

test("a secret in any argument of a pod is in no spec, and in the state only as a secret", async () => {
  const { resources } = await underMocks(`${SETTING}
    const secret = (word) => pulumi.secret("canary-" + word);
    const runtime = {
      env: { SHARED: secret("shared") },
      indexUrl: "https://me:canary-index@host.test/simple",
      extraIndexUrls: [pulumi.secret("https://host.test/canary-extra/simple")],
      findLinks: ["https://me:canary-links@host.test/wheels"],
    };
    job("words", { runtime, command: ["login", secret("word")], env: { OWN: secret("own") }, restartOn: [secret("restart")] });
    job("script", { command: secret("script"), runtime: { env: pulumi.secret({ WHOLE: "canary-whole" }) } });
    const on = (word) => ({ cluster: standard, runtime: { ...runtime, env: { SHARED: secret(word) } } });
    ray("ray", on("ray"));
    new tpu.TpuNodePool("pool", { ...shape, ...on("pool") });
    new tpu.PlacementCheck("check", { placement, ...on("check") });`);
  const isSecret = (value: any) => value?.["4dabf18193072939515e22adb298388d"] !== undefined;
  const canaries = (value: unknown) => [...new Set(JSON.stringify(value).match(/(?<=canary-)\w+/g))].sort();
  const [secrets, others] = [true, false].map((is) => resources.filter(({ type }) => type.endsWith(":Secret") === is));
  expect(canaries(secrets)).toEqual("check extra index links own pool ray script shared whole word".split(" "));
  expect(canaries(others.filter(({ type }) => type.startsWith("kubernetes:")))).toEqual([]);
  expect(JSON.stringify(resources, (_key, value) => (isSecret(value) ? undefined : value))).not.toContain("canary");
});

test("policies judge a job on another stack's pool, and count one on the stack's own pool only there", async () => {
  const { resources } = await underMocks(`${SETTING}
    const pool = new tpu.TpuNodePool("pool", { cluster: standard, ...shape, capacity: "spot", verify: { enabled: false } });
    job("own", { placement: pool.placement });
    job("lent", { placement: { ...pool.placement, stack: "organization/platform/prod" } });
    job("by-hand", { placement: { ...spot, maxSlices: 1 } });
    job("made", { placement: spot });
    new tpu.PlacementCheck("probe", { cluster: standard, placement: spot });`);
  const declared = resources
    .filter(({ type }) => /:(TpuJob|PlacementCheck)$/.test(type))
    .map(({ type, name, inputs }) => ({ type, name, props: inputs }));
  const names = async (rule: string, config: object) =>
    [...new Set((await violations(rule, config, ...declared)).map((line) => line.split(":")[0]))].sort();
  expect(await names("allowed-capacity", { capacities: ["reserved"] })).toEqual(["by-hand", "lent", "made", "probe"]);
  expect((await violations("max-chips-per-stack", { maxChips: 47 }, ...declared))[0]).toContain("to 48 chips");
  expect(await names("required-labels", { labels: ["team"] })).toEqual(["made", "probe"]);
});

test("in a stack file, the buckets of a job and of Ray are the stack's own where it has one of that name", async () => {
  const buckets = ["checkpoints", "gs://checkpoints", "other"].map((bucket, at) => ({
    bucket,
    path: `/${at}`,
    grantAccess: false,
  }));
  const config = {
    cluster: { location: "us-west4" },
    pools: { pool: { acceleratorType: "v5e-4", zone: "us-west4-a" } },
    buckets: { checkpoints: { location: "us-west4" } },
    jobs: { train: { command: "true", buckets } },
    ray: { workers: [{ pool: "pool" }], buckets },
  };
  const typed = Object.entries(config).map(([key, value]) => [`tpu:${key}`, JSON.stringify(value)]);
  found = await underMocks(`
    process.env.GOOGLE_PROJECT = "ours";
    const made = mocks.newResource;
    mocks.newResource = (one) => (one.type.endsWith(":Bucket") ? { id: "id", state: { url: "gs://checkpoints-1a2b" } } : made(one));
    const stacks = ${JSON.stringify(join(REPO, "dist/stacks"))};
    const environment = require(stacks + "/environment").readEnvironment(${JSON.stringify(Object.fromEntries(typed))}, "test");
    require(stacks + "/deploy").deploy(environment, { conceal: () => ({}), quotaFor: () => ({}) });`);
  for (const { spec } of [jobPod("train"), rayPod("ray")]) {
    const names = spec.volumes.flatMap(({ csi }: any) => csi?.volumeAttributes.bucketName ?? []);
    expect(names).toEqual(["checkpoints-1a2b", "checkpoints", "other"]);
  }
});
