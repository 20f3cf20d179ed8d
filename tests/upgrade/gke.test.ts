import { Project } from "../support/project";
import { RELEASES, releasesFrom } from "../support/releases";
import { upgrade } from "../support/upgrade";
import { EXPORT_CLIENT, kubeOf, NAMESPACE, QUEUES, RAY_CLUSTERS, submit, tpuPools } from "../support/gke";
import { JOBSETS } from "../support/shared-cluster";

const JOBS = `
const batch = new tpu.TpuNodePool("batch", { cluster: cluster.access, acceleratorType: "v5e-4", zone: "europe-west4-b", capacity: "spot", verify: { enabled: false } });
const queue = new tpu.TpuQueue("research", { cluster: cluster.access, quotas: [{ placement: batch.placement, slices: 1 }] }).name;
const job = (name, args) => new tpu.TpuJob(name, { cluster: cluster.access, placement: batch.placement, queue, runtime: { image: "team/train:1" }, ...args });
const short = job("short", { command: "true", waitForEnd: true, verify: { enabled: false } });
const long = job("long", { command: "sleep 3600", source: "src", env: { TOKEN: pulumi.secret("hunter2") }, restartOn: [short.name] });
job("waiting", { command: "true", verify: { enabled: false }, restartOn: [long.name] });`;

const program = (hasJobs: boolean) => `
const cluster = new tpu.TpuCluster("ml", { location: "europe-west4-b", ${hasJobs ? "jobSet: true, kueue: true" : ""} });
const { placement } = new tpu.TpuNodePool("v5e", { cluster: cluster.access, acceleratorType: "v5e-4", zone: "europe-west4-b" });
const ray = new tpu.TpuRayCluster("ray", { cluster: cluster.access, workers: [{ placement }], runtime: { packages: ["six", "idna"], env: { Z: "1", A: "2" } } });
${EXPORT_CLIENT}
${hasJobs ? JOBS : ""}`;

describe.each(RELEASES)("a cluster from release %s", (release) => {
  const hasJobs = releasesFrom("0.2.0").includes(release);
  let project: Project;
  let original: object;
  const running = async () => ({
    pools: tpuPools(project).map(({ hash, config }) => ({ hash, config })),
    pods: (await kubeOf(project).list(`${NAMESPACE}/pods`)).map(({ metadata }) => metadata.uid).sort(),
    code: (await kubeOf(project).list(`${NAMESPACE}/secrets`))
      .filter(({ metadata }) => metadata.name.includes("-source-"))
      .map(({ metadata }) => metadata.uid),
    queues: hasJobs && (await kubeOf(project).list(QUEUES)).map(({ metadata, spec }) => [metadata.uid, spec]),
  });
  const jobStates = async () => {
    const { jobs = [] } = JSON.parse((await project.cli("status", "--json")).stdout);
    return Object.fromEntries(jobs.map(({ name, state, restarts }: any) => [name, `${state} ${restarts}`]));
  };

  beforeAll(async () => {
    project = await Project.open(program(hasJobs), release);
    await project.file("src/train.py", "").file("src/.env", "TOKEN=1").engine.up("--skip-preview");
    await submit(project, "training", 'import time; print("holding"); time.sleep(3600)', "holding");
    original = structuredClone(await running());
  });
  afterAll(() => project.close());

  test("keeps its nodes, pods and queues, and no check or job runs again", async () => {
    // The Secret with the code gets a new URN through an alias, as `.env` has left its hash. `running` has its UID.
    const renamed = hasJobs ? [expect.stringMatching(/^long-source-/)] : [];
    expect(await upgrade(project, { needsEngine: true })).toEqual(renamed);
    expect(await running()).toEqual(original);
    expect(await jobStates()).toEqual(hasJobs ? { short: "done 0", long: "running 0", waiting: "queued 0" } : {});
  });

  test("its objects are marked in place, and its cluster's upgrades go on as they were", async () => {
    const kinds = [`${NAMESPACE}/secrets`, RAY_CLUSTERS, ...(hasJobs ? [QUEUES, JOBSETS] : [])];
    const objects = (await Promise.all(kinds.map((path) => kubeOf(project).list(path)))).flat();
    const owners = objects.map(({ metadata }) => metadata.annotations?.["pulumi-tpu/owner"]);
    expect(new Set(owners)).toEqual(new Set(["organization/test/sandbox"]));
    expect(Object.values<any>(project.cloud.table("clusters"))[0].maintenancePolicy?.window).toBeUndefined();
  });

  test("destroy leaves nothing", async () => {
    await project.engine.destroy();
    expect(project.cloud.inventory()).toEqual([]);
  });
});
