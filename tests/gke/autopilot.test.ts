// A new Autopilot cluster, and the controllers that a TpuCluster installs. Each test goes on from the last.
import { Project, until } from "../support/project";
import { kubeOf, NAMESPACE, proven, QUEUES } from "../support/gke";
import { JOBSETS } from "../support/shared-cluster";

const WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";

const cluster = (more = "") => `
const cluster = new tpu.TpuCluster("ml", { location: "europe-west4", autopilot: true, ${more} }).access;
const placement = tpu.resolvePlacement({ acceleratorType: "v5e-8", chipsPerHost: 4, zone: "europe-west4-b" });`;
const BOTH = cluster("jobSet: true, kueue: true");
const QUEUE = `const queue = new tpu.TpuQueue("research", { cluster, quotas: [{ placement, slices: 1 }] }).name;`;
const counting = (placement: string) => `
const script = "import jax, sys; jax.distributed.initialize(); assert (jax.device_count(), len(sys.argv[1])) == (8, 19)";
const command = ["python", "-c", script, "$(PULUMI_TPU_AGENT)"];
const job = new tpu.TpuJob("count", { cluster, placement: ${placement}, queue, command, waitForEnd: true });`;

let project: Project;
beforeAll(async () => (project = await Project.open()));
afterAll(() => project.close());

test("without its controller, a queue or a job says what to turn on", async () => {
  project.program(`${cluster()} ${QUEUE}
    new tpu.TpuJob("train", { cluster, placement, command: "true", runtime: { image: "team/train:1" } });`);
  expect((await project.engine.preview()).text).toMatch(/warning: The cluster has no JobSet\.\s+Fix: Set jobSet: true/);
  expect(await project.engine.upFails("--skip-preview", "--continue-on-error")).toMatch(
    /The cluster has no Kueue\.\s+Fix: Set kueue: true/,
  );
  expect(Object.values(project.cloud.table("clusters"))).toMatchObject([{ autopilot: { enabled: true } }]);
});

test("with both installed, a check goes through the queue, and a job in the default runtime is waited for to its end", async () => {
  const { text } = await project
    .program(
      `${BOTH} ${QUEUE}
      const check = new tpu.PlacementCheck("v5e", { cluster, placement });
      ${counting("check.placement")}
      exports.devices = [check.devices, job.devices];`,
    )
    .engine.up("--skip-preview");
  expect(project.outputs().devices).toMatchObject([proven(2), proven(2)]);
  expect(text).toContain('The job "count" has succeeded.');
  const events = await kubeOf(project).list(`${NAMESPACE}/events?fieldSelector=reason=Admitted`);
  expect(events.map(({ involvedObject }) => involvedObject.name)).toContainEqual(
    expect.stringMatching(/^job-v5e-.*-probe/),
  );
  expect((await project.engine.plan()).steps).toEqual({});
});

test("a second Kueue is refused at preview", async () => {
  const text = await project
    .program(`${BOTH} new tpu.TpuCluster("again", { location: "europe-west4", existing: "ml-sandbox", kueue: true });`)
    .engine.previewFails();
  expect(text).toContain("The cluster has Kueue already");
});

test("a cluster with its controllers can be replaced, though the old one still has them at preview, and a job that is done stays so", async () => {
  const moved = await project.program(cluster('jobSet: true, kueue: true, subnetwork: "other"')).engine.plan();
  expect(moved.steps).toMatchObject({ ml: "replace", "ml-kueue": "replace" });
  const { text } = await project.program(BOTH + QUEUE + counting("placement")).engine.up("--replace", "**:Cluster::ml");
  expect(text).toMatch(/Release ml-kueue +replaced/);
  expect(text).toContain('The job "count" has succeeded, and does not run again.');
  expect((await kubeOf(project).list(JOBSETS)).map(({ spec }) => spec.suspend)).toEqual([true]);
});

test("Kueue is not removed while it has someone else's queue, also one that came after a refusal for JobSet", async () => {
  const kube = kubeOf(project);
  const pod = { spec: { restartPolicy: "Never", containers: [{ name: "job", image: "team/train:1" }] } };
  const spec = { suspend: true, replicatedJobs: [{ name: "all", template: { spec: { template: pod } } }] };
  await kube.call("POST", JOBSETS, {
    apiVersion: "jobset.x-k8s.io/v1alpha2",
    kind: "JobSet",
    metadata: { name: "theirs" },
    spec,
  });
  expect(await project.program(cluster()).engine.upFails("--skip-preview")).toContain("JobSet was not removed");
  await kube.call("DELETE", `${JOBSETS}/theirs`);

  const theirs = { apiVersion: "kueue.x-k8s.io/v1beta2", kind: "ClusterQueue", metadata: { name: "theirs" }, spec: {} };
  await kube.call("POST", QUEUES, theirs);
  const text = await project.program(cluster()).engine.upFails("--skip-preview");
  expect(text).toContain('Kueue was not removed, as the cluster still has the clusterqueues "theirs".');
  expect(await kube.list(QUEUES)).toMatchObject([{ metadata: { name: "theirs" } }]);

  await kube.call("DELETE", `${QUEUES}/theirs`);
  await until(async () => (await kube.list(QUEUES)).length === 0);
  await project.engine.up("--skip-preview");
  expect((await kube.list(WEBHOOKS)).map(({ metadata }) => metadata.name)).toEqual(["tpu"]);
});

test("the preview says that leaving Autopilot replaces the cluster", async () => {
  const { text } = await project.program(cluster().replace("autopilot: true,", "")).engine.preview();
  expect(text).toMatch(/will be replaced, with all its pools and pods: it becomes a Standard cluster/);
});
