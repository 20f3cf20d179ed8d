// Training on the real JobSet and Kueue, in a cluster that has both. Each test goes on from the last.
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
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
  const iamConfiguration = { uniformBucketLevelAccess: { enabled: true } };
  const bucket = { name: "work", location: "europe-west4", iamConfiguration };
  await google(project, "POST", "storage/v1/b?project=sandbox-project", bucket);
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
      expect.objectContaining({ name: "train", state: "running", hosts: 4, restarts: 0 }),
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
  expect(text.slice(text.indexOf("Diagnostics:")).match(/\| no such dataset/g)).toHaveLength(1);
  const shown = await project.cli("status");
  expect(shown).toMatchObject({ code: 1, stdout: expect.stringMatching(/^crash +failed +2 +1 +-$/m) });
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
    trap 'sleep 2; touch /checkpoints/last-save' TERM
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

test("a job is stopped and started again by hand, a hang is a crash, and `logs` has the earlier attempts", async () => {
  const script = `
    echo attempt on $PULUMI_TPU_WORKER; echo >> /checkpoints/attempts-$PULUMI_TPU_WORKER
    python -c 'import jax, time; jax.devices(); print("step")
while not __import__("os").path.exists("/checkpoints/hang"): print("step"); time.sleep(0.5)
time.sleep(600)'`;
  const args =
    'slices: 1, stopSeconds: 1, logDirectory: "/checkpoints/logs", readiness: { log: "step" }, progress: { log: "step", everySeconds: 15 }';
  await project
    .program(`${BASE} unchecked("hanger", { ${args}, command: ${JSON.stringify(script)} });`)
    .engine.up("--skip-preview");
  // The job that this deploy has removed had the time for a last save.
  expect(existsSync(inBucket("last-save"))).toBe(true);
  const seen = async () =>
    JSON.parse((await sleep(1000).then(() => project.cli("status", "--json", "--chips"))).stdout);
  await until(async () => (await seen()).chips[1]?.totalBytes);
  expect((await seen()).jobs).toMatchObject([{ state: "running", lastOutputAt: expect.any(String) }]);

  succeeded(await project.cli("stop"));
  expect([await podsOf("hanger"), await status()]).toMatchObject([[], [{ state: "stopped" }]]);
  expect((await project.engine.up("--skip-preview")).text).toContain('"hanger" has been stopped on request');
  expect(await logs("--workers", "1", "--tail", "all")).toContain("[1] attempt on 1");

  writeFileSync(inBucket("hang"), "");
  succeeded(await project.cli("restart"));
  await until(async () => (await seen()).jobs[0].state === "failed");
  expect((await status())[0].reason).toContain('hung: it has hung, as no host has printed "step" for 15 s');
  const log = await logs("--workers", "1", "--tail", "all");
  expect([log.match(/attempt on 1/g)!.length, /line 3 in <module>/.test(log)]).toEqual([2, true]);
});

const SMALL = `
const small = new tpu.TpuNodePool("small", {
  cluster, acceleratorType: "v5e-4", zone: "europe-west4-b", capacity: "spot", slices: 3, verify: { enabled: false },
}).placement;
const alone = { placement: small, slices: 1, queue: undefined };`;
const podsOf = (name: string) =>
  kubeOf(project).list(`${NAMESPACE}/pods?labelSelector=jobset.sigs.k8s.io/jobset-name=${name}-sandbox`);
const inBucket = (name: string) => join(project.cloud.dir, "buckets/work", name);
const flat = (text: string) => text.replace(/\s+/g, " ");

describe("a deploy of jobs that must not go on", () => {
  let text: string;
  let shown: { code: number | null; stdout: string };

  beforeAll(async () => {
    await project.faults("wrong-sum");
    text = await project
      .program(
        `${BASE + SMALL}
        job("unproven", { ...alone, command: "touch /checkpoints/trained" });
        unchecked("timed", { ...alone, command: "sleep 6; exit 143", timeLimitSeconds: 9, waitForEnd: true });
        unchecked("filler", { ...alone, command: "truncate -s 200G /tmp/all; sleep 600", waitForEnd: true });
        job("short", {
          queue: undefined, slices: 3, placement: { ...placement, maxSlices: 3 }, command: "true",
          verify: { enabled: false, timeoutSeconds: 20 },
        });
        unchecked("steady", { command: "true", placement: tpu.resolvePlacement({ acceleratorType: "v5e-8", chipsPerHost: 4 }) });`,
      )
      .engine.upFails("--skip-preview", "--continue-on-error");
    await project.faults();
    shown = await project.cli("status");
    shown.stdout = flat(shown.stdout);
  });

  test("keeps the program off chips that add up wrongly, with a fix for a node", () => {
    expect(existsSync(inBucket("trained"))).toBe(false);
    expect(text).toMatch(/"unproven" failed on pod \S+\s+wrong-sum: 1 \+ ... \+ 4 across the devices came to 11/);
    expect(shown.stdout).toMatch(/"unproven" has failed: pod \S+ wrong-sum: .*? Fix: Do not train .*? `kubectl drain/);
    expect(text).not.toContain("NAME-0");
  });

  test("ends one whose runs add up to its time limit", async () => {
    expect(text).toMatch(/"timed" failed\.\s+time-limit: it has run for its timeLimitSeconds of 9/);
    expect(shown.stdout).toContain('"timed" has failed: it has run for its timeLimitSeconds of 9.');
    expect((await jobSet("timed")).status.terminalState).toBe("Failed");
  });

  test("counts a full disk as a crash", () => {
    expect(text).toMatch(/"filler" failed\.\s+pod-disk: pod \S+ The node was low on resource: ephemeral-storage/);
    expect(shown.stdout).toMatch(/"filler" has failed: pod \S+ The node was low on resource/);
  });

  test("withdraws one that cannot get all its slices", async () => {
    expect(text).toContain("The job was withdrawn");
    expect(shown).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('"short" was withdrawn, as its deploy failed'),
    });
    await until(async () => (await podsOf("short")).length === 0);
  });

  test("does not run an on-demand job on a spot quota", () => {
    expect(text).toMatch(/"steady" can never start\.\s+never-admitted: .*doesn't match node affinity/);
  });
});

describe("in a queue that covers only chips, and that also takes every Job without a label", () => {
  const api = "/apis/kueue.x-k8s.io/v1beta2";
  const objects = [
    ["resourceflavors", "ResourceFlavor", {}],
    [
      "clusterqueues",
      "ClusterQueue",
      {
        namespaceSelector: {},
        resourceGroups: [
          {
            coveredResources: ["google.com/tpu"],
            flavors: [{ name: "theirs", resources: [{ name: "google.com/tpu", nominalQuota: 16 }] }],
          },
        ],
      },
    ],
    ["namespaces/default/localqueues", "LocalQueue", { clusterQueue: "theirs" }],
    ["namespaces/default/localqueues", "LocalQueue", { clusterQueue: "theirs" }, "default"],
  ] as [string, string, object, string?][];
  const GATHERER = `job("gatherer", {
    queue: "theirs", stopSeconds: 1, readiness: { seconds: 1 }, verify: { enabled: false, timeoutSeconds: 36, whenBusy: "skip" },
    command: 'until [ -e /checkpoints/lost ]; do sleep 0.2; done; exit 1',
  });`;
  const stateIs = (state: string) => until(async () => (await sleep(1000).then(status))[0].state === state);

  beforeAll(async () => {
    // These take one of the two slices, before the queue named "default" can take them.
    const kube = kubeOf(project);
    const nodes = (await kube.list("/api/v1/nodes")).filter(({ metadata }) => metadata.name.includes("v5e-sandbox-1"));
    const containers = [{ name: "hold", image: "team/train:1", resources: { limits: { "google.com/tpu": 4 } } }];
    for (const [index, { metadata }] of nodes.entries())
      await kube.call("POST", `${NAMESPACE}/pods`, {
        metadata: { name: `holder-${index}`, labels: { holder: "yes" } },
        spec: { containers, nodeName: metadata.name },
      });
    for (const [path, kind, spec, name = "theirs"] of objects) {
      const object = { apiVersion: api.slice("/apis/".length), kind, metadata: { name }, spec };
      await kubeOf(project).call("POST", `${api}/${path}`, object);
    }
  });
  afterAll(async () => {
    for (const [path, , , name = "theirs"] of objects) await kubeOf(project).call("DELETE", `${api}/${path}/${name}`);
  });

  test("a job with one of its slices is withdrawn, asked for again, gives it up, and starts once both are free", async () => {
    const kube = kubeOf(project);
    const failure = await project.program(BASE + GATHERER.replace('"skip"', '"fail"')).engine.upFails("--skip-preview");
    expect(failure).toMatch(/slices-missing: it has 2 of its 4 hosts[^]*The job was withdrawn/);
    await until(async () => (await podsOf("gatherer")).length === 0);
    const { text } = await project.program(BASE + GATHERER).engine.up("--skip-preview");
    expect(text).toContain('The job "gatherer" is queued');
    await until(async () => (await podsOf("gatherer")).length === 0);
    const shown = await project.cli("status");
    expect(shown.code).toBe(1);
    expect(flat(shown.stdout)).toContain("It has given its slices up once, as it held 2 of its 4 hosts for 36 s");
    await kube.call("DELETE", `${NAMESPACE}/pods?labelSelector=holder`);
    await stateIs("running");
    expect((await project.cli("status")).code).toBe(0);
  });

  test("a silent node is no crash, though a peer fails for want of it and no restart is allowed", async () => {
    const before = (await jobSet("gatherer")).status.restarts ?? 0;
    await project.faults("silent-node:1");
    await until(async () => (await podsOf("gatherer")).some(({ metadata }) => metadata.deletionTimestamp));
    writeFileSync(inBucket("lost"), "");
    const first = () => kubeOf(project).call("GET", "/apis/batch/v1/namespaces/default/jobs/gatherer-sandbox-slice-0");
    await until(async () => (await first()).status.conditions?.some(({ type }: any) => type === "FailureTarget"));
    rmSync(inBucket("lost"));
    await project.faults();
    await until(async () => (await jobSet("gatherer")).status.restarts > before);
    await stateIs("running");
    expect(await status()).toEqual([{ name: "gatherer", state: "running", hosts: 4, restarts: 0 }]);
    expect(flat((await project.cli("status")).stdout)).toMatch(/has had \d restarts? with no crash/);
  });
});

test("a bucket that would refuse the pods' writes is refused at preview", async () => {
  await google(project, "POST", "storage/v1/b?project=sandbox-project", { name: "by-acl", location: "europe-west4" });
  const mounting = (more: string) =>
    project.program(
      `${BASE} unchecked("saver", { command: "true", buckets: [{ bucket: "by-acl", path: "/runs", ${more} }] });`,
    );
  expect(await mounting("grantAccess: false").engine.previewFails()).toContain(
    'TpuJob "saver": The bucket "by-acl" lacks uniform',
  );
  await google(project, "DELETE", "storage/v1/b/by-acl").catch(() => undefined);
});

test("a destroy leaves the cluster as it was found", async () => {
  await project.engine.destroy();
  const now = () => everything(project, [JOBSETS, ...KUEUE]);
  await until(async () => (await now()).names.length === (found as any).names.length, 60).catch(() => undefined);
  expect(await now()).toEqual(found);
});
