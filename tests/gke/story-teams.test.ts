// A platform's stack and two researchers', on the real Kueue and the real API server. Each test goes on from the last.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { tokenFor } from "../../dist/sandbox/cloud/rights";
import { Kube } from "../../dist/sandbox/gke/kube";
import { google, kubeOf, QUEUES, tpuPools } from "../support/gke";
import { Project, succeeded, until, type Result } from "../support/project";

const MEMBERS = { ana: "ana@example.com", ben: "ben@example.com" };
type Member = keyof typeof MEMBERS;

const PLATFORM = `
const cluster = new tpu.TpuCluster("ml", {
  location: "us-central1", jobSet: true, kueue: true, authorizedNetworks: ["203.0.113.0/24"],
}).access;
const pool = (name, args) =>
  new tpu.TpuNodePool(name, { cluster, verify: { enabled: false }, quota: { enabled: false }, ...args }).placement;
const v6e = pool("v6e", {
  acceleratorType: "v6e-4", zone: "us-central1-b", slices: 2, acceleratorNetworkProfile: "auto",
  nodeLabels: { floor: 3 }, taints: [{ key: "lab" }],
});
const reserved = { zone: "us-central1-c", capacity: "reserved", reservation: "ironwood" };
const small = pool("small", { ...reserved, acceleratorType: "tpu7x-2x2x1", autoscaling: { maxSlices: 32 } });
const large = pool("large", { ...reserved, acceleratorType: "tpu7x-2x2x2", autoscaling: { maxSlices: 16 } });
new tpu.TpuQueue("vision", {
  cluster, name: "vision", namespace: "vision", members: ["user:${MEMBERS.ana}"], cohort: "lab", allowHostNetwork: true,
  quotas: [{ placement: v6e, slices: 1, borrowSlices: 1 }, { placement: small, slices: 16 }, { placement: large, slices: 0 }],
});
new tpu.TpuQueue("language", {
  cluster, name: "language", namespace: "language", members: ["${MEMBERS.ben}"], cohort: "lab",
  quotas: [{ placement: large, slices: 8 }, { placement: v6e, slices: 1 }],
});`;

const researcher = (body: string) => `
const cluster = new tpu.TpuCluster("ml", { location: "us-central1", existing: "ml-platform" }).access;
const quick = { cluster, runtime: { image: "team/train:1" }, verify: { enabled: false }, stopSeconds: 2 };
${body}`;

const COUNT = `
[ "$PULUMI_TPU_WORKER" = 0 ] || { echo step; exec sleep 3600; }
step=$(cat /runs/checkpoint 2>/dev/null || echo 0); echo "starting at step $step"
while :; do step=$((step + 1)); echo $step > /runs/next; mv /runs/next /runs/checkpoint; echo "step $step"; sleep 1; done`;
const TRAIN = `
new tpu.TpuJob("train", {
  ...quick, queue: "vision", acceleratorType: "v6e-4", slices: 2, command: ${JSON.stringify(COUNT)},
  readiness: { log: "step" }, buckets: [{ bucket: "gs://work/ana", path: "/runs", grantAccess: false }],
});`;
const EVAL = `
new tpu.TpuJob("eval", {
  ...quick, queue: "language", acceleratorType: "v6e-2x2", readiness: { log: "started" }, command: "echo started; sleep 3600",
});`;

let project: Project;
let tokens: Record<Member, string>;

/** Runs a command of that member's, in a stack of their own and with only their token. */
async function as<T>(member: Member, run: (...stack: string[]) => Promise<T>): Promise<T> {
  project.sandbox.env.GOOGLE_OAUTH_ACCESS_TOKEN = tokens[member];
  return run("--stack", member).finally(() => (project.sandbox.env.GOOGLE_OAUTH_ACCESS_TOKEN = project.cloud.token));
}
const up = (member: Member, body: string) =>
  as(member, (...stack) => project.program(researcher(body)).engine.up("--skip-preview", ...stack));
const refused = async (member: Member, body: string) =>
  oneLine(await as(member, (...stack) => project.program(researcher(body)).engine.previewFails(...stack)));
const cli = (member: Member, ...args: string[]) => as(member, (...stack) => project.cli(...args, ...stack));
const oneLine = (text: string) => text.replace(/\s+/g, " ");
const statusOf = ({ stdout }: Result) => JSON.parse(stdout);
const inNamespace = (api: string, namespace: string, kind: string) => `/${api}/namespaces/${namespace}/${kind}`;
const jobSets = (namespace: string) => inNamespace("apis/jobset.x-k8s.io/v1alpha2", namespace, "jobsets");

function kubeAs(member: Member): Kube {
  const [{ endpoint, masterAuth }] = Object.values<any>(project.cloud.table("clusters"));
  return new Kube(endpoint, tokens[member], atob(masterAuth.clusterCaCertificate));
}

beforeAll(async () => {
  project = await Project.open();
  tokens = { ana: tokenFor(project.cloud, MEMBERS.ana), ben: tokenFor(project.cloud, MEMBERS.ben) };
  const members = Object.values(MEMBERS).map((email) => `serviceAccount:${email}`);
  const policy = { bindings: [{ role: "roles/container.clusterViewer", members }] };
  await google(project, "POST", "cloudresourcemanager/v1/projects/sandbox-project:setIamPolicy", { policy });
  await project.program(PLATFORM).engine.up("--skip-preview", "--stack", "platform");
});
afterAll(() => project.close());

test("the cluster admits one range, and its v6e nodes have a second network, labels and a taint", async () => {
  const [cluster] = Object.values<any>(project.cloud.table("clusters"));
  expect(cluster.controlPlaneEndpointsConfig.ipEndpointsConfig.authorizedNetworksConfig).toEqual({
    enabled: true,
    cidrBlocks: [{ cidrBlock: "203.0.113.0/24" }],
    gcpPublicCidrsAccessEnabled: false,
  });
  expect(tpuPools(project).find(({ name }) => name === "v6e-platform")).toMatchObject({
    networkConfig: { acceleratorNetworkProfile: "auto" },
    config: { labels: { floor: "3" }, taints: [{ key: "lab", value: "true", effect: "NO_SCHEDULE" }] },
  });
});

test("128 chips go to either shape, and no more", async () => {
  const kube = kubeOf(project);
  const workloads = (namespace: string) => inNamespace("apis/kueue.x-k8s.io/v1beta2", namespace, "workloads");
  // A Workload is all that Kueue sees of a job, and this one needs no nodes.
  const ask = async (queue: string, name: string, topology: string, count: number) => {
    const { slices } = JSON.parse(
      (await kube.call("GET", `${QUEUES}/${queue}`)).metadata.annotations["pulumi-tpu/offer"],
    );
    const spec = {
      containers: [{ name: "main", image: "none", resources: { limits: { "google.com/tpu": 4 } } }],
      nodeSelector: { "cloud.google.com/gke-tpu-accelerator": "tpu7x", "cloud.google.com/gke-tpu-topology": topology },
      tolerations: slices.find(({ shape }: any) => shape.topology === topology).tolerations,
    };
    const podSets = [{ name: "main", count, template: { spec } }];
    await kube.call("POST", workloads(queue), {
      apiVersion: "kueue.x-k8s.io/v1beta2",
      kind: "Workload",
      metadata: { name },
      spec: { queueName: queue, podSets },
    });
    const reserved = async () =>
      (await kube.call("GET", `${workloads(queue)}/${name}`)).status?.conditions?.find(
        ({ type, status, message }: any) => type === "QuotaReserved" && (status === "True" || /flavor/.test(message)),
      );
    await until(reserved);
    return reserved();
  };
  expect(await ask("vision", "small", "2x2x1", 24)).toMatchObject({ status: "True" });
  expect(await ask("language", "large", "2x2x2", 8)).toMatchObject({ status: "True" });
  expect((await ask("vision", "more", "2x2x1", 1)).message).toContain("in flavor lab-tpu7x-ironwood, 4 more needed");
  for (const queue of ["vision", "language"]) await kube.call("DELETE", workloads(queue));
});

test("a shape that the queue lacks is refused with those that it has, also after a warning about the job", async () => {
  expect(await refused("ana", TRAIN.replace("v6e-4", "v5e-4"))).toContain(
    'error: TpuJob "train": queue "vision" has no "v5e-2x2"; use "v6e-2x2" or "tpu7x-2x2x1" or "tpu7x-2x2x2".',
  );
});

test("a member deploys a job that borrows the other team's idle slice, and the platform sees that", async () => {
  const { text } = await up("ana", TRAIN);
  expect(text).toMatch(/While it runs: 2 slices of 1 host x 4 chips, about \$\d+ an hour, on-demand/);
  expect(text).toContain('The job "train" is running.');
  expect(succeeded(await cli("ana", "logs", "--tail", "all")).stdout).toContain("[0] starting at step 0");

  const { stdout } = succeeded(await project.cli("status", "--stack", "platform"));
  expect(stdout).toMatch(/^v6e-platform +ready +ct6e-standard-4t +ml-platform +2 +\$\d+$/m);
  expect(stdout).toMatch(/^small-platform +ready .* 0 +\$0$/m);
  expect(stdout).toMatch(/^vision +ready +lab-v6e-platform +8 of 4 +4$/m);
  expect(stdout).toMatch(/^vision\/train-ana +admitted +vision +8 +organization\/test\/ana$/m);
});

test("the lender takes its slice back, the evicted job says so, and it resumes from its checkpoint", async () => {
  expect((await up("ben", EVAL)).text).toMatch(/The job "eval" is (running|queued)/);
  await until(async () => statusOf(await cli("ben", "status", "--json")).jobs[0].state === "running");
  expect(statusOf(await cli("ana", "status", "--json")).jobs).toMatchObject([
    { state: "queued", reason: expect.stringContaining('a job of the queue "language" has taken back the slices') },
  ]);
  expect((await project.cli("status", "--stack", "ana")).stdout).toContain('the job "language/eval-ben"');
  const pods = `${inNamespace("api/v1", "vision", "pods")}?labelSelector=jobset.sigs.k8s.io/jobset-name`;
  await until(async () => (await kubeOf(project).list(pods)).length === 0);
  const step = Number(readFileSync(join(project.cloud.dir, "buckets/work/ana/checkpoint"), "utf8"));
  expect(step).toBeGreaterThan(0);

  await as("ben", (...stack) => project.engine.destroy(...stack));
  expect(await kubeOf(project).list(jobSets("language"))).toEqual([]);
  await until(async () => statusOf(await cli("ana", "status", "--json")).jobs[0].state === "running");
  expect((await cli("ana", "logs", "--tail", "all")).stdout).toContain(`[0] starting at step ${step}\n`);
  expect(statusOf(await cli("ana", "status", "--json")).jobs).toMatchObject([{ restarts: 0 }]);
});

test("a queue cannot change its cohort while it has admitted a job", async () => {
  const moved = PLATFORM.replace('cohort: "lab", allow', 'cohort: "other", allow');
  expect(oneLine(await project.program(moved).engine.previewFails("--stack", "platform"))).toContain(
    'The queue "vision" cannot join the cohort "other" while it has admitted 1 job',
  );
});

test("a member is refused in another team's namespace, and outside the queue", async () => {
  expect(await refused("ana", EVAL)).toMatch(/"ana@example.com" cannot get resource .* in the namespace "language"/);
  const outside = `new tpu.TpuJob("free", {
    ...quick, namespace: "vision", placement: tpu.resolvePlacement({ acceleratorType: "v6e-4" }), command: "true",
  });`;
  const text = await as("ana", (...stack) =>
    project.program(researcher(TRAIN + outside)).engine.upFails("--skip-preview", ...stack),
  );
  expect(oneLine(text)).toContain('TPUs in this namespace go through a queue; give the job queue: "vision"');
});

describe("the API server itself", () => {
  const CHIPS = { resources: { limits: { "google.com/tpu": 4 } } };
  const QUEUED = { labels: { "kueue.x-k8s.io/queue-name": "language" } };
  const jobs = inNamespace("apis/batch/v1", "language", "jobs");
  const pod = (container: object, rest = {}) => ({
    restartPolicy: "Never",
    containers: [{ name: "main", image: "none", ...container }],
    ...rest,
  });
  const job = (metadata: object, spec: object) => ({
    metadata: { name: "try", ...metadata },
    spec: { template: { spec } },
  });
  const answer = (kube: Kube, ...call: [string, string, object?, string?]) =>
    kube.call(...call).then(() => "admitted", String);

  test.each([
    ["a Job with no chips", job({}, pod({})), "admitted"],
    ["a Job in the queue", job(QUEUED, pod(CHIPS)), "admitted"],
    ["a Job outside it", job({}, pod(CHIPS)), "go through a queue"],
    [
      "a Job on TPU nodes with no chips",
      job({}, pod({}, { tolerations: [{ operator: "Exists" }] })),
      "no queue counts",
    ],
    ["a privileged Job", job({}, pod({ securityContext: { privileged: true } })), "A privileged container"],
    ["SYS_ADMIN", job({}, pod({ securityContext: { capabilities: { add: ["SYS_ADMIN"] } } })), "A capability"],
    ["a host's path", job({}, pod({}, { volumes: [{ name: "root", hostPath: { path: "/" } }] })), "A hostPath"],
    ["the host's processes", job({}, pod({}, { hostPID: true })), "hostPID"],
    ["the host's network", job({}, pod({}, { hostNetwork: true })), "ask for allowHostNetwork"],
  ])("judges %s", async (_, body, words) => {
    expect(await answer(kubeAs("ben"), "POST", `${jobs}?dryRun=All`, body)).toContain(words);
  });

  test("refuses a Job that claims to belong to a JobSet that has been admitted", async () => {
    const [{ apiVersion, kind, metadata }] = await kubeOf(project).list(jobSets("vision"));
    const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true }];
    const forged = job({ labels: metadata.labels, ownerReferences }, pod(CHIPS));
    expect(await answer(kubeAs("ana"), "POST", jobs.replace("language", "vision"), forged)).toContain(
      "go through a queue",
    );
  });

  test("refuses a bare TPU pod even from an administrator, and a member's edits of a queue", async () => {
    const bare = { metadata: { name: "bare" }, spec: pod(CHIPS) };
    expect(await answer(kubeOf(project), "POST", inNamespace("api/v1", "language", "pods"), bare)).toContain(
      "A queue admits only Jobs",
    );
    expect(await answer(kubeAs("ben"), "DELETE", `${QUEUES}/language`)).toContain("cannot delete");
    expect(await answer(kubeAs("ben"), "GET", inNamespace("api/v1", "vision", "secrets"))).toContain("cannot list");
  });

  test("keeps a member from starting a queued Job, or from freeing its pods", async () => {
    const [kube, merge] = [kubeAs("ben"), "application/merge-patch+json"];
    await kube.call("POST", jobs, job({ labels: { "kueue.x-k8s.io/queue-name": "none" } }, pod(CHIPS)));
    for (const patch of [{ spec: { suspend: false } }, { metadata: { labels: { "kueue.x-k8s.io/queue-name": null } } }])
      expect(await answer(kube, "PATCH", `${jobs}/try`, patch, merge)).toContain("Only the queue may start");
    expect(await answer(kube, "DELETE", `${jobs}/try`, { propagationPolicy: "Orphan" })).toContain("must go with it");
    expect(await answer(kube, "DELETE", `${jobs}/try`, { propagationPolicy: "Background" })).toBe("admitted");
  });
});

const SIX = "six==1.17.0 --hash=sha256:4721f391ed90541fddacab5acf947aa0d3dc7d27b2e1e8eda2be8970586c3274";
const RETRY = `
python -c 'import six; print("six", six.__version__)' || exit 1
[ "$PULUMI_TPU_WORKER" = 0 ] || exec sleep 3600
echo "$(cat /data/words) $NOTE" >> /runs/tries
[ "$(wc -l < /runs/tries)" -gt 1 ] && exit 3 || exit 42`;

test("a TPU7x job on the host's network, with a lock file, a claim and a sidecar, retries only on exit code 42", async () => {
  const kube = kubeOf(project);
  const storage = { accessModes: ["ReadWriteMany"], storageClassName: "" };
  await kube.call("POST", "/api/v1/persistentvolumes", {
    metadata: { name: "data" },
    spec: { ...storage, capacity: { storage: "1Gi" }, nfs: { server: "192.0.2.1", path: "/" } },
  });
  await kube.call("POST", inNamespace("api/v1", "vision", "persistentvolumeclaims"), {
    metadata: { name: "data" },
    spec: { ...storage, volumeName: "data", resources: { requests: { storage: "1Gi" } } },
  });
  const [{ id }] = Object.values<any>(project.cloud.table("clusters"));
  const claim = join(project.cloud.dir, "gke", id, "claims/vision/data/text");
  mkdirSync(claim, { recursive: true });
  writeFileSync(join(claim, "words"), "claimed");
  project.file("requirements.txt", `${SIX}\njax[tpu]==0.10.2\n`).program(
    researcher(`${TRAIN} new tpu.TpuJob("retry", {
      cluster, queue: "vision", acceleratorType: "tpu7x-2x2x2", restartExitCodes: [42], waitForEnd: true, stopSeconds: 2,
      command: ${JSON.stringify(RETRY)}, runtime: { lockFile: "requirements.txt" }, podLabels: { experiment: 7 },
      buckets: [{ bucket: "work/retry", path: "/runs", grantAccess: false, mountOptions: ["metadata-cache:ttl-secs:0"] }],
      volumes: [{ claim: "data", subPath: "text", path: "/data", readOnly: true }, { memory: "1Gi", path: "/dev/shm" }],
      podTemplate: { spec: {
        hostNetwork: true,
        containers: [{ name: "main", env: [{ name: "NOTE", value: 1 }] }],
        initContainers: [{ name: "helper", image: "python:3.11", restartPolicy: "Always", command: ["sleep", "3600"] }],
      } },
    });`),
  );
  const text = await as("ana", (...stack) => project.engine.upFails("--skip-preview", ...stack));
  expect(text).toMatch(
    /The job "retry" failed on pod retry-ana-slice-0-0-\w+\.\s+job-crash: it exited with status 3\s+\| six 1\.17\.0/,
  );
  expect(readFileSync(join(project.cloud.dir, "buckets/work/retry/tries"), "utf8")).toBe("claimed 1\nclaimed 1\n");
  const [{ metadata, spec }] = await kube.list(`${inNamespace("api/v1", "vision", "pods")}?labelSelector=experiment=7`);
  expect([metadata.name, spec]).toMatchObject([
    expect.stringMatching(/^retry-ana/),
    { hostNetwork: true, nodeSelector: { "cloud.google.com/reservation-name": "ironwood" } },
  ]);
});

describe("Ray in a queue", () => {
  const ray = (seconds: number) => `exports.devices = new tpu.TpuRayCluster("ray", {
    cluster, queue: "language", workers: [{ acceleratorType: "v6e-4", slices: 2 }],
    runtime: { image: "team/train:1" }, verify: { timeoutSeconds: ${seconds} }, podTemplate: { spec: { terminationGracePeriodSeconds: 1 } },
  }).devices;`;
  const workloads = () => kubeOf(project).list(inNamespace("apis/kueue.x-k8s.io/v1beta2", "language", "workloads"));

  test("is withdrawn if its deploy gives up waiting, and is proven once the slices are free", async () => {
    project.program(researcher(ray(40)));
    expect(await as("ben", (...stack) => project.engine.upFails("--skip-preview", ...stack))).toContain(
      "Ray was withdrawn from its queue",
    );
    await as("ana", (...stack) => project.engine.destroy(...stack));
    expect((await workloads()).map(({ spec }) => spec.active)).toEqual([false]);
    expect(statusOf(await cli("ben", "status", "--json")).ray).toEqual([{ name: "ray", state: "queued" }]);

    await up("ben", ray(900));
    expect(project.outputs("ben").devices).toMatchObject({ proven: true, local: 4, hosts: [{}, {}] });
    await as("ben", (...stack) => project.engine.preview("--refresh", "--expect-no-changes", ...stack));
    await as("ben", (...stack) => project.engine.destroy(...stack));
  });
});

test("the queue that brought a flavor can leave, and its namespace stays", async () => {
  const [kube, lone] = [kubeOf(project), PLATFORM.replace(/new tpu.TpuQueue\("vision"[^]*?\n}\);/, "")];
  await project.program(lone).engine.up("--skip-preview", "--stack", "platform");
  const names = async (path: string) => (await kube.list(path)).map(({ metadata }) => metadata.name);
  expect(await names(QUEUES.replace("clusterqueues", "resourceflavors"))).toEqual([
    "lab-tpu7x-ironwood",
    "lab-v6e-platform",
    "language-rest",
  ]);
  expect(await names(inNamespace("api/v1", "vision", "persistentvolumeclaims"))).toEqual(["data"]);
  await expect(kubeAs("ana").list(jobSets("vision"))).rejects.toThrow("cannot list");
  await project.engine.destroy("--stack", "platform");
  expect(project.cloud.inventory()).toEqual([]);
});
