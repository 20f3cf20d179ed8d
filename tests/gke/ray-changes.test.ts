import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Project } from "../support/project";
import { EXPORT_CLIENT, kubeOf, NAMESPACE, proven, rayWorkers, submit } from "../support/gke";

const SECRET = 'hf_$(HOME)\'s "secret"';

const program = (ray: string, runtime = "") => `
const cluster = new tpu.TpuCluster("ml", { location: "europe-west4-b" });
const pool = new tpu.TpuNodePool("v5e", {
  cluster: cluster.access, acceleratorType: "v5e-8", chipsPerHost: 4, zone: "europe-west4-b", slices: 2,
  verify: { enabled: false },
});
const placement = pool.placement;
const ray = new tpu.TpuRayCluster("ray", {
  cluster: cluster.access,
  runtime: { env: { HF_TOKEN: pulumi.secret(${JSON.stringify(SECRET)}), PYTHONPATH: "/data" }, ${runtime} },
  buckets: [{ bucket: "gs://team-data", path: "/data" }],
  workers: [{ placement, slices: 2, multislice: true }],
  ${ray}
});
exports.devices = ray.sliceDevices;
${EXPORT_CLIENT}`;

const HOLD = `
import json, os, ray, time

@ray.remote(resources={"TPU": 4, "v5e-2x4-1": 1})
class Trainer:
    def start(self):
        names = ["HF_TOKEN", "MEGASCALE_NUM_SLICES", "MEGASCALE_SLICE_ID"]
        seen = [os.environ[name] for name in names] + os.environ["PYTHONPATH"].split(":")[:1]
        json.dump(seen, open("/data/seen.json", "w"))

trainer = Trainer.remote()
ray.get(trainer.start.remote())
print("holding")
time.sleep(3600)`;

describe("a Ray cluster with a job running on it", () => {
  let project: Project;
  const pods = async () => (await rayWorkers(kubeOf(project))).map(({ metadata }) => metadata.uid);
  const recheck = () => ["--replace", project.resources().find(({ urn }) => urn.endsWith(":Job::ray-check")).urn];
  let original: string[];

  beforeAll(async () => {
    project = await Project.open(program(""));
    await project.engine.up("--skip-preview");
    original = await pods();
  });
  afterAll(() => project.close());

  test("each of its two slices is proven by itself", () => {
    expect(project.outputs().devices).toMatchObject([proven(2), proven(2)]);
  });

  test("its tasks have the variables, the multislice settings and the bucket, and the secret is kept", async () => {
    expect(await submit(project, "training", HOLD, "holding")).toContain("holding");
    const seen = readFileSync(join(project.cloud.dir, "buckets/team-data/seen.json"), "utf8");
    expect(JSON.parse(seen)).toEqual([SECRET, "2", "1", "/data"]);
    const visible = project.stateText() + JSON.stringify(await kubeOf(project).list(`${NAMESPACE}/pods`));
    expect(visible).not.toContain("hf_$");
  });

  test("another order of the variables replaces nothing", async () => {
    const reordered = `env: { PYTHONPATH: "/data", HF_TOKEN: pulumi.secret(${JSON.stringify(SECRET)}) }`;
    expect(Object.values((await project.program(program("", reordered)).engine.plan()).steps)).not.toContain("replace");
    project.program(program(""));
  });

  test("the check takes no chips from the job: it fails, or with whenBusy goes on unproven", async () => {
    expect(await project.engine.upFails("--skip-preview", ...recheck())).toContain(
      "tpu-busy: slice v5e-2x4-1 is in use (running jobs: training)",
    );
    const { text } = await project.program(program('verify: { whenBusy: "skip" }')).engine.up("--skip-preview");
    expect(text).toContain("warning: Not every slice is proven. The chips are busy: slice v5e-2x4-1");
    expect(project.outputs().devices).toMatchObject([proven(2), { proven: false }]);
    expect(await pods()).toEqual(original);
  });

  test("a change of runtime does not end the job, and going back changes nothing", async () => {
    const text = await project.program(program("", 'packages: ["six"]')).engine.upFails("--skip-preview");
    expect(text).toContain("ray-busy: still running: job training, actor Trainer");
    await project.program(program("")).engine.up("--skip-preview");
    expect(await pods()).toEqual(original);
  });

  test("with replaceWhenBusy it replaces the pods, which then have the new JAX", async () => {
    await project
      .program(program("replaceWhenBusy: true, workers: [{ placement }]", 'version: "0.10.1"'))
      .engine.up("--skip-preview");
    expect(project.outputs().devices).toMatchObject([{ ...proven(2), versions: { jax: "0.10.1" } }]);
    expect((await pods()).filter((uid) => original.includes(uid))).toEqual([]);
  });
});
