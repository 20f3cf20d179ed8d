// Three stacks on one cluster. Each test goes on from the last.
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { kubeOf, tpuPools } from "../support/gke";
import { Project, until } from "../support/project";
import { JOBSETS, objectsNamed, platform, starts, team } from "../support/shared-cluster";

const [PLATFORM, OTHER] = [
  ["--stack", "platform"],
  ["--stack", "other"],
];
/** Two stacks' jobs run as this account, and ask for the same access. */
const SHARING = 'serviceAccount: "default", buckets: [{ bucket: "work", path: "/work" }]';
const TRAIN = `long: true, queue: name, ${SHARING}`;
const FIRST = `
const { name } = queue("research", { name: "research" });
job("train", "train", { ${TRAIN} });
job("short", "short");`;

const ACCOUNT = 'serviceAccount: "nodes@sandbox-project.iam.gserviceaccount.com"';

let project: Project;
let original: Record<string, string>;
const ours = () => objectsNamed(project, /^(research|train|short)/);
const up = (body: string, ...flags: string[]) => project.program(team(body)).engine.up("--skip-preview", ...flags);
const refusal = async (body: string, ...flags: string[]) =>
  (await project.program(team(body)).engine.previewFails(...flags)).replace(/\s+/g, " ");
const jobSet = (name: string) => kubeOf(project).call("GET", `${JOBSETS}/${name}`);

async function states(...flags: string[]) {
  const { jobs } = JSON.parse((await project.cli("status", "--json", ...flags)).stdout);
  return Object.fromEntries(jobs.map(({ name, state }: any) => [name, state]));
}

beforeAll(async () => {
  project = await Project.open();
  // A deploy needs nothing of gcloud's.
  if (!process.env.TEST_RELEASE) rmSync(join(project.cloud.dir, "bin/gke-gcloud-auth-plugin"));
  await project.program(platform()).engine.up("--skip-preview", ...PLATFORM);
  await up(FIRST);
  await until(async () => (await jobSet("short-sandbox")).status?.terminalState);
  original = await ours();
});
afterAll(() => project.close());

test("a new parent, the same Kubernetes name or an alias takes the objects over, and so does taking that back", async () => {
  await up(`
    const parent = group("team");
    const { name } = queue("lab", { name: "research" }, { parent });
    job("train", "train", { ${TRAIN} }, { parent });
    job("brief", "short", {}, { aliases: [{ name: "short" }] });`);
  expect(await ours()).toEqual(original);
  await up(FIRST);
  expect(await ours()).toEqual(original);
  expect(starts(project)).toEqual(["short", "train"]);
});

test("any other rename is refused while the job runs, and the preview says that a finished job would run again", async () => {
  const text = await refusal(FIRST.replace('job("train"', 'job("pretrain"').replace('job("short"', 'job("brief"'));
  expect(text).toContain('JobSet "default/train-sandbox" is in use and would be deleted');
  expect(text).toContain('aliases: [{ name: "train" }]');
  expect(text).toMatch(/runs even if that one is done.*aliases: \[\{ name: "short" \}\]/);
});

test("a name that another stack has is refused with that stack's name, and its destroy leaves the objects alone", async () => {
  project.program(team('job("mine", "mine", { name: "train-sandbox" });'));
  const text = await project.engine.upFails("--skip-preview", ...OTHER);
  expect(text).toContain("it belongs to the stack organization/test/sandbox");
  await project.engine.destroy(...OTHER);
  expect(await ours()).toEqual(original);
});

test("two components of one program cannot have one name", async () => {
  expect(await refusal('job("lr_0.1", "a"); job("lr_0_1", "b");', ...OTHER)).toMatch(/TpuJob "lr_0.1" also asks for/);
});

test("a finished job stays finished when its JobSet is cleaned up, until it is asked for", async () => {
  await kubeOf(project).call("DELETE", `${JOBSETS}/short-sandbox`);
  await until(() =>
    jobSet("short-sandbox").then(
      () => false,
      () => true,
    ),
  );
  await up(FIRST, "--refresh");
  expect(await states()).toEqual({ train: "running", short: "done" });
  expect(starts(project)).toEqual(["short", "train"]);
  await up(FIRST, "--replace", "**:JobSet::short");
  expect(starts(project)).toEqual(["short", "short", "train"]);
});

test("a transform of a job's pods is an edit, which the preview names in few words", async () => {
  const transform = `({ type, props, opts }) => {
    if (!type.endsWith(":JobSet")) return undefined;
    const spec = pulumi.output(props.spec).apply((spec) => {
      spec.replicatedJobs[0].template.spec.template.spec.priorityClassName = "system-cluster-critical";
      return spec;
    });
    return { props: { ...props, spec }, opts };
  }`;
  const edited = team(FIRST.replace('"short");', `"short", {}, { transforms: [${transform}] });`));
  const { text } = await project.program(edited).engine.up();
  expect(text).toContain('The change to the transforms of its pods restarts the job "short"');
  expect(text.split("\n").filter((line) => line.length > 400)).toEqual([]);
  expect(JSON.stringify((await jobSet("short-sandbox")).spec)).toContain("system-cluster-critical");
  await project.engine.preview("--expect-no-changes");
  expect(starts(project)).toEqual(["short", "short", "short", "train"]);
});

/** Deploys, and then takes from the state what a deploy that was killed as it made the JobSet would not have saved. */
async function cutShort(body: string): Promise<void> {
  await up(body, ...OTHER);
  const file = join(project.cloud.dir, "backend/.pulumi/stacks/test/other.json");
  const state = JSON.parse(readFileSync(file, "utf8"));
  const { latest } = state.checkpoint;
  const isLost = ({ urn }: any) => /:JobSet::|::cut-(watch|notice|started)$/.test(urn);
  latest.resources = latest.resources.filter((resource: any) => !isLost(resource));
  writeFileSync(file, JSON.stringify(state));
}

test("a job that a killed deploy has started is kept, and its watcher is not in the way", async () => {
  const CUT = `job("cut", "cut", { long: true, ${SHARING} });`;
  await cutShort(CUT);
  const { uid } = (await jobSet("cut-other")).metadata;
  expect((await up(CUT, ...OTHER)).text).toContain('The job "cut" is running');
  expect((await jobSet("cut-other")).metadata.uid).toBe(uid);
  expect(await states(...OTHER)).toEqual({ cut: "running" });

  await cutShort(CUT);
  await project.engine.destroy(...OTHER);
  expect(await objectsNamed(project, /^cut/)).toEqual({});
  expect(starts(project)).toEqual(["cut", "short", "short", "short", "train"]);
});

test("a job whose deploy never gets to its watcher still has a keeper", async () => {
  const refuse = `({ name, props, opts }) => name === "lone-watch" ? { props: { ...props, spec: { backoffLimit: -1 } }, opts } : undefined`;
  project.program(team(`job("lone", "lone", { command: "sleep 3600" }, { transforms: [${refuse}] });`));
  await project.engine.upFails("--skip-preview", ...OTHER);
  const jobs = async () => Object.keys(await objectsNamed(project, /^lone-other-(keep|job-watch)/));
  await until(async () => (await jobs()).length > 0);
  expect(await jobs()).toEqual([expect.stringContaining("jobs/lone-other-keep-")]);
});

test("access to a bucket lasts while any mount needs it, in this stack or another, and no longer", async () => {
  const members = () =>
    (project.cloud.table("_bucketPolicies").work.bindings as any[]).flatMap(({ members }) =>
      members.map((member: string) => member.split("/").at(-1)),
    );
  expect(members()).toEqual(["default"]);
  const mounting = (...paths: string[]) =>
    `job("mounts", "mounts", { command: "echo started", buckets: ${JSON.stringify(paths.map((path) => ({ bucket: "work", path })))} });`;
  await up(mounting("/a", "/b"), ...OTHER);
  await up(mounting("/c"), ...OTHER);
  expect(members()).toEqual(["default", "mounts-other"]);
  await project.engine.destroy(...OTHER);
  expect(members()).toEqual(["default"]);
});

test("a queue is not removed, nor a pool edited or replaced, nor the cluster deleted, under another stack's job", async () => {
  const theirs = `job("guest", "guest", { long: true, queue: "research", placement: { ...placement, nodeSelector: ${JSON.stringify(project.outputs("platform").selector)} } });`;
  await up(theirs, ...OTHER);
  const guest = 'the JobSet "default/guest-other" of the stack organization/test/other';
  const removal = await project.program(team("")).engine.upFails("--skip-preview");
  expect(removal).toContain(`Deleting the queue "research" would strand ${guest}`);

  const preview = (pool: string, cluster = "") =>
    project.program(platform(pool, cluster)).engine.previewFails(...PLATFORM);
  expect(await preview('labels: { team: "ml" }')).toContain(
    `This change to the pool "v5e-platform" would end ${guest}`,
  );
  expect(await preview(ACCOUNT)).toContain(`Replacing the pool "v5e-platform" would end ${guest}`);
  expect(await preview("", 'name: "new"')).toMatch(/Replacing the cluster \S+ would end/);
  const { code, text } = await project.pulumi("destroy", "--yes", "--skip-preview", ...PLATFORM);
  expect([code === 0, text]).toEqual([false, expect.stringContaining(guest)]);
  expect(await states(...OTHER)).toEqual({ guest: "running" });
});

test("with the override the pool is replaced, and the other stack's job starts again by itself", async () => {
  const [{ hash }] = tpuPools(project);
  project.sandbox.env.PULUMI_TPU_OVERRIDE = "in-use";
  await project.program(platform(ACCOUNT)).engine.up("--skip-preview", ...PLATFORM);
  expect(tpuPools(project)[0].hash).not.toBe(hash);
  await until(() => starts(project).filter((id) => id === "guest").length === 2, 120);
});
