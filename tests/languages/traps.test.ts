// What goes wrong with no error when components are served by a plugin. Each test goes on from the last.
import { spawnSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { SCHEMA } from "../../dist/plugin/schema";
import { ApiError } from "../../dist/sandbox/cloud/http";
import { pythonSdk } from "../../dist/sandbox/tools/languages";
import { pulumiCli } from "../../dist/sandbox/tools/pulumi";
import { foreignNode, nodeIds, nodeNamed, requestsOf } from "../support/google";
import { homeFile, isAlive } from "../support/jobs";
import { edit, inPlainState, inPython, pythonProgram } from "../support/languages";
import { Project, succeeded, until } from "../support/project";

const SECRET = "hf_not-for-plain-state";
const PAYER = "secret-payer";
const SMALL = 'small = dict(accelerator_type="v5e-1", zone="us-west4-a", runtime=False, firewall=False)';

let project: Project;
beforeAll(async () => (project = await inPython(await Project.open())));
afterAll(() => project.close());

const use = (body: string) => pythonProgram(project, body.replace(/\n( *)/, `\n$1${SMALL}\n$1`));
const payersOf = (method: string) => {
  const calls = project.cloud.api.calls.filter((call) => call.method === method && /queuedResources/.test(call.path));
  return [...new Set(calls.map(({ headers }) => headers["x-goog-user-project"]))];
};

describe("before anything is deployed", () => {
  test("bad input gets our message, with the arguments as Python spells them", async () => {
    const text = await use(`
      tpu.TpuVm("train", accelerator_type="v6e-12", zone="us-east5-a", queue={"wait_second": 5})`).engine.previewFails();
    expect(text).toContain('TpuVm "train": 2 problems:');
    expect(text).toContain("- queue.wait_second is not an argument; did you mean queue.wait_seconds?");
    expect(text).toContain('- accelerator_type "v6e-12"');
  });

  test("an explicit tpu provider, which would be a second process, is refused", async () => {
    const text = await use(`
      tpu.TpuVm("train", **small, opts=pulumi.ResourceOptions(provider=tpu.Provider("own")))`).engine.previewFails();
    expect(text).toContain('TpuVm "train": it has an explicit tpu provider');
  });

  test("a preview sums the quota of two slices, though an input holds the second back", async () => {
    await project.faults("quota=1");
    const text = await use(`
      first = tpu.TpuVm("first", **small)
      tpu.TpuVm("second", **small, labels={"after": first.user})`).engine.previewFails();
    expect(text).toContain("us-west4-a: the stack needs 2 cores, the limit is 1");
    await project.faults();
  });

  test("a job is held to the quota of its queue, though only the queue's name crosses", async () => {
    const text = await use(`
      cluster = tpu.TpuCluster("ml", location="us-west4", autopilot=True, job_set=True, kueue=True).access
      placement = tpu.resolve_placement(accelerator_type="v5e-16").placement
      queue = tpu.TpuQueue("team", cluster=cluster, quotas=[{"placement": placement, "slices": 1}]).name
      tpu.TpuJob("train", cluster=cluster, placement=placement, queue=queue, slices=2, command=["true"])`).engine.previewFails();
    expect(text).toContain('slices 2 is more than the 1 that the queue "team-sandbox" can ever give');
  });

  test("a cohort, a shape and a patch cross as they do in TypeScript", async () => {
    const { text } = await use(`
      cluster = tpu.TpuCluster("ml", location="us-west4", autopilot=True, job_set=True, kueue=True).access
      quotas = [{"placement": tpu.resolve_placement(accelerator_type="v5e-16").placement, "slices": 1, "borrow_slices": 1}]
      queues = [tpu.TpuQueue(n, cluster=cluster, quotas=quotas, cohort="lab", namespace=n, members=["a@example.com"]) for n in "ab"]
      tpu.TpuJob("train", cluster=cluster, queue=queues[1].name, accelerator_type="v5e-4x4", slices=2, command=["true"],
        volumes=[{"memory": "1Gi", "path": "/scratch"}], pod_template={"spec": {"priorityClassName": queues[0].name}})`).engine.preview();
    expect(text.match(/^ \+ +tpu:index:ResourceFlavor lab-\S+ create/gm)).toHaveLength(1);
    expect(text).toContain("While it runs: 2 slices of 4 hosts x 4 chips");
  });

  test("the policy pack sees queued slices, groups and fallbacks, and the stack's default labels", async () => {
    project.file("Pulumi.sandbox.yaml", "config:\n  gcp:defaultLabels: { team: ml }\n");
    const mandatory = { enforcementLevel: "mandatory" };
    const rules = {
      "allowed-types": { ...mandatory, generations: ["v4"] },
      "required-labels": { ...mandatory, labels: ["team", "cost-center"] },
    };
    const text = await use(`
      v6e = {**small, "accelerator_type": "v6e-8", "zone": "us-east5-a", "quota": {"enabled": False}}
      tpu.TpuVm("queued", **v6e, queue=True)
      tpu.TpuVm("group", **v6e, api="compute")
      tpu.TpuVm("search", **v6e, fallbacks=[{"zone": "us-east5-b"}])`)
      .file("policy.json", JSON.stringify(rules))
      .engine.previewFails("--policy-pack", "node_modules/pulumi-tpu/policy", "--policy-pack-config", "policy.json");
    const refusedBy = (rule: string) =>
      [...text.matchAll(new RegExp(`\\] +${rule} +\\(.*: (\\w+)-`, "g"))].map(([, name]) => name);
    expect(new Set(refusedBy("allowed-types"))).toEqual(new Set(["queued", "group", "search"]));
    // All three have the default label, and none has the other. A violation is its rule, its purpose and its message.
    const lacking = [...text.matchAll(/required-labels .*\n.*\n(.*)/g)].map(([, message]) => message);
    expect(new Set(refusedBy("required-labels"))).toEqual(new Set(["queued", "group", "search"]));
    expect(lacking.filter((message) => !/cost-center/.test(message) || /\bteam\b/.test(message))).toEqual([]);
  });
});

describe("a queued slice, a borrowed one, a retained one and a quota check", () => {
  const program = (script: string) => `
    import pulumi_gcp as gcp
    secret = pulumi.Output.secret("${SECRET}")
    shape = tpu.resolve_slice(accelerator_type="v5e-16")
    train = tpu.TpuVm("train", **small, quota={"enabled": False}, queue={"wait_seconds": 600}, metadata={"token": secret})
    tpu.SliceCommand("hello", access=train.accesses[0], workers=[0], env={"my_var": secret}, script='${script}')
    theirs = tpu.ExistingTpuVm("theirs", accelerator_type="v5e-1", zone=train.slices[0].zone, add_key=True)
    tpu.SliceCommand("visit", access=theirs.access, script="echo visited > visit")
    tpu.TpuVm("kept", **small, quota={"enabled": False}, opts=pulumi.ResourceOptions(retain_on_delete=True, depends_on=[train]))
    other = gcp.Provider("other", project="other-project")
    tpu.QuotaCheck("raw", accelerator_type="v6e-8", zone="us-east5-a", opts=pulumi.ResourceOptions(providers=[other]))
    pulumi.export("hosts", [shape.hosts + 1, train.hosts[0].address])
    pulumi.export("key", train.private_key)
    pulumi.export("libtpu", tpu.resolve_runtime(runtime={"version": "0.10.2"}).libtpu)
    pulumi.export("selector", tpu.resolve_placement(accelerator_type="v5e-4").pod_placement.node_selector)`;

  /** Starts a deploy, and waits until the provider has said that the request is queued. */
  async function waitInQueue() {
    const started = project.start("pulumi", "up", "--yes", "--skip-preview");
    let printed = "";
    started.child.stdout!.on("data", (data) => (printed += data));
    await until(() => /WAITING_FOR_RESOURCES/.test(printed) || started.child.exitCode !== null, 90);
    expect(printed).toContain("WAITING_FOR_RESOURCES");
    return started;
  }

  beforeAll(async () => {
    await foreignNode(project, "theirs");
    succeeded(await project.pulumi("config", "set", "--secret", "gcp:billingProject", PAYER));
    succeeded(await project.pulumi("config", "set", "gcp:userProjectOverride", "true"));
    project.cloud.api.calls.length = 0;
    use(program("exit 3"));
  });

  test("a wait in the queue says so, and ends at the first Ctrl-C with its place kept", async () => {
    await project.faults("stock-out");
    const { child, ended } = await waitInQueue();
    process.kill(-child.pid!, "SIGINT");
    expect((await ended).text).toContain("The wait was interrupted, and it keeps its place.");
    expect(requestsOf(project)).toHaveLength(1);
  });

  test("the plugin does not outlive an engine that is killed", async () => {
    const { child, ended } = await waitInQueue();
    const read = (pid: string, name: string) => (isAlive(pid) ? readFileSync(`/proc/${pid}/${name}`, "utf8") : "");
    const plugins = readdirSync("/proc").filter(
      (pid) => read(pid, "cmdline").includes(project.dir) && read(pid, "cmdline").includes("pulumi-resource-tpu"),
    );
    expect(plugins).toHaveLength(1);
    process.kill(Number(/^PPid:\s*(\d+)/m.exec(read(plugins[0], "status"))![1]), "SIGKILL");
    await until(() => !isAlive(plugins[0]));
    await ended;
    // Pulumi's own host for Python does outlive it.
    spawnSync("kill", ["-KILL", "--", `-${child.pid}`]);
    succeeded(await project.pulumi("cancel", "--yes"));
  });

  test("a failed step is diagnosed, and says that the slice bills", async () => {
    await project.faults();
    const text = await project.engine.upFails("--skip-preview");
    // Beside its component, as only the engine's log can put it.
    const diagnostics = text.slice(text.indexOf("Diagnostics:"));
    expect(diagnostics).toMatch(
      /tpu:index:SliceCommand \(hello\):\s+error: .* failed on[^]*?still exists \(READY\) and is billing/,
    );
  });

  test("lists, maps, handles and functions all cross, and no secret is in plain state", async () => {
    const { text } = await use(program("printenv my_var > seen")).engine.up("--skip-preview");
    expect(homeFile(project, "seen", 0, nodeNamed(project, "train-sandbox"))).toBe(`${SECRET}\n`);
    expect(homeFile(project, "visit", 0, nodeNamed(project, "theirs"))).toBe("visited\n");
    expect(project.outputs()).toMatchObject({
      hosts: [5, nodeNamed(project, "train-sandbox").networkEndpoints[0].ipAddress],
      key: { ciphertext: expect.any(String) },
      libtpu: expect.stringMatching(/^0\.0\.42/),
      selector: { "cloud.google.com/gke-tpu-topology": "2x2" },
    });
    const ready = project.resources().find(({ urn }) => urn.endsWith("::train-0-ready"));
    expect(ready.inputs.waitSeconds).toBe(600);
    expect(inPlainState(project, SECRET, PAYER)).toEqual([]);
    expect(text).not.toContain(SECRET);
  });

  test("an explicit gcp provider decides the project", () => {
    const asked = project.cloud.api.calls.filter(({ path }) => /quota/i.test(path)).map(({ params }) => params.project);
    expect(new Set(asked)).toEqual(new Set(["other-project"]));
  });

  test("a refresh keeps the secrets, and then a preview is empty", async () => {
    await project.engine.refresh();
    expect(inPlainState(project, SECRET, PAYER)).toEqual([]);
    await project.engine.preview("--expect-no-changes");
  });

  test("a destroy, which runs no program, still has the stack's gcp settings, and says what goes on billing", async () => {
    expect(payersOf("POST")).toEqual([PAYER]);
    expect((await project.engine.destroy()).text).toMatch(
      /warning: The slice "kept-sandbox" .* is retained, and goes on billing/,
    );
    expect(payersOf("DELETE")).toEqual([PAYER]);
    expect(Object.keys(nodeIds(project))).toEqual(["theirs", "kept-sandbox"]);
    expect(requestsOf(project)).toEqual([]);
  });
});

test("a node whose create was never saved is said to bill, and a transform then takes it in", async () => {
  use(`
    tpu.TpuVm("lost", **small, quota={"enabled": False})`);
  project.cloud.api.around = async (request, answer) => {
    const answered = await answer();
    if (request.method !== "POST" || !request.path.endsWith("/nodes")) return answered;
    await until(() => nodeNamed(project, "lost-sandbox").state === "READY");
    throw new ApiError(403, "The answer was lost.");
  };
  expect(await project.engine.upFails("--skip-preview")).toMatch(
    /tpu:index:TpuVm \(lost\):[^]*still exists \(READY\) and is billing/,
  );
  project.cloud.api.around = (_request, answer) => answer();
  const before = nodeIds(project);
  expect((await project.engine.up("--skip-preview")).text).toMatch(/V2Vm lost-0 +imported/);
  expect(nodeIds(project)).toEqual(before);
  await project.engine.destroy();
  expect(nodeNamed(project, "lost-sandbox")).toBeUndefined();
});

test.each([
  ["another package", "packages:\n", "packages:\n  aws: aws@7.0.0\n", "names providers of its own"],
  [
    "another program under this one's name",
    "pulumi-tpu/plugin",
    "pulumi-tpu/policy",
    "is not the plugin folder of pulumi-tpu",
  ],
])("the sandbox refuses %s", async (_what, from, to, words) => {
  const refused = await edit(project, "Pulumi.yaml", from, to).pulumi("preview");
  edit(project, "Pulumi.yaml", to, from);
  expect(refused).toMatchObject({ code: 2, text: expect.stringContaining(words) });
});

test("for a plugin that is named by a git URL, the sandbox runs its own, through the Node language host", async () => {
  // `pulumi package add` puts the URL into both the project and the SDK.
  const source = "example.org/team/pulumi-tpu.git/plugin";
  edit(project, "Pulumi.yaml", "./node_modules/pulumi-tpu/plugin", `${source}@${SCHEMA.version}`);
  project.file("schema.json", JSON.stringify({ ...SCHEMA, pluginDownloadURL: `git://${source}` }));
  for (const made of ["sdks", "venv"]) rmSync(join(project.dir, made), { recursive: true });
  const sdk = await pythonSdk(await pulumiCli(), join(project.dir, "schema.json"));
  cpSync(sdk, join(project.dir, "sdks/tpu"), { recursive: true });
  await project.reopen();
  const { text } = await use(`
    tpu.TpuVm("train", **small, quota={"enabled": False})`).engine.preview();
  expect(text).toMatch(/tpu:lifecycle:Claim train-0-claim +create/);
});
