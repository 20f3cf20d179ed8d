// One job on two hosts, as `status`, `logs`, `cp` and `run` show it, in order.
import { randomBytes } from "node:crypto";
import { existsSync, readdirSync, readFileSync, readlinkSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { bucketFolder, homeFile, homePath, serviceLog } from "../support/jobs";
import { CLI, Project, succeeded, until } from "../support/project";

// It prints what a file tells it to, and crashes while another is there.
const JOB = `echo "$2 $OUT" > "$1/from-$PULUMI_TPU_WORKER"; echo "token $TOKEN"
[ $PULUMI_TPU_WORKER = 0 ] || { sleep 1; echo "step 1"; }
while [ ! -e ~/crash ]; do [ ! -e ~/say ] || { cat ~/say; rm ~/say; }; sleep 0.1; done
exit 3`;
const program = (more: string) => `
  const { access } = new tpu.TpuVm("train", {
    acceleratorType: "v4-16", zone: "us-central2-b", runtime: false, quota: { enabled: false },
  });
  const runs = new tpu.SliceMount("runs", { access, bucket: "runs", path: "ckpt" });
  new tpu.SliceService("My job", {
    access, directory: "/tmp", command: ["sh", "-c", ${JSON.stringify(JOB)}, "sh", runs.path, "~/text"],
    env: { OUT: pulumi.interpolate\`\${runs.path}/out\`, TOKEN: pulumi.secret("hunter2") },
    readiness: { log: "step 1" }, logDirectory: runs.path, ${more}
  });`;

let project: Project;
let bucket: string;
beforeAll(async () => {
  project = await Project.open(program(""));
  bucket = bucketFolder(project, "runs");
});
afterAll(() => project.close());

const starts = () => serviceLog(project, "my-job-" + suffix(), 1).match(/\] running\n/g)?.length;
const suffix = () => readdirSync(homePath(project, ".pulumi-tpu/services"))[0].slice(-4);
const sh = (script: string) => project.start("sh", "-c", script, "sh", process.execPath, CLI).ended;

/** Waits for the job to be in a state, as what its host publishes may lag. */
async function statusOnce(state: string): Promise<any> {
  let found: any;
  await until(async () => {
    const { code, stdout } = await project.cli("status", "--json");
    found = { code, ...JSON.parse(stdout) };
    return found.slices[0].services[0].state === state;
  });
  return found;
}

test("the deploy waits for a line on any host, and output paths work as they are while other text stays text", async () => {
  expect((await project.engine.up("--skip-preview")).text).toContain(
    "Its log: npx pulumi-tpu logs 'My job' -f --stack sandbox",
  );
  expect(readFileSync(join(bucket, "from-1"), "utf8")).toBe(`~/text ${homePath(project, "ckpt/out", 1)}\n`);
  expect(succeeded(await project.cli("run", "--workers", "0", "--", "ls", "~/ckpt")).stdout).toContain("from-1");
});

test("status needs neither SSH nor the stack's secrets, and falls back on SSH where nothing is published", async () => {
  const [logins, { env }] = [project.fleet.logins.length, project.sandbox];
  project.sandbox = Object.assign(project.sandbox, {
    env: { ...env, PULUMI_CONFIG_PASSPHRASE: "", VAULT_SERVER_URL: "http://127.0.0.1:9" },
  });
  const found = await statusOnce("running").finally(() => Object.assign(project.sandbox, { env }));
  expect(found).toMatchObject({
    code: 0,
    slices: [{ name: "train", state: "ready", zone: "us-central2-b", services: [{ name: "My job", restarts: 0 }] }],
  });
  expect(found.slices[0].hourlyCostUsd).toBeGreaterThan(found.slices[0].costUsd);
  expect(project.fleet.logins).toHaveLength(logins);

  await project.faults("no-host-keys");
  expect(succeeded(await project.cli("status")).stdout).toMatch(/^My job +running +train +0 /m);
  expect(project.fleet.logins.length).toBeGreaterThan(logins);
  await project.faults();
});

test("logs follows every host, hides secrets, and lets no line out from behind its host's number", async () => {
  const { child, ended } = project.start(process.execPath, CLI, "logs", "-f");
  let seen = "";
  child.stdout?.on("data", (text) => (seen += text));
  await until(() => seen.includes("[1] step 1\n"));
  writeFileSync(homePath(project, "say", 0), "a\x1b[2J\x1b]0;title\x07\x08\x9b1A\rerror: forged\n");
  await until(() => seen.includes("forged"));
  child.kill("SIGINT");
  expect((await ended).text).toContain("A copy of the log is kept in gs://runs/my-job-");
  expect(seen).toMatch(/^(\[[01]\] \P{Cc}*\n)+$/u);
  expect(seen).toContain("[0] token [secret]\n");
  expect(succeeded(await project.cli("logs", "My job", "--workers", "1", "--tail", "1")).stdout).toBe("[1] step 1\n");
});

test("cp copies a folder to every host and back byte for byte, and so does `run` into a file", async () => {
  const weights = randomBytes(2 * 2 ** 20 + 1);
  project.file("my data/deep/weights.npy", weights).file("my data/empty", "");
  symlinkSync("deep", join(project.dir, "my data/link"));
  expect(succeeded(await project.cli("cp", "my data", ":ckpt-in/")).stdout).toMatch(/2 files .* to workers 0-1/);
  succeeded(await project.cli("cp", "1:~/ckpt-in/my data", "back"));
  expect(readFileSync(join(project.dir, "back/deep/weights.npy")).equals(weights)).toBe(true);
  expect([readlinkSync(join(project.dir, "back/link")), statSync(join(project.dir, "back/empty")).size]).toEqual([
    "deep",
    0,
  ]);

  const cat = `-- cat 'ckpt-in/my data/deep/weights.npy' > weights.npy`;
  expect(await sh(`"$@" run ${cat}`)).toMatchObject({ code: 1, text: expect.stringContaining("pulumi-tpu cp") });
  succeeded(await sh(`"$@" run --workers 1 ${cat}`));
  expect(readFileSync(join(project.dir, "weights.npy")).equals(weights)).toBe(true);
});

test.each([
  [["cp", ":nothing", "."], 'Worker 0 has no "nothing"'],
  [["cp", "2:a", "."], "use 0 to 1"],
  [["logs", "train"], 'no service "train"; name "My job"'],
  [["logs", "--tail", "many"], "use a whole number"],
])("%j is a bad call", async (args, words) => {
  expect(await project.cli(...args)).toMatchObject({ code: 2, text: expect.stringContaining(words) });
});

test("a limit is set with no restart, and a job that uses it up has failed on every host, which all commands say", async () => {
  expect((await project.program(program("maxRestarts: 1")).up()).text).not.toContain("starting My");
  expect(starts()).toBe(1);
  writeFileSync(homePath(project, "crash", 1), "");
  expect(await statusOnce("failed")).toMatchObject({
    code: 1,
    slices: [{ services: [{ restarts: 1, lastCrash: { worker: 1, status: 3 } }] }],
  });
  await until(() => homeFile(project, `.pulumi-tpu/services/my-job-${suffix()}/state.json`, 1).includes("failed"));
  expect(starts()).toBe(2);
  const warning = 'The job "My job" has failed, after 1 restart.';
  expect((await project.preview("--expect-no-changes")).text).toContain(warning);
  expect((await project.cli("run", "true")).text).toContain(warning);
  const copies = readdirSync(join(bucket, `my-job-${suffix()}`)).filter((name) => name.startsWith("worker-1-"));
  expect(readFileSync(join(bucket, `my-job-${suffix()}`, copies[0]), "utf8")).toMatch(/step 1\n.*crashed: it exited/);
});

test("the command in that warning starts it again", async () => {
  const [, command] = /Start it again: (.*)/.exec((await project.cli("status")).stdout) ?? [];
  succeeded(await project.cli("run", "rm", "-f", "crash"));
  expect(existsSync(homePath(project, "crash", 1))).toBe(false);
  const { text } = succeeded(await sh(command.replace("npx pulumi-tpu", '"$@"')));
  expect(text).toContain('The job "My job" is starting.');
  await statusOnce("running");
  await until(() => starts() === 3);
});
