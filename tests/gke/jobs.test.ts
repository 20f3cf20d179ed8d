// Training on the real JobSet and Kueue, in a cluster that has both. Each test goes on from the last.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { RESTARTS_LABEL } from "../../dist/catalog/batch";
import { Project, REPO, succeeded, until } from "../support/project";
import { everything, google, kubeOf, makeCluster, NAMESPACE, proven } from "../support/gke";

const JOBSETS = "/apis/jobset.x-k8s.io/v1alpha2/namespaces/default/jobsets";
const KUEUE = ["clusterqueues", "localqueues", "resourceflavors", "workloadpriorityclasses", "workloads"].map(
  (kind) => `/apis/kueue.x-k8s.io/v1beta2/${kind}`,
);
const SECRET = "hf_not-for-any-log";

const BASE = `
const cluster = new tpu.TpuCluster("ml", { location: "europe-west4", existing: "theirs" }).access;
const runtime = { image: "team/train:1" };
const { placement } = new tpu.TpuNodePool("v5e", {
  cluster, acceleratorType: "v5e", topology: "2x4", chipsPerHost: 4, zone: "europe-west4-b", capacity: "spot", slices: 2,
  verify: { enabled: false },
});
const queue = new tpu.TpuQueue("research", { cluster, quotas: [{ placement, slices: 2 }] }).name;
const buckets = [{ bucket: "work", path: "/checkpoints", grantAccess: false }];
const job = (name, args) => new tpu.TpuJob(name, { cluster, placement, queue, runtime, buckets, slices: 2, ...args });
const unchecked = (name, args) => job(name, { verify: { enabled: false }, ...args });
`;
const TRAIN = `
exports.devices = job("train", {
  source: "src",
  command: ["python", "slowly.py", "--checkpoints", "/checkpoints", "--steps", "100000", "--steps-per-checkpoint", "1"],
}).devices;
`;
const WAITING = `
const command = '[ "$PULUMI_TPU_WORKER" != 3 ] || echo "$NAME" >> /checkpoints/order';
const usual = unchecked("usual", { command, env: { NAME: "usual" } });
unchecked("urgent", { command, env: { NAME: "urgent" }, priority: "high", restartOn: [usual.name] });
`;

let project: Project;
let found: unknown;

const jobSet = (name: string) => kubeOf(project).call("GET", `${JOBSETS}/${name}-sandbox`);
const status = async () => JSON.parse((await project.cli("status", "--json")).stdout).jobs;
const logs = async (...args: string[]) => succeeded(await project.cli("logs", ...args)).stdout;
/** Waits for a line in the log of the job's last host. */
async function trainSays(words: RegExp): Promise<void> {
  const kube = kubeOf(project);
  const read = async () => {
    const pods = await kube.list(`${NAMESPACE}/pods?labelSelector=job-name=train-sandbox-slice-1`);
    return kube.call("GET", `${NAMESPACE}/pods/${pods[1].metadata.name}/log`);
  };
  await until(async () => words.test(await sleep(500).then(read).catch(String)));
}
const order = () => readFileSync(join(project.cloud.dir, "buckets/work/order"), "utf8");

beforeAll(async () => {
  project = await Project.open();
  project.file("src/train.py", readFileSync(join(REPO, "docs/examples/training/src/train.py")));
  project.file(
    "src/slowly.py",
    "import time, train\nsave = train.save\ntrain.save = lambda *args: (save(*args), time.sleep(1))\ntrain.main()\n",
  );
  await makeCluster(project, {
    nodeConfig: { machineType: "e2-standard-8" },
    workloadIdentityConfig: { workloadPool: "sandbox-project.svc.id.goog" },
    addonsConfig: { gcsFuseCsiDriverConfig: { enabled: true } },
  });
  const { endpoint } = kubeOf(project);
  for (const chart of ["jobset", "kueue"])
    await google(project, "POST", "sandbox/gke/charts", { endpoint, chart, installed: true });
  await until(async () => (found = await everything(project, [JOBSETS, ...KUEUE]).catch(() => undefined)));
});
afterAll(() => project.close());

test("real JAX trains over two slices as one job, each on a pool of its own and proven first", async () => {
  const { text } = await project.program(BASE + TRAIN).engine.up("--skip-preview");
  expect(text).toContain('The job "train" is running. Follow it with: npx pulumi-tpu logs train');
  expect(project.outputs().devices).toMatchObject(proven(2, 2));
  await trainSays(/step 2 loss/);
  expect(await logs("--workers", "2", "--tail", "all")).toMatch(/^\[2\] starting at step 0 on 16 x TPU v5 lite$/m);
  expect(await logs("train", "--workers", "0,3", "--tail", "1")).toMatch(/^\[0\] step .*\n\[3\] step .*\n$/);
  const pods = await kubeOf(project).list(`${NAMESPACE}/pods?labelSelector=jobset.sigs.k8s.io/jobset-name`);
  const pools = pods.map(({ spec }) => spec.nodeName.match(/v5e-sandbox-\d/)[0]);
  expect([pools[0] === pools[1], pools[1] === pools[2], pools[2] === pools[3]]).toEqual([true, false, true]);
});

test("further jobs are queued and say why, and the one that runs is left alone", async () => {
  const before = (await jobSet("train")).metadata.uid;
  const { text } = await project.program(BASE + TRAIN + WAITING).engine.up("--skip-preview");
  expect(text).toMatch(
    /The job "urgent" is queued, and starts by itself: .*insufficient unused quota for google.com\/tpu/,
  );
  expect(await status()).toEqual(
    expect.arrayContaining([
      { name: "train", state: "running", hosts: 4, restarts: 0 },
      expect.objectContaining({ name: "usual", state: "queued", reason: expect.stringContaining("16 more needed") }),
    ]),
  );
  expect((await jobSet("train")).metadata.uid).toBe(before);
  expect(text).not.toMatch(/ train\S* (updated|replaced|created)/);
});

test("a preview is empty although Kueue has edited the job, also after a refresh", async () => {
  expect((await jobSet("train")).spec.suspend).toBe(false);
  await project.engine.refresh();
  expect((await project.engine.plan()).steps).toEqual({});
});

test("the preview says which edit restarts the job", async () => {
  project.program(BASE + TRAIN.replace('"100000"', '"200000"') + WAITING);
  const { steps, text } = await project.engine.plan();
  expect(steps).toMatchObject({ train: "replace" });
  expect(text).toContain('The change to \\"command\\" restarts the job \\"train\\"');
  expect(Object.keys(steps).filter((name) => !name.startsWith("train"))).toEqual([]);
});

test("a preempted slice restarts its job from the checkpoint, though no restart is allowed and the other slice crashes", async () => {
  await project.faults("preempt=v5e-sandbox-0");
  await trainSays(/starting at step [1-9]\d* on 16/);
  const { restarts, restartsCountTowardsMax = 0, terminalState } = (await jobSet("train")).status;
  expect({ restarts, restartsCountTowardsMax, terminalState }).toEqual({ restarts: 1, restartsCountTowardsMax: 0 });
});

test("once the slices are free the waiting jobs run, the later one first for its priority", async () => {
  await project.program(BASE + WAITING).engine.up("--skip-preview");
  await until(async () => (await jobSet("usual")).status?.terminalState === "Completed");
  expect(order()).toBe("urgent\nusual\n");
});

test("a crash counts against maxRestarts and is named with its pod and last lines; one that can never start fails at once", async () => {
  const text = await project
    .program(
      `${BASE + WAITING}
      unchecked("crash", {
        slices: 1, maxRestarts: 1, env: { TOKEN: pulumi.secret("${SECRET}") },
        command: '[ "$PULUMI_TPU_WORKER" = 1 ] || sleep 600; echo "loading with $TOKEN"; echo "no such dataset" >&2; exit 3',
      });
      unchecked("lost", { command: "true", queue: "misspelt" });`,
    )
    .engine.upFails("--skip-preview", "--continue-on-error");
  expect(text).toMatch(/The job "crash" failed on pod crash-sandbox-slice-0-1-\w+ after 1 restart\./);
  expect(text).toMatch(/job-crash: it exited with status 3\s+\| loading with \[secret\]\s+\| no such dataset/);
  expect(text).toMatch(
    /"lost" can never start\.\s+never-admitted: queue "misspelt" says: LocalQueue misspelt doesn't exist/,
  );
  const shown = await project.cli("status");
  expect(shown).toMatchObject({ code: 1, stdout: expect.stringMatching(/^crash +failed +2 +1$/m) });
  expect(shown.stdout).toMatch(/pod crash-sandbox-slice-0-1-\w+ exited with\s+status 3/);
  const log = await logs("crash", "-f");
  expect(log).toBe("[1] loading with [secret]\n[1] no such dataset\n[1] job-crash: it exited with status 3\n");
  const pods = await kubeOf(project).list(`${NAMESPACE}/pods`);
  expect([text, project.stateText(), JSON.stringify(pods)].filter((seen) => seen.includes(SECRET))).toEqual([]);
});

test("an edit runs the job that failed again, and none of those that have finished", async () => {
  const corrected = 'unchecked("crash", { slices: 1, command: ["echo", "corrected"] });';
  expect((await project.program(BASE + WAITING + corrected).engine.up("--skip-preview")).text).toContain(
    'The job "crash" has succeeded.',
  );
  expect(await logs("crash")).toBe("[0] corrected\n[1] corrected\n");
  expect(order()).toBe("urgent\nusual\n");
  expect(await status()).toEqual(expect.arrayContaining([{ name: "usual", state: "done", hosts: 4, restarts: 0 }]));
});

test("a job that asks for it starts again with no restart allowed, is ready by its log, and shows none of its secrets", async () => {
  const kube = kubeOf(project);
  await kube.call("POST", `${NAMESPACE}/secrets`, { metadata: { name: "theirs" }, stringData: { KEY: "their-key" } });
  const script = `
    [ "$PULUMI_TPU_WORKER" = 1 ] || sleep 600
    [ -e /checkpoints/saved ] || { touch /checkpoints/saved; exit 75; }
    echo resumed with ${SECRET} and "$KEY"; sleep 600`;
  const args = 'slices: 1, restartExitCodes: [75], readiness: { log: "resumed" }, secrets: ["theirs"]';
  const job = `unchecked("saver", { ${args}, command: pulumi.secret(${JSON.stringify(script)}) });`;
  const { text } = await project.program(BASE + job).engine.up("--skip-preview");
  expect(text).toContain('The job "saver" is running.');
  const { restarts, restartsCountTowardsMax = 0 } = (await jobSet("saver")).status;
  expect({ restarts, restartsCountTowardsMax }).toEqual({ restarts: 1, restartsCountTowardsMax: 0 });
  expect(await logs("saver")).toBe("[1] resumed with [secret] and [secret]\n");
  const pods = await kube.list(`${NAMESPACE}/pods?labelSelector=job-name=saver-sandbox-slice-0`);
  expect(pods[0].metadata.labels[RESTARTS_LABEL]).toBe("1");
  expect(JSON.stringify(pods)).not.toContain(SECRET);
  await kube.call("DELETE", `${NAMESPACE}/secrets/theirs`);
});

test("a destroy leaves the cluster as it was found", async () => {
  await project.engine.destroy();
  const now = () => everything(project, [JOBSETS, ...KUEUE]);
  await until(async () => (await now()).names.length === (found as any).names.length, 60).catch(() => undefined);
  expect(await now()).toEqual(found);
});
